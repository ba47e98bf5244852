"""What nights and guarded jobs share about an account: its breaker, and the file that holds it."""
