"""Rows a night under default settings, against the release and an all-knowing scheduler.

It also gives the rows of two equal small plans, on Claude and on Codex, against those of one.

Run it in a clone, with the interpreter that has awayrun installed: python benchmarks/rows.py
It exits 1 if a target is missed, or if a night violates an invariant.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from random import Random

from awaysim.memory.runner import record_of
from awaysim.scenario.dump import dump
from awaysim.scenario.model import Account, QueueRow, Scenario, Step
from awaysim.sweep.check import check_night

RELEASE = "b0967d4"
PLANS_USD = (15, 60, 240)
SUITE_SECONDS = (30, 240)
ROWS = 160
LEAST_GAIN, LEAST_OF_BEST, LEAST_GAIN_OF_TWO = 2.0, 0.9, 1.9
HOUR = 3600
# These are the default limits as the manual states them, and not as the code has them.
NIGHT_SECONDS, RESERVE_SECONDS, WINDOW_SECONDS = 8 * HOUR, HOUR / 2, 5 * HOUR
RESPONSE_USD = 1  # The response that crosses a limit is still served.
LANES, WAKING_CAP_USD, NIGHT_SHARE = 4, 40, 0.25
# The release's own simulator plays each night, in a process that sees only the release's code.
PLAY = """
import json, sys
from awaysim.memory.runner import record_of, simulate
from awaysim.scenario.load import parse
assert sys.modules["awayrun"].__file__.startswith(sys.argv[1]), "this is not the release"
for text in json.load(sys.stdin):
    print(record_of(simulate(parse(text.encode(), "night.yaml"))).commits)
"""


def night(seed: int, plan_usd: float) -> Scenario:
    """Return a night with more rows than time, whose first window is partly used."""
    random = Random(seed)
    ids = [f"Q-{number:03d}" for number in range(1, ROWS + 1)]
    minutes = {name: random.randint(5, 25) for name in ids}
    return Scenario(
        why="A night with more rows than time.",
        settings={"SUITE": f"sleep {SUITE_SECONDS[seed % 2]} && test -f README.md"},
        files={"README.md": "A project\n"},
        queue=tuple(QueueRow(id=name) for name in ids),
        claude={
            name: (Step(takes=each * 60, costs=round(each * random.uniform(0.16, 0.24), 2)),)
            for name, each in minutes.items()
        },
        account=Account(
            plan={"five_hour": plan_usd, "seven_day": 10 * plan_usd},
            used={"five_hour": round(random.uniform(0.1, 0.9), 2)},
            resets={"five_hour": float(random.randint(60, WINDOW_SECONDS))},
        ),
    )


def with_codex(scenario: Scenario) -> Scenario:
    settings = {**scenario.settings, "ENGINES": "claude,codex"}
    return replace(scenario, settings=settings, codex_account=scenario.account)


def best_possible(scenario: Scenario, seed: int) -> int:
    """Return a bound on the rows that any scheduler finishes, in the queue's order.

    It knows each row's time and cost, keeps every lane busy while there is quota, spends each
    window to the cent, and starts a row in every lane at the last moment that allows one.
    """
    account, steps = scenario.account, [steps[0] for steps in scenario.claude.values()]
    size, end = account.plan["five_hour"], account.resets["five_hour"]
    for count, usd in enumerate(accumulate(step.costs for step in steps), 1):
        row_seconds = sum(step.takes for step in steps[:count]) / count + SUITE_SECONDS[seed % 2]
        usd_per_second = LANES * usd / count / row_seconds
        last = min(NIGHT_SECONDS - RESERVE_SECONDS + row_seconds, NIGHT_SECONDS)
        start, ends, left, spent = 0.0, end, size * (1 - account.used["five_hour"]), 0.0
        while start < last:
            left = min(left, WAKING_CAP_USD) if ends > NIGHT_SECONDS else left
            spent += min(left + RESPONSE_USD, usd_per_second * (min(ends, last) - start))
            start, ends, left = ends, ends + WINDOW_SECONDS, size
        if usd > min(spent, NIGHT_SHARE * account.plan["seven_day"]):
            return count - 1
    return len(steps)


def rows_today(scenario: Scenario) -> int:
    world, violations = check_night(scenario)
    if violations:
        sys.exit(violations[0].describe(world.zone))
    return record_of(world).commits


def rows_of_release(scenarios: list[Scenario]) -> list[int]:
    top = Path(__file__).parent.parent
    archive = subprocess.check_output(
        ["git", "archive", RELEASE, "reference", "simulator"], cwd=top
    )
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
        path = os.pathsep.join((f"{folder}/reference", f"{folder}/simulator"))
        printed = subprocess.check_output(
            [sys.executable, "-c", PLAY, folder],
            input=json.dumps(list(map(dump, scenarios))).encode(),
            env=os.environ | {"PYTHONPATH": path},
        )
    return list(map(int, printed.split()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=7000)
    parser.add_argument("--nights", type=int, default=60, help="for each plan")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.nights)
    print("window  release   today    best  of the release  of the best")
    totals, alone, is_met = [0, 0], 0, True
    for plan in PLANS_USD:
        nights = [night(seed, plan) for seed in seeds]
        release, today = sum(rows_of_release(nights)), sum(map(rows_today, nights))
        best = sum(map(best_possible, nights, seeds))
        means = "".join(f"{rows / len(seeds):8.1f}" for rows in (release, today, best))
        print(f"{f'${plan}':>6} {means}{today / release:16.2f}{today / best:13.0%}", flush=True)
        totals = [totals[0] + release, totals[1] + today]
        alone = alone or today
        is_met &= today >= release and today >= LEAST_OF_BEST * best
    gain = totals[1] / totals[0]
    print(f"{gain:.2f} times the release's rows (target {LEAST_GAIN:g})")
    print(f"Each plan must do no worse than the release, and {LEAST_OF_BEST:.0%} of the best.")
    both = sum(rows_today(with_codex(night(seed, PLANS_USD[0]))) for seed in seeds)
    two = f"{both / len(seeds):.1f} rows, {both / alone:.2f} times those of one"
    print(f"Two ${PLANS_USD[0]} plans: {two} (target {LEAST_GAIN_OF_TWO})")
    return int(gain < LEAST_GAIN or not is_met or both < LEAST_GAIN_OF_TWO * alone)


if __name__ == "__main__":
    sys.exit(main())
