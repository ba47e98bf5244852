"""Shrink a JSON object of any size, as it arrives, to one that can be parsed."""

import re

MAX_EVENT_CHARS = 256 * 1024
MAX_MEMBER_CHARS = 64 * 1024
MAX_NESTED_STRING_CHARS = 4 * 1024
MAX_MATCH_CHARS = 4 * 1024  # A match takes memory for each escape that it passes.
LONGEST_ESCAPE_CHARS = len(r"\u0000")

# Compiled on first use: most runs print nothing this large.
_MARK = r'["{}\[\]]|\n(?=\{|\Z)'
_STRING_BODY = r'[^"\\\n]*(?:\\.[^"\\\n]*)*'


class Abridger:
    """Long strings keep their start. A member that is still too large becomes null."""

    def __init__(self) -> None:
        self.is_over = False  # The object has closed, or has proved to be no JSON.
        self.read_chars = 0
        self._find_mark = re.compile(_MARK).search
        self._match_string_body = re.compile(_STRING_BODY).match
        self._depth = 0
        self._outer = ""
        self._member = ""
        self._string: str | None = None

    def feed(self, text: str, start: int) -> int:
        """Returns the position reached. What is left must be given again with more."""
        at = start
        while not self.is_over:
            was_in_string = self._string is not None
            if self._string is None:
                reached = self._read_structure(text, at)
            else:
                reached = self._read_string(self._string, text, at)
            if reached == at and was_in_string == (self._string is not None):
                break
            at = reached
        self.read_chars += at - start
        return at

    def text(self) -> str:
        return self._outer

    def _read_structure(self, text: str, at: int) -> int:
        found = self._find_mark(text, at)
        end = found.start() if found else len(text)
        self._keep(text[at:end].strip())
        if not found:
            return end
        mark = found[0]
        if mark == "\n":
            self.is_over |= found.end() < len(text)  # The next event has begun.
            return end
        if mark == '"':
            self._string = ""
        elif mark in "{[":
            self._depth += 1
            self._keep(mark)
        else:
            self._close(mark)
        return end + 1

    def _close(self, bracket: str) -> None:
        self._keep(bracket)
        self._depth -= 1
        if self._depth == 1:
            member, self._member = self._member, ""
            self._keep(member if len(member) <= MAX_MEMBER_CHARS else "null")
        self.is_over |= self._depth == 0

    def _read_string(self, kept: str, text: str, at: int) -> int:
        body = self._match_string_body(text, at, at + MAX_MATCH_CHARS)
        end = body.end() if body else at
        room = MAX_MEMBER_CHARS if self._depth == 1 else MAX_NESTED_STRING_CHARS
        self._string = kept = kept + text[at : min(end, at + room - len(kept))]
        if not text.startswith('"', end):
            self.is_over |= "\n" in text[end : end + 2]
            return end
        if len(kept) == room and "\\" in kept[-LONGEST_ESCAPE_CHARS:]:
            kept = kept[: kept.rfind("\\")].rstrip("\\")
        self._string = None
        self._keep(f'"{kept}"')
        return end + 1

    def _keep(self, text: str) -> None:
        if self._depth <= 1:
            self._outer += text
            self.is_over |= len(self._outer) > MAX_EVENT_CHARS
        elif len(self._member) <= MAX_MEMBER_CHARS:
            self._member += text
