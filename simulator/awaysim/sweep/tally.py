"""Runs a range of seeds over several processes, and adds up their nights.

Sums are of whole numbers, so the result does not depend on the order of adding.
"""

import re
import signal
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, get_args

from awayrun.night.events import BY_NAME, Purpose, Standing
from awayrun.outcomes import Cause, Kind
from awaysim.memory.runner import simulate
from awaysim.memory.world import World
from awaysim.sweep.check import INVARIANTS
from awaysim.sweep.families import FAMILIES, family_of, night_of
from awaysim.sweep.invariants.ending import TrueReport
from awaysim.sweep.score import Idleness, Repetition
from awaysim.sweep.truth import Truth, Violation

# What is left out here needs a morning, a real disk or a real project's tools, and has real tests.
# Only release 0.1.0 ran a check at arming.
WANTED = {
    "event": tuple({*BY_NAME} - {"resubmitted"}),
    "kind": get_args(Kind),
    "cause": tuple({*get_args(Cause)} - {"runaway"}),
    "result": tuple(each for each in get_args(Standing) if each not in ("broken", "accepted")),
    "standing": ("broken", "unverified"),  # A row gets these when it is demoted.
    "purpose": tuple(
        {*get_args(Purpose)} - {"check at arming", "merge check", "hook", "set-up", "trial"}
    ),
}
EVERYTHING = frozenset(f"{key} {value}" for key, values in WANTED.items() for value in values)
_FIELD = re.compile(rf'"({"|".join(WANTED)})":"([^"]*)"')
NIGHTS_PER_BATCH = 50
# Only so many are handed out at a time, so that memory does not grow with the sweep.
BATCHES_PER_ROUND = 1000


def reached_in(world: World) -> set[str]:
    lines = world.disk.read(world.places.journal).decode(errors="replace").split("\n")
    # A wait has a `cause` too, which must not be taken for the cause of an interruption.
    journal = "".join([line for line in lines if '"event":"waiting"' not in line])
    found = {f"{key} {value}" for key, value in set(_FIELD.findall(journal))}
    has_waited = len(journal) < sum(map(len, lines))
    return (found | {"event waiting"} if has_waited else found) & EVERYTHING


@dataclass
class Tally:
    nights: int = 0
    verified_rows: int = 0
    lane_ms: int = 0
    spent_micro_usd: int = 0
    longest_silence_ms: int = 0
    idle_ms: Counter[str] = field(default_factory=Counter)  # The keys are causes.
    waits: Counter[str] = field(default_factory=Counter)
    repeated_micro_usd: Counter[str] = field(default_factory=Counter)  # The keys are roles.
    exemptions: Counter[str] = field(default_factory=Counter)
    reached: set[str] = field(default_factory=set)
    failures: list["Failure"] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.nights += other.nights
        self.verified_rows += other.verified_rows
        self.lane_ms += other.lane_ms
        self.spent_micro_usd += other.spent_micro_usd
        self.longest_silence_ms = max(self.longest_silence_ms, other.longest_silence_ms)
        self.idle_ms.update(other.idle_ms)
        self.waits.update(other.waits)
        self.repeated_micro_usd.update(other.repeated_micro_usd)
        self.exemptions.update(other.exemptions)
        self.reached |= other.reached
        self.failures += other.failures


class Failure(NamedTuple):
    seed: int
    violation: Violation  # This is the night's first.


def tally_of(seed: int, with_reach: bool = False) -> Tally:
    truth = Truth((*INVARIANTS, Repetition))
    world = simulate(night_of(seed), truth)
    idleness = truth.listener(Idleness)
    return Tally(
        1,
        truth.listener(TrueReport).verified,
        round(idleness.lane_seconds * 1000),
        round(world.spend_usd * 1e6),
        round(idleness.longest_silence * 1000),
        idleness.idle,
        idleness.waits,
        truth.listener(Repetition).repeated,
        truth.exemptions,
        reached_in(world) if with_reach else set(),
        [Failure(seed, violation) for violation in truth.violations[:1]],
    )


def tallies_of(seeds: range, with_reach: bool) -> dict[str, Tally]:
    """Run these seeds, and return a tally for each family."""
    tallies: dict[str, Tally] = {}
    for seed in seeds:
        tallies.setdefault(family_of(seed), Tally()).add(tally_of(seed, with_reach))
    return tallies


def sweep(
    seeds: range, jobs: int, with_reach: bool, on_progress: Callable[[int], None] = lambda _: None
) -> dict[str, Tally]:
    """Return a tally for each family. `on_progress` gets the number of nights just added."""
    totals = {name: Tally() for name in FAMILIES}
    for tallies in _batches(seeds, jobs, with_reach):
        for name, tally in tallies.items():
            totals[name].add(tally)
        on_progress(sum(tally.nights for tally in tallies.values()))
    return {name: tally for name, tally in totals.items() if tally.nights}


def _batches(seeds: range, jobs: int, with_reach: bool) -> Iterator[dict[str, Tally]]:
    work = partial(tallies_of, with_reach=with_reach)
    if jobs == 1 or len(seeds) <= NIGHTS_PER_BATCH:
        yield from map(work, _cut(seeds, NIGHTS_PER_BATCH))
        return
    # Only the parent handles Ctrl-C.
    with ProcessPoolExecutor(
        jobs, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
    ) as pool:
        try:
            for part in _cut(seeds, NIGHTS_PER_BATCH * BATCHES_PER_ROUND):
                yield from pool.map(work, _cut(part, NIGHTS_PER_BATCH))
        finally:
            pool.shutdown(cancel_futures=True)


def _cut(seeds: range, size: int) -> Iterator[range]:
    return (seeds[start : start + size] for start in range(0, len(seeds), size))
