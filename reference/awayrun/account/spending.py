"""The record of what each night has spent on an account, so that caps hold across nights.

A night's own journal stays the source of its spending. It copies the last five hours here, and
reads what the other nights have copied. A running launch is listed with its whole budget, dated at
the latest time at which it can end. Any night that runs writes a damaged file again.
"""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from awayrun.account.breaker import stored_time
from awayrun.ports import Clock, Files, Locks

WINDOW_SECONDS = 5 * 3600
RECORD_VERSION = 1

Cost = tuple[float, float]  # A time, and dollars.


class Charge(NamedTuple):
    at: float
    usd: float
    output: str = ""  # A running launch has the path of its output.


_Entry = tuple[str, list[Charge]]  # The path of a night's lock, and its charges.


class OtherNights(NamedTuple):
    costs: tuple[Cost, ...] = ()
    at_work: int = 0  # This many of them have a live watchdog, and rows left.


def spending_file(circuit_path: str) -> str:
    return f"{circuit_path.removesuffix('.json')}-spending.json"


def night_name(scratch: str, started_at: float) -> str:
    """A night's folder is free again after `away clean`, so its start tells two nights apart."""
    return f"{scratch}@{started_at}"


class SpendingRecord:
    def __init__(self, path: str, files: Files, locks: Locks, clock: Clock) -> None:
        self.path, self._files, self._locks, self._clock = path, files, locks, clock
        self.on_news: Callable[[OtherNights, OtherNights], None] = lambda before, after: None
        # It returns what a launch counts for, if its night's watchdog is dead.
        self.unwatched: Callable[[Charge], Cost] = lambda charge: charge[:2]
        self._others = OtherNights()
        self._data: bytes | None = None
        self._nights: dict[str, _Entry] = {}
        self._own: _Entry | None = None
        self._is_damaged = False

    def others(self, night: str) -> OtherNights:
        """Return what all the nights but this one have spent or may yet spend."""
        costs, at_work = list[Cost](), 0
        for lock, charges in (entry for name, entry in self._read().items() if name != night):
            is_dead = bool(lock) and not self._locks.is_held(lock)
            at_work += bool(lock) and not is_dead
            costs += [self.unwatched(it) if is_dead and it.output else it[:2] for it in charges]
        if (others := OtherNights(tuple(costs), at_work)) != self._others:
            self.on_news(self._others, others)
            self._others = others
        return others

    def is_intact(self, night: str) -> bool:
        """Return whether the file is sound, and has the night's entry as it was published."""
        return self._read().get(night) == self._own and not self._is_damaged

    def publish(self, night: str, lock: str, charges: Sequence[Charge]) -> bool:
        """Replace a night's entry. `lock` is its watchdog's, and is empty once it has no rows left.

        Return False if another night has spent more since `others` last answered.
        """
        with self._locks.exclusive(f"{self.path}.lock"):
            known = self._others.costs
            is_current = {*self.others(night).costs} <= {*known}
            since, nights = self._clock.now() - WINDOW_SECONDS, {}
            for name, (held, spent) in (self._nights | {night: (lock, [*charges])}).items():
                recent = [charge for charge in spent if charge.at > since]
                if recent or (held and (name == night or self._locks.is_held(held))):
                    nights[name] = held, recent
            if nights != self._nights or self._is_damaged or self._data is None:
                stored = {
                    name: {"lock": held, "costs": spent} for name, (held, spent) in nights.items()
                }
                data = json.dumps({"version": RECORD_VERSION, "nights": stored}).encode()
                self._files.write(self.path, data)
                self._data, self._nights, self._is_damaged = data, nights, False
            self._own = nights.get(night)
        return is_current

    def _read(self) -> dict[str, _Entry]:
        """Return the nights. If the file is damaged or gone, they stay as they were last read."""
        if (data := self._files.read(self.path)) != self._data:
            self._data, self._is_damaged = data, True
            with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
                nights: dict[str, Any] = json.loads(data or b"")["nights"]
                self._nights = {
                    name: (_path(it["lock"]), [_charge(*each) for each in it["costs"]])
                    for name, it in nights.items()
                }
                self._is_damaged = False
        return self._nights


def _charge(at: object, usd: object, output: object = "") -> Charge:
    return Charge(stored_time(at), stored_time(usd), _path(output))


def _path(value: object) -> str:
    if b"\0" in os.fsencode(path := str(value)):
        raise ValueError("no path holds a null byte")
    return path
