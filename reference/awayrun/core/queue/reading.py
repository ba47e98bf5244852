"""A queue file as understood: its rows, its header and every problem."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import tzinfo
from functools import lru_cache

from awayrun.core.queue.cells import split_row
from awayrun.core.queue.checklist import Task, read_tasks
from awayrun.core.queue.escapes import has_escapes, read_cell
from awayrun.core.queue.fields import bare, goal_of, read_row
from awayrun.core.queue.ids import cycles
from awayrun.core.queue.layout import BULLET, HEADER_LINE, NO_HEADING, Layout
from awayrun.core.queue.lines import Lines
from awayrun.core.queue.row import Row
from awayrun.core.text.markdown import classify, split_code
from awayrun.errors import OperatorError

MAX_ROWS = 10_000
MAX_BYTES = 10 * 1024 * 1024
MAX_PROBLEMS = 1000
REMEMBERED_LINES = 4096
TOO_MANY_ROWS = f"a queue holds at most {MAX_ROWS:,} rows; split it"
TOO_LARGE = "a queue holds at most 10 MB; split it, or move long texts to files that rows name"
REMARK = re.compile(r"(?<!\S)#|<!--|$")


class Reading:
    """OperatorError only for a file that cannot be read at all."""

    def __init__(self, data: bytes, path: str, zone: tzinfo) -> None:
        if len(data) > MAX_BYTES:
            raise OperatorError(TOO_LARGE, path)
        self._path, self._zone = path, zone
        self.problems: list[OperatorError] = []
        self.rows: list[Row] = []
        self.places: dict[str, int] = {}  # In `rows`, by lower-case id.
        self.header: dict[str, str] = {}
        self.tasks: list[Task] = []  # Of a checklist.
        self._id_lines: dict[str, int] = {}  # Broken rows included.
        self.lines = Lines(data, path)
        self.layout = Layout(self.lines.texts, self._complain)
        if self.layout.columns:
            self._read_table()
        else:
            self._read_checklist()
        self._read_header()
        self._resolve_references()
        self.problems.sort(key=lambda problem: problem.line)

    def row_at(self, index: int) -> Row:
        """As that line stands now. ValueError with the cause if it makes no row."""
        return row_in(self.lines.texts[index], index + 1, self.layout.columns, self._zone)

    def cells_of(self, line: str) -> dict[str, str]:
        return _cells_in(line, self.layout.columns)

    def with_known_after(self, row: Row) -> Row:
        """`row` with the ids in `after` spelled as their rows spell them."""
        places = (self.places.get(wanted.lower()) for wanted in row.after)
        ids = (self.rows[place].id for place in places if place is not None)
        return row._replace(after=tuple(dict.fromkeys(ids)))

    def _complain(self, cause: str, index: int) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(OperatorError(cause, self._path, index + 1))

    def _read_table(self) -> None:
        for index in self._within_limit(self.layout.rows):
            try:
                row = self.row_at(index)
            except ValueError as error:
                cells: dict[str, str] = {}
                with suppress(ValueError):
                    cells = self.cells_of(self.lines[index])
                self._refuse(cells, str(error), index)
            else:
                self._take(row, index)

    def _read_checklist(self) -> None:
        if self.layout.checkboxes:
            self.tasks = read_tasks(self.lines.texts, self._within_limit(self.layout.checkboxes))
        for start, _, cells in self.tasks:
            try:
                self._take(read_row(cells, start + 1, self._zone), start)
            except ValueError as error:
                self._refuse(cells, str(error), start)
        if self.tasks and not self.problems:
            self._refuse_strays()
        if self.tasks or self.problems:
            return
        if self.layout.other_heading >= 0:
            cause = "this table is no queue: it needs columns named id and item"
        elif any(map(str.strip, self.lines.texts)):
            cause = (
                "found no queue; write a table headed `| id | item |` or a checklist of "
                "`- [ ] task` lines, outside code fences"
            )
        else:
            cause = "the file is empty; restore it, or start a queue with `away add`"
        self._complain(cause, self.layout.other_heading)

    def _refuse_strays(self) -> None:
        """No note may be meant as a task, or become a row when the first edit makes a table."""
        notes = list(self.lines.texts)
        for start, stop, _ in self.tasks:
            notes[start:stop] = [""] * (stop - start)
        notes[self.tasks[0].start] = "| id | item |"
        for index in Layout(notes, self._complain).rows:
            self._complain(NO_HEADING, index)
        for index, (kind, text) in enumerate(classify(notes)):
            if kind != "text" or goal_of(text) == text:
                continue
            if "[ ]" in split_code(text)[0]:
                self._complain("move this task's box to the start of its line", index)
            elif re.match(rf"{BULLET}\s", text):
                self._complain("this has a check but no box; add `[ ]`, or indent it", index)

    def _within_limit(self, indexes: list[int]) -> list[int]:
        if len(indexes) > MAX_ROWS:
            raise OperatorError(TOO_MANY_ROWS, self._path, indexes[MAX_ROWS] + 1)
        return indexes

    def _take(self, row: Row, index: int) -> None:
        if self._is_first(row.id, index):
            self.places[row.id.lower()] = len(self.rows)
            self.rows.append(row)

    def _refuse(self, cells: Mapping[str, str], cause: str, index: int) -> None:
        if self._is_first(bare(cells.get("id", "")), index):
            self._complain(cause, index)

    def _is_first(self, row_id: str, index: int) -> bool:
        first = self._id_lines.setdefault(row_id.lower(), index)
        if not row_id or first == index:
            return True
        cause = f"duplicate id {row_id}, first used at line {first + 1}; give this row its own"
        self._complain(cause, index)
        return False

    def _read_header(self) -> None:
        if self.tasks:
            first = self.tasks[0].start
            self.layout.header_lines = [n for n in self.layout.header_lines if n < first]
        for index in self.layout.header_lines:
            key, start, stop = header_parts(self.lines[index])
            value = read_cell(self.lines[index][start:stop])
            if key == "gates":
                value = bare(value).lower()
                if value not in ("none", "on", ""):
                    self._complain(f"gates is {value!r}; write none or on", index)
                elif self.header.get(key, value) != value:
                    self._complain("gates is given twice, differently; keep one", index)
            self.header[key] = value

    def _resolve_references(self) -> None:
        waiting = {}
        for place, row in enumerate(self.rows):
            if not row.after:
                continue
            for wanted in row.after:
                if wanted.lower() not in self._id_lines:
                    self._complain(unknown_after(row.id, wanted), row.line - 1)
            waiting[row.id] = self.rows[place] = self.with_known_after(row)
        for cycle in cycles(waiting):
            chain = " after ".join(row.id for row in [*cycle, cycle[0]])
            self._complain(f"dependency cycle: {chain}; remove one link", cycle[0].line - 1)


@lru_cache(maxsize=REMEMBERED_LINES)
def row_in(line: str, number: int, columns: tuple[str, ...], zone: tzinfo) -> Row:
    """Remembered, since an edit by someone else leaves nearly every line as it was."""
    return read_row(_cells_in(line.rstrip("\r\n"), columns), number, zone)


def _cells_in(line: str, columns: Sequence[str]) -> dict[str, str]:
    read = read_cell if has_escapes(line) else str.strip
    return dict(zip(columns, map(read, split_row(line, columns).sources), strict=False))


def unknown_after(row_id: str, wanted: str) -> str:
    return f"{row_id} comes after {wanted}, but no row has that id"


def header_parts(line: str) -> tuple[str, int, int]:
    """The key of a header line, and where its value starts and stops."""
    label = HEADER_LINE.match(line)
    assert label, "the layout found it"
    remark = REMARK.search(line, label.end())
    assert remark, "the end of the line matches"
    value = line[label.end() : remark.start()].rstrip()
    return label["key"].lower(), label.end(), label.end() + len(value)
