"""What came of a night, held to what its scenario expects."""
