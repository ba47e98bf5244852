"""Stops a night for good."""

import os
import time
from collections.abc import Iterator

from awayrun.arming.live import work_night
from awayrun.arming.schedule import POLL_SECONDS, task_name, unregister
from awayrun.config.places import Places
from awayrun.config.settings import Settings
from awayrun.errors import OperatorError
from awayrun.night.journal import last_lines, read_state
from awayrun.nights import ArmedNight, read_settings
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.system.schedulers.port import default_scheduler
from awayrun.text.times import format_moment

EXIT_WAIT_SECONDS = 30
LOG_LINES_SHOWN = 5


def disarm(env_path: str, now: bool) -> Iterator[str]:
    """Yields what there is to tell, as it goes."""
    files, clock, locks = SystemFiles(), SystemClock(), SystemLocks()
    night = night_to_stop(env_path)
    places, task = Places(night.settings), task_name(night)
    was_stopped = files.modified_at(places.stop) is not None
    if not was_stopped:
        stamp = format_moment(clock.now(), clock.zone)[:16]
        files.write(places.stop, f"disarmed {stamp}\n".encode())
    was_over = was_stopped and read_state(files, places.journal).ended_at is not None
    if now and not was_over:
        files.write(places.stop_now, b"")
    task_fate = f"its task {task} is gone; " if default_scheduler().next_firing(task) else ""
    unregister(night)
    if was_over and not task_fate:
        yield f"Night {night.name} of {night.checkout} is over."
        return
    deadline = time.monotonic() + (EXIT_WAIT_SECONDS if now else 0)
    while locks.is_held(places.instance_lock) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    state = read_state(files, places.journal)
    if locks.is_held(places.instance_lock):
        yield "The watchdog finishes the running row, then reports; --now interrupts the row."
    elif state.started_at and state.ended_at is None:
        yield "Its watchdog had died, so the night is closed from here (Ctrl-C interrupts a row)."
        settings = read_settings(files, clock, env_path, os.environ)
        work_night(ArmedNight(env_path, settings), None)
    yield from last_lines(files, places.log, LOG_LINES_SHOWN)
    yield f"Disarmed {night.name} of {night.checkout}: {task_fate}its branch and worktree stay."


def night_to_stop(env_path: str) -> ArmedNight:
    """Stopping needs only the scratch folder, so a typo in `away.env` must not prevent it."""
    try:
        settings = read_settings(SystemFiles(), SystemClock(), env_path, os.environ)
    except (OperatorError, OSError):
        settings = Settings(worktree="", run_dir="", scratch=os.path.dirname(env_path), stop_at=0)
    return ArmedNight(env_path, settings)
