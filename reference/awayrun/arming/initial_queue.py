"""Makes the queue that a night starts with, from the operator's file and the last night's rows."""

import os
import re
from typing import NamedTuple

from awayrun.arming.plan_queue import PlanFile
from awayrun.config.project import read_project
from awayrun.config.settings import Places
from awayrun.night import discovery
from awayrun.night.journal import read_state
from awayrun.night.notes import read_rulings
from awayrun.night.state import NightState
from awayrun.nights import ArmedNight
from awayrun.queue.file import DEFAULT_QUEUE, read_queue_bytes
from awayrun.queue.row import (
    Row,
    asked_cells,
    identity_of,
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


class QueueSource(NamedTuple):
    path: str
    is_default: bool  # True if the operator named no file.
    top: str = ""  # The working tree that the operator is in.
    base: str = ""  # The branch that the night is cut from.


class InitialQueue(NamedTuple):
    queue: Queue
    source: str  # The operator's file, if there is one.
    source_bytes: bytes
    lines: dict[str, int]  # The line of each row in that file.
    is_default: bool  # True for the file that `away add` fills, which the night takes over.
    rulings: str
    old_ids: dict[str, str]  # The old id of each carried row, by its new id.
    notes: list[str]


def initial_queue(
    wanted: QueueSource, carry_from: ArmedNight | None, no_gates: bool, title: str, stop_at: float
) -> InitialQueue:
    files, clock = SystemFiles(), SystemClock()
    source = "" if wanted.is_default and not os.path.exists(wanted.path) else wanted.path
    data = read_queue_bytes(files, source) if source else new_queue(title).encode()
    file = PlanFile(source or DEFAULT_QUEUE, wanted.top, wanted.base, wanted.is_default)
    queue, lines = file.queue(data, clock.zone, title)
    # If the queue comes from an earlier night, its `gates` header was for that night alone.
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
    is_default = bool(source) and file.may_move
    return InitialQueue(queue, source, data, lines, is_default, rulings, old_ids, file.notes)


def _carry_over(queue: Queue, last: ArmedNight) -> tuple[str, dict[str, str]]:
    """Add the last night's unfinished rows. Return its rulings, and each row's old id by new id."""
    files, places = SystemFiles(), Places(last.settings)
    old = Queue.parse(read_queue_bytes(files, places.queue), places.queue, SystemClock().zone)
    state = read_state(files, places.journal)
    queued = {key: row.id for row in queue.rows for key in (row.item, identity_of(row))}
    left = [row for row in old.rows if row.status != "done" and not is_dropped(row)]
    ids: dict[str, str] = {}

    def is_ready(row: Row) -> bool:
        return row.id not in ids and all(earlier.id in ids for earlier in _unmet(row, old))

    while any(map(is_ready, left)):
        for row in filter(is_ready, left):
            after = [ids[earlier.id] for earlier in _unmet(row, old)]
            cells = _cells(row, after, last.name)
            ids[row.id] = queued.get(identity_of(row)) or queue.add(
                cells, history=_id_before(row.id)
            )
            record = state.rows.get(row.id)
            has_question = record and record.result and record.result.question
            if row.status == "blocked" and has_question:
                # The row stays parked, since another attempt would ask the same question.
                queue.set(ids[row.id], status="blocked", evidence=row.evidence)
    _add_suggestions(queue, last, state)
    return read_rulings(files, places.decisions), {new: was for was, new in ids.items()}


def _id_before(row_id: str) -> str:
    """Return the id before this one. Numbering on from it lets a carried row keep its id."""
    return re.sub(r"[0-9]+$", lambda number: str(int(number[0]) - 1), row_id)


def _unmet(row: Row, old: Queue) -> list[Row]:
    """Return the rows of the old queue that this row still waits for."""
    awaited = (waits_for(row._replace(after=(name,)), old.get) for name in row.after)
    return [earlier for earlier in awaited if earlier]


def _cells(row: Row, after: list[str], night: str) -> dict[str, str]:
    evidence = with_kept_work(f"was {row.id} on {night}", kept_work(row))
    return asked_cells(row) | {"after": ", ".join(after), "evidence": evidence}


def _add_suggestions(queue: Queue, last: ArmedNight, state: NightState) -> None:
    """Add the rows that the close-out suggested, if their checks are known test commands."""
    if state.closeout:
        project = read_project(SystemFiles(), last.checkout)
        commands = [*project.test_commands, last.settings.suite or ""]
        known = [row.item for row in queue.rows]
        for cells in discovery.sort_suggestions(state.closeout.answer, known, commands).rows:
            queue.add(cells)
