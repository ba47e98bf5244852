"""Child processes: starting them, finding their whole trees, and ending them."""
