"""What each system's process table must answer."""

from collections.abc import Mapping
from subprocess import Popen
from typing import Any, Protocol

from awayrun.ports.processes import Force
from awayrun.system.processes.markers import Selection


class Entry(Protocol):
    """One process, never confused with a later one that has the same pid."""

    @property
    def pid(self) -> int: ...

    @property
    def birth(self) -> str: ...

    def is_alive(self) -> bool:
        """A zombie is not."""


class Table(Protocol):
    def start(self, argv: list[str] | str, marker: str, **options: Any) -> Popen[bytes]:
        """Start a process apart from our terminal. `options` are Popen's."""

    def entry(self, pid: int) -> Entry | None: ...

    def members(self, selection: Selection, started: Mapping[int, str]) -> list[Entry]:
        """The live processes of the selected trees. `started` gives our children's markers."""

    def signal(self, pid: int, force: Force, group: bool = False) -> None:
        """Nothing happens if it has ended."""
