"""Connects the guard to this machine: its variables, its real ports and its state files.

A mistyped variable is reported and takes its default.
"""

import os
from collections.abc import Callable

from awayrun.account.breaker import BreakerSettings
from awayrun.account.circuit import Circuit
from awayrun.errors import say
from awayrun.guard.billing import BILLING_VARIABLE, may_bill
from awayrun.guard.child import is_terminal
from awayrun.guard.gatekeeper import TERMINAL, Decision, Gatekeeper, Request, job_caller
from awayrun.guard.jobs import ON_OPEN_CHOICES, Jobs, OnOpen
from awayrun.guard.program import NAME
from awayrun.layout import STATE_FILE
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.system.notify.notifier import SystemNotifier

NOW_VARIABLE = "CLAUDE_GUARD_NOW"
JOB_VARIABLE = "CLAUDE_GUARD_JOB"
ON_OPEN_VARIABLE = "CLAUDE_GUARD_ON_OPEN"
TIMEOUT_VARIABLE = "CLAUDE_GUARD_TIMEOUT_SECONDS"
DEFAULT_TIMEOUT_SECONDS = 5400
DAY_SECONDS = 86_400
SYSTEMD = "systemd"
MAX_SETTING = 10_000_000_000  # Any date plus this many seconds can still be formatted.
POLL_SECONDS = 1.0  # How soon a waiting job notices `--reset`, or the end of a suspend.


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


def read_breaker_settings() -> BreakerSettings:
    settings = {name: _setting(f"CLAUDE_GUARD_{name.upper()}") for name in BreakerSettings._fields}
    return BreakerSettings(**{name: value for name, value in settings.items() if value})


def read_timeout() -> int:
    """Return how many seconds a call may take, or 0 for no limit, as outside a job."""
    if not os.environ.get(JOB_VARIABLE) or os.environ.get(TIMEOUT_VARIABLE, "").strip() == "0":
        return 0
    return _setting(TIMEOUT_VARIABLE) or DEFAULT_TIMEOUT_SECONDS


def read_may_bill() -> bool:
    value = os.environ.get(BILLING_VARIABLE, "")
    if value.strip().lower() not in ("", "api", "subscription"):
        complain(f"ignoring {BILLING_VARIABLE}={value!r}: use subscription or api")
    return may_bill(os.environ)


def take_on_open(declared: OnOpen) -> OnOpen:
    """Return what the job does while the breaker is open, and unset the variable that says so.

    The variable applies to this job alone, not to the jobs that it starts.
    """
    value = os.environ.pop(ON_OPEN_VARIABLE, "").strip().lower()
    if value and value not in ON_OPEN_CHOICES:
        complain(f"ignoring {ON_OPEN_VARIABLE}={value!r}: use {', '.join(ON_OPEN_CHOICES)}")
    return next((choice for choice in ON_OPEN_CHOICES if choice == value), declared)


def caller() -> str:
    """Return the name under which this caller's login failures are recorded."""
    label = os.environ.get(JOB_VARIABLE)
    return job_caller(label) if label else started_by()


def started_by() -> str:
    """Return what started us. Each scheduler has its own environment, and so its own login."""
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


class Machine:
    def __init__(self) -> None:
        self.home = os.path.expanduser("~")
        self.clock = read_clock()
        self.is_pinned = isinstance(self.clock, PinnedClock)
        self.files = files = SystemFiles()
        self.locks = locks = SystemLocks()
        self.notifier = SystemNotifier()
        self.jobs = Jobs(self.home, files, locks, self.clock)
        path = f"{self.home}/{STATE_FILE}"
        self.circuit = Circuit(
            path, files, locks, self.clock, self.notifier, read_breaker_settings()
        )

    def gatekeeper(self, request: Request) -> Gatekeeper:
        request = request._replace(pinned=self.is_pinned)
        return Gatekeeper(request, self.circuit, self.jobs, self.locks, self.clock, complain)

    def notify_daily(self, topic: str, title: str, body: str) -> None:
        """Notify the operator of a scheduled caller's trouble, at most once a day for a topic."""
        today, name = str(self.clock.now() // DAY_SECONDS), caller()
        try:
            if name != TERMINAL and self.circuit.update(lambda b: b.is_news(topic, today)):
                self.notifier.send(f"🚨 {NAME} {title}", f"{name}: {body}")
        except OSError as trouble:
            complain(trouble)

    def decide(
        self, gatekeeper: Gatekeeper, on_wait: Callable[[Decision], None] | None = None
    ) -> Decision:
        """Ask until the answer is "go" or "skip". `on_wait` is called when a long wait begins."""
        self.notifier.retry()
        while (decision := gatekeeper.ask()).action in ("probe", "wait"):
            if decision.action == "probe":
                from awayrun.guard.probe import run_probe

                gatekeeper.report_probe(*run_probe(decision.model, os.environ, self.clock))
                continue
            if decision.reason and on_wait:
                on_wait(decision)
                on_wait = None
            self.clock.sleep(min(decision.seconds, POLL_SECONDS))
        return decision
