"""What nights add up to. Sums are of whole numbers, so the order of adding cannot show."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from awaysim.memory.runner import simulate
from awaysim.sweep.books import Books
from awaysim.sweep.families import family_of, night_of
from awaysim.sweep.idleness import Idleness
from awaysim.sweep.invariants.morning import TrueReport
from awaysim.sweep.news import Violation
from awaysim.sweep.reach import reached_in
from awaysim.sweep.referee import INVARIANTS
from awaysim.sweep.repetition import Repetition


@dataclass
class Tally:
    nights: int = 0
    verified_rows: int = 0
    lane_ms: int = 0
    spent_micro_usd: int = 0
    longest_silence_ms: int = 0
    idle_ms: Counter[str] = field(default_factory=Counter)  # By cause.
    waits: Counter[str] = field(default_factory=Counter)
    repeated_micro_usd: Counter[str] = field(default_factory=Counter)  # By role.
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
        self.reached |= other.reached
        self.failures += other.failures


class Failure(NamedTuple):
    seed: int
    violation: Violation  # The night's first.


def tally_of(seed: int, with_reach: bool = False) -> Tally:
    books = Books((*INVARIANTS, Idleness, Repetition))
    world = simulate(night_of(seed), books)
    idleness = books.listener(Idleness)
    return Tally(
        1,
        books.listener(TrueReport).verified,
        round(idleness.lane_seconds * 1000),
        round(world.spend_usd * 1e6),
        round(idleness.longest_silence * 1000),
        idleness.idle,
        idleness.waits,
        books.listener(Repetition).repeated,
        reached_in(world) if with_reach else set(),
        [Failure(seed, violation) for violation in books.violations[:1]],
    )


def tallies_of(seeds: range, with_reach: bool) -> dict[str, Tally]:
    """By family."""
    tallies: dict[str, Tally] = {}
    for seed in seeds:
        tallies.setdefault(family_of(seed), Tally()).add(tally_of(seed, with_reach))
    return tallies
