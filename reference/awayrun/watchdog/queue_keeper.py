"""Keeps `queue.md` and the run folder's notes in step with the journal."""

from collections.abc import Callable, Iterable, Sequence
from math import inf

from awayrun.core.config.places import Places
from awayrun.core.config.project import Project
from awayrun.core.config.settings import Settings
from awayrun.core.journal.ledger import Ledger
from awayrun.core.journal.records import RowRecord
from awayrun.core.policy import notes, projection
from awayrun.core.queue.table import Queue
from awayrun.errors import OperatorError
from awayrun.ports.bundle import Ports
from awayrun.stores.queue_file import QueueFile
from awayrun.stores.run_notes import add_line, write_proposals

OWNER = "watchdog"


class QueueKeeper:
    def __init__(self, settings: Settings, ports: Ports, ledger: Ledger, project: Project) -> None:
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
        self._unwritten: dict[str, RowRecord] = {}

    def refresh(self) -> None:
        try:
            self._see(self.file.read())
        except OperatorError as error:
            self.problem = str(error)

    def mark(self, record: RowRecord) -> None:
        """The journal has news of this row."""
        self._unwritten[record.row.id] = record

    def is_lost(self, record: RowRecord) -> bool:
        queue = self.current
        return queue is not None and not projection.is_ours(queue.get(record.row.id), record)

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

    def _behind(self, queue: Queue) -> list[RowRecord]:
        now, behind, self.renew_at = self._clock.now(), {}, inf
        for name, record in (self._unwritten | self._ledger.held).items():
            row = queue.get(name)
            if not row or not projection.is_ours(row, record):
                continue
            if projection.is_behind(row, record, now, self._lease_seconds):
                behind[name] = record
            elif record.is_held:
                self.renew_at = min(self.renew_at, projection.renewal_at(row, self._lease_seconds))
        self._unwritten = behind
        return list(behind.values())

    def _catch_up(self, queue: Queue) -> None:
        for record in self._behind(queue):
            if not record.is_held:
                self._write_notes(record)
            projection.catch_up(queue, record, self._clock.now(), self._lease_seconds)

    def _write_notes(self, record: RowRecord) -> None:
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
