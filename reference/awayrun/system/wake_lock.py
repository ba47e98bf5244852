"""Keeps the machine awake, and reports whether that worked and what it cannot prevent."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from awayrun.text.times import duration

INHIBIT_WAIT_SECONDS = 5
# It holds the lock until its input ends, so the lock ends with us even after kill -9.
HOLD_UNTIL_EOF = ("/bin/sh", "-c", "echo held; read _")


class WakeLock(NamedTuple):
    held: bool
    detail: str  # What holds it, or why nothing does.

    def __str__(self) -> str:
        if self.held:
            return f"held ({self.detail})"
        return f"not held ({self.detail}); turn off automatic sleep if this machine has it"


@contextmanager
def keep_awake() -> Iterator[WakeLock]:
    """Hold a wake lock inside the block. A failure is described in the result, never raised."""
    methods = [_by_wakepy]
    if sys.platform == "linux":
        # wakepy asks the desktop, which a server or a cron job does not have.
        has_desktop = "DBUS_SESSION_BUS_ADDRESS" in os.environ
        methods = [_by_wakepy, _by_systemd] if has_desktop else [_by_systemd]
    with ExitStack() as held:
        reasons = []
        for method in methods:
            lock = method(held)
            if lock.held:
                break
            reasons.append(lock.detail)
        yield lock if lock.held else WakeLock(False, "; ".join(reasons))


def try_wake_lock() -> WakeLock:
    """Take a wake lock and release it at once, to see whether one can be had."""
    with keep_awake() as lock:
        return lock


def power_notes() -> list[str]:
    """Return what can stop a laptop in spite of a wake lock, each with its fix."""
    import psutil

    battery = None
    with suppress(OSError):
        battery = psutil.sensors_battery()
    if not battery:
        return []
    notes = ["closing the lid halts the night in spite of the wake lock; leave it open"]
    if battery.power_plugged is False:
        left = f", {duration(battery.secsleft)} left" if battery.secsleft > 0 else ""
        notes.append(f"this machine is on its battery ({battery.percent:.0f}%{left}); plug it in")
    return notes


def _by_wakepy(held: ExitStack) -> WakeLock:
    from wakepy import keep

    mode = held.enter_context(keep.running(on_fail="pass"))
    if mode.result.real_success:
        return WakeLock(True, str(mode.active_method))
    return WakeLock(False, "the desktop granted no wake lock")


def _by_systemd(held: ExitStack) -> WakeLock:
    program = shutil.which("systemd-inhibit")
    if not program:
        return WakeLock(False, "systemd-inhibit is not installed")
    try:
        process = subprocess.Popen(
            [program, "--what=sleep", "--who=awayrun", "--why=Working a queue", *HOLD_UNTIL_EOF],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # With no terminal, it cannot stop to ask for a password.
        )
    except OSError as error:
        return WakeLock(False, str(error))
    held.enter_context(process)
    assert process.stdout
    give_up = threading.Timer(INHIBIT_WAIT_SECONDS, process.kill)
    give_up.start()
    answer = process.stdout.readline().decode(errors="replace").strip()
    give_up.cancel()
    if answer == "held":
        return WakeLock(True, "systemd-inhibit")
    process.kill()
    process.wait()
    return WakeLock(False, f"systemd-inhibit: {answer or 'no answer'}")
