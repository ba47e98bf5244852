"""A scenario's queue as Markdown, and the edits that outsiders make to it."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from datetime import tzinfo

from awayrun.errors import OperatorError
from awayrun.queue.cells import split_row, write_cell
from awayrun.queue.kinds import KINDS, RowKind
from awayrun.queue.reading import ParsedQueue
from awayrun.queue.row import (
    CHECK_LABEL,
    Row,
    cell_text,
    free_at,
    is_open,
    scope_text,
    waits_for,
)
from awayrun.queue.table import COLUMNS, FRESH_CELLS, Queue
from awayrun.text.times import write_stamp
from awaysim.scenario.model import QueueRow, Scenario
from awaysim.scenario.shell import file_stem

NAME = "queue.md"
LOCK_RETRY_SECONDS = 10  # Someone who finds the queue locked tries again after this long.
ROW_FIELDS = tuple(field.name for field in fields(QueueRow))


def given_cells(row: QueueRow) -> dict[str, str]:
    """Return the row's given cells, as text that reads back as the same values."""
    cells = {}
    for name in ROW_FIELDS:
        value = getattr(row, name)
        if value or (name == "check" and value is not None):
            cells[name] = cell_text(name, value) if isinstance(value, str) else scope_text(value)
    return cells


def filled_cells(row: QueueRow, usual_id: str) -> dict[str, str]:
    row_id = row.id or usual_id
    cells = {"id": row_id, "item": f"Do the work of {row_id}", **FRESH_CELLS, **given_cells(row)}
    has_own = "check" in cells or ("`" in row.item and CHECK_LABEL.search(row.item))
    if not has_own and KINDS.get(row.agent, RowKind()).needs_check:
        cells["check"] = f"`grep -q done {file_stem(row_id)}.txt`"
    return cells


def armed_cells(scenario: Scenario) -> list[dict[str, str]]:
    return [filled_cells(row, f"Q-{number:02d}") for number, row in enumerate(scenario.queue, 1)]


def queue_text(scenario: Scenario, rows: list[dict[str, str]]) -> str:
    """Return the text of queue.md. `rows` are the scenario's `armed_cells`."""
    if scenario.queue_markdown:
        return scenario.queue_markdown
    later = [filled_cells(event.row, "") for event in scenario.events if event.row]
    columns = list(dict.fromkeys([*COLUMNS, *(name for row in rows + later for name in row)]))
    lines = [_line(columns), "|" + "---|" * len(columns)]
    lines += [_line(_source(row[name]) if name in row else "" for name in columns) for row in rows]
    return f"# Away queue\n\ngates: {scenario.gates}\n\n" + "\n".join(lines) + "\n"


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _source(text: str) -> str:
    return write_cell(text, lambda _: True)


def sound_queue(data: bytes, zone: tzinfo) -> Queue | None:
    """Return the parsed queue, or None if it is empty or cannot be read."""
    try:
        return Queue.parse(data, NAME, zone)
    except OperatorError:
        return None


def next_claimable(queue: Queue | None, now: float, max_attempts: int, model: str) -> Row | None:
    """Return the row that an orchestrator claims. With a model, it takes only mechanical rows."""
    for row in queue.rows if queue else ():
        if model and row.agent != "mechanical-worker":
            continue
        is_free = is_open(row, max_attempts) and free_at(row) <= now
        if queue and is_free and not waits_for(row, queue.get):
            return row
    return None


def with_row(data: bytes, row: QueueRow, zone: tzinfo) -> bytes:
    queue = Queue.parse(data, NAME, zone)
    added = queue.add({"item": "new"})
    return with_cells(queue.to_bytes(), added, filled_cells(row, added), zone)


def without_row(data: bytes, row_id: str, zone: tzinfo) -> bytes:
    reading, index = _find(data, row_id, zone)
    reading.lines.splice(index, index + 1, [])
    return reading.lines.to_bytes()


def with_marks(
    data: bytes, row_id: str, cells: Mapping[str, str], lease_until: float, zone: tzinfo
) -> bytes:
    """Return the queue with a row's state changed. A `lease_until` of 0 is not written."""
    lease = {"lease_until": write_stamp(lease_until, zone)} if lease_until else {}
    return with_cells(data, row_id, {**cells, **lease}, zone)


def with_cells(data: bytes, row_id: str, cells: Mapping[str, str], zone: tzinfo) -> bytes:
    """Return the queue with a row's cells changed. With no column, a check goes into the item."""
    reading, index = _find(data, row_id, zone)
    columns = reading.layout.columns
    line = split_row(reading.lines[index], columns)
    sources = dict(zip(columns, line.sources + [""] * len(columns), strict=False))
    sources |= {name: f" {_source(text)} " for name, text in cells.items()}
    if "check" not in columns and cells.get("check"):
        sources["item"] = f"{sources['item'].rstrip()}; check:{sources['check']}"
    reading.lines[index] = line._replace(sources=[sources[name] for name in columns]).line()
    return reading.lines.to_bytes()


def _find(data: bytes, row_id: str, zone: tzinfo) -> tuple[ParsedQueue, int]:
    reading = ParsedQueue(data, NAME, zone)
    queue = Queue(reading, NAME, zone)
    if not queue.get(row_id):
        raise OperatorError(f"no row has the id {row_id}", NAME)
    queue.set(row_id)  # This makes the queue a table with every state column.
    if (tabulated := queue.to_bytes()) != data:
        reading = ParsedQueue(tabulated, NAME, zone)
    return reading, reading.rows[reading.places[row_id.lower()]].line - 1
