"""Puts systemd, cron, launchd and Task Scheduler behind one port.

Each is told only when to run `fire.py` on a task's record. The command, its environment and its log
are in the record, so they never pass through a scheduler's own quoting rules.
"""
