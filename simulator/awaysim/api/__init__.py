"""A fake Messages API on loopback, for the real CLI."""
