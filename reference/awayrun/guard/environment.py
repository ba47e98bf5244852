"""The guard's variables. A mistyped one is reported and takes its default."""

import os

from awayrun.core.breaker.state import Patience
from awayrun.guard.child import is_terminal
from awayrun.guard.gatekeeper import TERMINAL, job_caller
from awayrun.guard.program import NAME
from awayrun.stores.jobs import ON_OPEN_CHOICES, OnOpen
from awayrun.system.clock import SystemClock
from awayrun.system.stderr import say

NOW_VARIABLE = "CLAUDE_GUARD_NOW"
JOB_VARIABLE = "CLAUDE_GUARD_JOB"
ON_OPEN_VARIABLE = "CLAUDE_GUARD_ON_OPEN"
SYSTEMD = "systemd"
MAX_SETTING = 10_000_000_000  # Added to any date, this can still be shown as one.


class PinnedClock(SystemClock):
    def __init__(self, now: int) -> None:
        self._now = now

    def now(self) -> float:
        return self._now


def complain(trouble: object) -> None:
    say(f"{NAME}: {trouble}")


def read_clock() -> SystemClock:
    now = _setting(NOW_VARIABLE)
    return PinnedClock(now) if now else SystemClock()


def read_patience() -> Patience:
    settings = {name: _setting(f"CLAUDE_GUARD_{name.upper()}") for name in Patience._fields}
    return Patience(**{name: value for name, value in settings.items() if value})


def take_on_open(declared: OnOpen) -> OnOpen:
    """The variable is removed, since it speaks for this job and not for those that it starts."""
    value = os.environ.pop(ON_OPEN_VARIABLE, "").strip().lower()
    if value and value not in ON_OPEN_CHOICES:
        complain(f"ignoring {ON_OPEN_VARIABLE}={value!r}: use {', '.join(ON_OPEN_CHOICES)}")
    return next((choice for choice in ON_OPEN_CHOICES if choice == value), declared)


def caller() -> str:
    label = os.environ.get(JOB_VARIABLE)
    return job_caller(label) if label else surroundings()


def surroundings() -> str:
    """What started us. Each scheduler has its own environment, and so its own login."""
    if any(map(is_terminal, (0, 1, 2))):
        return TERMINAL
    if os.environ.get("XPC_SERVICE_NAME", "0") != "0":
        return "launchd"
    return SYSTEMD if "INVOCATION_ID" in os.environ else "cron or a script"


def positive_number(text: str) -> int | None:
    try:
        number = int(text)
    except ValueError:
        return None
    return number if 0 < number <= MAX_SETTING else None


def _setting(name: str) -> int | None:
    text = os.environ.get(name, "")
    number = positive_number(text)
    if text and not number:
        complain(f"ignoring {name}={text!r}: use a whole number from 1 to {MAX_SETTING}")
    return number
