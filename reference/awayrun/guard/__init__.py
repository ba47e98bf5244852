"""`claude-quota-guard`, which wraps claude for scheduled jobs and obeys the breaker."""
