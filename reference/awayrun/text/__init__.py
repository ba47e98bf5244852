"""Reads text as people type it, and writes it as we show it."""
