"""Finds and signals process trees on Windows, with one named Job Object for each marker."""

import ctypes
import hashlib
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from ctypes import wintypes
from typing import Any

import psutil

from awayrun.ports import Force
from awayrun.system.processes import table
from awayrun.system.processes.table import ProcessRef, Selection
from awayrun.text.shell import batch_line, is_batch

assert sys.platform == "win32"

CREATE_SUSPENDED = 0x4
DUPLICATE_SAME_ACCESS = 0x2
PROCESS_TERMINATE_SET_QUOTA_DUP_HANDLE = 0x1 | 0x100 | 0x40
JOB_PROCESS_ID_LIST = 3
LISTED_PROCESSES_MAX = 4096
INTERRUPT_WAIT_SECONDS = 5

# Ctrl-C can be sent only from inside the child's console, so a short-lived process joins it.
SEND_CTRL_C = """
import ctypes, sys
kernel32 = ctypes.windll.kernel32
kernel32.FreeConsole()
if kernel32.AttachConsole(int(sys.argv[1])):
    kernel32.SetConsoleCtrlHandler(None, True)
    kernel32.GenerateConsoleCtrlEvent(0, 0)
"""

_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
for _function in (_kernel32.CreateJobObjectW, _kernel32.OpenProcess, _kernel32.GetCurrentProcess):
    _function.restype = wintypes.HANDLE


class _ProcessList(ctypes.Structure):
    _fields_ = (
        ("assigned", wintypes.DWORD),
        ("listed", wintypes.DWORD),
        ("pids", ctypes.c_size_t * LISTED_PROCESSES_MAX),
    )


class WindowsTable:
    def __init__(self) -> None:
        self._jobs: dict[str, wintypes.HANDLE] = {}

    def start(self, argv: list[str] | str, marker: str, **options: Any) -> subprocess.Popen[bytes]:
        shell = isinstance(argv, str)
        if not shell and is_batch(argv[0]):
            argv = batch_line(os.environ.get("COMSPEC", "cmd.exe"), argv)
        # It starts suspended, so that it starts nothing before it is in the job.
        flags = CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW
        process = subprocess.Popen(argv, shell=shell, creationflags=flags, **options)
        try:
            _enrol(self._job(marker), process.pid)
            psutil.Process(process.pid).resume()
        except (OSError, psutil.Error) as error:
            process.kill()
            process.wait()
            raise OSError(f"cannot put the child in a Job Object: {error}") from error
        return process

    def find(self, pid: int) -> ProcessRef | None:
        return table.find_process(pid)

    def members(self, selection: Selection, started: Mapping[int, str]) -> set[int]:
        marked = table.marked_pids(selection)
        pids = set(marked)
        for marker in {selection.prefix, *self._jobs}.union(*marked.values()):
            if selection.among([marker]):
                in_job = _pids_in(self._job(marker))
                pids.update(in_job)
                if not in_job:
                    _kernel32.CloseHandle(self._jobs.pop(marker))
        return pids

    def signal(self, pid: int, force: Force, group: bool = False) -> None:
        if force == "interrupt":
            with suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(
                    [sys.executable, "-I", "-c", SEND_CTRL_C, str(pid)],
                    creationflags=subprocess.CREATE_NO_WINDOW,
                    timeout=INTERRUPT_WAIT_SECONDS,
                )
            return
        with suppress(psutil.Error):
            psutil.Process(pid).kill()

    def _job(self, marker: str) -> wintypes.HANDLE:
        """Create the marker's job, or open it if it exists, as it does after a restart."""
        if marker not in self._jobs:
            name = f"Local\\awayrun-{hashlib.sha256(os.fsencode(marker)).hexdigest()}"
            self._jobs[marker] = wintypes.HANDLE(_checked(_kernel32.CreateJobObjectW(None, name)))
        return self._jobs[marker]


def _enrol(job: wintypes.HANDLE, pid: int) -> None:
    with _opened(pid) as process:
        _checked(_kernel32.AssignProcessToJobObject(job, process))
        # A job's name lasts only while a handle is open, so the child is given one.
        us, copy = wintypes.HANDLE(_kernel32.GetCurrentProcess()), wintypes.HANDLE()
        _checked(
            _kernel32.DuplicateHandle(
                us, job, process, ctypes.byref(copy), 0, False, DUPLICATE_SAME_ACCESS
            )
        )


@contextmanager
def _opened(pid: int) -> Iterator[wintypes.HANDLE]:
    access = PROCESS_TERMINATE_SET_QUOTA_DUP_HANDLE
    handle = wintypes.HANDLE(_checked(_kernel32.OpenProcess(access, False, pid)))
    try:
        yield handle
    finally:
        _kernel32.CloseHandle(handle)


def _pids_in(job: wintypes.HANDLE) -> list[int]:
    found = _ProcessList()
    _kernel32.QueryInformationJobObject(
        job, JOB_PROCESS_ID_LIST, ctypes.byref(found), ctypes.sizeof(found), None
    )
    return list(found.pids[: found.listed])


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result
