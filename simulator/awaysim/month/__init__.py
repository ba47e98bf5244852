"""Several nights on one machine and one account, and a month of nightly runs."""
