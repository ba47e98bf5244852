"""The queue's state cells follow the journal, so a crash between the two writes loses nothing."""

from collections.abc import Callable, Iterable, Sequence
from math import inf
from typing import Any

from awayrun.config.places import Places
from awayrun.config.project import Project
from awayrun.config.settings import Settings
from awayrun.errors import OperatorError
from awayrun.night import notes
from awayrun.night.notes import add_line, write_proposals
from awayrun.night.state import NightState, RowResult, RowState
from awayrun.ports.bundle import Ports
from awayrun.queue.file import QueueFile
from awayrun.queue.row import ANSWERED, Row, with_follow_on
from awayrun.queue.table import Queue

# A lease is renewed when this share of it is left.
RENEWAL_SHARE = 0.1
RELEASED: dict[str, Any] = {"claimed_by": "", "lease_until": 0}


def is_ours(row: Row | None, record: RowState) -> bool:
    """False once the operator has taken the row over, or the journal's last word is written."""
    if row is None:
        return False
    if row.status == "claimed" and row.claimed_by in record.tags:
        return True
    if row.item != record.row.item:
        return False
    # A claim was journalled and not written, or an editor has saved an old copy of the queue.
    outdated = row.status in ("pending", "claimed") and row.attempts < record.row.attempts
    if record.is_held:
        return outdated or row.status == "pending"
    landed = record.settlement is not None and record.settlement.status == "done"
    # Writing `done` clears the tag, so whoever reopened this row had not seen it done.
    outdated |= row.status == "pending" and row.claimed_by in record.tags
    return landed and outdated and not row.evidence.startswith(ANSWERED)


def renewal_at(row: Row, lease_seconds: float) -> float:
    return row.lease_until - lease_seconds * RENEWAL_SHARE


def is_behind(row: Row, record: RowState, now: float, lease_seconds: float) -> bool:
    if record.is_held:
        claimed = row.status == "claimed" and row.claimed_by == record.tags[-1]
        return not claimed or renewal_at(row, lease_seconds) <= now
    settlement = record.settlement
    assert settlement
    return settlement.status != "claimed" or row.evidence != settlement.evidence


def catch_up(queue: Queue, record: RowState, now: float, lease_seconds: float) -> None:
    row, settlement = record.row, record.settlement
    if record.is_held or not settlement:
        lease_until = int(now + lease_seconds) + 1
        queue.set(
            row.id,
            status="claimed",
            claimed_by=record.tags[-1],
            lease_until=lease_until,
            attempts=row.attempts,
        )
        return
    cells: dict[str, Any] = {} if settlement.status == "claimed" else RELEASED
    queue.set(
        row.id,
        status=settlement.status,
        attempts=row.attempts - settlement.refund,
        evidence=_add_rows(queue, row, settlement),
        **cells,
    )


def _add_rows(queue: Queue, row: Row, settlement: RowResult) -> str:
    """In the same write as the row's own state, so that they are added once. Its evidence."""
    if not settlement.new_rows:
        return settlement.evidence
    present = {other.item: other.id for other in queue.rows}
    follows = row.agent == "project"
    ids = [
        present.get(cells["item"]) or queue.add(cells, after=row.id if follows else "")
        for cells in settlement.new_rows
    ]
    if follows:
        return with_follow_on(settlement.evidence, ids[0])
    return f"{settlement.evidence}; added {', '.join(ids)}"


OWNER = "watchdog"


class QueueSync:
    def __init__(
        self, settings: Settings, ports: Ports, ledger: NightState, project: Project
    ) -> None:
        self._places = Places(settings)
        self._clock, self._files = ports.clock, ports.files
        self._ledger = ledger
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

    def refresh(self) -> None:
        try:
            self._see(self.file.read())
        except OperatorError as error:
            self.problem = str(error)

    def mark(self, record: RowState) -> None:
        """The journal has news of this row."""
        self._unwritten[record.row.id] = record

    def is_lost(self, record: RowState) -> bool:
        queue = self.current
        return queue is not None and not is_ours(queue.get(record.row.id), record)

    def is_behind(self) -> bool:
        has_news = self._unwritten or self.renew_at <= self._clock.now()
        return bool(has_news and self.current and self._behind(self.current))

    def try_edit(self, change: Callable[[Queue], None] | None = None) -> bool:
        """Under the lock: catch up, make the change, and catch up with what that journalled."""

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
        write_proposals(self._files, self._worktree, self._project, proposals, origin)

    def _see(self, queue: Queue) -> None:
        self.problem = ""
        if queue is not self.current:
            self.on_news(self.current, queue)
            self.current = queue
            self._unwritten = dict(self._ledger.rows)

    def _behind(self, queue: Queue) -> list[RowState]:
        now, behind, self.renew_at = self._clock.now(), {}, inf
        for name, record in (self._unwritten | self._ledger.held).items():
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
        settlement, row_id = record.settlement, record.row.id
        assert settlement
        if record.tags:
            add_line(
                self._files, self._places.row_log, notes.row_log_line(record, self._clock.zone)
            )
        for decision, undo in settlement.decisions:
            line = notes.decision_line(row_id, decision, undo or f"away drop {row_id}")
            add_line(self._files, self._places.decisions, line)
        self.propose(settlement.proposals, row_id)
