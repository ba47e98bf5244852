"""A fake claude and its account, free of I/O, for every way of running a scenario."""
