"""The real Scheduler port. A task stays with the scheduler that it was installed in."""

import os
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from awayrun.errors import OperatorError
from awayrun.ports import Scheduler, Task
from awayrun.system.clock import machine_zone
from awayrun.system.files import SystemLocks
from awayrun.system.schedulers.records import (
    LOCK_NAME,
    TaskRecord,
    TaskRecords,
    default_folder,
    key_of,
    refuse_secrets,
    timetable_of,
)

if TYPE_CHECKING:
    from awayrun.system.schedulers.backends import Backend, Registration

DESCRIPTION_LENGTH_MAX = 100
SCHEDULER_VARIABLE = "AWAY_SCHEDULER"


class SystemScheduler:
    def __init__(
        self, records: TaskRecords, choose: Callable[[], str | None] = lambda: None
    ) -> None:
        self._records = records
        self._choose = choose

    @cached_property
    def name(self) -> str:
        from awayrun.system.schedulers.backends import BACKENDS

        name = self._choose()
        if name is None:
            raise OperatorError(
                "this machine has neither a systemd user session nor cron; install cron, "
                "or work a night in the foreground with `away run`"
            )
        if name not in BACKENDS:
            raise OperatorError(f"AWAY_SCHEDULER is {name!r}; use one of {', '.join(BACKENDS)}")
        return name

    def name_for(self, usual: str, cwd: str) -> str:
        folder = os.path.realpath(cwd)
        marked = f"{usual}-{zlib.crc32(os.fsencode(folder)):08x}"
        holder = self._readable(key_of(usual))
        is_taken = holder and os.path.realpath(holder.task.cwd) != folder
        return marked if is_taken or self._readable(key_of(marked)) else usual

    def standstill(self) -> str:
        for key in self._records.saved_keys():
            # The other schedulers warn only of what may happen.
            if (record := self._readable(key)) and record.scheduler == "cron":
                return "".join(_backend("cron").warnings(record.task.cwd))
        return ""

    def check(self, task: Task) -> list[str]:
        record = self._record_for(task)
        warnings = _backend(record.scheduler).warnings(task.cwd)
        if task.wake_machine and record.scheduler != "task-scheduler":
            warnings.append(f"{record.scheduler} cannot wake the machine; keep it from sleeping")
        return warnings

    def install(self, task: Task) -> None:
        record, key = self._record_for(task), key_of(task.name)
        backend = _backend(record.scheduler)
        with self._locked():
            before = self._readable(key)
            self._records.save(record)
            try:
                backend.register(self._registration(record))
            except (OperatorError, OSError):
                self._undo(key, backend, before)
                raise
            if before and before.scheduler != record.scheduler:
                _backend(before.scheduler).unregister(key)

    def start_now(self, name: str) -> None:
        with self._locked():
            record = self._records.load(key_of(name))
            if record is None:
                raise OperatorError(f"no task is called {name}")
            if record.timetable.not_before:
                self._records.save(
                    record._replace(timetable=record.timetable._replace(not_before=0))
                )
        _backend(record.scheduler).start(self._registration(record))

    def remove(self, name: str) -> None:
        key = key_of(name)
        record = self._readable(key)
        if not (record or key in self._records.saved_keys() + self._held_by_default()):
            return
        with self._locked():
            holder = record.scheduler if record else self.name
            _backend(holder).unregister(key)
            if key in _backend(holder).held_keys():
                raise OperatorError(f"{holder} still holds {key}; remove it there by hand")
            self._records.forget(key)

    def names(self) -> list[str]:
        records = {
            key: found for key in self._records.saved_keys() if (found := self._readable(key))
        }
        held = set(self._held_by_default())
        for holder in {record.scheduler for record in records.values()}:
            held.update(_backend(holder).held_keys())
        return sorted(records[key].task.name if key in records else key for key in held)

    def next_firing(self, name: str) -> float | None:
        record = self._readable(key_of(name))
        return record.timetable.next_after(time.time(), machine_zone()) if record else None

    def _record_for(self, task: Task) -> TaskRecord:
        refuse_secrets(task)
        if not os.path.isabs(task.argv[0]):
            raise ValueError(f"a task's program needs an absolute path: {task.argv[0]}")
        return TaskRecord(task, timetable_of(task, time.time(), machine_zone()), self.name)

    def _registration(self, record: TaskRecord) -> "Registration":
        from awayrun.system.schedulers.backends import Registration

        task, key = record.task, key_of(record.task.name)
        argv = [_interpreter(), "-P", "-m", f"{__package__}.fire", self._records.path(key)]
        if any("\n" in word for word in argv):
            raise OperatorError("a scheduler cannot take a home folder with a line break in it")
        text = f"awayrun: {task.description or task.name}"[:DESCRIPTION_LENGTH_MAX]
        description = "".join(each if each.isprintable() else " " for each in text)
        return Registration(key, argv, record.timetable, description, task.wake_machine)

    def _undo(self, key: str, backend: "Backend", before: TaskRecord | None) -> None:
        """Put back the task that was there before a failed install."""
        with suppress(OperatorError, OSError):
            if before and before.scheduler == self.name:
                self._records.save(before)
                backend.register(self._registration(before))
                return
            self._records.save(before) if before else self._records.forget(key)
            backend.unregister(key)

    def _readable(self, key: str) -> TaskRecord | None:
        """Return the record, or None if it is damaged, so that its task can still be removed."""
        with suppress(OperatorError):
            return self._records.load(key)
        return None

    def _held_by_default(self) -> list[str]:
        """Return the keys in the default scheduler, including tasks that have lost their record."""
        with suppress(OperatorError):
            return _backend(self.name).held_keys()
        return []

    def _locked(self) -> AbstractContextManager[object]:
        os.makedirs(self._records.folder, mode=0o700, exist_ok=True)
        return SystemLocks().exclusive(os.path.join(self._records.folder, LOCK_NAME))


def _backend(name: str) -> "Backend":
    from awayrun.system.schedulers.backends import BACKENDS  # `away status` needs none of them.

    return BACKENDS[name]()


def _interpreter() -> str:
    """Return our Python, on Windows the one with no console window that could be closed."""
    windowless = os.path.join(os.path.dirname(sys.executable), "pythonw.exe")
    return windowless if sys.platform == "win32" and os.path.exists(windowless) else sys.executable


def default_scheduler() -> Scheduler:
    """Return this machine's scheduler. It is chosen on first use, so this never fails."""
    return SystemScheduler(TaskRecords(default_folder()), _choose)


def _choose() -> str | None:
    native = {"darwin": "launchd", "win32": "task-scheduler"}.get(sys.platform)
    if named := os.environ.get(SCHEDULER_VARIABLE) or native:
        return named
    import shutil

    from awayrun.system.schedulers import backends

    has_cron = shutil.which("crontab") is not None
    if not backends.has_systemd():
        return "cron" if has_cron else None
    # Without linger, closing an SSH session ends systemd's tasks, but not cron's.
    stays = backends.systemd_lingers() or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    return "cron" if not stays and has_cron and backends.is_cron_running() else "systemd"
