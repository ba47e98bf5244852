"""One guarded call of claude."""

import os

from awayrun.core.claude.outcome import Outcome, RunFacts
from awayrun.core.output.reader import OutputReader
from awayrun.guard.arguments import model_of
from awayrun.guard.child import Child
from awayrun.guard.environment import JOB_VARIABLE, caller, complain
from awayrun.guard.gatekeeper import TERMINAL, Gatekeeper, Request
from awayrun.guard.machine import Machine
from awayrun.guard.program import EXIT_CANNOT_RUN, NAME
from awayrun.guard.relay import Relay
from awayrun.system.stderr import say

EXIT_CIRCUIT_OPEN = 75
DAY_SECONDS = 86_400


def admit_call(argv: list[str]) -> int:
    machine = Machine()
    gatekeeper = machine.gatekeeper(_request(argv[1:]))
    verdict = machine.decide(gatekeeper)
    if verdict.action == "skip":
        say(f"CLAUDE_QUOTA_CIRCUIT_OPEN reason={verdict.reason} remaining={verdict.remaining}s")
        return EXIT_CIRCUIT_OPEN
    try:
        child = Child(argv, capture=True)
    except OSError as error:
        return report_unstartable(error)
    return _see_through(child, machine, gatekeeper)


def follow_call(child: Child, arguments: list[str], started_at: float) -> int:
    """For a call that began while the breaker was plainly closed."""
    machine = Machine()
    gatekeeper = machine.gatekeeper(_request(arguments))
    if not machine.is_pinned:
        gatekeeper.started_at = started_at
    machine.notifier.retry()
    return _see_through(child, machine, gatekeeper)


def report_unstartable(error: Exception) -> int:
    """One caller's set-up is no reason to stop the others, but nobody reads a scheduler's log."""
    complain(error)
    machine = Machine()
    request = _request([])
    machine.gatekeeper(request).report_call(Outcome("usage_error"), RunFacts(), EXIT_CANNOT_RUN)
    today = str(machine.clock.now() // DAY_SECONDS)
    try:
        if request.caller != TERMINAL and machine.circuit.update(
            lambda breaker: breaker.is_news("cannot start", today)
        ):
            machine.notifier.send(f"🚨 {NAME} cannot start claude", f"{request.caller}: {error}")
    except OSError as trouble:
        complain(trouble)
    return EXIT_CANNOT_RUN


def _request(arguments: list[str]) -> Request:
    model = model_of(arguments) or os.environ.get("ANTHROPIC_MODEL", "")
    return Request(caller(), model, in_job=bool(os.environ.get(JOB_VARIABLE)))


def _see_through(child: Child, machine: Machine, gatekeeper: Gatekeeper) -> int:
    reader = OutputReader()
    relay = Relay(child, {1: reader.feed, 2: reader.feed_stderr})
    zone = machine.clock.zone  # Slow to load, so not left until the caller is waiting.
    exit_code = relay.wait()
    try:
        if relay.observer_failure:
            raise relay.observer_failure
        outcome = reader.finish(exit_code, machine.clock.now(), zone)
        if relay.was_cut_short and outcome.kind == "error":
            outcome = Outcome("killed", "Its reader went away")
        gatekeeper.report_call(outcome, reader.facts, exit_code)
    except Exception as error:  # A bug of ours must not change the exit code.
        complain(f"could not judge this call: {error!r}")
    return exit_code
