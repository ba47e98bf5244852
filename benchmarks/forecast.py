"""Holds the forecast against what simulated nights then do. Each has one earlier night as history.

Usage: python benchmarks/forecast.py [FIRST_SEED]
"""

import json
import sys
from dataclasses import replace
from itertools import product
from statistics import mean

from rows import night

from awayrun.config.settings import Places
from awayrun.night.pace import Forecast, Pace, pace_of
from awayrun.nights import ArmedNight
from awayrun.report.status import StatusReader
from awaysim.fakes.machine import Life
from awaysim.fakes.ports import MemoryClock, MemoryFiles, MemoryLocks
from awaysim.memory.observer import Observer
from awaysim.memory.runner import simulate, story_of
from awaysim.memory.world import CIRCUIT_PATH, World

PLANS_USD = (15, 60, 240)
QUEUES = (15, 50, 160)
SEEDS = 4
EARLIER = 1000  # The earlier night has other rows, and the same suite.
LATER_SECONDS = 7200


class Forecaster(Observer):
    """Asks for the status before the night starts, and again after two hours."""

    def __init__(self, history: Pace) -> None:
        super().__init__()
        self._history = history
        self.seen: list[tuple[int, float, Forecast]] = []  # The rows done and the week used so far.

    def began(self, world: World) -> None:
        life = Life(world.machine, is_watchdog=False)
        ports = MemoryFiles(life), MemoryClock(life), MemoryLocks(life)
        ports[0].write(Places(world.settings).pace, json.dumps(self._history).encode())
        armed = ArmedNight(f"{world.settings.scratch}/away.env", world.settings)
        reader = StatusReader(armed, *ports, circuit_path=CIRCUIT_PATH)

        def look() -> None:
            if forecast := (status := reader.status()).forecast:
                used = status.report.accounts[0].week_used or 0
                self.seen.append((status.report.count("verified"), used, forecast))

        look()
        world.machine.agenda.after(LATER_SECONDS, look)


def main() -> None:
    first = int(sys.argv[1]) if sys.argv[1:] else 0
    errors: dict[str, list[tuple[float, float, float]]] = {"at arming": [], "after 2 h": []}
    for plan in PLANS_USD:
        for seed, length in product(range(first, first + SEEDS), QUEUES):
            earlier = night(seed + EARLIER, plan)
            state = story_of(simulate(replace(earlier, queue=earlier.queue[:30]))).state
            history = pace_of(state, state.updated_at)
            scenario, observer = night(seed, plan), Forecaster(history)
            story = story_of(simulate(replace(scenario, queue=scenario.queue[:length]), observer))
            rows, week = story.count("verified"), story.accounts[0].week_used or 0
            end = max(each.record.settled_at for each in story.landed() if each.record)
            for when, (done, used, said) in zip(errors.values(), observer.seen, strict=False):
                share = used + said.week_shares.get("", 0)
                when.append(((done + said.rows) / rows - 1, (said.until - end) / 60, share - week))
    for name, found in errors.items():
        rows_off, minutes, weeks = ([abs(each[part]) for each in found] for part in range(3))
        print(
            f"{name}, {len(found)} nights, mean (worst) error: rows {mean(rows_off):.0%}"
            f" ({max(rows_off):.0%}), end {mean(minutes):.0f} ({max(minutes):.0f}) min,"
            f" week {mean(weeks) * 100:.1f} ({max(weeks) * 100:.1f}) points"
        )


if __name__ == "__main__":
    main()
