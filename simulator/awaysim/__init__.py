"""Fakes claude, the clock and the machine around the deployed code."""
