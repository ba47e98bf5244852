"""Reads shell lines: their syntax, and the commands that they run."""
