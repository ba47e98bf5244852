"""`journal.jsonl`: reading it, following it and writing it."""

import json
from collections.abc import Iterator
from typing import Any

from awayrun.core.config.places import Places
from awayrun.core.journal.events import JOURNAL_VERSION, Event, describe
from awayrun.core.journal.ledger import Ledger
from awayrun.errors import OperatorError
from awayrun.ports.machine import Clock, Files
from awayrun.stores.inputs import RecordedInputs
from awayrun.stores.log import Log

_decode = json.JSONDecoder().decode
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def read_events(files: Files, path: str) -> Iterator[tuple[int, Event]]:
    """Each event with its line number."""
    return _parse(files.read(path) or b"", path, 1)


def _parse(data: bytes, path: str, first_line: int) -> Iterator[tuple[int, Event]]:
    for number, line in enumerate(data.decode("utf-8-sig", "replace").split("\n"), first_line):
        try:
            event = _decode(line)
        except ValueError:
            continue  # An append that was cut short: its writer never acted on it.
        if not isinstance(event, dict) or event.get("v") != JOURNAL_VERSION:
            cause = f"not an event of journal format {JOURNAL_VERSION}; is awayrun up to date?"
            raise OperatorError(cause, path, number)
        yield number, event


def read_ledger(files: Files, path: str) -> Ledger:
    ledger = Ledger()
    _apply(ledger, read_events(files, path), path)
    return ledger


def _apply(ledger: Ledger, events: Iterator[tuple[int, Event]], path: str) -> None:
    for number, event in events:
        try:
            ledger.apply(event)
        except (KeyError, TypeError, ValueError) as error:
            cause = f"this event does not follow from those before it ({error})"
            raise OperatorError(cause, path, number) from error


class Tail:
    """Follows a file that someone else appends lines to."""

    def __init__(self, files: Files, path: str) -> None:
        self._files, self._path = files, path
        self._offset = 0

    def read(self) -> bytes:
        """The whole lines that are new."""
        data = self._files.read(self._path, self._offset) or b""
        lines = data[: data.rfind(b"\n") + 1]
        self._offset += len(lines)
        return lines


class JournalFollower:
    def __init__(self, files: Files, path: str) -> None:
        self.ledger = Ledger()
        self._tail, self._path = Tail(files, path), path
        self._next_line = 1

    def catch_up(self) -> bool:
        """True if there was news."""
        if lines := self._tail.read():
            _apply(self.ledger, _parse(lines, self._path, self._next_line), self._path)
            self._next_line += lines.count(b"\n")
        return bool(lines)


class Journal:
    """For the one watchdog that holds the night's lock."""

    def __init__(self, files: Files, clock: Clock, places: Places, log: Log) -> None:
        self._files = files
        self._clock = clock
        self._zone = clock.zone
        self._path = places.journal
        self._log = log
        self.ledger = read_ledger(files, self._path)
        self.inputs = RecordedInputs(clock)
        self._torn = files.read(self._path, -1) not in (None, b"", b"\n")

    def record(self, name: str, /, **fields: Any) -> None:
        event = {"v": JOURNAL_VERSION, "t": round(self._clock.now(), 3), "event": name, **fields}
        # First, so that an impossible event never reaches the file. If the append fails, the
        # watchdog starts again from what the file holds.
        self.ledger.apply(event)
        if seen := self.inputs.take():
            event["seen"] = seen
        line = f"{_encode(event)}\n".encode()
        self._files.append(self._path, b"\n" + line if self._torn else line)
        self._torn = False
        if message := describe(event, self._zone):
            self._log.say(message)


def present(**fields: Any) -> dict[str, Any]:
    """The fields that hold something; the ledger's defaults stand for the rest."""
    return {name: value for name, value in fields.items() if value}
