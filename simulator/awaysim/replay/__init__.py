"""Recorded nights, fed to the code of today."""
