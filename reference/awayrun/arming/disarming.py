"""Stops a night for good."""

import time
from collections.abc import Iterator

from awayrun.arming.live import work_night
from awayrun.arming.schedule import POLL_SECONDS, unregister
from awayrun.core.config.places import Places
from awayrun.core.text.times import format_moment
from awayrun.stores.journal import last_lines, read_ledger
from awayrun.stores.nights import ArmedNight
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from awayrun.system.locks import SystemLocks

EXIT_WAIT_SECONDS = 30
LOG_LINES_SHOWN = 5


def disarm(night: ArmedNight, now: bool) -> Iterator[str]:
    """Yields what there is to tell, as it goes."""
    files, clock, locks = SystemFiles(), SystemClock(), SystemLocks()
    places = Places(night.settings)
    if files.modified_at(places.stop) is None:
        stamp = format_moment(clock.now(), clock.zone)[:16]
        files.write(places.stop, f"disarmed {stamp}\n".encode())
    if now:
        files.write(places.stop_now, b"")
    unregister(night)
    deadline = time.monotonic() + (EXIT_WAIT_SECONDS if now else 0)
    while locks.is_held(places.instance_lock) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    ledger = read_ledger(files, places.journal)
    if locks.is_held(places.instance_lock):
        yield "The watchdog finishes the running row, then reports; --now interrupts the row."
    elif ledger.started_at and ledger.ended_at is None:
        yield "Its watchdog had died, so the night is closed from here (Ctrl-C interrupts a row)."
        work_night(night, None)
    yield from last_lines(files, places.log, LOG_LINES_SHOWN)
    yield f"Disarmed {night.task_name}: its task is gone; its branch and worktree stay."
