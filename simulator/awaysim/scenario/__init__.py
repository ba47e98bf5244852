"""The scenario format: its model, and reading and writing it."""
