"""Runs a scenario with real processes and real git."""
