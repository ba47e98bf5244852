"""What people read about a night."""
