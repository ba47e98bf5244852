"""A night's events, and the state that they fold into."""
