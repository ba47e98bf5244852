"""The `away` command. Its subcommands are grouped by what they import, and loaded on use."""
