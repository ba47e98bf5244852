"""Runs all the health checks, notifies their problems, and runs the probe and the test message."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from awayrun.account.breaker import Breaker, Call, Hold, advice, describe
from awayrun.engines.claude.invocation import METERED_VARIABLES
from awayrun.errors import OperatorError
from awayrun.guard.commands import status_of
from awayrun.guard.machine import Machine, caller
from awayrun.guard.probe import run_probe
from awayrun.health.checks import (
    LAST_SUCCESS,
    LEVELS,
    Finding,
    JobRecord,
    check_breaker,
    check_claude,
    check_clock,
    check_disk,
    check_job,
    check_nights,
    check_notifier,
    check_sandbox,
    check_scheduler,
    check_success,
    check_windows,
    read_record,
    worst,
)
from awayrun.outcomes import OUTCOMES, Outcome, RunFacts
from awayrun.system.notify.channels import find_channels

DAY_SECONDS = 86_400
TOPIC = "health"
PROBE = "probe"
TEST_MESSAGE = "test message"


class Checkup(NamedTuple):
    findings: list[Finding]
    jobs: list[JobRecord]
    breaker: dict[str, Any]  # This is what `claude-quota-guard --status` prints.


def examine(machine: Machine, *, probing: bool) -> Checkup:
    checkup = Checkup([], [], {})
    circuit, zone = machine.circuit, machine.clock.zone

    def check_account() -> list[Finding]:
        breaker = circuit.peek()
        checkup.breaker.update(status_of(breaker))
        return [
            *check_breaker(circuit, zone),
            *check_windows(breaker, zone),
            *check_success(breaker, zone),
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
        "sandbox": lambda: check_sandbox(machine),
        "clock": lambda: check_clock(machine, checkup.jobs),
        "notifier": lambda: check_notifier(machine.home),
        "disk": lambda: check_disk(machine),
        "scheduler": check_scheduler,
        "nights": lambda: check_nights(machine),
    }
    # The jobs are read first, for the clock's check, and shown last.
    of_jobs = _attempt("jobs", check_jobs)
    for name, check in checks.items():
        checkup.findings.extend(_attempt(name, check))
    checkup.findings.extend(of_jobs)
    return checkup


def notify(machine: Machine, findings: list[Finding]) -> None:
    """Send the problems to the operator: the same ones once a day, and a silence only once."""
    problems = [
        finding for finding in findings if finding.level != "fine" and finding.name != LAST_SUCCESS
    ]
    problems.sort(key=lambda finding: -LEVELS.index(finding.level))
    news = repr((machine.clock.now() // DAY_SECONDS, [finding[:2] for finding in problems]))

    def is_news(breaker: Breaker) -> bool:
        if breaker.succeeded_or_began_at():
            breaker.check_silence()
        return breaker.is_news(TOPIC, news)

    try:
        # With a pinned clock an update could close the real circuit.
        fresh = machine.is_pinned or machine.circuit.update(is_news)
    except OSError:
        fresh = True  # A full disk is among the problems.
    if problems and fresh:
        lines = [f"{finding.name}: {finding.summary}\n→ {finding.fix}" for finding in problems]
        machine.notifier.send(f"⚠️ away health: {worst(problems)}", "\n".join(lines))


def _attempt(name: str, check: Callable[[], list[Finding]]) -> list[Finding]:
    """Run a check, and return a "broken" finding if it cannot run."""
    try:
        return check()
    except OSError as error:
        fix = "Make that path readable and writable, and see that its disk has space."
        return [Finding(name, "broken", f"cannot be checked: {error}", fix)]


def recover(machine: Machine) -> list[Finding]:
    """Probe now, whenever the next probe is due, and close the holds that the probe disproves."""
    holds = machine.circuit.current().holds
    for hold in holds:
        # Under a manual hold the operator wants no calls, and on overage a probe is billed.
        if hold.probe_at is None:
            return [
                Finding(
                    PROBE, "warning", f"not made, because of the {describe(hold)}", advice(hold)
                )
            ]
    scopes = dict.fromkeys(hold.scope for hold in holds) or ["all"]
    return [_probe(machine, scope, holds) for scope in scopes]


def _probe(machine: Machine, scope: str, holds: list[Hold]) -> Finding:
    model = "" if scope == "all" else scope
    env = dict(os.environ)
    if any(hold.kind == "limit" for hold in holds):
        # An API key would pay for the probe, which would then say nothing of the limit.
        env = {name: value for name, value in env.items() if name not in METERED_VARIABLES}
    call = Call(model, caller(), machine.clock.now(), is_probe=True)
    outcome, facts = run_probe(model, env, machine.clock)
    machine.circuit.update(partial(_record, call, outcome, facts))
    name = f"{PROBE} {model}".strip()
    if OUTCOMES[outcome.kind].breaker != "served":
        summary = f"failed ({outcome.kind}): {outcome.reason}"
        if outcome.kind == "limit":
            return Finding(name, "warning", summary, "Wait for the reset.")
        return Finding(name, "broken", summary, "Mend that, then run: away health --recover")
    if facts.using_overage:
        return Finding(name, "warning", "served on paid overage", "Wait for the reset.")
    return Finding(name, "fine", "passed")


def _record(call: Call, outcome: Outcome, facts: RunFacts, breaker: Breaker) -> None:
    breaker.record(call, outcome, facts)
    if OUTCOMES[outcome.kind].breaker == "served":
        # The operator has just logged in. A caller whose login still fails is paused again.
        for paused in [hold.caller for hold in breaker.holds if hold.caller]:
            breaker.record(call._replace(caller=paused), outcome, facts)


def try_channels(home: str) -> list[Finding]:
    """Send a test message to each channel now, and return whether each took it."""
    findings = []
    for channel in find_channels(home):
        try:
            channel.deliver("awayrun: test", "Notifications from this machine arrive here.")
            findings.append(Finding(TEST_MESSAGE, "fine", f"taken by {channel.describe()}"))
        except OperatorError as error:
            findings.append(
                Finding(TEST_MESSAGE, "broken", str(error), "Mend that, and test again.")
            )
    return findings
