"""From a queue to a night that runs for real."""
