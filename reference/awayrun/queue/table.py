"""Edits a valid queue. Each edit changes only its own cells."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import tzinfo

from awayrun.errors import OperatorError
from awayrun.queue.cells import Cells, Lines, read_cell, split_line, split_row, write_cell
from awayrun.queue.details import tidy_details, write_details
from awayrun.queue.reading import (
    MAX_BYTES,
    MAX_ROWS,
    TOO_LARGE,
    TOO_MANY_ROWS,
    ParsedQueue,
    header_parts,
    unknown_after,
)
from awayrun.queue.row import Numbering, Row, Status, cell_text, read_row
from awayrun.text.times import write_stamp

STATE_COLUMNS = ("status", "claimed_by", "lease_until", "attempts", "evidence")
COLUMNS = ("id", "item", "agent", *STATE_COLUMNS)
OPTIONAL_COLUMNS = ("check", "expect", "after", "scope", "default", "model", "engine", "source")
HEADER_KEYS = ("started", "hard-stop", "gates", "armed-by")
NOT_EDITED = (
    "this is a plan, and only you edit it; write the task into it yourself, or arm it and then add"
    " the task to the night"
)
FRESH_CELLS = {"status": "pending", "attempts": "0"}


def new_queue(title: str = "Away queue", header: Mapping[str, str] | None = None) -> str:
    """Return the text of a queue with no rows."""
    pairs = [f"{key}: {_header_value(value)}" for key, value in (header or {}).items()]
    blocks = [[f"# {' '.join(title.split())}"], pairs, _heading(COLUMNS)]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


class Queue:
    def __init__(self, reading: ParsedQueue, path: str, zone: tzinfo) -> None:
        self._path, self._zone = path, zone
        self._adopt(reading)

    @classmethod
    def parse(cls, data: bytes, path: str, zone: tzinfo) -> "Queue":
        """Parse a queue, raising OperatorError for its first problem. `ParsedQueue` lists all."""
        return cls(ParsedQueue(data, path, zone), path, zone)

    @property
    def gates_none(self) -> bool:
        return self.header.get("gates") == "none"

    def get(self, row_id: str) -> Row | None:
        place = self._reading.places.get(row_id.lower())
        return None if place is None else self.rows[place]

    def set(
        self,
        row_id: str,
        *,
        status: Status | None = None,
        claimed_by: str | None = None,
        lease_until: float | None = None,
        attempts: int | None = None,
        evidence: str | None = None,
    ) -> None:
        """Change the given cells. A lease is rounded down to the second, and 0 empties it."""
        place = self._place(row_id)
        lease = write_stamp(lease_until, self._zone) if lease_until else ""
        values = {
            "status": status,
            "claimed_by": claimed_by,
            "lease_until": None if lease_until is None else lease,
            "attempts": None if attempts is None else str(attempts),
            "evidence": evidence,
        }
        self._require(STATE_COLUMNS)
        index = self.rows[place].line - 1
        cells = split_row(self._lines[index], self._layout.columns)
        changes = {column: text for column, text in values.items() if text is not None}
        self._lines[index] = self._rewrite(cells, changes)
        row = self._reading.row_at(index)
        self.rows[place] = self._reading.with_known_after(row) if row.after else row

    def change(self, row_id: str, cells: Mapping[str, str]) -> None:
        """Change what a row asks for, except its details. An empty value empties its cell."""
        texts = {name: cell_text(name, text) for name, text in cells.items() if name != "details"}
        self._require([*STATE_COLUMNS, *(name for name, text in texts.items() if text)])
        index, columns = self.rows[self._place(row_id)].line - 1, self._layout.columns
        changes = {name: text for name, text in texts.items() if name in columns}
        self._lines[index] = self._rewrite(split_row(self._lines[index], columns), changes)
        self._read_again()

    def add(self, cells: Mapping[str, str], after: str = "", history: str = "") -> str:
        """Add a row at the end, or below the row `after`, and return its id.

        The id is one that neither the file nor `history`, which may name deleted rows, mentions.
        """
        if len(self.rows) >= MAX_ROWS:
            raise OperatorError(TOO_MANY_ROWS, self._path)
        place = self._place(after) + 1 if after else len(self.rows)
        given = {name: text for name, value in cells.items() if (text := cell_text(name, value))}
        details = tidy_details(given.pop("details", ""))
        numbering = self._numbering_beyond(history)
        texts = {**FRESH_CELLS, **given, "id": numbering.peek()}
        self._refuse_unsound(texts)
        self._require([*STATE_COLUMNS, *given])
        layout = self._layout
        index = self.rows[place - 1].line if place else max([layout.heading, *layout.rules]) + 1
        indent = split_line(self._lines[layout.heading]).opening or "|"
        self._lines.splice(index, index, [self._rewrite(Cells(indent, [], "|"), texts)])
        self._reading.details_end += self._reading.details_end > index
        if details:
            self._reading.details[texts["id"].lower()] = details
        row = self._reading.row_at(index)
        moved = [later._replace(line=later.line + 1) for later in self.rows[place:]]
        self.rows[place:] = [self._reading.with_known_after(row), *moved]
        for number in range(place, len(self.rows)):
            self._reading.places[self.rows[number].id.lower()] = number
        layout.repeats = [n + (n >= index) for n in layout.repeats]
        if details:
            self._append_details(row.id, details)
        numbering.take()
        return row.id

    def make_table(self, title: str) -> None:
        """Make a plan into a table. A checklist keeps its notes, and any other plan is replaced."""
        plan = self._reading.plan
        if plan and plan.is_checklist:
            self._tabulate_checklist()
        elif plan:
            header = "".join(f"{key}: {value}\n\n" for key, value in self._reading.header.items())
            self._lines = Lines(f"# {' '.join(title.split())}\n\n{header}".encode(), self._path)
            end = len(self._lines.texts)
            self._lines.splice(end, end, self._table_of_tasks())
            self._read_again()

    def set_header(self, key: str, value: str) -> None:
        lines, known = self._lines, self._layout.header_lines
        text = _header_value(value, lines.can_hold(value))
        found = [index for index in known if header_parts(lines[index])[0] == key.lower()]
        for index in found:
            _, start, stop = header_parts(lines[index])
            label, remark = lines[index][:start], lines[index][stop:]
            gap = " " if remark[:1].strip() else ""
            lines[index] = f"{label}{'' if label[-1].isspace() else ' '}{text}{gap}{remark}"
        if not found and known:
            width = header_parts(lines[known[-1]])[1]
            lines.splice(known[-1] + 1, known[-1] + 1, [f"{key}: ".ljust(width) + text])
        elif not found:
            index = self._reading.plan.tasks[0].line if self._reading.plan else self._layout.heading
            lines.splice(index, index, [f"{key}: {text}", ""])
        self._read_again()

    def to_bytes(self) -> bytes:
        if self._lines.size > MAX_BYTES:
            raise OperatorError(TOO_LARGE, self._path)
        return self._lines.to_bytes()

    def _adopt(self, reading: ParsedQueue) -> None:
        if reading.problems:
            raise reading.problems[0]
        self._reading, self._lines, self._layout = reading, reading.lines, reading.layout
        self.rows, self.header = reading.rows, reading.header
        self._numbering: Numbering | None = None

    def _read_again(self) -> None:
        self._adopt(ParsedQueue(self.to_bytes(), self._path, self._zone))

    def _place(self, row_id: str) -> int:
        if row_id.lower() not in self._reading.places:
            raise OperatorError(f"no row has the id {row_id}", self._path)
        return self._reading.places[row_id.lower()]

    def _numbering_beyond(self, history: str) -> Numbering:
        if self._numbering is None:
            self._numbering = Numbering([*self._reading.details, *(row.id for row in self.rows)])
            self._numbering.retire("".join(self._lines.texts))
        self._numbering.retire(history)
        return self._numbering

    def _refuse_unsound(self, texts: Mapping[str, str]) -> None:
        try:
            row = read_row({name: text.strip() for name, text in texts.items()}, 0, self._zone)
        except ValueError as error:
            raise OperatorError(str(error), self._path) from None
        for wanted in row.after:
            if not self.get(wanted):
                raise OperatorError(unknown_after(row.id, wanted), self._path)

    def _require(self, wanted: Iterable[str]) -> None:
        """Make the file a table with these columns. Only the first edit has work to do."""
        if plan := self._reading.plan:
            if not plan.is_checklist:
                raise OperatorError(NOT_EDITED, self._path)
            self._tabulate_checklist()
        lines, layout = self._lines, self._layout
        missing = [name for name in dict.fromkeys(wanted) if name not in layout.columns]
        if not missing:
            return
        before, layout.columns = layout.columns, (*layout.columns, *missing)
        for index in (layout.heading, *layout.repeats):
            lines[index] = _extended(split_line(lines[index]), [f" {name} " for name in missing])
        for index in layout.rules:
            lines[index] = _extended(split_line(lines[index]), ["---"] * len(missing))
        fresh = {name: FRESH_CELLS.get(name, "") for name in missing}
        for row in self.rows:
            lines[row.line - 1] = self._rewrite(split_row(lines[row.line - 1], before), fresh)

    def _tabulate_checklist(self) -> None:
        lines, table = self._lines, self._table_of_tasks()
        spans = sorted(span for task in self._reading.tasks for span in task.spans)
        for start, stop in reversed(spans):
            # What stood on either side must not run together, or into the table.
            above = [""] if start and lines[start - 1].strip() else []
            below = [""] if "".join(lines.texts[stop : stop + 1]).strip() else []
            lines.splice(start, stop, [*above, *table, *below] if start == spans[0][0] else below)
        self._read_again()

    def _table_of_tasks(self) -> list[str]:
        """Return the lines of a table that holds the plan's rows, followed by their details."""
        tasks = [task.cells for task in self._reading.tasks]
        used = (name for name in OPTIONAL_COLUMNS if any(name in cells for cells in tasks))
        self._layout.columns = columns = (*COLUMNS, *used)
        lines = _heading(columns)
        for cells in tasks:
            texts = {name: cells[name] for name in columns if name in cells}
            lines.append(self._rewrite(Cells("|", [], "|"), FRESH_CELLS | texts))
        for cells in tasks:
            if cells["details"]:
                lines += write_details(cells["id"], cells["details"], self._lines.can_hold)
        return lines

    def _append_details(self, row_id: str, text: str) -> None:
        """Write the details below every row, so that no row's line changes."""
        layout, lines = self._layout, write_details(row_id, text, self._lines.can_hold)
        index = max(self._reading.details_end, self.rows[-1].line)
        self._reading.details_end = index + len(lines)
        lines += [""] if "".join(self._lines.texts[index : index + 1]).strip() else []
        self._lines.splice(index, index, lines)
        if layout.repeats and layout.repeats[-1] >= index:
            # A heading with no rows is now cut off from its table, where it would be an error.
            for repeat in reversed([n + len(lines) for n in layout.repeats if n >= index]):
                self._lines.splice(repeat, repeat + 1, [])
            self._read_again()

    def _rewrite(self, cells: Cells, changes: Mapping[str, str]) -> str:
        """Return the line with those cells changed, such that the others read as before."""
        columns, can_hold = self._layout.columns, self._lines.can_hold
        sources = cells.sources + ["  "] * (len(columns) - len(cells.sources))
        for column, text in changes.items():
            place = columns.index(column)
            sources[place] = _padded(write_cell(text, can_hold), sources[place])
        # Without its outer pipe, an empty cell at either end would not count.
        opening = cells.opening or ("" if sources[0].strip() else "|")
        closing = cells.closing or ("" if sources[-1].strip() else "|")
        line = Cells(opening, sources, closing).line()
        if _reads_as(line, sources, columns):
            return line
        # A stray pipe or backtick that was harmless would now be misread: escape it.
        for place, source in enumerate(sources):
            if any(map(source.__contains__, "`|\\")):
                sources[place] = f" {write_cell(read_cell(source), can_hold, keep_code=False)} "
        return Cells(opening or "|", sources, "|").line()


def _reads_as(line: str, sources: list[str], columns: Sequence[str]) -> bool:
    try:
        return split_row(line, columns).sources == sources
    except ValueError:
        return False


def _padded(text: str, old: str) -> str:
    """Return `text` as a cell in place of `old`, keeping the width of a lined-up column."""
    if text == old.strip():
        return old
    is_lined_up = old.endswith("  ") and len(old) > 2
    return f" {text} ".ljust(len(old) if is_lined_up else 0)


def _extended(cells: Cells, sources: list[str]) -> str:
    *first, last = cells.sources
    # A backslash would escape the pipe that now follows it.
    last += " " if last.endswith("\\") else ""
    return cells._replace(sources=[*first, last, *sources]).line()


def _heading(columns: Sequence[str]) -> list[str]:
    return [f"| {' | '.join(columns)} |", "|" + "---|" * len(columns)]


def _header_value(value: str, fits: bool = True) -> str:
    text = write_cell(value, lambda _: fits, keep_code=False).replace("\\|", "&#124;")
    return f" {text}".replace(" #", " &#35;")[1:]


def other_columns(reading: ParsedQueue) -> list[str]:
    known = {*COLUMNS, *OPTIONAL_COLUMNS}
    if not any(row.source for row in reading.rows):
        known.remove("source")  # The column is the operator's own.
    return [name for name in reading.layout.columns if name and name not in known]


def unused_parts(reading: ParsedQueue) -> Iterator[str]:
    """Yield a note for each part of the queue that no night reads, which is often a typo."""
    if columns := other_columns(reading):
        yield f"Columns that are kept but not used: {', '.join(columns)}"
    if keys := [key for key in reading.header if key not in HEADER_KEYS]:
        yield f"Header keys that are kept but not used: {', '.join(keys)}"
    if reading.layout.columns and reading.layout.checkboxes:
        line = reading.layout.checkboxes[0] + 1
        yield f"The table is the queue, so the checklist at line {line} is not worked."
