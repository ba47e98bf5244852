"""The process table through psutil, for systems without Linux's /proc."""

from collections.abc import Iterable
from contextlib import suppress

import psutil

from awayrun.system.processes.markers import MARKERS_VARIABLE, Selection, markers_in
from awayrun.system.processes.table import Entry


class PsutilEntry:
    def __init__(self, process: psutil.Process) -> None:
        self._process = process
        self.pid = process.pid
        self.birth = f"{process.create_time():.3f}"

    def is_alive(self) -> bool:
        try:
            return self._process.is_running() and self._process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False


def entry(pid: int) -> Entry | None:
    try:
        return PsutilEntry(psutil.Process(pid))
    except psutil.Error:
        return None


def living(pids: Iterable[int]) -> list[Entry]:
    return [found for found in map(entry, pids) if found and found.is_alive()]


def markers_on(pid: int) -> list[str]:
    try:
        return markers_in(psutil.Process(pid).environ().get(MARKERS_VARIABLE, ""))
    except (psutil.Error, OSError, SystemError):  # The last is psutil 7.2's refusal on macOS.
        return []  # It has ended, or is another user's.


def marked(selection: Selection) -> dict[int, list[str]]:
    """Each selected process, with the markers that select it."""
    return {pid: found for pid in psutil.pids() if (found := selection.among(markers_on(pid)))}


def with_descendants(pids: Iterable[int]) -> set[int]:
    family = set(pids)
    if not family:
        return family
    parents = {}
    for pid in psutil.pids():
        with suppress(psutil.Error):
            parents[pid] = psutil.Process(pid).ppid()
    while more := {pid for pid, parent in parents.items() if parent in family} - family:
        family |= more
    return family
