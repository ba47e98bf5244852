"""From a queue to a night that runs for real, and from a command to a scheduled job."""
