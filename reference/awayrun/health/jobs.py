"""Each guarded job's record, and whether it still fires."""

from itertools import pairwise, takewhile
from statistics import median
from typing import NamedTuple

from awayrun.core.text.pasting import quote
from awayrun.core.text.times import duration
from awayrun.health.findings import Finding, Level
from awayrun.ports.machine import Locks
from awayrun.stores.jobs import Event, Job, Jobs

COUNTED_SECONDS = 7 * 86_400
OBSERVED_SECONDS = 15 * 86_400  # Holds a weekend, even just before the next one ends.
OBSERVED_EVENTS = 40  # For jobs that fire seldom.
MIN_OBSERVED_FIRINGS = 3
MIN_SCHEDULED_GAP_SECONDS = 55  # Anything quicker was someone trying the job by hand.
OVERDUE_FACTOR = 1.5
OVERDUE_GRACE_SECONDS = 300
BROKEN_FAILURES = 3


class JobRecord(NamedTuple):
    label: str
    last_fired_at: float | None
    last_run_at: float | None
    last_exit_code: int | None
    last_reason: str
    runs: int  # This and the next two count the last 7 days, as far as the log reaches.
    skips: int
    failures: int
    failures_in_a_row: int
    interval_seconds: float | None
    interval_is_declared: bool
    state: str  # "waiting", "started" with no end so far, or "idle".
    overdue: bool
    pinned: bool  # Its latest firing had CLAUDE_GUARD_NOW set.


def read_record(job: Job, jobs: Jobs, locks: Locks, now: float) -> JobRecord:
    events = jobs.events(job.label, now - OBSERVED_SECONDS, OBSERVED_EVENTS)
    firings = [event.at for event in events if event.kind != "end"]
    ends = [event for event in events if event.kind == "end"]
    recent = [event for event in events if event.at >= now - COUNTED_SECONDS]
    interval = job.interval_seconds or _observed_interval(firings)
    state = _state(events, locks.is_held(jobs.path(job.label, "waiter")))
    quiet_since = max([*firings[-1:], job.declared_at or 0])
    return JobRecord(
        job.label,
        last_fired_at=firings[-1] if firings else None,
        last_run_at=ends[-1].at if ends else None,
        last_exit_code=ends[-1].exit_code if ends else None,
        last_reason=ends[-1].reason if ends else "",
        runs=sum(event.kind == "end" for event in recent),
        skips=sum(event.kind == "skip" for event in recent),
        failures=sum(bool(event.exit_code) for event in recent),
        failures_in_a_row=len(list(takewhile(lambda end: end.exit_code, reversed(ends)))),
        interval_seconds=interval,
        interval_is_declared=bool(job.interval_seconds),
        state=state,
        overdue=bool(interval and state != "waiting" and _is_late(now - quiet_since, interval)),
        pinned=bool(events) and events[-1].pinned,
    )


def check_job(record: JobRecord, now: float) -> Finding:
    name, label = f"job {record.label}", quote(record.label)
    summary = "never ran"
    if record.last_run_at:
        summary = f"last ran {duration(now - record.last_run_at)} ago, exit {record.last_exit_code}"
        summary += f" ({record.last_reason})" if record.last_reason else ""
    if record.state != "idle":
        summary += "; waiting for the breaker" if record.state == "waiting" else "; started again"
    summary += f"; in 7 days {record.runs} run, {record.skips} skipped, {record.failures} failed"
    if record.overdue:
        source = "declared" if record.interval_is_declared else "observed"
        late = f"overdue against its {source} interval of {duration(record.interval_seconds or 0)}"
        fix = (
            "Its last run has not ended: see whether it hangs."
            if record.state == "started"
            else f"Check its scheduler entry. If it is retired: away job remove {label}"
        )
        return Finding(name, "warning", f"{late}; {summary}", fix)
    if record.failures_in_a_row:
        level: Level = "broken" if record.failures_in_a_row >= BROKEN_FAILURES else "warning"
        fix = f"Read its output, or try it: claude-quota-guard --job {label} -- COMMAND"
        return Finding(name, level, summary, fix)
    return Finding(name, "fine", summary)


def _observed_interval(firings: list[float]) -> float | None:
    """The longest recent gap, so that a job of working hours is not overdue every night."""
    gaps = [later - earlier for earlier, later in pairwise(firings)]
    if len(firings) < MIN_OBSERVED_FIRINGS or median(gaps) < MIN_SCHEDULED_GAP_SECONDS:
        return None
    return max(gaps)


def _is_late(quiet_seconds: float, interval: float) -> bool:
    return quiet_seconds > interval * OVERDUE_FACTOR + OVERDUE_GRACE_SECONDS


def _state(events: list[Event], has_waiter: bool) -> str:
    latest = next((event.kind for event in reversed(events) if event.kind != "skip"), "end")
    if latest == "wait" and has_waiter:
        return "waiting"
    return "started" if latest == "start" else "idle"
