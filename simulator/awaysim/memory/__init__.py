"""Runs a scenario in memory, on a virtual clock."""
