"""The account's circuit breaker."""
