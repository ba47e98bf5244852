"""Leave Claude Code a queue overnight and wake up to checked work."""

__version__ = "0.2.0"
