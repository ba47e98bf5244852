"""The inputs to decisions that no event holds, recorded so that a night can be replayed.

Each event carries the inputs before it as `seen`, a list of `[time, what, value]`. They cost no
write of their own, and no decision reads them.
"""

from collections.abc import Sequence
from typing import Any

from awayrun.core.policy.acceptance import outside_scope
from awayrun.core.queue.row import Row
from awayrun.core.queue.table import Queue
from awayrun.core.text.times import format_moment
from awayrun.ports.machine import Clock
from awayrun.ports.workspace import Candidate

LEAST_JUMP_SECONDS = 1.0
MAX_CHANGES_NOTED = 20
BREAKER_KEYS = (
    *("holds", "open_until", "opened_at", "reason"),
    *("windows", "consecutive_failures", "last_served_start"),
)


class RecordedInputs:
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

    def note_breaker(self, state: dict[str, Any]) -> None:
        """Record the breaker's state after someone else changed it."""
        self._note("breaker", {key: state[key] for key in BREAKER_KEYS if key in state})

    def note_candidate(self, candidate: Candidate, scope: Sequence[str]) -> None:
        """Record a candidate. Of many changes, those outside the scope are kept first."""
        changes = candidate.changes
        if len(changes) > MAX_CHANGES_NOTED:
            outside = set(outside_scope([path for _, path in changes], scope))
            changes = tuple(sorted(changes, key=lambda change: change.path not in outside))
        self._note("candidate", candidate._replace(changes=changes[:MAX_CHANGES_NOTED]))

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
