"""Claude Code: how it is called, and how its output is read."""
