"""The queue of a recorded night.

The journal records only the edits that others made. The watchdog's own edits follow from its
events, so they are made again here.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import tzinfo
from math import inf
from typing import Any

from awayrun.night import queue_sync
from awayrun.night.events import JournalLine
from awayrun.night.state import Launch, NightState, RowState, is_ours
from awayrun.queue.row import Row
from awayrun.queue.table import Queue
from awayrun.text.times import write_stamp
from awaysim.replay.recording import Recording, inputs
from awaysim.scenario.model import QueueRow, Scenario
from awaysim.scenario.queue_text import given_cells, queue_text


class RecordedQueue:
    """The queue as one watchdog had it, from that watchdog's start on."""

    def __init__(self, state: NightState, zone: tzinfo, lease_seconds: float) -> None:
        self._state, self._zone, self._lease_seconds = state, zone, lease_seconds
        self._unwritten: dict[str, RowState] = {}
        self._unreleased = state.unsettled
        self.current = self._parse((), gates_none=False)
        self.renew_at = inf  # When the next lease of a held row is renewed.

    def take_edit(self, edit: dict[str, Any]) -> None:
        """Apply an edit that someone else made."""
        self.current = self._parse(_rows_after(self.current.rows, edit), edit["gates_none"])
        self._unwritten = dict(self._state.rows)

    def take_event(self, event: JournalLine) -> None:
        """Note the edits that follow from an event, which the ledger has already applied."""
        name, queue = event["event"], self.current
        if name == "settled":
            self._unwritten[event["row"]] = self._state.rows[event["row"]]
        elif name == "launched" and event["role"] == "orchestrate":
            self._unreleased = self._state.unsettled
        elif name in ("reported", "observed", "orchestrated") and self._unreleased:
            self._release(self._unreleased, event["t"])
            self._unreleased = None
        row = queue.get(event["row"]) if name == "observed" else None
        if row and row.status != event["status"]:
            queue.set(row.id, status=event["status"], attempts=event["attempt"])
            queue.set(row.id, evidence=event["evidence"], **queue_sync.RELEASED)
        if name == "night_ended":
            self.catch_up(event["t"])

    def catch_up(self, now: float) -> None:
        """Write what the journal says of each row into its cells."""
        queue, seconds, self.renew_at = self.current, self._lease_seconds, inf
        for name, record in (self._unwritten | self._state.held).items():
            row = queue.get(name)
            if not row or not is_ours(row, record):
                continue
            if (record.is_held or record.result) and queue_sync.is_behind(
                row, record, now, seconds
            ):
                queue_sync.catch_up(queue, record, now, seconds)
            if record.is_held and (row := queue.get(name)):
                self.renew_at = min(self.renew_at, queue_sync.renewal_at(row, seconds))
        self._unwritten = {}

    def is_lost(self, record: RowState) -> bool:
        """Return whether the operator has changed or removed a row that the night holds."""
        return not is_ours(self.current.get(record.id), record)

    def _release(self, launch: Launch, now: float) -> None:
        """Release the rows that a self-claiming orchestrator left claimed."""
        queue = self.current
        refund = bool(launch.pause_reason) or launch.effect.attempt == "refunded"
        for row in [r for r in queue.rows if (r.status, r.claimed_by) == ("claimed", launch.tag)]:
            attempts = max(row.attempts, launch.attempts_before.get(row.id, 0) + 1)
            queue.set(row.id, attempts=attempts - refund)
            if refund:
                queue.set(row.id, status="pending", **queue_sync.RELEASED)
            elif launch.kind != "budget":
                queue.set(row.id, lease_until=int(now))

    def _parse(self, rows: Sequence[Row], gates_none: bool) -> Queue:
        frame = Scenario(why="", gates="none" if gates_none else "on")
        text = queue_text(frame, [self._cells(row) for row in rows])
        return Queue.parse(text.encode(errors="replace"), "the recorded queue", self._zone)

    def _cells(self, row: Row) -> dict[str, str]:
        values: dict[str, Any] = row._asdict() | {
            "attempts": str(row.attempts),
            "lease_until": write_stamp(row.lease_until, self._zone) if row.lease_until else "",
        }
        del values["line"], values["details"], values["source"]
        return given_cells(QueueRow(**values))


def _rows_after(rows: Sequence[Row], edit: dict[str, Any]) -> list[Row]:
    by_id = {row.id: row for row in rows} | {cells["id"]: _row(cells) for cells in edit["rows"]}
    return [by_id[name] for name in edit.get("order", by_id) if name in by_id]


def _row(cells: dict[str, Any]) -> Row:
    row = Row(**cells)
    return row._replace(after=tuple(row.after), scope=tuple(row.scope))


def history(recording: Recording) -> tuple[list[Row], list[tuple[float, str, Row]]]:
    """Return the rows that the night began with or added itself, and the operator's edits."""
    rows: dict[str, Row] = {}
    first: list[Row] = []
    edits: list[tuple[float, str, Row]] = []
    adder = ""
    for event in recording.events:
        for at, edit in inputs([event], "queue"):
            now = {row.id: row for row in _rows_after(list(rows.values()), edit)}
            if not rows and not first:
                first = list(now.values())
            else:
                edits += [(at, *each) for each in _edits(rows, now, recording.self_claiming)]
            rows = now
        name = event.get("row", "")
        if event["event"] == "claimed" and name not in rows:
            rows[name] = Row(name, **event["cells"])._replace(after=(adder,))
            first.append(rows[name])
        if event["event"] in ("claimed", "settled") and name in rows:
            rows[name] = rows[name]._replace(status=event.get("status", "claimed"))
            adder = name if "new_rows" in event else adder
    return first, edits


def _edits(
    before: Mapping[str, Row], after: Mapping[str, Row], by_agent: bool
) -> Iterator[tuple[str, Row]]:
    yield from (("remove_row", row) for name, row in before.items() if name not in after)
    for name, row in after.items():
        if name not in before:
            yield "add_row", row
        elif not by_agent and row.status not in (before[name].status, "claimed"):
            yield "edit_row", row
