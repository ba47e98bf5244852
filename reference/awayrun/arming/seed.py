"""The queue that a night starts with: the operator's, and what the last night left."""

import os
from typing import NamedTuple

from awayrun.core.config.places import Places
from awayrun.core.journal.ledger import Ledger
from awayrun.core.policy import discovery
from awayrun.core.queue.fields import asked_cells
from awayrun.core.queue.leases import is_dropped, kept_work, waits_for, with_kept_work
from awayrun.core.queue.row import Row
from awayrun.core.queue.table import Queue, new_queue
from awayrun.core.text.times import format_moment
from awayrun.errors import OperatorError
from awayrun.stores.journal import read_ledger
from awayrun.stores.nights import ArmedNight
from awayrun.stores.project_files import read_project
from awayrun.stores.queue_file import DEFAULT_QUEUE, read_queue_bytes
from awayrun.stores.run_notes import read_rulings
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles

ARMED_BY = "away arm"


class Source(NamedTuple):
    path: str
    is_default: bool  # The operator named no file.


class Seed(NamedTuple):
    queue: Queue
    source: str  # The operator's file, if there is one.
    source_bytes: bytes
    lines: dict[str, int]  # Each row's line in it.
    is_default: bool  # It is where `away add` collects rows, so the night takes it over.
    rulings: str


def seed_queue(
    wanted: Source, carry_from: ArmedNight | None, no_gates: bool, title: str, stop_at: float
) -> Seed:
    files, clock = SystemFiles(), SystemClock()
    source = "" if wanted.is_default and not os.path.exists(wanted.path) else wanted.path
    if not source and not carry_from:
        raise OperatorError(
            f'there is no {wanted.path}; start one with `away add "task" --check CMD` or'
            " `away discover`, or name a file with --queue"
        )
    data = read_queue_bytes(files, source) if source else new_queue(title).encode()
    queue = Queue.parse(data, source or DEFAULT_QUEUE, clock.zone)
    lines = {row.id: row.line for row in queue.rows}
    # Whoever armed an earlier run chose its gates for that run alone.
    is_reused = queue.header.get("armed-by") == ARMED_BY or any(row.attempts for row in queue.rows)
    gates = "none" if no_gates or (queue.gates_none and not is_reused) else "on"
    rulings = _carry_over(queue, carry_from) if carry_from else ""
    for key, value in {
        "started": format_moment(clock.now(), clock.zone)[:16],
        "hard-stop": format_moment(stop_at, clock.zone)[:16],
        "gates": gates,
        "armed-by": ARMED_BY,
    }.items():
        queue.set_header(key, value)
    return Seed(queue, source, data, lines, bool(source) and wanted.is_default, rulings)


def _carry_over(queue: Queue, last: ArmedNight) -> str:
    """Adds what the last night left, and returns its rulings."""
    files, places = SystemFiles(), Places(last.settings)
    old = Queue.parse(read_queue_bytes(files, places.queue), places.queue, SystemClock().zone)
    ledger = read_ledger(files, places.journal)
    queued = {row.item: row.id for row in queue.rows}
    left = [row for row in old.rows if row.status != "done" and not is_dropped(row)]
    ids: dict[str, str] = {}
    while ready := [row for row in left if row.id not in ids and _can_follow(row, old, ids)]:
        for row in ready:
            after = [ids[earlier.id] for earlier in _unmet(row, old)]
            ids[row.id] = queued.get(row.item) or queue.add(_cells(row, after, last.name))
            record = ledger.rows.get(row.id)
            is_open = record and record.settlement and record.settlement.question
            if row.status == "blocked" and is_open:
                # It would only ask again.
                queue.set(ids[row.id], status="blocked", evidence=row.evidence)
    _add_suggestions(queue, last, ledger)
    return read_rulings(files, places.decisions)


def _unmet(row: Row, old: Queue) -> list[Row]:
    awaited = (waits_for(row._replace(after=(name,)), old.get) for name in row.after)
    return [earlier for earlier in awaited if earlier]


def _can_follow(row: Row, old: Queue, ids: dict[str, str]) -> bool:
    return all(earlier.id in ids for earlier in _unmet(row, old))


def _cells(row: Row, after: list[str], night: str) -> dict[str, str]:
    evidence = with_kept_work(f"was {row.id} on {night}", kept_work(row))
    return asked_cells(row) | {"after": ", ".join(after), "evidence": evidence}


def _add_suggestions(queue: Queue, last: ArmedNight, ledger: Ledger) -> None:
    """The close-out's next rows. A model wrote their checks at night, so the night's rule holds."""
    if ledger.closeout:
        project = read_project(SystemFiles(), last.checkout)
        commands = [*project.test_commands, last.settings.suite]
        known = [row.item for row in queue.rows]
        for cells in discovery.sort_suggestions(ledger.closeout.answer, known, commands).rows:
            queue.add(cells)
