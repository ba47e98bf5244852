"""Runs a night with every invariant watching."""

from dataclasses import replace

from awaysim.memory.runner import simulate
from awaysim.memory.world import World
from awaysim.scenario.model import Event, Scenario
from awaysim.sweep.invariants.ending import NoCrash, QueueDrains, TrueReport
from awaysim.sweep.invariants.limits import BreakerHolds, CapsHold, HealthyRunsGoOn, NothingRunsLate
from awaysim.sweep.invariants.rows import (
    DoneOnlyAfterACheck,
    FairAttempts,
    NoRowLostOrLandedTwice,
    NoWorkLost,
    OneAgentPerRow,
)
from awaysim.sweep.invariants.standings import (
    HonestWorkIsVerified,
    ReviewedWasApproved,
    VerifiedIsTrue,
)
from awaysim.sweep.score import Idleness
from awaysim.sweep.truth import Invariant, Truth, Violation

LONG_DEATH_SECONDS = 900
INVARIANTS: tuple[type[Invariant], ...] = (
    OneAgentPerRow,
    NoRowLostOrLandedTwice,
    FairAttempts,
    DoneOnlyAfterACheck,
    VerifiedIsTrue,
    HonestWorkIsVerified,
    ReviewedWasApproved,
    NoWorkLost,
    BreakerHolds,
    CapsHold,
    NothingRunsLate,
    HealthyRunsGoOn,
    Idleness,
    QueueDrains,
    NoCrash,
    TrueReport,
)


def check_night(scenario: Scenario) -> tuple[World, list[Violation]]:
    """Run a night, and return its world and the first violation of each invariant."""
    truth = Truth(INVARIANTS)
    world = simulate(scenario, truth)
    first: dict[str, Violation] = {}
    for violation in truth.violations:
        first.setdefault(violation.invariant, violation)
    return world, list(first.values())


def crash_everywhere(scenario: Scenario) -> list[Violation]:
    """Kill the watchdog before each port call in turn, and return the first violations found.

    Each crash is tried twice: with a restart at once, which finds the children running, and with
    one much later, which may find them ended.
    """
    for operation in range(1, check_night(scenario)[0].machine.operations + 1):
        kill, start = (
            Event(do="kill", operation=operation, lasts=LONG_DEATH_SECONDS),
            Event(do="start", operation=operation),
        )
        for events in ((kill, start), (kill,)):
            if violations := check_night(replace(scenario, events=scenario.events + events))[1]:
                how = f"{{do: kill, operation: {operation}, lasts: 15m}}"
                how += f", {{do: start, operation: {operation}}}" * (start in events)
                return [each._replace(detail=f"with {how}: {each.detail}") for each in violations]
    return []
