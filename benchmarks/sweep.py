"""Nights a second on one core, and where a night's time goes. For POSIX.

Run it with the interpreter that has awayrun installed: python benchmarks/sweep.py
"""

import argparse
import signal
import time
import traceback
from collections import Counter
from pathlib import Path
from types import FrameType

import awaysim
from awaysim.sweep.tally import tallies_of

SIMULATOR = Path(awaysim.__file__).parent
SAMPLE_SECONDS = 0.001
# The simulator's functions that run the watchdog or the guard.
HOSTS = ("_run_watchdog", "_guard", "_admit")


def owner(frame: FrameType | None) -> str:
    """Deployed code that the simulator calls for its own ends counts as the simulator's."""
    for depth, (each, _) in enumerate(traceback.walk_stack(frame)):
        path = each.f_code.co_filename
        if path.startswith(str(SIMULATOR)):
            if depth and each.f_code.co_name in HOSTS:
                return "deployed code"
            return "observer" if path.startswith(str(SIMULATOR / "sweep")) else "fakes"
    return "observer"


def seconds_for(seeds: range) -> float:
    start = time.process_time()
    tallies_of(seeds, with_reach=False)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=500_000)
    parser.add_argument("--nights", type=int, default=1040)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.nights)
    night_ms = seconds_for(seeds) / len(seeds) * 1000
    print(f"{'sweep':16}{1000 / night_ms:6.1f} nights a second on one core (target 100)")
    samples: Counter[str] = Counter()
    signal.signal(signal.SIGALRM, lambda _, frame: samples.update([owner(frame)]))
    signal.setitimer(signal.ITIMER_REAL, SAMPLE_SECONDS, SAMPLE_SECONDS)
    seconds_for(seeds)
    signal.setitimer(signal.ITIMER_REAL, 0)
    for name, count in samples.most_common():
        print(f"  {name:14}{night_ms * count / samples.total():6.1f} ms of {night_ms:.1f} a night")


if __name__ == "__main__":
    main()
