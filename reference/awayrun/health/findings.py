"""What one check found."""

from typing import Literal, NamedTuple

Level = Literal["fine", "warning", "broken"]
LEVELS: tuple[Level, ...] = ("fine", "warning", "broken")  # The index is the exit code.


class Finding(NamedTuple):
    name: str
    level: Level
    summary: str
    fix: str = ""


def worst(findings: list[Finding]) -> Level:
    return max((finding.level for finding in findings), key=LEVELS.index, default="fine")
