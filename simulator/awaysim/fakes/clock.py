"""The fake Clock and Waiter. Waiting is what moves the world."""

from collections.abc import Sequence
from operator import methodcaller

from awayrun.ports.processes import Child
from awaysim.fakes.machine import Killed, Life

# The real Waiter polls paths.
PATH_DELAY_SECONDS = 0.5
# More than epoch seconds lose to rounding, so that a deadline that was waited for has passed.
OVERSLEEP_SECONDS = 1e-6

_is_running = methodcaller("is_running")


class MemoryClock:
    def __init__(self, life: Life) -> None:
        self.zone = life.machine.zone
        self._life = life
        self._agenda = life.machine.agenda

    def now(self) -> float:
        return self._agenda.now + self._agenda.skew

    def elapsed(self) -> float:
        return self._agenda.now - self._agenda.origin

    def sleep(self, seconds: float) -> None:
        life, agenda = self._life, self._agenda
        life.operate()
        end = self.elapsed() + seconds + OVERSLEEP_SECONDS
        while agenda.step(agenda.origin + end):
            if life.is_over:
                raise Killed


class MemoryWaiter:
    def __init__(self, life: Life) -> None:
        self._life = life
        self._machine = life.machine
        self._changes_seen = life.machine.disk.changes
        self._told_of_shutdown = False

    @property
    def shutting_down(self) -> bool:
        return self._life.shutting_down

    def wait(self, seconds: float, children: Sequence[Child], paths: Sequence[str]) -> None:
        life, agenda, disk = self._life, self._machine.agenda, self._machine.disk
        jumps, checked = agenda.jumps, self._changes_seen
        life.operate()
        self._machine.witness.waiting(seconds)
        end = agenda.now + seconds + OVERSLEEP_SECONDS
        while life.shutting_down == self._told_of_shutdown and jumps == agenda.jumps:
            if not all(map(_is_running, children)):
                break
            if checked != disk.changes:
                for path in paths:
                    if path in disk.stamps and disk.stamps[path][0] > checked:
                        end = min(end, agenda.now + PATH_DELAY_SECONDS)
                checked = disk.changes
            if not agenda.step(end) or life.is_over:
                break
        if life.is_over:
            raise Killed
        self._changes_seen, self._told_of_shutdown = disk.changes, life.shutting_down
