"""All the checks, and telling the operator of the problems among them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from awayrun.core.breaker.state import Breaker
from awayrun.guard.controls import status_of
from awayrun.guard.machine import Machine
from awayrun.health import account, host
from awayrun.health.claude import check_claude
from awayrun.health.findings import LEVELS, Finding, worst
from awayrun.health.jobs import JobRecord, check_job, read_record
from awayrun.health.recover import recover

DAY_SECONDS = 86_400
TOPIC = "health"


class Checkup(NamedTuple):
    findings: list[Finding]
    jobs: list[JobRecord]
    breaker: dict[str, Any]  # As `claude-quota-guard --status` gives it.


def examine(machine: Machine, *, probing: bool) -> Checkup:
    checkup = Checkup([], [], {})
    circuit, zone = machine.circuit, machine.clock.zone

    def check_account() -> list[Finding]:
        breaker = circuit.peek()
        checkup.breaker.update(status_of(breaker))
        return [
            *account.check_breaker(circuit, zone),
            *account.check_windows(breaker, zone),
            *account.check_success(breaker, zone),
        ]

    def check_jobs() -> list[Finding]:
        jobs, now = machine.jobs, machine.clock.now()
        checkup.jobs.extend(read_record(job, jobs, machine.locks, now) for job in jobs.list())
        findings = [check_job(record, now) for record in checkup.jobs]
        return findings or [Finding("jobs", "fine", "none")]

    checks: dict[str, Callable[[], list[Finding]]] = {
        "probe": lambda: recover(machine) if probing else [],
        "breaker": check_account,
        "claude": check_claude,
        "clock": lambda: host.check_clock(machine, checkup.jobs),
        "notifier": lambda: host.check_notifier(machine.home),
        "disk": lambda: host.check_disk(machine),
        "scheduler": host.check_scheduler,
        "nights": lambda: host.check_nights(machine),
    }
    # The jobs are read first, for the clock's check, and shown last.
    of_jobs = _attempt("jobs", check_jobs)
    for name, check in checks.items():
        checkup.findings.extend(_attempt(name, check))
    checkup.findings.extend(of_jobs)
    return checkup


def notify(machine: Machine, findings: list[Finding]) -> None:
    """The same problems are told once a day, and a silence only once."""
    problems = [
        finding
        for finding in findings
        if finding.level != "fine" and finding.name != account.LAST_SUCCESS
    ]
    problems.sort(key=lambda finding: -LEVELS.index(finding.level))
    news = repr((machine.clock.now() // DAY_SECONDS, [finding[:2] for finding in problems]))

    def is_news(breaker: Breaker) -> bool:
        if breaker.succeeded_or_began_at():
            breaker.check_silence()
        return breaker.is_news(TOPIC, news)

    try:
        # With a false clock an update could close the real circuit.
        fresh = machine.is_pinned or machine.circuit.update(is_news)
    except OSError:
        fresh = True  # A full disk is among the problems.
    if problems and fresh:
        lines = [f"{finding.name}: {finding.summary}\n→ {finding.fix}" for finding in problems]
        machine.notifier.send(f"⚠️ away health: {worst(problems)}", "\n".join(lines))


def _attempt(name: str, check: Callable[[], list[Finding]]) -> list[Finding]:
    """A check that cannot run is a finding, never a pass."""
    try:
        return check()
    except OSError as error:
        fix = "Make that path readable and writable, and see that its disk has space."
        return [Finding(name, "broken", f"cannot be checked: {error}", fix)]
