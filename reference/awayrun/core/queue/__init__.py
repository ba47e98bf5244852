"""The queue: its rows, its Markdown form and its leases."""
