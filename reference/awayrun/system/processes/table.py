"""Defines a process table, with the psutil helpers that each system's table uses.

A process tree is everything that carries one marker, as `marks.py` explains.
"""

import sys
from collections.abc import Collection, Iterable, Mapping
from subprocess import Popen
from typing import Any, NamedTuple, Protocol

import psutil

from awayrun.ports import Force
from awayrun.system.processes.marks import MARKERS_VARIABLE, markers_in


class Selection(NamedTuple):
    """Selects the trees whose markers start with `prefix` and are not in `spare`."""

    prefix: str
    spare: Collection[str]

    def among(self, markers: Iterable[str]) -> list[str]:
        """Return those of a process's markers that are selected, or none if one is spared."""
        matching = [marker for marker in markers if marker.startswith(self.prefix)]
        return [] if any(marker in self.spare for marker in matching) else matching


class ProcessRef(Protocol):
    """Refers to one process, and never to a later one that reuses its pid."""

    @property
    def pid(self) -> int: ...

    @property
    def birth(self) -> str:
        """Return when it started, in a form that may be stored and compared."""

    def is_alive(self) -> bool:
        """Return whether it still runs. A zombie does not."""


class Table(Protocol):
    def start(self, argv: list[str] | str, marker: str, **options: Any) -> Popen[bytes]:
        """Start a process apart from our terminal. `options` are Popen's."""

    def find(self, pid: int) -> ProcessRef | None: ...

    def members(self, selection: Selection, started: Mapping[int, str]) -> set[int]:
        """Return the pids in the selected trees. `started` maps our children to their markers."""

    def signal(self, pid: int, force: Force, group: bool = False) -> None:
        """Signal the process, or do nothing if it has ended."""


class PsutilProcess:
    def __init__(self, process: psutil.Process) -> None:
        self._process = process
        self.pid = process.pid
        # On macOS `create_time` moves when the clock is set, and psutil's own identity does not.
        started = vars(process)["_ident"][1] if sys.platform == "darwin" else process.create_time()
        self.birth = f"{started:.3f}"

    def is_alive(self) -> bool:
        try:
            return self._process.is_running() and self._process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False


def find_process(pid: int) -> ProcessRef | None:
    try:
        return PsutilProcess(psutil.Process(pid))
    except psutil.Error:
        return None


def markers_on(pid: int) -> list[str]:
    try:
        return markers_in(psutil.Process(pid).environ().get(MARKERS_VARIABLE, ""))
    except (psutil.Error, OSError, SystemError):  # The last is psutil 7.2's refusal on macOS.
        return []  # It has ended, or is another user's.


def marked_pids(selection: Selection) -> dict[int, list[str]]:
    """Return each selected pid with the markers that select it."""
    return {pid: found for pid in psutil.pids() if (found := selection.among(markers_on(pid)))}
