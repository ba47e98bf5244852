"""Runs one firing of a task: `python -m awayrun.system.schedulers.fire RECORD`.

Installed tasks hold this module's name, so it must not move.
"""

import os
import sys
import time
from contextlib import suppress
from typing import BinaryIO

from awayrun.errors import OperatorError
from awayrun.ports import Task
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.system.processes.port import native_table
from awayrun.system.schedulers.port import SystemScheduler
from awayrun.system.schedulers.records import TaskRecords

LOG_BYTES_MAX = 5_000_000
EARLY_FIRING_SECONDS = 5  # Task Scheduler may fire a moment before the minute.


def fire(record_path: str) -> int:
    folder, file_name = os.path.split(record_path)
    records, key = TaskRecords(folder), file_name.removesuffix(".json")
    record = records.load(key)
    if record is None:
        raise OperatorError("this task's record is gone; remove the task", record_path)
    task, now = record.task, time.time()
    if now + EARLY_FIRING_SECONDS < record.timetable.not_before:
        return 0
    if not _is_alone(records, key):
        if list(task.argv[1:2]) != ["--job"]:
            return 0
        # The guard logs a job's skipped firing, so that `away health` can count it.
        task = task._replace(argv=[task.argv[0], "--job-skipped", task.argv[2]])
    os.environ.update(task.env)
    with _open_log(task.log, records.path(key, "log")) as log:
        if task.until is not None and now > task.until:
            try:
                SystemScheduler(records).remove(task.name)
            except (OperatorError, OSError) as error:
                _note(log, f"cannot remove {task.name}: {error}")
        try:
            return _run(task, log)
        except OSError as error:
            _note(log, f"cannot start {task.argv[0]} in {task.cwd}: {error}")
            return 1


def _is_alone(records: TaskRecords, key: str) -> bool:
    """Return False if the last firing still runs, and otherwise record this one as running.

    Cron would start them side by side. The pid is stored because a lock would not survive exec.
    """
    table, files, path = native_table(), SystemFiles(), records.path(key, "running")
    # On a full disk the task runs all the same: it may be the one to report that.
    with suppress(OSError), SystemLocks().exclusive(os.path.join(records.folder, "firing.lock")):
        pid, _, birth = (files.read(path) or b"").decode(errors="replace").partition(" ")
        last = table.find(int(pid)) if pid.isdecimal() else None
        if last and last.birth == birth and last.is_alive():
            return False
        if ours := table.find(os.getpid()):
            files.write(path, f"{ours.pid} {ours.birth}".encode())
    return True


def _open_log(path: str, spare: str = "") -> BinaryIO:
    """Open the log, or else the spare one. macOS may deny a task the folder that has its log."""
    with suppress(OSError):
        if os.path.getsize(path) > LOG_BYTES_MAX:
            os.replace(path, f"{path}.1")
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return open(path, "ab", buffering=0)
    except OSError as error:
        if spare:
            return _open_log(spare)
        print(f"awayrun: running with no log: {error}", file=sys.stderr)
        return open(os.devnull, "ab", buffering=0)


def _note(log: BinaryIO, message: str) -> None:
    log.write(os.fsencode(f"{time.strftime('%Y-%m-%d %H:%M:%S')} awayrun: {message}\n"))


def _run(task: Task, log: BinaryIO) -> int:
    os.chdir(task.cwd)
    if sys.platform == "win32":
        import subprocess

        return subprocess.call(
            task.argv,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            creationflags=subprocess.CREATE_NO_WINDOW,
        )
    import signal

    # Python ignores the first two, a shell's `&` the others, and exec would pass that on.
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    for descriptor in (1, 2):
        os.dup2(log.fileno(), descriptor)
    return os.execve(task.argv[0], list(task.argv), {**os.environ, "PWD": task.cwd})


if __name__ == "__main__":
    try:
        sys.exit(fire(sys.argv[1]))
    except OperatorError as problem:
        sys.exit(f"awayrun: {problem}")
