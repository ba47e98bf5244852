"""Spreads a range of seeds over processes."""

import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from awaysim.sweep.families import FAMILIES
from awaysim.sweep.tally import Tally, tallies_of

NIGHTS_PER_BATCH = 50
# Only so many are handed out at a time, so that memory does not grow with the sweep.
BATCHES_PER_ROUND = 1000


def sweep(
    seeds: range, jobs: int, with_reach: bool, on_progress: Callable[[int], None] = lambda _: None
) -> dict[str, Tally]:
    """By family. `on_progress` gets the number of nights that have just been added."""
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
    # Ctrl-C is the parent's to handle.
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
