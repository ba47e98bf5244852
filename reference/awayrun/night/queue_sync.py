"""Keeps `queue.md` and the run folder's notes in step with the journal.

The journal is written first, and a row's cells in the queue then *catch up* with it, so a crash
between the two writes loses nothing. The operator may edit the queue at any time. A row that they
have changed or removed is no longer *ours*, and its claim is withdrawn.
"""

from collections.abc import Callable, Iterable, Sequence
from math import inf
from typing import Any

from awayrun.config.project import Project
from awayrun.config.settings import Places, Settings
from awayrun.errors import OperatorError
from awayrun.night import notes
from awayrun.night.events import RowResult
from awayrun.night.notes import add_line, write_proposals
from awayrun.night.state import NightState, RowState, is_ours
from awayrun.ports import Ports
from awayrun.project.detection import is_within
from awayrun.queue.file import QueueFile
from awayrun.queue.row import Row, with_follow_on
from awayrun.queue.table import Queue

# A lease is renewed when this share of it is left.
RENEWAL_SHARE = 0.1
RELEASED: dict[str, Any] = {"claimed_by": "", "lease_until": 0}


def renewal_at(row: Row, lease_seconds: float) -> float:
    return row.lease_until - lease_seconds * RENEWAL_SHARE


def is_behind(row: Row, record: RowState, now: float, lease_seconds: float) -> bool:
    if record.is_held:
        claimed = row.status == "claimed" and row.claimed_by == record.tags[-1]
        return not claimed or renewal_at(row, lease_seconds) <= now
    result = record.result
    assert result
    return result.status != "claimed" or row.evidence != result.evidence


def catch_up(queue: Queue, record: RowState, now: float, lease_seconds: float) -> None:
    row, result = record.queued, record.result
    if record.is_held or not result:
        lease_until = int(now + lease_seconds) + 1
        queue.set(
            row.id,
            status="claimed",
            claimed_by=record.tags[-1],
            lease_until=lease_until,
            attempts=row.attempts,
        )
        return
    cells: dict[str, Any] = {} if result.status == "claimed" else RELEASED
    queue.set(
        row.id,
        status=result.status,
        attempts=row.attempts - result.refund,
        evidence=_add_rows(queue, row, result),
        **cells,
    )


def _add_rows(queue: Queue, row: Row, result: RowResult) -> str:
    """Add the result's new rows in the same write as its own row. Return that row's evidence."""
    if not result.new_rows:
        return result.evidence
    present = {other.item: other.id for other in queue.rows}
    follows = row.kind.is_wave
    ids = [
        present.get(cells["item"]) or queue.add(cells, after=row.id if follows else "")
        for cells in result.new_rows
    ]
    if follows:
        return with_follow_on(result.evidence, ids[0])
    return f"{result.evidence}; added {', '.join(ids)}"


OWNER = "watchdog"


class QueueSync:
    def __init__(
        self, settings: Settings, ports: Ports, state: NightState, project: Project
    ) -> None:
        self._places = Places(settings)
        self._clock, self._files, self._workspace = ports.clock, ports.files, ports.workspace
        self._state = state
        self._lease_seconds = settings.lease_min * 60
        self._worktree = settings.worktree
        self._project = project
        self.file = QueueFile(self._files, self._clock, self._places.queue, self._places.queue_lock)
        self.current: Queue | None = None  # The last one that could be read.
        self.problem = ""  # Why it cannot be read now.
        self.renew_at = inf  # When the lease of a row that we hold must be written anew.
        # Called with the old queue and the new one whenever someone else has changed it.
        self.on_news: Callable[[Queue | None, Queue], None] = lambda before, after: None
        self._unwritten: dict[str, RowState] = {}

    @property
    def rows(self) -> Sequence[Row]:
        return self.current.rows if self.current else ()

    def refresh(self) -> None:
        try:
            self._see(self.file.read())
        except OperatorError as error:
            self.problem = str(error)

    def mark(self, record: RowState) -> None:
        """Note that the journal has news of this row."""
        self._unwritten[record.id] = record

    def is_lost(self, record: RowState) -> bool:
        queue = self.current
        return queue is not None and not is_ours(queue.get(record.id), record)

    def is_behind(self) -> bool:
        has_news = self._unwritten or self.renew_at <= self._clock.now()
        return bool(has_news and self.current and self._behind(self.current))

    def try_edit(self, change: Callable[[Queue], None] | None = None) -> bool:
        """Catch up and make the change if the lock is free, and return whether it was."""

        def edit(queue: Queue) -> None:
            self._see(queue)
            self._catch_up(queue)
            if change:
                change(queue)
                self._catch_up(queue)

        try:
            written = self.file.try_edit(OWNER, edit)
        except OperatorError as error:
            self.problem, written = str(error), False
        if not written:
            self.refresh()  # What we edited in memory is not what the file holds.
        return written

    def propose(self, proposals: Iterable[Sequence[str]], origin: str) -> None:
        """Write proposals in the worktree, or in scratch if a row has landed a link in the way."""
        if proposals := list(proposals):
            folder = notes.proposals_folder(self._project).casefold()
            landed = self._workspace.changes(self._state.base, self._workspace.tip())
            in_the_way = any(how != "D" and is_within(folder, p.casefold()) for how, p in landed)
            root = self._places.scratch if in_the_way else self._worktree
            write_proposals(self._files, root, self._project, proposals, origin)

    def _see(self, queue: Queue) -> None:
        self.problem = ""
        if queue is not self.current:
            self.on_news(self.current, queue)
            self.current = queue
            self._unwritten = dict(self._state.rows)

    def _behind(self, queue: Queue) -> list[RowState]:
        now, behind, self.renew_at = self._clock.now(), {}, inf
        for name, record in (self._unwritten | self._state.held).items():
            row = queue.get(name)
            if not row or not is_ours(row, record):
                continue
            if is_behind(row, record, now, self._lease_seconds):
                behind[name] = record
            elif record.is_held:
                self.renew_at = min(self.renew_at, renewal_at(row, self._lease_seconds))
        self._unwritten = behind
        return list(behind.values())

    def _catch_up(self, queue: Queue) -> None:
        for record in self._behind(queue):
            if not record.is_held:
                self._write_notes(record)
            catch_up(queue, record, self._clock.now(), self._lease_seconds)

    def _write_notes(self, record: RowState) -> None:
        result, row_id = record.result, record.id
        assert result
        if record.tags:
            add_line(
                self._files, self._places.row_log, notes.row_log_line(record, self._clock.zone)
            )
        for decision, undo in result.decisions:
            line = notes.decision_line(row_id, decision, undo or f"away drop {row_id}")
            add_line(self._files, self._places.decisions, line)
        self.propose(result.proposals, row_id)
