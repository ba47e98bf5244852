"""Trees on macOS and the BSDs: marked processes, their sessions and their descendants."""

import os
import sys
from collections.abc import Mapping
from subprocess import Popen
from typing import Any

import psutil

from awayrun.ports.processes import Force
from awayrun.system.processes import posix, psutil_table
from awayrun.system.processes.markers import Selection
from awayrun.system.processes.table import Entry

assert sys.platform != "win32"


class SessionTable:
    def __init__(self) -> None:
        self._leaders: dict[int, Entry | None] = {}

    def start(self, argv: list[str] | str, marker: str, **options: Any) -> Popen[bytes]:
        process = posix.start(argv, **options)
        self._leaders[process.pid] = self.entry(process.pid)
        return process

    def entry(self, pid: int) -> Entry | None:
        return psutil_table.entry(pid)

    def members(self, selection: Selection, started: Mapping[int, str]) -> list[Entry]:
        self._leaders = {pid: self._leaders[pid] for pid in started}
        marked = set(psutil_table.marked(selection)) - {os.getpid()}
        sessions = {_session_of(pid) for pid in marked}
        sessions.update(
            pid
            for pid, marker in started.items()
            if selection.among([marker]) and not self._is_reused(pid)
        )
        sessions -= {None, os.getsid(0)}
        marked.update(pid for pid in psutil.pids() if _session_of(pid) in sessions)
        return psutil_table.living(psutil_table.with_descendants(marked))

    def signal(self, pid: int, force: Force, group: bool = False) -> None:
        posix.send(pid, force, group)

    def _is_reused(self, pid: int) -> bool:
        leader = self._leaders[pid]
        return psutil.pid_exists(pid) and not (leader and leader.is_alive())


def _session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid) if pid else None  # To getsid, pid 0 means the caller.
    except OSError:
        return None
