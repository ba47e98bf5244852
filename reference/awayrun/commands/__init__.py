"""The away command: one module per subcommand, loaded on use."""
