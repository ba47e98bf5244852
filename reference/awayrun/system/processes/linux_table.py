"""Linux's process table, read from /proc: psutil is too slow between two agents.

A process can lose the environment marker, by `env -i` or by overwriting its title as database
servers do. So each tree also carries a stamp: a hash of the marker, kept in a resource limit
that is inherited like any other and that the kernel has not enforced since 2.4.25.
"""

import os
import resource
import sys
import threading
import zlib
from collections.abc import Mapping
from functools import cache
from subprocess import Popen
from typing import Any, NamedTuple

from awayrun.ports.processes import Force
from awayrun.system.processes import posix
from awayrun.system.processes.markers import MARKERS_VARIABLE, Selection, markers_in
from awayrun.system.processes.table import Entry

assert sys.platform == "linux"

RLIMIT_LOCKS = 10
STAMP_FLOOR = 1 << 62
# Positions in /proc/PID/stat, counted from the field after the name.
STATE, FLAGS, THREADS, START_TICKS = 0, 6, 17, 19
KERNEL_THREAD_FLAG = 0x200000

_ASSIGNMENT = f"\0{MARKERS_VARIABLE}=".encode()
_stamping = threading.Lock()


class LinuxEntry(NamedTuple):
    pid: int
    birth: str

    def is_alive(self) -> bool:
        status = _status(self.pid)
        return not _runs_no_program(status) and _birth(status) == self.birth


class LinuxTable:
    def __init__(self) -> None:
        # A process outside every tree never joins one, so it is read once.
        self._outsiders: set[tuple[str, int]] = set()

    def start(self, argv: list[str] | str, marker: str, **options: Any) -> Popen[bytes]:
        with _stamping:
            soft, hard = resource.getrlimit(RLIMIT_LOCKS)
            if hard == resource.RLIM_INFINITY and sys.maxsize > STAMP_FLOOR:
                resource.setrlimit(RLIMIT_LOCKS, (_stamp_of(marker), hard))
            try:
                return posix.start(argv, **options)
            finally:
                resource.setrlimit(RLIMIT_LOCKS, (soft, hard))

    def entry(self, pid: int) -> Entry | None:
        status = _status(pid)
        return LinuxEntry(pid, _birth(status)) if status else None

    def members(self, selection: Selection, started: Mapping[int, str]) -> list[Entry]:
        candidates = self._candidates()
        lineages = [[marker] for marker in (selection.prefix, *started.values())]
        lineages += [markers for _, markers, _ in candidates]
        # The markers after a selected one are those of nights nested in its tree.
        stamps = {
            _stamp_of(marker)
            for markers in lineages
            for selected in selection.among(markers)
            for marker in markers[markers.index(selected) :]
        }
        entries = (
            self.entry(pid)
            for pid, markers, stamp in candidates
            if stamp in stamps or selection.among(markers)
        )
        return [entry for entry in entries if entry and entry.is_alive()]

    def signal(self, pid: int, force: Force, group: bool = False) -> None:
        posix.send(pid, force, group)

    def _candidates(self) -> list[tuple[int, list[str], int]]:
        """The pid, markers and stamp of each process that may be in some tree."""
        with os.scandir("/proc") as folders:
            # A reused pid gets a new inode number.
            present = {(each.name, each.inode()) for each in folders if each.name.isdigit()}
        self._outsiders &= present
        candidates = []
        for name, inode in present - self._outsiders:
            pid = int(name)
            environment = _read(f"/proc/{pid}/environ")
            markers, stamp = _markers_in(environment or b""), _stamp_on(pid)
            if not environment and _runs_no_program(_status(pid)):
                self._outsiders.add((name, inode))
            elif markers or stamp >= STAMP_FLOOR:
                candidates.append((pid, markers, stamp))
            elif environment != b"":  # It reads as empty for a moment during exec.
                self._outsiders.add((name, inode))
        return candidates


def _stamp_of(marker: str) -> int:
    text = os.fsencode(marker)
    return STAMP_FLOOR | (zlib.crc32(text[::-1]) << 30 ^ zlib.crc32(text))


def _stamp_on(pid: int) -> int:
    try:
        return resource.prlimit(pid, RLIMIT_LOCKS)[0]
    except OSError:
        return 0


def _markers_in(environment: bytes) -> list[str]:
    value = (b"\0" + environment).partition(_ASSIGNMENT)[2].partition(b"\0")[0]
    return markers_in(os.fsdecode(value))


def _status(pid: int) -> list[bytes]:
    return (_read(f"/proc/{pid}/stat") or b"").rpartition(b")")[2].split()


def _runs_no_program(status: list[bytes]) -> bool:
    """It is one of the kernel's threads, or has ended."""
    if not status or int(status[FLAGS]) & KERNEL_THREAD_FLAG:
        return True
    # A process whose first thread has left shows as a zombie while the others run.
    return status[STATE] in b"ZX" and int(status[THREADS]) <= 1


def _birth(status: list[bytes]) -> str:
    return f"{_boot_id()}:{status[START_TICKS].decode()}"


@cache
def _boot_id() -> str:
    return (_read("/proc/sys/kernel/random/boot_id") or b"").decode().strip()


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return None  # It has ended, or is another user's.
