"""The wrapper around claude for scheduled jobs."""
