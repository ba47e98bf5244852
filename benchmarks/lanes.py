"""Verified rows with four lanes against one, on simulated nights that time alone limits.

Run it with the interpreter that has awayrun installed: python benchmarks/lanes.py
It exits 1 if the target is missed, or if a night violates an invariant.
"""

import argparse
import sys
from random import Random

from awaysim.memory.runner import record_of
from awaysim.scenario.model import Account, QueueRow, Scenario, Step
from awaysim.sweep.check import check_night

LANES = 4
LEAST_GAINS = {30: 3.5, 600: 3.2}  # By the seconds that the suite takes.
ROWS = 160  # More than four lanes can finish.
ROW_MINUTES = (5, 10, 10, 20, 40)
CHECK_SECONDS = (5, 20, 60)
AGENTS = ("", "mechanical-worker", "stream-worker")


def night(seed: int, lanes: int, suite_seconds: int) -> Scenario:
    """Checks and the suite take time, and rows land in order, so lanes may wait for each other."""
    suite = f"sleep {suite_seconds} && test -f README.md"
    random = Random(seed)
    ids = [f"Q-{number:03d}" for number in range(1, ROWS + 1)]
    return Scenario(
        why="A night with more rows than time.",
        settings={"LANES": str(lanes), "WINDOW_CAP_USD": "0", "SUITE": suite},
        files={"README.md": "A project\n"},
        queue=tuple(
            QueueRow(
                id=name,
                agent=random.choice(AGENTS),
                check=f"sleep {random.choice(CHECK_SECONDS)} && grep -q done {name}.txt",
            )
            for name in ids
        ),
        claude={name: (Step(takes=random.choice(ROW_MINUTES) * 60),) for name in ids},
        account=Account(plan={"five_hour": 10_000, "seven_day": 100_000}),
    )


def verified_rows(scenario: Scenario) -> int:
    world, violations = check_night(scenario)
    if violations:
        sys.exit(violations[0].describe(world.zone))
    record = record_of(world)
    if record.commits == ROWS:
        sys.exit("the queue ran out, so time was not what limited the night")
    return record.commits


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=20)
    seeds = range(max(1, parser.parse_args().nights))
    is_met = True
    for seconds, least in LEAST_GAINS.items():
        one, several = (
            sum(verified_rows(night(seed, lanes, seconds)) for seed in seeds) / len(seeds)
            for lanes in (1, LANES)
        )
        rows = f"{one:.1f} verified rows on 1 lane, and {several:.1f} on {LANES}"
        print(f"A suite of {seconds} s: {rows}, so {several / one:.2f} times (target {least})")
        is_met &= several / one >= least
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
