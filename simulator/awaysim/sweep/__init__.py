"""Nights made from seeds, and an observer that holds any night to the invariants."""
