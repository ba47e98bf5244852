"""Makes the queue that a night starts with, from the operator's file and the last night's rows."""

import os
import re
from collections.abc import Callable, Collection, Sequence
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
# A parked row whose evidence starts with one of these stays parked, night after night.
AFTER_DROPPED = "it came after a dropped row: "
QUESTION = "question: "


class QueueSource(NamedTuple):
    path: str
    is_default: bool  # True if the operator named no file.
    top: str = ""  # The working tree that the operator is in.
    base: str = ""  # The branch that the night is cut from.


class Handover(NamedTuple):
    """What a nightly's night takes from earlier ones. Nobody is there, so parked rows stay so."""

    rows: Sequence[tuple[ArmedNight, Collection[str]]]  # Each night, with the ids of its rows.
    is_taken: Callable[[Row], bool]  # It says whether an earlier night had this row of the file.
    builds_on: Sequence[str]
    start: str  # The commit that has those nights' work, if there are any.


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
    wanted: QueueSource,
    carry_from: ArmedNight | Handover | None,
    no_gates: bool,
    title: str,
    stop_at: float,
) -> InitialQueue:
    files, clock = SystemFiles(), SystemClock()
    source = "" if wanted.is_default and not os.path.exists(wanted.path) else wanted.path
    data = read_queue_bytes(files, source) if source else new_queue(title).encode()
    file = PlanFile(source or DEFAULT_QUEUE, wanted.top, wanted.base, wanted.is_default)
    queue, lines = file.queue(data, clock.zone, title)
    # If the queue comes from an earlier night, its `gates` header was for that night alone.
    is_reused = queue.header.get("armed-by") == ARMED_BY or any(row.attempts for row in queue.rows)
    gates = "none" if no_gates or (queue.gates_none and not is_reused) else "on"
    rulings, old_ids = "", dict[str, str]()
    if isinstance(carry_from, Handover):
        rulings, old_ids = _take_over(queue, carry_from, file.notes)
    elif carry_from:
        old = queue_of(carry_from)
        old_ids = _carry_over(queue, carry_from, old, {row.id for row in old.rows}, file.notes)
        _add_suggestions(queue, carry_from)
        rulings = _rulings_of(carry_from)
    for key, value in {
        "started": format_moment(clock.now(), clock.zone)[:16],
        "hard-stop": format_moment(stop_at, clock.zone)[:16],
        "gates": gates,
        "armed-by": ARMED_BY,
    }.items():
        queue.set_header(key, value)
    is_default = bool(source) and file.may_move
    return InitialQueue(queue, source, data, lines, is_default, rulings, old_ids, file.notes)


def queue_of(night: ArmedNight) -> Queue:
    path = Places(night.settings).queue
    return Queue.parse(read_queue_bytes(SystemFiles(), path), path, SystemClock().zone)


def _rulings_of(night: ArmedNight) -> str:
    return read_rulings(SystemFiles(), Places(night.settings).decisions)


def _take_over(queue: Queue, handover: Handover, notes: list[str]) -> tuple[str, dict[str, str]]:
    """Add the old rows with the attempts that they have had, so that none is retried for ever.

    Return the rulings, and each row's old id by its new id.
    """
    asked = {row.id: not handover.is_taken(row) for row in queue.rows if row.status != "done"}
    old_ids: dict[str, str] = {}
    for night, ids in handover.rows:
        old = queue_of(night)
        old_ids |= (added := _carry_over(queue, night, old, ids, notes))
        for new_id, old_id in added.items():
            # The operator may have added a parked row's task again, to have it tried afresh.
            if not asked.get(new_id) and (row := old.get(old_id)):
                queue.set(new_id, attempts=row.attempts)
                if row.status == "blocked":
                    queue.set(new_id, status="blocked", evidence=row.evidence)
    for row_id, is_asked in asked.items():
        if not is_asked and row_id not in old_ids:
            queue.set(row_id, status="done", evidence="an earlier night had it")
    rulings = dict.fromkeys(_rulings_of(night) for night, _ in handover.rows)
    return "\n".join(filter(None, rulings)), old_ids


def _carry_over(
    queue: Queue, last: ArmedNight, old: Queue, wanted: Collection[str], notes: list[str]
) -> dict[str, str]:
    """Add those of the wanted rows that are unfinished. Return each one's old id by its new id."""
    state = read_state(SystemFiles(), Places(last.settings).journal)
    left = [r for r in old.rows if r.id in wanted and r.status != "done" and not is_dropped(r)]
    twins, ids = _twins(left, queue.rows), dict[str, str]()

    def is_ready(row: Row) -> bool:
        unmet = _unmet(row, old, wanted)
        return row.id not in ids and all(each.id in ids or is_dropped(each) for each in unmet)

    while any(map(is_ready, left)):
        for row in filter(is_ready, left):
            unmet = _unmet(row, old, wanted)
            after = [ids[earlier.id] for earlier in unmet if not is_dropped(earlier)]
            ids[row.id] = new_id = _add(queue, row, twins.get(row.id), after, last.name)
            if dropped := ", ".join(earlier.id for earlier in unmet if is_dropped(earlier)):
                evidence = with_kept_work(
                    f"{AFTER_DROPPED}{dropped} of {last.name}", kept_work(row)
                )
                queue.set(new_id, status="blocked", evidence=evidence)
                notes.append(
                    f"{new_id} is parked, since it came after {dropped}, which you dropped"
                )
            elif _stays_parked(row, state):
                queue.set(new_id, status="blocked", evidence=row.evidence)
    return {new: was for was, new in ids.items()}


def _twins(left: Sequence[Row], queued: Sequence[Row]) -> dict[str, Row]:
    """Pair old rows, by id, with the new queue's open rows that ask for the same thing.

    Equal rows are paired first. Then come those where one only says more than the other, or which
    are the same task of a plan.
    """
    free: dict[str, list[Row]] = {}
    for row in queued:
        if row.status != "done":
            free.setdefault(identity_of(row), []).append(row)
    twins: dict[str, Row] = {}
    for is_exact in (True, False):
        for row in (row for row in left if row.id not in twins):
            old = asked_cells(row)
            for other in free.get(identity_of(row), ()):
                new = asked_cells(other)
                if old == new or (not is_exact and (row.source or old | new == new | old)):
                    free[identity_of(row)].remove(twins.setdefault(row.id, other))
                    break
    return twins


def _add(queue: Queue, row: Row, twin: Row | None, after: list[str], night: str) -> str:
    """Put an old row into the queue, or give its twin what it had. Return its new id."""
    evidence = with_kept_work(f"was {row.id} on {night}", kept_work(row))
    if not twin:
        cells = asked_cells(row) | {"after": ", ".join(after), "evidence": evidence}
        return queue.add(cells, history=_id_before(row.id))
    cells = asked_cells(row) | {"after": ", ".join(after), "details": ""}
    if more := {name: text for name, text in cells.items() if text and not getattr(twin, name)}:
        queue.change(twin.id, more)
    queue.set(twin.id, evidence=evidence)
    return twin.id


def _stays_parked(row: Row, state: NightState) -> bool:
    """Return whether only the operator can help, as where another attempt would ask again."""
    record = state.rows.get(row.id)
    has_question = bool(record and record.result and record.result.question)
    is_waiting = has_question or row.evidence.startswith((QUESTION, AFTER_DROPPED))
    return row.status == "blocked" and is_waiting


def _id_before(row_id: str) -> str:
    """Return the id before this one. Numbering on from it lets a carried row keep its id."""
    return re.sub(r"[0-9]+$", lambda number: str(int(number[0]) - 1), row_id)


def _unmet(row: Row, old: Queue, wanted: Collection[str]) -> list[Row]:
    """Return the rows of the old queue that this row still waits for, if they come too."""
    awaited = (waits_for(row._replace(after=(name,)), old.get) for name in row.after)
    return [
        earlier for earlier in awaited if earlier and (earlier.id in wanted or is_dropped(earlier))
    ]


def _add_suggestions(queue: Queue, last: ArmedNight) -> None:
    """Add the rows that the close-out suggested, if their checks are known test commands."""
    state = read_state(SystemFiles(), Places(last.settings).journal)
    if state.closeout:
        project = read_project(SystemFiles(), last.checkout)
        commands = [*project.test_commands, last.settings.suite or ""]
        known = [row.item for row in queue.rows]
        for cells in discovery.sort_suggestions(state.closeout.answer, known, commands).rows:
            queue.add(cells)
