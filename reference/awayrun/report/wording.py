"""Formats figures and outside text in the same way for every view."""

from datetime import tzinfo

from awayrun.outcomes import SHORT_WINDOW, WEEKLY_WINDOW
from awayrun.text.characters import escape_unprintable, one_line
from awayrun.text.times import format_moment

MAX_TEXT_CHARS = 4000
MAX_GOAL_CHARS = 100  # This applies where a row is only referred to.
NEAR_SECONDS = 18 * 3600  # Further off than this, a time of day needs its date.


def plain(text: str, limit: int = MAX_TEXT_CHARS) -> str:
    """Return the text as one line that cannot drive a terminal or reverse its reading order."""
    return one_line(text, limit).strip()


def visible(block: str) -> str:
    """Return lines of output or of a diff with their hidden characters escaped."""
    return "\n".join(
        escape_unprintable(line, "\t") for line in block.replace("\r\n", "\n").split("\n")
    )


def wrapped(line: str, width: int, indent: int) -> list[str]:
    """Break a line between words, and indent its later parts. A `width` of 0 leaves it whole."""
    if width <= indent or len(line) <= width:
        return [line]
    from textwrap import wrap

    later = " " * indent
    return wrap(
        line, width, subsequent_indent=later, break_long_words=False, break_on_hyphens=False
    )


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def dollars(usd: float, estimated: bool = False) -> str:
    return f"about ${usd:,.2f} (estimated)" if estimated else f"${usd:,.2f}"


def time_of_day(at: float, zone: tzinfo) -> str:
    return format_moment(at, zone)[11:16]


def short_time(at: float, now: float, zone: tzinfo) -> str:
    return format_moment(at, zone)[11 if abs(at - now) < NEAR_SECONDS else 0 : 16]


def window_name(name: str) -> str:
    return name.replace(SHORT_WINDOW, "5-hour").replace(WEEKLY_WINDOW, "weekly").replace("_", " ")
