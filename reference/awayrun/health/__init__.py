"""`away health`: checks that claude, the jobs and the armed nights are able to run."""
