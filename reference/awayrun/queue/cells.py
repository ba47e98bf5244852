"""Splits a queue file into lines and cells, and escapes any text so that it fits in a cell."""

import io
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from awayrun.queue.row import CHECK_LABEL, is_plausible
from awayrun.text.characters import BOM, decode_exactly
from awayrun.text.markdown import split_code

FREE_TEXT_COLUMNS = ("item", "evidence", "check", "expect", "default")
HIDDEN_PIPE = "\0"  # No decoded file holds one.
BARE_PIPE = re.compile(r"(?<!\\)\|")
REFERENCE = re.compile(r"&#(?:([0-9]{1,7})|[xX]([0-9a-fA-F]{1,6}));")
JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*["}]')
MARKS = frozenset("`&<|")
SURROGATES = range(0xD800, 0xE000)


class Lines:
    """Holds a file's lines, so that a few can be changed while all other bytes stay the same."""

    def __init__(self, data: bytes, path: str) -> None:
        text, self.codec = decode_exactly(data, path)
        self._bom = BOM.encode(self.codec) if text.startswith(BOM) else b""
        self._data: bytes | None = data
        self.size = len(data)
        # The lines keep their endings. `str.splitlines` would also split at form feeds.
        self.texts = io.StringIO(text.removeprefix(BOM), newline="").readlines()
        self._newline = (self.texts and _ending(self.texts[0])) or "\n"

    @property
    def is_json(self) -> bool:
        return bool(JSON_START.match("".join(self.texts[:100])))

    @cached_property
    def _bytes(self) -> list[bytes]:
        if self.codec.startswith("utf_16"):
            return [text.encode(self.codec) for text in self.texts]
        assert self._data is not None, "every edit reads the bytes before it drops them"
        return self._data.removeprefix(self._bom).splitlines(keepends=True)

    def __getitem__(self, index: int) -> str:
        return self.texts[index].rstrip("\r\n")

    def __setitem__(self, index: int, text: str) -> None:
        self._put(index, text + _ending(self.texts[index]))

    def splice(self, start: int, stop: int, texts: list[str]) -> None:
        """Replace the lines from `start` up to `stop` with whole new lines."""
        if start and not _ending(self.texts[start - 1]):
            self._put(start - 1, self.texts[start - 1] + self._newline)
        ended = [text + self._newline for text in texts]
        encoded = [text.encode(self.codec) for text in ended]
        self.size += sum(map(len, encoded)) - sum(map(len, self._bytes[start:stop]))
        self._bytes[start:stop] = encoded
        self.texts[start:stop] = ended
        self._data = None
        for seam in (start, start + len(texts)):
            # In a file of mixed endings, a CR and a blank line's LF would become one CRLF.
            if seam and self.texts[seam : seam + 1] == ["\n"] and self.texts[seam - 1][-1] == "\r":
                self._put(seam, "\r\n")

    def can_hold(self, text: str) -> bool:
        """Return whether the file's encoding has every character of `text`."""
        if text.isascii() or self.codec.startswith("utf"):
            return True
        return text.encode(self.codec, "replace").decode(self.codec) == text

    def to_bytes(self) -> bytes:
        if self._data is None:
            self._data = self._bom + b"".join(self._bytes)
        return self._data

    def _put(self, index: int, text: str) -> None:
        old_text, old = self.texts[index], self._bytes[index]
        new = text.encode(self.codec)
        if self.codec == "cp932" and old_text.encode(self.codec) != old:
            # Shift-JIS has two codes for some characters: keep the ones that the line used.
            source = io.BytesIO(old)
            codes = {char: source.read(len(char.encode(self.codec))) for char in old_text}
            new = b"".join(codes.get(char) or char.encode(self.codec) for char in text)
        self.texts[index], self._bytes[index] = text, new
        self.size += len(new) - len(old)
        self._data = None


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


class Cells(NamedTuple):
    """Holds a table line in pieces, with all its padding."""

    opening: str
    sources: list[str]
    closing: str

    def line(self) -> str:
        return self.opening + "|".join(self.sources) + self.closing


def split_line(line: str) -> Cells:
    """Split a line as Markdown does, at each pipe that has no backslash before it."""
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
    """Split a row into at most one cell per column. Raise ValueError if that is ambiguous."""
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
    """Rejoin cells that were split at a pipe inside code, unless the backticks are strays."""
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
    """Return whether what looks like code holds the row's own status or agent."""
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


def has_escapes(source: str) -> bool:
    return "\\|" in source or "&#" in source


def read_cell(source: str) -> str:
    text = source.strip()
    if not has_escapes(text):
        return text
    parts = split_code(text)
    for index, part in enumerate(parts):
        if index % 2 == 0:
            parts[index] = REFERENCE.sub(referred, part.replace("\\|", "|"))
        elif not BARE_PIPE.search(part):
            # Whoever left a pipe bare was typing shell, where `\|` has a meaning of its own.
            parts[index] = part.replace("\\|", "|")
    return "".join(parts).strip()


def write_cell(text: str, can_hold: Callable[[str], bool], *, keep_code: bool = True) -> str:
    """Return the source that `read_cell` turns back into the stripped `text`.

    Without `keep_code` no backtick is left that could pair with one in another cell.
    """
    text = text.strip()
    fits = text.isascii() or can_hold(text)
    if fits and text.isprintable() and MARKS.isdisjoint(text):
        return text
    parts = split_code(text)
    for index, part in enumerate(parts):
        if not (index % 2 and keep_code and part.isprintable() and (fits or part.isascii())):
            part = re.sub(r"`|&(?=#)|<(?=[A-Za-z/!?])", lambda mark: reference_to(mark[0]), part)
            parts[index] = "".join(
                char if char.isprintable() and (fits or char.isascii()) else reference_to(char)
                for char in part
            )
    return "".join(parts).replace("|", "\\|")


def reference_to(char: str) -> str:
    return f"&#{ord(char)};"


def referred(reference: re.Match[str]) -> str:
    code = int(reference[1]) if reference[1] else int(reference[2], 16)
    return chr(code) if 0 < code <= sys.maxunicode and code not in SURROGATES else "\ufffd"
