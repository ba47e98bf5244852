"""The `awaysim` command."""
