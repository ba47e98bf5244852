"""How claude is called, and what a run of it can come to."""
