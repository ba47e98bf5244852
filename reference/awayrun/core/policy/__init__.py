"""What a night does next, and what each outcome costs."""
