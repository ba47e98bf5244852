"""The queue that a night starts with: the operator's, and what the last night left."""

import os
import re
from typing import NamedTuple

from awayrun.arming.unused import unused_parts
from awayrun.config.places import Places
from awayrun.config.project_files import read_project
from awayrun.night import discovery
from awayrun.night.journal import read_state
from awayrun.night.notes import read_rulings
from awayrun.night.state import NightState
from awayrun.nights import ArmedNight
from awayrun.queue.file import DEFAULT_QUEUE, read_queue_bytes
from awayrun.queue.reading import ParsedQueue
from awayrun.queue.row import (
    Row,
    asked_cells,
    is_dropped,
    kept_work,
    waits_for,
    with_kept_work,
)
from awayrun.queue.table import Queue, new_queue
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from awayrun.text.times import format_moment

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
    old_ids: dict[str, str]  # Of each carried row, by its new id.
    notes: list[str]


def seed_queue(
    wanted: Source, carry_from: ArmedNight | None, no_gates: bool, title: str, stop_at: float
) -> Seed:
    files, clock = SystemFiles(), SystemClock()
    source = "" if wanted.is_default and not os.path.exists(wanted.path) else wanted.path
    data = read_queue_bytes(files, source) if source else new_queue(title).encode()
    reading = ParsedQueue(data, source or DEFAULT_QUEUE, clock.zone)
    queue, notes = Queue(reading, source or DEFAULT_QUEUE, clock.zone), list(unused_parts(reading))
    lines = {row.id: row.line for row in queue.rows}
    # Whoever armed an earlier run chose its gates for that run alone.
    is_reused = queue.header.get("armed-by") == ARMED_BY or any(row.attempts for row in queue.rows)
    gates = "none" if no_gates or (queue.gates_none and not is_reused) else "on"
    rulings, old_ids = _carry_over(queue, carry_from) if carry_from else ("", {})
    for key, value in {
        "started": format_moment(clock.now(), clock.zone)[:16],
        "hard-stop": format_moment(stop_at, clock.zone)[:16],
        "gates": gates,
        "armed-by": ARMED_BY,
    }.items():
        queue.set_header(key, value)
    is_default = bool(source) and wanted.is_default
    return Seed(queue, source, data, lines, is_default, rulings, old_ids, notes)


def _carry_over(queue: Queue, last: ArmedNight) -> tuple[str, dict[str, str]]:
    """Adds what the last night left. Returns its rulings, and the rows' old ids by their new."""
    files, places = SystemFiles(), Places(last.settings)
    old = Queue.parse(read_queue_bytes(files, places.queue), places.queue, SystemClock().zone)
    state = read_state(files, places.journal)
    queued = {row.item: row.id for row in queue.rows}
    left = [row for row in old.rows if row.status != "done" and not is_dropped(row)]
    ids: dict[str, str] = {}

    def is_ready(row: Row) -> bool:
        return row.id not in ids and all(earlier.id in ids for earlier in _unmet(row, old))

    while any(map(is_ready, left)):
        for row in filter(is_ready, left):
            after = [ids[earlier.id] for earlier in _unmet(row, old)]
            cells = _cells(row, after, last.name)
            ids[row.id] = queued.get(row.item) or queue.add(cells, history=_id_before(row.id))
            record = state.rows.get(row.id)
            is_open = record and record.result and record.result.question
            if row.status == "blocked" and is_open:
                # It would only ask again.
                queue.set(ids[row.id], status="blocked", evidence=row.evidence)
    _add_suggestions(queue, last, state)
    return read_rulings(files, places.decisions), {new: was for was, new in ids.items()}


def _id_before(row_id: str) -> str:
    """Numbering goes on from this, so the row keeps its id unless the queue has passed it."""
    return re.sub(r"[0-9]+$", lambda number: str(int(number[0]) - 1), row_id)


def _unmet(row: Row, old: Queue) -> list[Row]:
    awaited = (waits_for(row._replace(after=(name,)), old.get) for name in row.after)
    return [earlier for earlier in awaited if earlier]


def _cells(row: Row, after: list[str], night: str) -> dict[str, str]:
    evidence = with_kept_work(f"was {row.id} on {night}", kept_work(row))
    return asked_cells(row) | {"after": ", ".join(after), "evidence": evidence}


def _add_suggestions(queue: Queue, last: ArmedNight, state: NightState) -> None:
    """The close-out's next rows. A model wrote their checks at night, so the night's rule holds."""
    if state.closeout:
        project = read_project(SystemFiles(), last.checkout)
        commands = [*project.test_commands, last.settings.suite or ""]
        known = [row.item for row in queue.rows]
        for cells in discovery.sort_suggestions(state.closeout.answer, known, commands).rows:
            queue.add(cells)
