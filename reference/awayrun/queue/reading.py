"""Parses a queue file, whether a table or a plan, into rows, a header and problems.

`Layout` finds which lines are what, and `ParsedQueue` turns those lines into rows. A file
with no queue table is a plan, which the `plans` package reads. A checklist is the plainest plan.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import tzinfo
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from awayrun.errors import OperatorError
from awayrun.queue.cells import Cells, Lines, has_escapes, read_cell, split_line, split_row
from awayrun.queue.details import HEADING, read_details, tidy_details
from awayrun.queue.row import Row, bare, cycles, read_row
from awayrun.text.markdown import CHECKBOX, classify

if TYPE_CHECKING:
    from awayrun.queue.plans.model import Plan

MAX_ROWS = 10_000
MAX_BYTES = 10 * 1024 * 1024
MAX_PLAN_LINES = 50_000
MAX_PROBLEMS = 1000
REMEMBERED_LINES = 4096
TOO_MANY_ROWS = f"a queue holds at most {MAX_ROWS:,} rows; split it"
TOO_LARGE = "a queue holds at most 10 MB; split it, or move long texts to files that rows name"
REMARK = re.compile(r"(?<!\S)#|<!--|$")
HEADER_LINE = re.compile(
    r"\s*(?:[-*] )?\*{0,2}(?P<key>[A-Za-z][\w-]*)\*{0,2} ?[:：](?:\*\*)?(?!//)[ \t]*"
)
NUMBERED_ID = re.compile(r"(\D*)\d+[a-z]?")
RULE = re.compile(r"[-|:+=–—\s]*")
NO_HEADING = "this looks like a row, but no heading with id and item is above it"


class PlanRow(NamedTuple):
    spans: list[tuple[int, int]]  # The lines that it takes up in a checklist.
    cells: dict[str, str]


class ParsedQueue:
    """Lists every problem in a queue, and raises OperatorError only if none of it can be read."""

    def __init__(
        self, data: bytes, path: str, zone: tzinfo, amend: "Callable[[Plan], None] | None" = None
    ) -> None:
        """If the file is a plan, `amend` may change its tasks before they become rows."""
        if len(data) > MAX_BYTES:
            raise OperatorError(TOO_LARGE, path)
        self._path, self._zone = path, zone
        self.problems: list[OperatorError] = []
        self.rows: list[Row] = []
        self.places: dict[str, int] = {}  # It maps a lower-case id to its index in `rows`.
        self.header: dict[str, str] = {}
        self.plan: Plan | None = None  # It is None for a table.
        self.tasks: list[PlanRow] = []  # Only a plan has these.
        self.details: dict[str, str] = {}  # Its keys are lower-case ids, even of deleted rows.
        self.details_end = 0  # The line after the last row's details.
        self._id_lines: dict[str, int] = {}  # This includes broken rows.
        self.lines = Lines(data, path)
        self.layout = Layout([] if self.lines.is_json else self.lines.texts, self._complain)
        if self.layout.columns:
            self._read_table()
        else:
            self._read_plan(amend)
        self._read_header()
        self._resolve_references()
        self.problems.sort(key=lambda problem: problem.line)

    def row_at(self, index: int) -> Row:
        """Return the row that is now on that line. Raise ValueError if it makes none."""
        row = row_in(self.lines.texts[index], index + 1, self.layout.columns, self._zone)
        details = self.details.get(row.id.lower())
        return row._replace(details=details) if details else row

    def cells_of(self, line: str) -> dict[str, str]:
        return _cells_in(line, self.layout.columns)

    def with_known_after(self, row: Row) -> Row:
        """Return `row` with the ids in `after` spelled as their own rows spell them."""
        places = (self.places.get(wanted.lower()) for wanted in row.after)
        ids = (self.rows[place].id for place in places if place is not None)
        return row._replace(after=tuple(dict.fromkeys(ids)))

    def _complain(self, cause: str, index: int) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(OperatorError(cause, self._path, index + 1))

    def _read_table(self) -> None:
        for row_id, index in self.layout.details:
            text, self.details_end = read_details(self.lines.texts, index)
            self.details[row_id] = f"{self.details.get(row_id, '')}\n{text}".strip("\n")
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

    def _read_plan(self, amend: "Callable[[Plan], None] | None") -> None:
        from awayrun.queue.plans.rows import read_plan, rows_of

        self._within_limit(self.layout.checkboxes)
        if len(self.lines.texts) > MAX_PLAN_LINES:
            raise OperatorError(
                f"a plan holds at most {MAX_PLAN_LINES:,} lines; split it", self._path
            )
        self.plan = plan = read_plan(self.lines)
        self._within_limit([task.line for task in plan.tasks])
        if plan.is_checklist and plan.tasks:
            self._check_notes(plan)
        if amend:
            amend(plan)
        for task, cells in rows_of(plan):
            cells["details"] = tidy_details(cells.get("details", ""))
            self.tasks.append(PlanRow(task.spans, cells))
            try:
                row = read_row(cells, task.line + 1, self._zone)
            except ValueError as error:
                self._refuse(cells, str(error), task.line)
            else:
                self._take(row._replace(details=cells["details"]), task.line)
        for cause, index in plan.problems:
            self._complain(cause, index)
        if plan.tasks or self.problems:
            return
        if self.layout.other_heading >= 0:
            cause = "found no tasks; if this table is the queue, it needs columns named id and item"
        elif not any(map(str.strip, self.lines.texts)):
            cause = "the file is empty; restore it, or start a queue with `away add`"
        elif self._path.lower().endswith(".json"):
            cause = 'found no tasks; start with `{"tasks": [`, with no comment or fence above it'
        else:
            cause = (
                "found no queue; write `- [ ] task` lines, a list under a heading such as Tasks,"
                " or a table headed `| id | item |`, outside code fences"
            )
        self._complain(cause, self.layout.other_heading)

    def _check_notes(self, plan: "Plan") -> None:
        """Find the notes that would become rows once the checklist is a table."""
        notes = list(self.lines.texts)
        for start, stop in (span for task in plan.tasks for span in task.spans):
            notes[start:stop] = [""] * (stop - start)
        notes[plan.tasks[0].line] = "| id | item |"
        strays: list[tuple[str, int]] = []
        layout = Layout(notes, lambda cause, index: strays.append((cause, index)))
        strays += ((NO_HEADING, index) for index in layout.rows)
        if any(task.section for task in plan.tasks):
            # A longer document may hold a diagram, and is then never made into a table.
            plan.is_checklist = not strays
        elif not self.problems:
            plan.problems += strays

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
        if self.plan and self.plan.tasks:
            first = self.plan.tasks[0].line
            self.layout.header_lines = [n for n in self.layout.header_lines if n < first]
        for index in self.layout.header_lines:
            key, start, stop = header_parts(self.lines[index])
            value = read_cell(self.lines[index][start:stop])
            # A plan has lines such as "Gates: lint and tests" for its own ends.
            if self.plan and not self.plan.is_checklist and (key != "gates" or " " in value):
                continue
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
    """Return the row on a line. It is cached, since an edit leaves most lines as they were."""
    return read_row(_cells_in(line.rstrip("\r\n"), columns), number, zone)


def _cells_in(line: str, columns: Sequence[str]) -> dict[str, str]:
    read = read_cell if has_escapes(line) else str.strip
    return dict(zip(columns, map(read, split_row(line, columns).sources), strict=False))


def unknown_after(row_id: str, wanted: str) -> str:
    return f"{row_id} comes after {wanted}, but no row has that id"


def header_parts(line: str) -> tuple[str, int, int]:
    """Return the key of a header line, and where its value starts and stops."""
    label = HEADER_LINE.match(line)
    assert label, "the layout found it"
    remark = REMARK.search(line, label.end())
    assert remark, "the end of the line matches"
    value = line[label.end() : remark.start()].rstrip()
    return label["key"].lower(), label.end(), label.end() + len(value)


def column_name(source: str) -> str:
    name = bare(source.strip()).lower()
    known = name.replace(" ", "_").replace("-", "_")
    return known if known in ("claimed_by", "lease_until") else name


def is_rule(text: str) -> bool:
    """Return whether this is the line under a table's heading, or a row with nothing in it."""
    return RULE.fullmatch(text) is not None


class Layout:
    """Finds the header lines and the table or checklist. It counts lines from 0."""

    def __init__(self, lines: list[str], complain: Callable[[str, int], None]) -> None:
        self.columns: tuple[str, ...] = ()
        self.heading = -1
        self.rules: list[int] = []  # The one under the heading, if there is one.
        self.repeats: list[int] = []  # The heading again, further down the same table.
        self.rows: list[int] = []
        self.checkboxes: list[int] = []
        self.header_lines: list[int] = []
        self.details: list[tuple[str, int]] = []  # Each has a lower-case id, and its heading.
        self.other_heading = -1  # The first table that is not the queue starts here.
        self._lines = lines
        self._complain = complain
        self._id_prefix = "q-"
        self._in_other_table = False
        self._last_table_line = -2
        self._last_prose_line = -1
        self._scan(lines)

    def _scan(self, lines: list[str]) -> None:
        unclosed = -1
        for index, (kind, text) in enumerate(classify(lines)):
            if kind != "text":
                unclosed = {"opening": index, "closing": -1}.get(kind, unclosed)
            elif not text:
                self._in_other_table = False
            elif not ("|" in text and self._take_table_line(index, text)):
                self._take_prose(index, text)
        hidden = lines[unclosed + 1 :] if unclosed >= 0 else ()
        if any("|" in line or CHECKBOX.match(line.strip()) for line in hidden):
            self._complain("this is never closed, and hides the rows below it; close it", unclosed)

    def _take_table_line(self, index: int, text: str) -> bool:
        if text[0] != "|" and (CHECKBOX.match(text) or text.startswith(("# ", "##", ">"))):
            return False
        follows_on = index == self._last_table_line + 1
        if is_rule(text):
            if follows_on:
                self._last_table_line = index
                if "-" in text and index == self.heading + 1:
                    self.rules.append(index)
            return True
        if "item" in bare(text).lower():
            names = tuple(map(column_name, split_line(text).sources))
            # A row may hold the words id and item too.
            is_a_row = follows_on and names != self.columns and not self._is_underlined(index)
            if "id" in names and "item" in names and not is_a_row:
                self._take_heading(index, names)
                return True
        if not follows_on and self._is_underlined(index) and not self._has_numbered_id(text):
            self._in_other_table = True
            self.other_heading = index if self.other_heading < 0 else self.other_heading
        if self._in_other_table:
            return True
        # Blank lines and notes between rows end a Markdown table, but must lose no row.
        if not (follows_on or text[0] == "|" or self._has_numbered_id(text)):
            return False
        self._take_row(index, text)
        return True

    def _take_row(self, index: int, text: str) -> None:
        if self.columns:
            if not self.rows:
                with suppress(ValueError):  # The reader reports a row that it cannot divide.
                    numbered = self._numbered_id(split_row(text, self.columns))
                    self._id_prefix = numbered[1] if numbered else self._id_prefix
            self.rows.append(index)
            self._last_table_line = index
        elif self._has_numbered_id(text):
            self._complain(NO_HEADING, index)

    def _take_heading(self, index: int, names: tuple[str, ...]) -> None:
        self._in_other_table = False
        if not self.columns:
            self.columns, self.heading = names, index
            if len(set(filter(None, names))) < len(list(filter(None, names))):
                self._complain("two columns have the same name; rename one", index)
        elif names != self.columns or self._last_prose_line > self._last_table_line:
            self._in_other_table = True
            self._complain(
                f"a second table with id and item columns (the first is at line "
                f"{self.heading + 1}); join them, or put the one that is not the queue "
                "between ``` fences",
                index,
            )
            return
        else:
            self.repeats.append(index)
        self._last_table_line = index

    def _take_prose(self, index: int, text: str) -> None:
        self._in_other_table = False
        self._last_prose_line = index
        if CHECKBOX.match(text):
            self.checkboxes.append(index)
        elif text[0] == "#" and (heading := HEADING.fullmatch(text)):
            self.details.append((heading[1].lower(), index))
        elif not self.columns:
            if HEADER_LINE.match(text):
                self.header_lines.append(index)
        elif text[0] == "｜" or (
            index == self._last_table_line + 1 and self._has_numbered_id(text.split()[0])
        ):
            self._complain("this looks like a row, but no | divides its cells", index)

    def _is_underlined(self, index: int) -> bool:
        following = "".join(self._lines[index + 1 : index + 2])
        return "-" in following and "|" in following and is_rule(following)

    def _has_numbered_id(self, text: str) -> bool:
        """Return whether the line's id is numbered in the same style as the first row's."""
        numbered = self._numbered_id(split_line(text))
        return numbered is not None and numbered[1] == self._id_prefix

    def _numbered_id(self, cells: Cells) -> re.Match[str] | None:
        place = self.columns.index("id") if self.columns else 0
        source = "".join(cells.sources[place : place + 1])
        return NUMBERED_ID.fullmatch(bare(source.strip()).lower())
