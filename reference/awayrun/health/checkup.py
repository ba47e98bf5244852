"""Runs all the health checks, notifies their problems, and runs the probe and the test message."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from awayrun.account.breaker import Breaker, Call, advice, describe
from awayrun.account.circuit import Circuit
from awayrun.config.settings import Settings
from awayrun.engines.claude.invocation import METERED_VARIABLES
from awayrun.errors import OperatorError
from awayrun.guard.commands import status_of
from awayrun.guard.machine import Machine, caller
from awayrun.guard.probe import run_probe
from awayrun.guard.program import find_claude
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
from awayrun.health.engines import check_engine, other_accounts, probe_engine, settings_in_use
from awayrun.outcomes import OUTCOMES, Outcome, RunFacts
from awayrun.system.notify.channels import find_channels

DAY_SECONDS = 86_400
TOPIC = "health"
PROBE = "probe"
TEST_MESSAGE = "test message"

Probe = Callable[[str], tuple[Outcome, RunFacts]]  # It takes the model.


class Checkup(NamedTuple):
    findings: list[Finding]
    jobs: list[JobRecord]
    breaker: dict[str, Any]  # This is what `claude-quota-guard --status` prints.


def examine(machine: Machine, *, probing: bool) -> Checkup:
    checkup = Checkup([], [], {})
    circuit, zone = machine.circuit, machine.clock.zone

    in_use, others = settings_in_use(machine), list(other_accounts(machine))
    # Whoever works only with another engine need not have claude.
    has_claude = not others or _has_use_for_claude(machine, in_use[:-1])

    def check_others() -> list[Finding]:
        findings = []
        for name, its_circuit, settings in others:
            if probing and its_circuit.current().holds:
                findings += recover(
                    machine, its_circuit, partial(probe_engine, machine, name, settings)
                )
            findings += check_breaker(its_circuit, zone) + check_windows(
                its_circuit, zone, settings
            )
            findings += check_engine(machine, name, settings) if name in settings.engines else []
        return findings

    def check_account() -> list[Finding]:
        breaker = circuit.peek()
        checkup.breaker.update(status_of(breaker))
        return [
            *check_breaker(circuit, zone),
            *check_windows(circuit, zone, in_use[0]),
            *check_success(breaker, zone),
        ]

    def check_jobs() -> list[Finding]:
        jobs, now = machine.jobs, machine.clock.now()
        checkup.jobs.extend(read_record(job, jobs, machine.locks, now) for job in jobs.list())
        findings = [check_job(record, now) for record in checkup.jobs]
        return findings or [Finding("jobs", "fine", "none")]

    checks: dict[str, Callable[[], list[Finding]]] = {
        "probe": lambda: (
            recover(machine, circuit, partial(_probe_claude, machine))
            if probing and has_claude
            else []
        ),
        "breaker": check_account,
        "claude": check_claude if has_claude else list,
        "engines": check_others,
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


def _has_use_for_claude(machine: Machine, nights: list[Settings]) -> bool:
    """Return whether claude is installed, or a night or a job needs it."""
    with suppress(OperatorError, OSError):
        return bool(
            any("claude" in each.engines for each in nights)
            or machine.jobs.list()
            or find_claude(os.environ)
        )
    return False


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


def recover(machine: Machine, circuit: Circuit, probe: Probe) -> list[Finding]:
    """Probe now, whenever the next probe is due, and close the holds that the probe disproves."""
    holds, name = circuit.current().holds, f"{circuit.account} {PROBE}".strip()
    for hold in holds:
        # Under a manual hold the operator wants no calls, and on overage a probe is billed.
        if hold.probe_at is None:
            summary = f"not made, because of the {describe(hold)}"
            return [Finding(name, "warning", summary, advice(hold, circuit.account))]
    findings = []
    for scope in dict.fromkeys(hold.scope for hold in holds) or ["all"]:
        model = "" if scope == "all" else scope
        call = Call(model, caller(), machine.clock.now(), is_probe=True)
        outcome, facts = probe(model)
        circuit.update(partial(_record, call, outcome, facts))
        findings.append(_probe_finding(f"{name} {model}".strip(), outcome, facts))
    return findings


def _probe_claude(machine: Machine, model: str) -> tuple[Outcome, RunFacts]:
    env = dict(os.environ)
    if any(hold.kind == "limit" for hold in machine.circuit.peek().holds):
        # An API key would pay for the probe, which would then say nothing of the limit.
        env = {name: value for name, value in env.items() if name not in METERED_VARIABLES}
    return run_probe(model, env, machine.clock)


def _probe_finding(name: str, outcome: Outcome, facts: RunFacts) -> Finding:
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
