"""What a night and its repository are set up with."""
