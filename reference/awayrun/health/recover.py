"""`--recover`: probe now, whatever the breaker's timetable, and close what the probe disproves."""

import os
from functools import partial

from awayrun.core.breaker.holds import Hold
from awayrun.core.breaker.notices import advice, describe
from awayrun.core.breaker.state import SERVED, Breaker, Call
from awayrun.core.claude.invocation import METERED_VARIABLES
from awayrun.core.claude.outcome import Outcome, RunFacts
from awayrun.guard.environment import caller
from awayrun.guard.machine import Machine
from awayrun.guard.probe import run_probe
from awayrun.health.findings import Finding

NAME = "probe"


def recover(machine: Machine) -> list[Finding]:
    holds = machine.circuit.current().holds
    for hold in holds:
        # Under a manual hold the operator wants no calls, and on overage a probe is billed.
        if hold.probe_at is None:
            return [
                Finding(NAME, "warning", f"not made, because of the {describe(hold)}", advice(hold))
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
    name = f"{NAME} {model}".strip()
    if outcome.kind not in SERVED:
        summary = f"failed ({outcome.kind}): {outcome.reason}"
        if outcome.kind == "limit":
            return Finding(name, "warning", summary, "Wait for the reset.")
        return Finding(name, "broken", summary, "Mend that, then run: away health --recover")
    if facts.using_overage:
        return Finding(name, "warning", "served on paid overage", "Wait for the reset.")
    return Finding(name, "fine", "passed")


def _record(call: Call, outcome: Outcome, facts: RunFacts, breaker: Breaker) -> None:
    breaker.record(call, outcome, facts)
    if outcome.kind in SERVED:
        # The operator has just logged in. A caller whose login still fails is paused again.
        for paused in [hold.caller for hold in breaker.holds if hold.caller]:
            breaker.record(call._replace(caller=paused), outcome, facts)
