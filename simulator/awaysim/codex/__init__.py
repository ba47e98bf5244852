"""The fake Codex: its output, and its reading of our command line."""
