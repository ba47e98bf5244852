"""Separates JSON events from other text, whatever the output format and the chunking.

An event is an object at the start of a line or after another event. Brackets and commas between
objects count as white space, so one rule covers stream-json, json and the json array.
"""

import json
import re
from collections.abc import Callable

from awayrun.engines.output import Event, encodable

MAX_EVENT_CHARS = 256 * 1024
MAX_MEMBER_CHARS = 64 * 1024
MAX_NESTED_STRING_CHARS = 4 * 1024
MAX_MATCH_CHARS = 4 * 1024  # A match takes memory for each escape that it passes.
LONGEST_ESCAPE_CHARS = len(r"\u0000")

# These are compiled on first use, since most runs print nothing this large.
_MARK = r'["{}\[\]]|\n(?=\{|\Z)'
_STRING_BODY = r'[^"\\\n]*(?:\\.[^"\\\n]*)*'
# The decoder reports a cut literal or escape at its start, up to this far from the end.
MAX_CUT_TOKEN_CHARS = 12
# Nesting or a number that the decoder refuses is longer than this, and holds no event.
MIN_UNREADABLE_CHARS = 512
TOOL_RESULT = '{"type":"user"'
_decode = json.JSONDecoder().raw_decode
# A terminal's control sequence may be cut by the end of the chunk.
_GAP = re.compile(r"[\s,\[\]\ufeff]*(?:\x1b(?:\[[\d;?]*(?:[A-Za-z]|\Z)|\Z)[\s\[]*){0,8}")
_MAY_HOLD_EVENT = re.compile(r'[ \t\[\ufeff]{0,64}(?:\{\s{0,64}(?:"|\Z)|\x1b|\Z)')
_LINE_THAT_MAY_HOLD_EVENT = re.compile(rf"\n(?={_MAY_HOLD_EVENT.pattern})")


class Abridger:
    """Shrinks a JSON object of any size, as it arrives, to one that can be parsed.

    Long strings keep their start, and a member that is still too large becomes null.
    """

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
        """Return the position reached. The rest must be fed again with more text."""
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


class Framer:
    def __init__(
        self,
        on_event: Callable[[Event, int], bool],
        on_text: Callable[[str], None],
        on_tool_result: Callable[[str], None],
    ) -> None:
        """`on_event` gets each object and the number of characters that were left out of it.

        If it returns False, the object goes to `on_text` like any other text. `on_tool_result` gets
        a tool result's line in parts, unparsed.
        """
        self._on_event = on_event
        self._on_text = on_text
        self._on_tool_result = on_tool_result
        self._pending = ""
        self._ended = False
        self._after_event = False
        self._after_text = False
        self._in_text = False
        self._in_tool_result = False
        self._abridger: Abridger | None = None

    def feed(self, text: str) -> None:
        text = self._pending + text
        at = 0
        reached: int | None
        while at < len(text):
            if self._in_tool_result:
                reached = self._skip_tool_result(text, at)
            elif self._in_text:
                reached = self._pass_text(text, at, at)
            elif self._abridger:
                reached = self._abridge(self._abridger, text, at)
            else:
                reached = self._read_next(text, at)
            if reached is None:
                break
            at = reached
        self._pending = text[at:]

    def close(self) -> None:
        self._ended = True
        self.feed("")

    def _read_next(self, text: str, at: int) -> int | None:
        """Return the position reached, or None to wait for more, as the other steps do."""
        if not self._after_event and text.startswith(("\n", "\r\n"), at):
            return self._pass_text(text, at, at)
        # The last chunk may have ended before this line showed what it is.
        if self._after_text and not _MAY_HOLD_EVENT.match(text, at):
            return self._pass_text(text, at, at)
        start = at
        if text[at] != "{" and (gap := _GAP.match(text, at)):
            start = gap.end()
        if start == len(text):
            if not self._ended and start - at <= MAX_EVENT_CHARS:
                return None
            if not self._after_event:
                self._on_text(text[at:])
            return start
        if text[start] != "{":
            return self._pass_text(text, at, start)
        # Within an array the line does not end with the event.
        if text.startswith(TOOL_RESULT, start) and not text[at:start].strip():
            return self._skip_tool_result(text, start)
        return self._read_object(text, at, start)

    def _read_object(self, text: str, at: int, start: int) -> int | None:
        try:
            event, end = _decode(text, start)
        except json.JSONDecodeError as error:
            if self._ended or not _is_only_unfinished(error):
                return self._pass_text(text, at, start)
            if len(text) - start <= MAX_EVENT_CHARS:
                return None
            self._abridger = Abridger()
            return start
        except (ValueError, RecursionError):
            return self._pass_text(text, at, start + MIN_UNREADABLE_CHARS)
        self._deliver(event, text[at:end], 0)
        return end

    def _deliver(self, event: Event, source: str, dropped_chars: int) -> None:
        self._after_text = False
        try:
            self._after_event = self._on_event(encodable(event, source), dropped_chars)
        except RecursionError:
            self._after_event = False
        if not self._after_event:
            self._on_text(source)

    def _abridge(self, abridger: Abridger, text: str, at: int) -> int | None:
        reached = abridger.feed(text, at)
        if not abridger.is_over:
            return reached if reached > at else None
        self._abridger = None
        source = abridger.text()
        try:
            event = json.loads(source)
        except (ValueError, RecursionError):
            self._on_text(source)
            self._in_text = True
        else:
            self._deliver(event, source, max(0, abridger.read_chars - len(source)))
        return reached

    def _skip_tool_result(self, text: str, at: int) -> int:
        """Pass a tool's result on unparsed. These are most of a stream, and decide no outcome."""
        end = text.find("\n", at)
        self._in_tool_result = end < 0
        self._after_text = False
        end = len(text) if end < 0 else end + 1
        self._on_tool_result(text[at:end])
        return end

    def _pass_text(self, text: str, at: int, search_from: int) -> int:
        found = _LINE_THAT_MAY_HOLD_EVENT.search(text, search_from)
        end = found.end() if found else len(text)
        self._in_text = not found
        self._after_event = False
        self._after_text = True
        self._on_text(text[at:end])
        return end


def _is_only_unfinished(error: json.JSONDecodeError) -> bool:
    if error.msg.startswith("Unterminated string"):
        return True
    return len(error.doc) - error.pos <= MAX_CUT_TOKEN_CHARS and "\n" not in error.doc[error.pos :]
