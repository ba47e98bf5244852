"""Whether claude, the jobs and the armed nights are able to run."""
