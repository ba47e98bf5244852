"""Finds and signals process trees on Linux, macOS and the BSDs."""

import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from subprocess import Popen
from typing import Any, NamedTuple

import psutil

from awayrun.ports import Force
from awayrun.system.processes.marks import MARKERS_VARIABLE, Stamping, stamp_of, stamp_on
from awayrun.system.processes.table import (
    ProcessRef,
    Selection,
    find_process,
    marked_pids,
    markers_on,
)

assert sys.platform != "win32"

SIGNALS = {"interrupt": signal.SIGINT, "terminate": signal.SIGTERM, "kill": signal.SIGKILL}
OFTEN_IGNORED = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)
STATE_FIELD, THREADS_FIELD, START_TICKS_FIELD = 0, 17, 19

_stamping = threading.Lock()


class _PosixTable:
    def start(self, argv: list[str] | str, marker: str, **options: Any) -> Popen[bytes]:
        with _signals_not_ignored():
            return Popen(argv, start_new_session=True, **options)

    def signal(self, pid: int, force: Force, group: bool = False) -> None:
        with suppress(ProcessLookupError, PermissionError):
            (os.killpg if group else os.kill)(pid, SIGNALS[force])


@contextmanager
def _signals_not_ignored() -> Iterator[None]:
    """Catch the signals that `nohup` or `&` made us ignore, or a child would ignore them too."""
    caught = []
    with suppress(ValueError):  # Only the main thread may set handlers.
        for number in OFTEN_IGNORED:
            if signal.getsignal(number) is signal.SIG_IGN:
                signal.signal(number, lambda *_: None)
                caught.append(number)
    try:
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_IGN)


class SessionTable(_PosixTable):
    """On macOS and the BSDs, a tree is its marked processes, their sessions and descendants."""

    def __init__(self) -> None:
        self._leaders: dict[int, ProcessRef | None] = {}

    def start(self, argv: list[str] | str, marker: str, **options: Any) -> Popen[bytes]:
        process = super().start(argv, marker, **options)
        self._leaders[process.pid] = self.find(process.pid)
        return process

    def find(self, pid: int) -> ProcessRef | None:
        return find_process(pid)

    def members(self, selection: Selection, started: Mapping[int, str]) -> set[int]:
        self._leaders = {pid: self._leaders[pid] for pid in started}
        marked = set(marked_pids(selection)) - {os.getpid()}
        sessions = {_session_of(pid) for pid in marked}
        sessions.update(
            pid
            for pid, marker in started.items()
            if selection.among([marker]) and not self._is_reused(pid)
        )
        sessions -= {None, os.getsid(0)}
        marked.update(pid for pid in psutil.pids() if _session_of(pid) in sessions)
        return _with_descendants(marked) if marked else marked

    def _is_reused(self, pid: int) -> bool:
        leader = self._leaders[pid]
        return psutil.pid_exists(pid) and not (leader and leader.is_alive())


def _session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid) if pid else None  # To getsid, pid 0 means the caller.
    except OSError:
        return None


def _with_descendants(family: set[int]) -> set[int]:
    parents = {each.pid: each.info["ppid"] for each in psutil.process_iter(["ppid"])}
    while more := {pid for pid, parent in parents.items() if parent in family} - family:
        family |= more
    return family


class LinuxProcess(NamedTuple):
    pid: int
    birth: str

    def is_alive(self) -> bool:
        status = _status(self.pid)
        if _birth(status) != self.birth:
            return False
        # A process whose first thread has exited shows as a zombie while the others run.
        return status[STATE_FIELD] not in (b"Z", b"X") or int(status[THREADS_FIELD]) > 1


class LinuxTable(_PosixTable):
    """On Linux, a tree is the processes that carry its marker or its stamp."""

    def start(self, argv: list[str] | str, marker: str, **options: Any) -> Popen[bytes]:
        with _stamping, Stamping(marker):
            return super().start(argv, marker, **options)

    def find(self, pid: int) -> ProcessRef | None:
        return LinuxProcess(pid, birth) if (birth := _birth(_status(pid))) else None

    def members(self, selection: Selection, started: Mapping[int, str]) -> set[int]:
        carried = {pid: markers_on(pid) if _is_marked(pid) else [] for pid in psutil.pids()}
        known = [[marker] for marker in (selection.prefix, *started.values())]
        # The markers after a selected one are those of nights nested in its tree.
        stamps = {
            stamp_of(marker)
            for markers in (*known, *carried.values())
            for selected in selection.among(markers)
            for marker in markers[markers.index(selected) :]
        }
        return {pid for pid in carried if selection.among(carried[pid]) or stamp_on(pid) in stamps}


def _is_marked(pid: int) -> bool:
    """This takes a tenth of the time that psutil needs to parse an environment."""
    try:
        with open(f"/proc/{pid}/environ", "rb", buffering=0) as environment:
            return MARKERS_VARIABLE.encode() in environment.read()
    except OSError:
        return False


def _status(pid: int) -> list[bytes]:
    """Return the fields of /proc/PID/stat after the name, or none if there is no such process."""
    with suppress(OSError), open(f"/proc/{pid}/stat", "rb", buffering=0) as status:
        return status.read().rpartition(b")")[2].split()
    return []


def _birth(status: list[bytes]) -> str:
    """Return the boot's id and the process's start in ticks, or "" if there is no such process.

    psutil's `create_time` will not do on Linux, because it moves when the wall clock is set.
    """
    return f"{_boot_id()}:{status[START_TICKS_FIELD].decode()}" if status else ""


@cache
def _boot_id() -> str:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""
