"""Watches one child until it is over, and leaves nothing of its process tree."""

from collections.abc import Callable
from math import inf

from awayrun.night.context import Night
from awayrun.night.runtime import Task, Wake
from awayrun.ports.processes import Child, Force

# Each signal, and the seconds that the child gets after it. Only SIGINT makes claude report cost.
ESCALATION: tuple[tuple[Force, float], ...] = (("interrupt", 3), ("terminate", 1), ("kill", 5))


def supervise(
    night: Night, child: Child, marker: str, patience: Callable[[], float], output: str = ""
) -> Task[None]:
    """`patience` is asked at each turn for the seconds until it must be asked again; 0 ends it."""
    while child.is_running():
        seconds = patience()
        if seconds <= 0:
            yield from _end(night, child)
            break
        yield Wake(seconds, child, output)
    sweep(night, marker)


def sweep(night: Night, prefix: str, spare: tuple[str, ...] = ()) -> None:
    if count := night.processes.kill_tree(prefix, spare):
        night.journal.record("swept", count=count)


def _end(night: Night, child: Child) -> Task[None]:
    for force, seconds in ESCALATION:
        child.signal(force)
        deadline, left = night.clock.elapsed() + seconds, inf
        while left > 0:
            if not child.is_running():
                return
            if (left := deadline - night.clock.elapsed()) > 0:
                yield Wake(left, child)
