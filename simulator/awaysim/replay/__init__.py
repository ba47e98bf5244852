"""Compares the decisions of a recorded night with those that today's code would make."""
