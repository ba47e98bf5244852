"""The health checks of the breaker, claude, the guarded jobs and this machine.

Each check returns findings, and a finding that is not "fine" says how to fix it.
"""

import os
import shutil
import sys
from contextlib import suppress
from datetime import tzinfo
from itertools import pairwise, takewhile
from statistics import median
from typing import Literal, NamedTuple

from awayrun.account.breaker import (
    SILENCE_SECONDS,
    Breaker,
    advice,
    describe,
    resumption,
    stored_time,
)
from awayrun.account.circuit import Circuit
from awayrun.config.settings import Places, Settings
from awayrun.engines.claude.engine import ClaudeEngine
from awayrun.engines.claude.invocation import METERED_VARIABLES, without_key_headers
from awayrun.engines.claude.login import ask_login
from awayrun.engines.protocol import Login
from awayrun.errors import OperatorError
from awayrun.guard.billing import BILLING_VARIABLE
from awayrun.guard.jobs import (
    CALLS,
    OWN_LOGIN,
    STILL_RUNNING,
    SUBSCRIPTION,
    TIMEOUT,
    Event,
    Job,
    Jobs,
)
from awayrun.guard.machine import NOW_VARIABLE, Machine
from awayrun.guard.probe import ask_briefly
from awayrun.guard.program import REAL_VARIABLE, find_claude
from awayrun.layout import NOTIFY_URLS_FILE
from awayrun.nights import ArmedNights, put_off_until, read_settings
from awayrun.outcomes import WEEKLY_WINDOW
from awayrun.ports import Locks
from awayrun.system.confinement import sandbox_problem
from awayrun.system.notify.notifier import Outbox, describe_channels
from awayrun.system.schedulers.port import default_scheduler
from awayrun.text.shell import quote
from awayrun.text.times import duration, format_moment

Level = Literal["fine", "warning", "broken"]
LEVELS: tuple[Level, ...] = ("fine", "warning", "broken")  # The index is the exit code.
LAST_SUCCESS = "last success"
NEARLY_SPENT = 0.9
REINSTALL = f"Install Claude Code, or set {REAL_VARIABLE} to one that works."
COUNTED_SECONDS = 7 * 86_400
OBSERVED_SECONDS = 15 * 86_400  # This always spans a whole weekend.
OBSERVED_EVENTS = 40  # At least this many are read, for jobs that seldom fire.
MIN_OBSERVED_FIRINGS = 3
MIN_SCHEDULED_GAP_SECONDS = 55  # Anything quicker was someone trying the job by hand.
OVERDUE_FACTOR = 1.5
OVERDUE_GRACE_SECONDS = 300
BROKEN_FAILURES = 3
LOW_DISK_BYTES = 1 << 30
FULL_DISK_BYTES = 100 << 20
HANGS = "Its last run has not ended: see whether it hangs."
TEST_IT = "then run: away health --test-notification"


class Finding(NamedTuple):
    name: str
    level: Level
    summary: str
    fix: str = ""


def worst(findings: list[Finding]) -> Level:
    return max((finding.level for finding in findings), key=LEVELS.index, default="fine")


def check_breaker(circuit: Circuit, zone: tzinfo) -> list[Finding]:
    account, name = circuit.account, f"{circuit.account} breaker".strip()
    if circuit.is_corrupt():
        summary = f"{circuit.path} is corrupt, so the breaker counts as closed"
        fix = "Delete that file." if account else "claude-quota-guard --reset"
        return [Finding(name, "warning", summary, fix)]
    findings = []
    for hold in circuit.peek().holds:
        level: Level = "broken" if hold.kind in ("auth", "billing") else "warning"
        summary = f"open, {describe(hold)}: {hold.detail}. Resumes {resumption(hold, zone)}"
        findings.append(Finding(name, level, summary, advice(hold, account)))
    return findings or [Finding(name, "fine", "closed")]


def check_windows(circuit: Circuit, zone: tzinfo, settings: Settings) -> list[Finding]:
    """Report an account's windows, and what `settings` let a night take of the week."""
    findings, quota = [], f"{circuit.account} quota".strip()
    share, reserve = settings.night_share_pct, settings.weekly_reserve_pct
    for name, (used, resets_at) in circuit.peek().running_windows().items():
        summary = f"{used:.0%} used, resets {format_moment(resets_at, zone)}"
        if name == WEEKLY_WINDOW:
            summary += f"; a night takes at most {share or 100:g}%, and leaves {reserve:g}%"
        finding = Finding(f"{quota} {name}", "fine", summary)
        if used >= NEARLY_SPENT:
            fix = "Wait for the reset." if circuit.account else "Run fewer jobs until the reset."
            finding = finding._replace(level="warning", fix=fix)
        findings.append(finding)
    why = "no night has read it lately" if circuit.account else "only stream-json runs report it"
    return findings or [Finding(quota, "fine", f"unknown: {why}")]


def check_success(breaker: Breaker, zone: tzinfo) -> list[Finding]:
    since = breaker.succeeded_or_began_at()
    if not since:
        return [Finding(LAST_SUCCESS, "fine", "none yet")]
    age = breaker.now - since
    summary = f"{duration(age)} ago, {format_moment(since, zone)}"
    if not stored_time(breaker.state.get("last_success")):
        summary = f"none since the first call, {summary}"
    if age <= SILENCE_SECONDS:
        return [Finding(LAST_SUCCESS, "fine", summary)]
    fix = "Test claude with `away health --recover`, and the schedule with `away job list`."
    return [Finding(LAST_SUCCESS, "warning", summary, fix)]


def check_claude() -> list[Finding]:
    try:
        path = find_claude(os.environ)
        login = ask_login(path, ask_briefly)
    except OperatorError as error:
        return [Finding("claude", "broken", str(error), REINSTALL), _check_keys("")]
    if login.trouble:
        return [Finding("claude", "broken", login.trouble, REINSTALL), _check_keys("")]
    found = Finding("claude", "fine", f"{path} ({login.version})" if login.version else path)
    if problem := ClaudeEngine.version_problem(login.version):
        found = found._replace(summary=f"{path}; for a night, {problem}")
    return [found, _check_login(login), _check_keys(login.api_key_source)]


def check_sandbox(machine: Machine) -> list[Finding]:
    """Try the sandbox with decoys. Guarded jobs need none, so a lack matters only to a night."""
    if not (problem := sandbox_problem()):
        return [Finding("sandbox", "fine", "it held against decoys")]
    summary, _, fix = problem.partition("; ")
    for path in ArmedNights(machine.home, machine.files).list():
        with suppress(OperatorError):
            settings = read_settings(machine.files, machine.clock, path, os.environ)
            is_over = machine.files.modified_at(Places(settings).stop) is not None
            if settings.permissions in (None, "sandbox") and not is_over:
                return [Finding("sandbox", "broken", f"{summary}, and a night needs it", fix)]
    if sys.platform != "darwin" and not shutil.which("bwrap"):
        return [Finding("sandbox", "fine", f"none, which matters only for a night: {problem}")]
    return [Finding("sandbox", "warning", summary, fix)]


def _check_login(login: Login) -> Finding:
    if login.logged_in is None:
        return Finding("login", "fine", "unknown: this claude does not say")
    if not login.logged_in:
        return Finding("login", "broken", "not logged in", "claude auth login")
    return Finding("login", "fine", f"logged in ({login.method})" if login.method else "logged in")


def _check_keys(source: str) -> Finding:
    if names := [*filter(os.environ.get, METERED_VARIABLES), *without_key_headers(os.environ)]:
        source, fix = " and ".join(names), f"Unless you mean that: unset {' '.join(names)}"
    elif source:
        fix = "Unless you mean that, remove it from claude's settings and run: claude auth login"
    else:
        return Finding("api keys", "fine", "none here; each job shows who paid for it")
    summary = f"with {source}, calls are billed per token unless the guard or a night withholds it"
    return Finding("api keys", "warning", summary, fix)


class JobRecord(NamedTuple):
    """Sums up one guarded job's log."""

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
    state: str  # It is "waiting", "idle", or "started" if the last run has not ended.
    overdue: bool
    pinned: bool  # Its latest firing had CLAUDE_GUARD_NOW set.
    skips_while_running: int  # These are the skips that came while a run had not ended.
    is_blocked: bool  # Its latest firing was such a skip, and that run still has not ended.
    cost_usd_by_payer: dict[str, float | None]  # For 7 days. It is None if no call gave a cost.
    unasked_payer: str  # Who billed its last call, if CLAUDE_GUARD_BILLING did not ask for that.
    timed_out: bool  # Its last call did.


def read_record(job: Job, jobs: Jobs, locks: Locks, now: float) -> JobRecord:
    events = jobs.events(job.label, now - OBSERVED_SECONDS, OBSERVED_EVENTS)
    firings = [event.at for event in events if event.kind != "end"]
    ends = [event for event in events if event.kind == "end"]
    recent = [event for event in events if event.at >= now - COUNTED_SECONDS]
    interval = job.interval_seconds or _observed_interval(firings)
    state = _state(events, locks.is_held(jobs.path(job.label, "waiter")))
    quiet_since = max([*firings[-1:], job.declared_at or 0])
    calls = jobs.calls(job.label, now - COUNTED_SECONDS)
    unasked = [c for c in calls[-1:] if not c.may_bill and c.payer not in (SUBSCRIPTION, OWN_LOGIN)]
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
        skips_while_running=sum(event.reason == STILL_RUNNING for event in recent),
        is_blocked=state == "started" and events[-1].reason == STILL_RUNNING,
        cost_usd_by_payer=_costs(calls),
        unasked_payer=unasked[0].payer if unasked else "",
        timed_out=bool(calls) and calls[-1].reason == TIMEOUT,
    )


def _costs(calls: list[Event]) -> dict[str, float | None]:
    costs: dict[str, float | None] = dict.fromkeys(str(call.payer) for call in calls)
    for call in calls:
        if call.cost_usd is not None:
            costs[str(call.payer)] = round((costs[str(call.payer)] or 0) + call.cost_usd, 6)
    return costs


def _summarise(record: JobRecord, now: float) -> str:
    summary = "no run has ended yet" if record.state == "started" else "never ran"
    if record.last_run_at:
        summary = f"last ran {duration(now - record.last_run_at)} ago, exit {record.last_exit_code}"
        summary += f" ({record.last_reason})" if record.last_reason else ""
    if record.timed_out:
        summary += "; its last call of claude timed out"
    if record.state != "idle":
        summary += (
            "; waiting for the breaker" if record.state == "waiting" else "; a run has started"
        )
    summary += f"; in 7 days {record.runs} run, {record.skips} skipped"
    if record.skips_while_running:
        summary += f" ({record.skips_while_running} because the last run had not ended)"
    summary += f", {record.failures} failed"
    payers = [_describe_cost(*each) for each in record.cost_usd_by_payer.items()]
    return f"{summary}; paid by {' and '.join(payers)}" if payers else summary


def _describe_cost(payer: str, usd: float | None) -> str:
    if usd is None:
        return payer
    return f"{payer} (${usd:.2f}{' at list prices' * (payer in (SUBSCRIPTION, OWN_LOGIN))})"


def check_job(record: JobRecord, now: float) -> Finding:
    name, label, summary = f"job {record.label}", quote(record.label), _summarise(record, now)
    if record.is_blocked:
        return Finding(name, "warning", summary, HANGS)
    if record.overdue:
        source = "declared" if record.interval_is_declared else "observed"
        late = f"overdue against its {source} interval of {duration(record.interval_seconds or 0)}"
        fix = (
            HANGS
            if record.state == "started"
            else f"Check its scheduler entry. If it is retired: away job remove {label}"
        )
        return Finding(name, "warning", f"{late}; {summary}", fix)
    if record.failures_in_a_row:
        level: Level = "broken" if record.failures_in_a_row >= BROKEN_FAILURES else "warning"
        fix = f"Read its output, or try it: claude-quota-guard --job {label} -- COMMAND"
        return Finding(name, level, summary, fix)
    if record.unasked_payer:
        fix = (
            f"If you mean to pay by {record.unasked_payer}, set {BILLING_VARIABLE}=api in the job."
            " Otherwise see that it has a subscription login, and a model that the plan covers."
        )
        return Finding(name, "warning", summary, fix)
    if record.timed_out:
        return Finding(name, "warning", summary, "Read its output, or raise its --timeout.")
    return Finding(name, "fine", summary)


def _observed_interval(firings: list[float]) -> float | None:
    """Return the longest recent gap, so that a daytime job is not overdue every night."""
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


def check_clock(machine: Machine, records: list[JobRecord]) -> list[Finding]:
    places = [f"the job {record.label}" for record in records if record.pinned]
    if os.environ.get(NOW_VARIABLE):
        places.append("this environment")
    if not places and any(
        call.pinned for call in machine.jobs.events(CALLS, float("inf"), at_least=1)
    ):
        places.append("the latest guarded call")
    if not places:
        return [Finding("clock", "fine", f"{NOW_VARIABLE} is not set")]
    summary = f"{NOW_VARIABLE} stops the breaker's clock in {' and '.join(places)}"
    return [Finding("clock", "warning", summary, f"It is for tests: unset {NOW_VARIABLE} there.")]


def check_notifier(home: str) -> list[Finding]:
    set_up = f"Put an Apprise URL in ~/{NOTIFY_URLS_FILE}, {TEST_IT}"
    try:
        channels = describe_channels()
    except OperatorError as error:
        return [Finding("notifier", "broken", str(error), f"Mend that, {TEST_IT}")]
    waiting = list(Outbox(home).messages().values())
    stuck = [message for message in waiting if message.trouble] if channels else waiting
    summary = ", ".join(channels) or "nothing can deliver a notification"
    if stuck:
        summary += f"; {len(stuck)} undelivered, the latest: {stuck[-1].title}"
    if not channels:
        return [Finding("notifier", "warning", summary, set_up)]
    if stuck:
        fix = f"Mend this: {stuck[-1].trouble}. They are retried for a week."
        return [Finding("notifier", "warning", summary, fix)]
    return [Finding("notifier", "fine", summary)]


def check_scheduler() -> list[Finding]:
    summary, _, fix = default_scheduler().standstill().partition("; ")
    return [Finding("scheduler", "warning", summary, fix)] if summary else []


def check_disk(machine: Machine) -> list[Finding]:
    free = machine.files.free_bytes(machine.circuit.path)
    return [_disk_finding("disk", free, os.path.dirname(machine.circuit.path))]


def check_nights(machine: Machine) -> list[Finding]:
    armed = ArmedNights(machine.home, machine.files)
    findings = []
    for env_path in armed.list():
        if machine.files.modified_at(env_path) is not None:
            findings += _check_night(machine, env_path)
    return findings or [Finding("nights", "fine", "none armed")]


def _check_night(machine: Machine, env_path: str) -> list[Finding]:
    name = f"night {os.path.dirname(env_path)}"
    resume = f"away watchdog {quote(env_path)}"
    try:
        settings = read_settings(machine.files, machine.clock, env_path, os.environ)
    except OperatorError as error:
        return [Finding(name, "broken", str(error), f"Mend that, then run: {resume}")]
    places = Places(settings)
    if machine.files.modified_at(places.stop) is not None:
        return []
    stop = format_moment(settings.stop_at, machine.clock.zone)
    if machine.locks.is_held(places.instance_lock):
        finding = Finding(name, "fine", f"its watchdog is alive; hard stop {stop}")
    elif start := put_off_until(machine.files, machine.clock, settings):
        finding = Finding(name, "fine", f"starts at {format_moment(start, machine.clock.zone)}")
    else:
        purpose = "To resume" if machine.clock.now() < settings.stop_at else "To get its report"
        summary = f"armed until {stop}, but its watchdog is dead"
        finding = Finding(name, "broken", summary, f"{purpose}: {resume}")
    disk = _disk_finding(name, machine.files.free_bytes(settings.scratch), settings.scratch)
    return [finding] if disk.level == "fine" else [finding, disk]


def _disk_finding(name: str, free: int, folder: str) -> Finding:
    summary = f"{free / (1 << 30):.1f} GiB free"
    if free >= LOW_DISK_BYTES:
        return Finding(name, "fine", summary)
    level: Level = "broken" if free < FULL_DISK_BYTES else "warning"
    return Finding(name, level, summary, f"Free some space on the disk that holds {folder}")
