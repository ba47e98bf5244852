"""The environment marker that a child's whole tree inherits."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

# One marker per line, so that a night started by another night's agent is in both trees.
MARKERS_VARIABLE = "AWAY_MARKERS"


def with_marker(inherited: str, marker: str) -> str:
    return f"{inherited}\n{marker}" if inherited else marker


def markers_in(value: str) -> list[str]:
    return value.split("\n") if value else []


class Selection(NamedTuple):
    """The trees that one sweep is after."""

    prefix: str
    spare: Collection[str]

    def among(self, markers: Iterable[str]) -> list[str]:
        """Those of one process's markers that select it. None do if one is spared."""
        matching = [marker for marker in markers if marker.startswith(self.prefix)]
        return [] if any(marker in self.spare for marker in matching) else matching
