"""Any text as the content of one table cell, and back."""

import re
import sys
from collections.abc import Callable

from awayrun.core.text.markdown import split_code

BARE_PIPE = re.compile(r"(?<!\\)\|")
REFERENCE = re.compile(r"&#(?:([0-9]{1,7})|[xX]([0-9a-fA-F]{1,6}));")
MARKS = frozenset("`&<|")
SURROGATES = range(0xD800, 0xE000)


def has_escapes(source: str) -> bool:
    return "\\|" in source or "&#" in source


def read_cell(source: str) -> str:
    text = source.strip()
    if not has_escapes(text):
        return text
    parts = split_code(text)
    for index, part in enumerate(parts):
        if index % 2 == 0:
            parts[index] = REFERENCE.sub(_referred, part.replace("\\|", "|"))
        elif not BARE_PIPE.search(part):
            # Whoever left a pipe bare was typing shell, where `\|` has a meaning of its own.
            parts[index] = part.replace("\\|", "|")
    return "".join(parts).strip()


def write_cell(text: str, can_hold: Callable[[str], bool], *, keep_code: bool = True) -> str:
    """What `read_cell` turns back into `text`, stripped.

    Without `keep_code` no backtick is left that could pair with one in another cell.
    """
    text = text.strip()
    fits = text.isascii() or can_hold(text)
    if fits and text.isprintable() and MARKS.isdisjoint(text):
        return text
    parts = split_code(text)
    for index, part in enumerate(parts):
        if not (index % 2 and keep_code and part.isprintable() and (fits or part.isascii())):
            part = re.sub(r"`|&(?=#)|<(?=[A-Za-z/!?])", lambda mark: _reference(mark[0]), part)
            parts[index] = "".join(
                char if char.isprintable() and (fits or char.isascii()) else _reference(char)
                for char in part
            )
    return "".join(parts).replace("|", "\\|")


def _reference(char: str) -> str:
    return f"&#{ord(char)};"


def _referred(reference: re.Match[str]) -> str:
    code = int(reference[1]) if reference[1] else int(reference[2], 16)
    return chr(code) if 0 < code <= sys.maxunicode and code not in SURROGATES else "\ufffd"
