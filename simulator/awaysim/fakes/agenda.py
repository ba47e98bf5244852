"""Virtual time. It moves only by jumping to the next thing that is due."""

from collections.abc import Callable
from heapq import heapify, heappop, heappush
from math import inf


class Agenda:
    def __init__(self, start: float, on_passing: Callable[[float, float, bool], None]) -> None:
        """`on_passing` gets each stretch of time, and whether the machine was awake in it."""
        self.now = start  # True epoch seconds.
        self.skew = 0.0  # What the machine's wall clock is ahead.
        self.origin = start  # Of elapsed time; it moves on while suspended.
        self.jumps = 0  # How often wall time and elapsed time have parted.
        self._on_passing = on_passing
        self._due: list[tuple[float, int, bool, Callable[[], None]]] = []
        self._entries = 0

    def at(self, when: float, action: Callable[[], None]) -> None:
        """Outside the machine. What falls due while it is suspended happens when it wakes."""
        self._entries += 1
        heappush(self._due, (when, self._entries, False, action))

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        """On the machine: time spent suspended does not count."""
        if seconds < inf:
            self._entries += 1
            heappush(self._due, (self.now + seconds, self._entries, True, action))

    def step(self, limit: float) -> bool:
        """Do the next thing that is due by `limit`. If there is none, go there and say False."""
        due = self._due
        found = bool(due) and due[0][0] <= max(limit, self.now)
        when = due[0][0] if found else limit
        if when > self.now:
            self._on_passing(self.now, when, True)
            self.now = when
        if found:
            heappop(due)[3]()
        return found

    def suspend(self, seconds: float) -> None:
        self._on_passing(self.now, self.now + seconds, False)
        self._due[:] = [
            (when + seconds * pauses, number, pauses, action)
            for when, number, pauses, action in self._due
        ]
        heapify(self._due)
        self.now += seconds
        self.origin += seconds
        self.jumps += 1

    def step_clock(self, seconds: float) -> None:
        self.skew += seconds
        self.jumps += 1
