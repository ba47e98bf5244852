"""Turns a queue into a night that runs for real, and a command into a scheduled job.

`arm_plan` decides everything and writes nothing. `detecting` and `preflight` inspect that plan.
`building` makes the night, with a `trial` of its first lane, and `running` schedules, works and
disarms it.
"""
