"""The queue: its rows, and reading and editing them as Markdown."""
