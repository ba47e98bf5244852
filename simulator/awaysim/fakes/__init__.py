"""Fake ports."""
