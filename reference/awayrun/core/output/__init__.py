"""Reads what one run of claude printed, and judges how the run ended. Start at `reader.py`."""
