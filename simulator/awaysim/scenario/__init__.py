"""The scenario format: its model, and reading, writing and judging it."""
