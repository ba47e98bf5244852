"""A failed scenario, as people read it."""

from collections.abc import Sequence
from datetime import tzinfo

from awayrun.core.text.characters import one_line
from awayrun.core.text.times import format_moment
from awaysim.judging.judge import Mismatch

MAX_LINE_CHARS = 400
MAX_TIMELINE_LINES = 200


def explain(mismatches: Sequence[Mismatch], zone: tzinfo) -> list[str]:
    lines = []
    for subject, expected, actual, at in mismatches:
        lines.append(f"{subject}, at {format_moment(at, zone)}")
        for label, text in (("expected", expected), ("actual", actual)):
            first, *rest = text.splitlines() or [""]
            lines += [f"  {label:8}  {first}", *(f"{'':12}{line}" for line in rest)]
    return lines


def section(title: str, lines: Sequence[str]) -> list[str]:
    half, left_out = MAX_TIMELINE_LINES // 2, len(lines) - MAX_TIMELINE_LINES
    if left_out > 0:
        lines = [*lines[:half], f"({left_out} more; --timeline shows them)", *lines[-half:]]
    return [title, *(f"  {line}" for line in lines)]


def printable(line: str) -> str:
    """A scenario's text cannot drive the terminal."""
    text = line.lstrip(" ")
    return " " * (len(line) - len(text)) + one_line(text, MAX_LINE_CHARS)
