"""Fields of an event, which may be missing or hold any type."""

import json
from typing import Any

from awayrun.core.text.characters import one_line

Event = dict[str, Any]

MAX_LINE_CHARS = 400
MAX_NUMBER = 1e15
MAX_EPOCH_S = 100_000_000_000  # In the year 5138. Anything greater counts milliseconds.


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: object) -> Event:
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def number(value: Any) -> float | None:
    """A count or an amount: never negative, infinite or NaN."""
    return float(value) if type(value) in (int, float) and 0 <= value < MAX_NUMBER else None


def epoch(value: object) -> int | None:
    seconds = number(value)
    if seconds and seconds > MAX_EPOCH_S:
        seconds /= 1000
    return int(seconds) if seconds and seconds <= MAX_EPOCH_S else None


def encodable(value: Event, source: str) -> Event:
    """`source`, its JSON, may escape half a surrogate pair, which no file could hold."""
    if "\\ud" in source or "\\uD" in source:
        return mapping(json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace")))
    return value


def short_line(value: object) -> str:
    return one_line(value.lstrip(), MAX_LINE_CHARS).rstrip() if isinstance(value, str) else ""
