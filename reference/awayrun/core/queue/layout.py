"""Which lines of a file are the queue's header lines, its table or its checklist."""

import re
from collections.abc import Callable
from contextlib import suppress

from awayrun.core.queue.cells import Cells, split_line, split_row
from awayrun.core.queue.fields import bare
from awayrun.core.text.markdown import classify

HEADER_LINE = re.compile(
    r"\s*(?:[-*] )?\*{0,2}(?P<key>[A-Za-z][\w-]*)\*{0,2} ?[:：](?:\*\*)?(?!//)[ \t]*"
)
NUMBERED_ID = re.compile(r"(\D*)\d+[a-z]?")
BULLET = r"(?:[-*+]|\d+[.)])"
CHECKBOX = re.compile(
    rf"(?:{BULLET}\s*|(?=\[[ xX]+\]\s))\[ {{0,3}}(?P<mark>[^\]]?) {{0,3}}\](?![(\[])\s*"
)
RULE = re.compile(r"[-|:+=–—\s]*")
NO_HEADING = "this looks like a row, but no heading with id and item is above it"


def column_name(source: str) -> str:
    name = bare(source.strip()).lower()
    known = name.replace(" ", "_").replace("-", "_")
    return known if known in ("claimed_by", "lease_until") else name


def is_rule(text: str) -> bool:
    """The line under a table's heading, or a row with nothing in it."""
    return RULE.fullmatch(text) is not None


class Layout:
    """Lines are counted from 0 here."""

    def __init__(self, lines: list[str], complain: Callable[[str, int], None]) -> None:
        self.columns: tuple[str, ...] = ()
        self.heading = -1
        self.rules: list[int] = []  # The one under the heading, if there is one.
        self.repeats: list[int] = []  # The heading again, further down the same table.
        self.rows: list[int] = []
        self.checkboxes: list[int] = []
        self.header_lines: list[int] = []
        self.other_heading = -1  # Of the first table that is not the queue.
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
        """Whether its id is numbered as the first row's is."""
        numbered = self._numbered_id(split_line(text))
        return numbered is not None and numbered[1] == self._id_prefix

    def _numbered_id(self, cells: Cells) -> re.Match[str] | None:
        place = self.columns.index("id") if self.columns else 0
        source = "".join(cells.sources[place : place + 1])
        return NUMBERED_ID.fullmatch(bare(source.strip()).lower())
