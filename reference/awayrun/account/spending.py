"""The record of what each night has spent on an account, so that caps hold across nights.

A night's own journal stays the source of its spending. It copies the last five hours here, and
reads what the other nights have copied. A running launch is listed with its whole budget, dated at
the latest time at which it can end.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from awayrun.account.breaker import stored_time
from awayrun.ports import Clock, Files, Locks

WINDOW_SECONDS = 5 * 3600
RECORD_VERSION = 1

Cost = tuple[float, float]  # A time, and dollars.


class OtherNights(NamedTuple):
    costs: tuple[Cost, ...] = ()
    at_work: int = 0  # This many of them have a live watchdog, and rows left.


def spending_file(circuit_path: str) -> str:
    return f"{circuit_path.removesuffix('.json')}-spending.json"


class SpendingRecord:
    def __init__(self, path: str, files: Files, locks: Locks, clock: Clock) -> None:
        self.path, self._files, self._locks, self._clock = path, files, locks, clock
        self.on_news: Callable[[OtherNights, OtherNights], None] = lambda before, after: None
        self._others = OtherNights()
        self._data: bytes | None = None
        self._nights: dict[str, tuple[str, list[Cost]]] = {}

    def others(self, night: str) -> OtherNights:
        """Return what all the nights but this one have spent or may yet spend."""
        theirs = [entry for name, entry in self._read().items() if name != night]
        others = OtherNights(
            tuple(cost for _, costs in theirs for cost in costs),
            sum(bool(lock) and self._locks.is_held(lock) for lock, _ in theirs),
        )
        if others != self._others:
            self.on_news(self._others, others)
            self._others = others
        return others

    def publish(self, night: str, lock: str, costs: Sequence[Cost]) -> bool:
        """Replace a night's entry. `lock` is its watchdog's, and is empty once it has no rows left.

        Return False if another night has spent more since `others` last answered.
        """
        with self._locks.exclusive(f"{self.path}.lock"):
            known = self._others.costs
            is_current = {*self.others(night).costs} <= {*known}
            since, nights = self._clock.now() - WINDOW_SECONDS, {}
            for name, (held, spent) in (self._nights | {night: (lock, [*costs])}).items():
                recent = [cost for cost in spent if cost[0] > since]
                if recent or (held and (name == night or self._locks.is_held(held))):
                    nights[name] = held, recent
            stored = {
                name: {"lock": held, "costs": spent} for name, (held, spent) in nights.items()
            }
            data = json.dumps({"version": RECORD_VERSION, "nights": stored}).encode()
            if data != self._data:
                self._files.write(self.path, data)
                self._data, self._nights = data, nights
        return is_current

    def _read(self) -> dict[str, tuple[str, list[Cost]]]:
        if (data := self._files.read(self.path)) != self._data:
            self._data, self._nights = data, {}
            # Each night that still runs writes its entry again, so a damaged file mends itself.
            with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
                nights: dict[str, Any] = json.loads(data or b"")["nights"]
                self._nights = {
                    name: (
                        str(it["lock"]),
                        [(stored_time(t), stored_time(c)) for t, c in it["costs"]],
                    )
                    for name, it in nights.items()
                }
        return self._nights
