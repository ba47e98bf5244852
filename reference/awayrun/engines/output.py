"""What every engine's reader uses: safe access to JSON, and text kept in constant memory.

A field of an event may be missing or have any type, so each is read through `string`, `number` and
the like.
"""

import codecs
import json
from collections.abc import Callable
from typing import Any

from awayrun.outcomes import Outcome
from awayrun.text.characters import one_line

Event = dict[str, Any]

MAX_LINE_CHARS = 400
MAX_NUMBER = 1e15
MAX_EPOCH_S = 100_000_000_000  # This is in the year 5138. Anything greater counts milliseconds.
MAX_RUNNING = 256  # No more of an agent's commands are followed at once.
MAX_RESULT_CHARS = 128 * 1024  # A model is shown much less of a command's output.
SLICE_BYTES = 64 * 1024
END_CHARS = 32 * 1024
SIGNAL_EXITS = range(129, 193)  # A shell reports a signal with these.
OK = Outcome("ok")


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: object) -> Event:
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def number(value: Any) -> float | None:
    """Return a count or an amount, or None if the value is negative, infinite or no number."""
    return float(value) if type(value) in (int, float) and 0 <= value < MAX_NUMBER else None


def epoch(value: object) -> int | None:
    seconds = number(value)
    if seconds and seconds > MAX_EPOCH_S:
        seconds /= 1000
    return int(seconds) if seconds and seconds <= MAX_EPOCH_S else None


def encodable(value: Event, source: str) -> Event:
    """Return the event with half surrogate pairs replaced. `source` is its JSON."""
    if "\\ud" in source or "\\uD" in source:
        return mapping(json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace")))
    return value


def short_line(value: object) -> str:
    return one_line(value.lstrip(), MAX_LINE_CHARS).rstrip() if isinstance(value, str) else ""


def parse_answer(text: str) -> Event | None:
    if not text.lstrip().startswith("{"):
        return None
    try:
        return encodable(json.loads(text), text)
    except (ValueError, RecursionError):
        return None


def decoding(take_text: Callable[[str], None]) -> Callable[[bytes], None]:
    """Return a function that takes a stream's bytes, and passes them on as short texts."""
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode

    def feed(chunk: bytes) -> None:
        for start in range(0, len(chunk), SLICE_BYTES):
            take_text(decode(chunk[start : start + SLICE_BYTES]))

    return feed


class Excerpt:
    """Keeps the start and end of any amount of text, and the last notable message in between."""

    def __init__(self, find_notable: Callable[[str], str] = lambda _: "") -> None:
        self._find_notable = find_notable
        self.is_cut = False
        self._head = ""
        self._notable = ""
        self._tail: list[str] = []
        self._tail_chars = 0

    def add(self, text: str) -> None:
        self._tail.append(text)
        self._tail_chars += len(text)
        if self._tail_chars > 3 * END_CHARS:
            self._cut()

    def text(self) -> str:
        tail = "".join(self._tail)
        if not self.is_cut:
            return tail
        return f"{self._head}\n…\n{self._notable}\n…\n{tail}"

    def _cut(self) -> None:
        text = "".join(self._tail)
        if not self.is_cut:
            self._head = text[:END_CHARS]
            self.is_cut = True
        # A message that straddles the cut is seen whole, because the tail is searched too.
        self._notable = self._find_notable(text) or self._notable
        self._tail = [text[-END_CHARS:]]
        self._tail_chars = END_CHARS
