"""The watchdog. Read `events`, `state`, `plan` and `verdict` first: they decide, and do no I/O.

`loop` asks `plan` what to start, and `row` asks `verdict` what follows for one row. The other
modules carry those decisions out through the ports. `docs/architecture.md` walks through one row.
"""
