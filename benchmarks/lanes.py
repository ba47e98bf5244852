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
LEAST_GAIN = 3.5
ROWS = 160  # More than four lanes can finish.
ROW_MINUTES = (5, 10, 10, 20, 40)
CHECK_SECONDS = (5, 20, 60)
SUITE = "sleep 30 && test -f README.md"
AGENTS = ("", "mechanical-worker", "stream-worker")


def night(seed: int, lanes: int) -> Scenario:
    """Checks and the suite take time, and landing is serial, so lanes do wait for each other."""
    random = Random(seed)
    ids = [f"Q-{number:03d}" for number in range(1, ROWS + 1)]
    return Scenario(
        why="A night with more rows than time.",
        settings={"LANES": str(lanes), "WINDOW_CAP_USD": "0", "SUITE": SUITE},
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
    one, several = (sum(verified_rows(night(seed, n)) for seed in seeds) for n in (1, LANES))
    print(f"1 lane:  {one / len(seeds):6.1f} verified rows a night")
    print(f"{LANES} lanes: {several / len(seeds):6.1f} verified rows a night")
    print(f"{several / one:.2f} times as many over {len(seeds)} nights (target {LEAST_GAIN})")
    return int(several / one < LEAST_GAIN)


if __name__ == "__main__":
    sys.exit(main())
