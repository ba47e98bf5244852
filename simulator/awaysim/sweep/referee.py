"""Runs a night with every invariant watching."""

from awaysim.memory.runner import simulate
from awaysim.memory.world import World
from awaysim.scenario.model import Scenario
from awaysim.sweep.books import Books
from awaysim.sweep.invariants.account import BreakerHolds, CapsHold
from awaysim.sweep.invariants.deadlines import HealthyRunsGoOn, NothingRunsLate
from awaysim.sweep.invariants.draining import QueueDrains
from awaysim.sweep.invariants.morning import NoCrash, TrueReport
from awaysim.sweep.invariants.rows import FairAttempts, NoRowLostOrLandedTwice, OneAgentPerRow
from awaysim.sweep.invariants.work import DoneOnlyAfterACheck, NoWorkLost
from awaysim.sweep.news import Invariant, Violation

INVARIANTS: tuple[type[Invariant], ...] = (
    OneAgentPerRow,
    NoRowLostOrLandedTwice,
    FairAttempts,
    DoneOnlyAfterACheck,
    NoWorkLost,
    BreakerHolds,
    CapsHold,
    NothingRunsLate,
    HealthyRunsGoOn,
    QueueDrains,
    NoCrash,
    TrueReport,
)


def examine(scenario: Scenario) -> tuple[World, list[Violation]]:
    """The world as the night left it, and the first violation of each invariant."""
    books = Books(INVARIANTS)
    world = simulate(scenario, books)
    first: dict[str, Violation] = {}
    for violation in books.violations:
        first.setdefault(violation.invariant, violation)
    return world, list(first.values())
