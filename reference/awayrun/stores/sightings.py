"""What a watchdog saw of the world between two events, which is what a replay feeds back in.

Each event carries the sightings before it as `seen`, a list of `[time, what, value]`. They cost
no write of their own, and no decision reads them.
"""

from collections.abc import Sequence
from typing import Any, Literal

from awayrun.core.queue.row import Row
from awayrun.core.queue.table import Queue
from awayrun.ports.machine import Clock

What = Literal[
    "woke",  # A wait returned.
    "clock",  # Wall time jumped by so many seconds: a suspend, or a step.
    "start",  # What the night is set up with, beyond its settings.
    "queue",  # Rows that someone else changed; all of them at a start.
    "queue_broken",
    "queue_locked",
    "breaker",  # Its state after someone else changed it.
    "stop",
    "halt",
    "refusal",
    "disk_full",
    "lane_damaged",
    "output",  # An iteration, and how many of its bytes were read when they held news.
    "candidate",
    "has_landed",
    "landing",  # Only one that failed.
    "git_failed",
    "commits",
    "wave_step",
]

LEAST_JUMP_SECONDS = 1.0
BREAKER_KEYS = (
    *("holds", "open_until", "opened_at", "reason"),
    *("windows", "consecutive_failures", "last_served_start"),
)


class Sightings:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._pending: list[tuple[float, What, Any]] = []
        self._states: dict[What, object] = {}
        self._drift = clock.now() - clock.elapsed()

    def note(self, what: What, value: object = None) -> None:
        now = self._now()
        if what == "woke" and self._pending and self._pending[-1][1] == what:
            self._pending.pop()  # Nothing came of it.
        self._pending.append((round(now, 3), what, value))

    def note_state(self, what: What, value: object) -> None:
        """Only its changes are kept. Each state is false until noted otherwise."""
        if (value or None) != self._states.get(what):
            self._states[what] = value or None
            self.note(what, value)

    def note_queue(self, before: Queue | None, after: Queue) -> None:
        old: Sequence[Row] = before.rows if before else ()
        known = {row[:-1] for row in old}  # Without the line number.
        news: dict[str, object] = {
            "gates_none": after.gates_none,
            "rows": [_cells(row) for row in after.rows if row[:-1] not in known],
        }
        if old and (ids := [row.id for row in after.rows]) != [row.id for row in old]:
            news["order"] = ids
        self.note("queue", news)

    def note_breaker(self, state: dict[str, Any]) -> None:
        self.note("breaker", {key: state[key] for key in BREAKER_KEYS if key in state})

    def take(self) -> list[tuple[float, What, Any]]:
        self._now()
        taken, self._pending = self._pending, []
        return taken

    def _now(self) -> float:
        now = self._clock.now()
        jump = now - self._clock.elapsed() - self._drift
        if abs(jump) >= LEAST_JUMP_SECONDS:
            self._drift += jump
            self._pending.append((round(now, 3), "clock", round(jump, 3)))
        return now


def _cells(row: Row) -> dict[str, object]:
    return {name: value for name, value in zip(Row._fields[:-1], row, strict=False) if value}
