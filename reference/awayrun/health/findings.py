"""What one check found."""

from typing import Literal, NamedTuple

Level = Literal["fine", "warning", "broken"]
LEVELS: tuple[Level, ...] = ("fine", "warning", "broken")  # The index is the exit code.
UNITS = (("d", 86_400, 3), ("h", 3600, 2), ("min", 60, 2))  # Name, seconds, and the fewest shown.


class Finding(NamedTuple):
    name: str
    level: Level
    summary: str
    fix: str = ""


def worst(findings: list[Finding]) -> Level:
    return max((finding.level for finding in findings), key=LEVELS.index, default="fine")


def span(seconds: float) -> str:
    for unit, size, fewest in UNITS:
        if seconds >= size * fewest:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"
