"""`away nightly`: arms a night every evening from the rows that have collected."""
