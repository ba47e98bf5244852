"""Stores each repository's nightly, and its memory, in the user's state folder."""

import json
import os
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from awayrun.errors import OperatorError
from awayrun.layout import NIGHTLY_FOLDER
from awayrun.nightly.decision import Memory
from awayrun.nightly.schedule import Schedule
from awayrun.system.files import SystemFiles
from awayrun.system.schedulers.records import key_of

TASK_PREFIX = "awaynightly-"


class Nightly(NamedTuple):
    """What the operator set."""

    checkout: str
    top: str  # The working tree that they were in.
    schedule: Schedule
    base: str
    queue: str
    is_default_queue: bool
    values: Mapping[str, str]  # The settings from options and the environment, by key.
    risks: Mapping[str, str]  # The repository's risky settings, as the operator was shown them.
    no_gates: bool
    interval_min: int
    wakes: bool


def task_name(checkout: str) -> str:
    return f"{TASK_PREFIX}{os.path.basename(checkout)}-{zlib.crc32(os.fsencode(checkout)):08x}"


def has_nightly(checkout: str) -> bool:
    return os.path.exists(Nightlies().path(checkout, "json"))


class Nightlies:
    def __init__(self) -> None:
        self._folder, self._files = f"{os.path.expanduser('~')}/{NIGHTLY_FOLDER}", SystemFiles()

    def path(self, checkout: str, ending: str) -> str:
        return f"{self._folder}/{key_of(task_name(checkout))}.{ending}"

    def find(self, checkout: str) -> Nightly | None:
        return self._load(self.path(checkout, "json"))

    def checkouts(self) -> list[str]:
        """Return the repositories that have a nightly, without those whose record is damaged."""
        found = []
        for name in self._files.names(self._folder):
            with suppress(OperatorError):
                if name.endswith(".json") and (nightly := self._load(f"{self._folder}/{name}")):
                    found.append(nightly.checkout)
        return sorted(found)

    def save(self, nightly: Nightly) -> None:
        os.makedirs(self._folder, mode=0o700, exist_ok=True)
        stored = nightly._asdict() | {"schedule": nightly.schedule._asdict()}
        self._files.write(self.path(nightly.checkout, "json"), json.dumps(stored).encode())

    def forget(self, checkout: str) -> None:
        """Remove the nightly. Its memory stays, so that a new one does not repeat its rows."""
        for ending in ("json", "preflight"):
            self._files.remove(self.path(checkout, ending))

    def memory(self, checkout: str) -> Memory:
        path = self.path(checkout, "memory")
        try:
            return Memory(**json.loads(self._files.read(path) or b"{}"))
        except (ValueError, TypeError):
            cause = "this record of the rows that were armed is damaged; delete it"
            raise OperatorError(cause, path) from None

    def remember(self, checkout: str, memory: Memory) -> None:
        self._files.write(self.path(checkout, "memory"), json.dumps(memory._asdict()).encode())

    def _load(self, path: str) -> Nightly | None:
        if (data := self._files.read(path)) is None:
            return None
        try:
            stored = json.loads(data)
            schedule = Schedule(**stored["schedule"] | {"days": tuple(stored["schedule"]["days"])})
            return Nightly(**stored | {"schedule": schedule})
        except (ValueError, KeyError, TypeError):
            cause = "this nightly's record is damaged; run `away nightly --off`, and set it again"
            raise OperatorError(cause, path) from None
