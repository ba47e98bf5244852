"""Where the cells of a table line are, however its pipes were typed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from awayrun.core.queue.escapes import BARE_PIPE
from awayrun.core.queue.fields import CHECK_LABEL, is_plausible
from awayrun.core.text.markdown import split_code

FREE_TEXT_COLUMNS = ("item", "evidence", "check", "expect", "default")
HIDDEN_PIPE = "\0"  # No decoded file holds one.


class Cells(NamedTuple):
    """A line in pieces, padding and all."""

    opening: str
    sources: list[str]
    closing: str

    def line(self) -> str:
        return self.opening + "|".join(self.sources) + self.closing


def split_line(line: str) -> Cells:
    """As Markdown does: at each pipe that has no backslash before it."""
    comment = ""
    if "<!--" in line and line.rstrip().endswith("-->"):
        start = line.rindex("<!--")
        if line[:start].rstrip().endswith("|"):
            line, comment = line[:start], line[start:]
    sources = BARE_PIPE.split(line) if "\\|" in line else line.split("|")
    opening = f"{sources.pop(0)}|" if len(sources) > 1 and not sources[0].strip() else ""
    closing = f"|{sources.pop()}" if len(sources) > 1 and not sources[-1].strip() else ""
    return Cells(opening, sources, closing + comment)


def split_row(line: str, columns: Sequence[str]) -> Cells:
    """At most one cell per column. ValueError if the line can be read in several ways."""
    cells = split_line(line)
    if "`" in line and _may_divide_code(line, cells.sources):
        cells = cells._replace(sources=_join_code(cells.sources, columns))
    if len(cells.sources) <= len(columns):
        return cells
    readings = [r for r in _without_surplus(cells, columns) if _fits(r.sources, columns)]
    if len(readings) != 1:
        raise ValueError(
            f"this row has {len(cells.sources)} cells for {len(columns)} columns, and it is "
            "unclear which belong together; write \\| for a pipe inside a cell"
        )
    return readings[0]


def _may_divide_code(line: str, sources: list[str]) -> bool:
    between = line.split("`")[1::2]
    if line.count("`") % 2 == 0 and "``" not in line and "|" not in "".join(between):
        return False
    return any(source.count("`") % 2 or "``" in source for source in sources)


def _join_code(sources: list[str], columns: Sequence[str]) -> list[str]:
    """Pipes between backticks divide nothing, unless those backticks are strays."""
    parts = split_code("|".join(sources))
    divided = [n for n in range(1, len(parts), 2) if BARE_PIPE.search(parts[n])]
    for n in divided:
        parts[n] = parts[n].replace("|", HIDDEN_PIPE)
    joined = [source.replace(HIDDEN_PIPE, "|") for source in BARE_PIPE.split("".join(parts))]
    if len(joined) in (len(sources), len(columns)) or len(sources) > len(columns):
        return joined
    is_a_command = all(
        CHECK_LABEL.search(parts[n - 1]) or parts[n - 1].rstrip().endswith("|") for n in divided
    )
    has_strays = any("`" in prose for prose in parts[::2])
    if not _fits(sources, columns) or (is_a_command and not has_strays):
        return joined
    if has_strays or not _fits(joined, columns) or _spans_a_keyword(parts, sources, columns):
        return sources
    if len(sources) < len(columns):
        return joined
    raise ValueError(
        "it is unclear whether the pipes between this row's backticks divide cells; "
        "write \\| for a pipe inside a cell, or close each backtick in its own cell"
    )


def _spans_a_keyword(parts: list[str], sources: list[str], columns: Sequence[str]) -> bool:
    """Whether what looks like code holds the row's own status or agent."""
    return any(
        f"{HIDDEN_PIPE}{source}{HIDDEN_PIPE}" in span
        for column, source in zip(columns, sources, strict=False)
        if column in ("status", "agent") and source.strip()
        for span in parts[1::2]
    )


def _without_surplus(cells: Cells, columns: Sequence[str]) -> Iterator[Cells]:
    sources, surplus = cells.sources, len(cells.sources) - len(columns)
    if not "".join(sources[-surplus:]).strip():
        closing = "|".join(["", *sources[-surplus:]]) + cells.closing
        yield Cells(cells.opening, sources[:-surplus], closing)
    for start, column in enumerate(columns):
        stop = start + surplus + 1
        if column in FREE_TEXT_COLUMNS and sources[start].strip() and sources[stop - 1].strip():
            merged = "|".join(sources[start:stop])
            yield cells._replace(sources=[*sources[:start], merged, *sources[stop:]])


def _fits(sources: list[str], columns: Sequence[str]) -> bool:
    return all(map(is_plausible, columns, map(str.strip, sources)))
