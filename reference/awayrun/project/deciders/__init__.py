"""Splits a row's change into its code, its own tests, and the files that decide its check.

A decider is a file whose content says what passing means: a test, a fixture, the runner's
configuration, a script that the check runs. Where a file could be either, it counts as a decider,
since that costs a review at most.

Start at `sorting.py`. It learns what each file is from `files.py` and `following.py`, and whether
an edit only adds tests from `additions.py` and `blocks.py`. `grafts.py` takes mixed files apart.
"""
