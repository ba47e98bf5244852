"""What one run of claude printed, and what that means."""
