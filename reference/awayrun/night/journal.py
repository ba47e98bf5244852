"""The night's two files of events: `journal.jsonl` for programs, and `watchdog.log` for people.

Only the watchdog that holds the night's lock appends. Anyone may read, even while it does. A line
also carries, as `seen`, the few inputs to decisions that no event holds; only a replay reads those.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, Any

from awayrun.config.settings import Places
from awayrun.errors import OperatorError
from awayrun.night.events import JOURNAL_VERSION, Event, JournalLine, describe, from_line, to_line
from awayrun.night.state import NightState, RowState
from awayrun.ports import Candidate, Clock, Files
from awayrun.queue.row import Row
from awayrun.queue.table import Queue
from awayrun.text.characters import one_line
from awayrun.text.times import format_moment

if TYPE_CHECKING:  # `away status` reads the journal, and need not load the verdict.
    from awayrun.account.spending import OtherNights
    from awayrun.night.proofs import Trees
    from awayrun.night.verdict import Evidence

MAX_LOG_CHARS = 400
MAX_LOG_LINE_BYTES = 2048
LEAST_JUMP_SECONDS = 1.0
FINDINGS = ("forbidden", "ignored", "hooks")
MAX_CHANGES_NOTED = 20
BREAKER_KEYS = (
    *("holds", "open_until", "opened_at", "reason"),
    *("windows", "consecutive_failures", "last_served_start"),
)

_decode = json.JSONDecoder().decode
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def log_line(at: float, message: str, zone: tzinfo) -> str:
    return f"{format_moment(at, zone)} | {one_line(message, MAX_LOG_CHARS)}"


class Log:
    def __init__(
        self, files: Files, clock: Clock, path: str, echo: Callable[[str], None] | None = None
    ) -> None:
        self._files = files
        self._zone = clock.zone
        self._clock = clock
        self._path = path
        self._echo = echo

    def say(self, message: str) -> None:
        line = log_line(self._clock.now(), message, self._zone)
        if self._echo:
            self._echo(line)
        self._files.append(self._path, f"{line}\n".encode())


def last_lines(files: Files, path: str, count: int) -> list[str]:
    tail = files.read(path, -count * MAX_LOG_LINE_BYTES) or b""
    return tail.decode(errors="replace").strip().splitlines()[-count:]


class RecordedInputs:
    """Collects `[time, what, value]` entries, which the next event carries as `seen`."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._pending: list[tuple[float, str, Any]] = []
        self._hold_ups: dict[str, object] = {}
        self._drift = clock.now() - clock.elapsed()

    def note_start(self, self_claiming: bool) -> None:
        """Record the kind of night, and the local time in case the zone has no name."""
        local_time = format_moment(self._clock.now(), self._clock.zone)
        self._note("start", {"self_claiming": self_claiming, "local_time": local_time})

    def note_queue(self, before: Queue | None, after: Queue) -> None:
        """Record the rows that someone else changed, or all of them at a start."""
        old: Sequence[Row] = before.rows if before else ()
        known = {row[:-1] for row in old}  # The last field is the line number.
        edit: dict[str, object] = {
            "gates_none": after.gates_none,
            "rows": [_cells(row) for row in after.rows if row[:-1] not in known],
        }
        if old and (ids := [row.id for row in after.rows]) != [row.id for row in old]:
            edit["order"] = ids
        self._note("queue", edit)

    def note_breaker(self, account: str, state: dict[str, Any]) -> None:
        """Record the state of an account's breaker after someone else changed it."""
        known = {key: state[key] for key in BREAKER_KEYS if key in state}
        self._note("breaker", known | {"account": account} if account else known)

    def note_other_nights(self, account: str, before: "OtherNights", after: "OtherNights") -> None:
        """Record the other nights' costs that have gone and come, and how many are at work."""
        old, new = Counter(before.costs), Counter(after.costs)
        gone, come = [*(old - new).elements()], [*(new - old).elements()]
        self._note("other nights", (account, gone, come, after.at_work))

    def note_candidate(self, candidate: Candidate, scope: Sequence[str], trees: "Trees") -> None:
        """Record a candidate. Of many changes, those outside the scope are kept first."""
        changes = candidate.changes
        if len(changes) > MAX_CHANGES_NOTED:
            from awayrun.night.verdict import outside_scope

            outside = set(outside_scope([path for _, path in changes], scope))
            changes = tuple(sorted(changes, key=lambda change: change.path not in outside))
        self._note("candidate", candidate._replace(changes=changes[:MAX_CHANGES_NOTED]))
        self._note("trees", trees._replace(altered=trees.altered[:MAX_CHANGES_NOTED]))

    def note_evidence(self, row: RowState, evidence: "Evidence") -> None:
        """Record whose candidate that was, which earlier checks apply, and what was found in it."""
        positions = [row.checks.index(check) for check in evidence.checks]
        found = {name: value for name in FINDINGS if (value := getattr(evidence, name))}
        self._note("evidence", (row.id, positions, found))

    def note_hold_ups(self, **states: object) -> None:
        """Record each change in what keeps the loop from starting work. All begin as false."""
        self._now()  # A jump of the clock wakes the loop, and is dated here.
        if states != self._hold_ups:
            for what, value in states.items():
                if (value or None) != (self._hold_ups.get(what) or None):
                    self._note(what, value)
            self._hold_ups = states

    def take(self) -> list[tuple[float, str, Any]]:
        """Return the inputs since the last event, and forget them."""
        self._now()
        taken, self._pending = self._pending, []
        return taken

    def _note(self, what: str, value: object) -> None:
        now = self._now()
        self._pending.append((round(now, 3), what, value))

    def _now(self) -> float:
        """Return the time, after recording any jump of the wall clock, such as a suspend."""
        now = self._clock.now()
        jump = now - self._clock.elapsed() - self._drift
        if abs(jump) >= LEAST_JUMP_SECONDS:
            self._drift += jump
            self._pending.append((round(now, 3), "clock", round(jump, 3)))
        return now


def _cells(row: Row) -> dict[str, object]:
    return {name: value for name, value in zip(Row._fields[:-1], row, strict=False) if value}


def read_events(files: Files, path: str) -> Iterator[tuple[int, JournalLine]]:
    """Yield each line of the journal with its number."""
    return _parse(files.read(path) or b"", path, 1)


def _parse(data: bytes, path: str, first_line: int) -> Iterator[tuple[int, JournalLine]]:
    for number, line in enumerate(data.decode("utf-8-sig", "replace").split("\n"), first_line):
        try:
            event = _decode(line)
        except ValueError:
            continue  # This append was cut short, so its writer never acted on it.
        if not isinstance(event, dict) or event.get("v") != JOURNAL_VERSION:
            cause = f"not an event of journal format {JOURNAL_VERSION}; is awayrun up to date?"
            raise OperatorError(cause, path, number)
        yield number, event


def read_state(files: Files, path: str) -> NightState:
    state = NightState()
    _apply(state, read_events(files, path), path)
    return state


def _apply(state: NightState, events: Iterator[tuple[int, JournalLine]], path: str) -> None:
    for number, event in events:
        try:
            state.apply(event["t"], from_line(event))
        except (KeyError, TypeError, ValueError) as error:
            cause = f"this event does not follow from those before it ({error})"
            raise OperatorError(cause, path, number) from error


class Tail:
    """Follows a file that someone else appends lines to."""

    def __init__(self, files: Files, path: str) -> None:
        self._files, self._path = files, path
        self._offset = 0

    def read(self) -> bytes:
        """Return the whole lines that are new."""
        data = self._files.read(self._path, self._offset) or b""
        lines = data[: data.rfind(b"\n") + 1]
        self._offset += len(lines)
        return lines


class JournalFollower:
    def __init__(self, files: Files, path: str) -> None:
        self.state = NightState()
        self._tail, self._path = Tail(files, path), path
        self._next_line = 1

    def catch_up(self) -> bool:
        """Fold in the new events, and return whether there were any."""
        if lines := self._tail.read():
            _apply(self.state, _parse(lines, self._path, self._next_line), self._path)
            self._next_line += lines.count(b"\n")
        return bool(lines)


class Journal:
    """Appends events, and keeps the state that they fold into."""

    def __init__(self, files: Files, clock: Clock, places: Places, log: Log) -> None:
        self._files = files
        self._clock = clock
        self._zone = clock.zone
        self._path = places.journal
        self._log = log
        self.state = read_state(files, self._path)
        self.inputs = RecordedInputs(clock)
        self._torn = files.read(self._path, -1) not in (None, b"", b"\n")

    def append(self, event: Event) -> None:
        at = round(self._clock.now(), 3)
        # This comes first, so that an impossible event never reaches the file. If the append
        # fails, the watchdog starts again from what the file holds.
        self.state.apply(at, event)
        fields = to_line(at, event)
        if seen := self.inputs.take():
            fields["seen"] = seen
        line = f"{_encode(fields)}\n".encode()
        self._files.append(self._path, b"\n" + line if self._torn else line)
        self._torn = False
        if message := describe(event, self._zone):
            self._log.say(message)
