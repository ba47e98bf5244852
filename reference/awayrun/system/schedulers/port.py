"""The real Scheduler port. A task stays with the scheduler that it was installed in."""

import os
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, cast

from awayrun.errors import OperatorError
from awayrun.ports.scheduler import Task
from awayrun.system.clock import machine_zone
from awayrun.system.locks import SystemLocks
from awayrun.system.schedulers.environment import refuse_secrets
from awayrun.system.schedulers.records import LOCK_NAME, Record, Records, key_of
from awayrun.system.schedulers.timetable import timetable_of

if TYPE_CHECKING:
    from awayrun.system.schedulers.backend import Backend, Entry

BACKENDS = {
    "systemd": ("systemd", "Systemd"),
    "cron": ("cron", "Cron"),
    "launchd": ("launchd", "Launchd"),
    "task-scheduler": ("task_scheduler", "TaskScheduler"),
}
DESCRIPTION_LENGTH_MAX = 100


class SystemScheduler:
    def __init__(self, records: Records, choose: Callable[[], str | None] = lambda: None) -> None:
        self._records = records
        self._choose = choose

    @cached_property
    def name(self) -> str:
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
                backend.register(self._entry(record))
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
        _backend(record.scheduler).start(self._entry(record))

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

    def _record_for(self, task: Task) -> Record:
        refuse_secrets(task)
        if not os.path.isabs(task.argv[0]):
            raise ValueError(f"a task's program needs an absolute path: {task.argv[0]}")
        return Record(task, timetable_of(task, time.time(), machine_zone()), self.name)

    def _entry(self, record: Record) -> "Entry":
        from awayrun.system.schedulers.backend import Entry

        task, key = record.task, key_of(record.task.name)
        argv = [_interpreter(), "-P", "-m", f"{__package__}.fire", self._records.path(key)]
        if any("\n" in word for word in argv):
            raise OperatorError("a scheduler cannot take a home folder with a line break in it")
        text = f"awayrun: {task.description or task.name}"[:DESCRIPTION_LENGTH_MAX]
        description = "".join(each if each.isprintable() else " " for each in text)
        return Entry(key, argv, record.timetable, description, task.wake_machine)

    def _undo(self, key: str, backend: "Backend", before: Record | None) -> None:
        """After a failed install, put back what was there."""
        with suppress(OperatorError, OSError):
            if before and before.scheduler == self.name:
                self._records.save(before)
                backend.register(self._entry(before))
                return
            self._records.save(before) if before else self._records.forget(key)
            backend.unregister(key)

    def _readable(self, key: str) -> Record | None:
        """A damaged record must not keep its task from being listed, replaced or removed."""
        with suppress(OperatorError):
            return self._records.load(key)
        return None

    def _held_by_default(self) -> list[str]:
        """Finds tasks that have lost their record. With no working scheduler there are none."""
        with suppress(OperatorError):
            return _backend(self.name).held_keys()
        return []

    def _locked(self) -> AbstractContextManager[object]:
        os.makedirs(self._records.folder, mode=0o700, exist_ok=True)
        return SystemLocks().exclusive(os.path.join(self._records.folder, LOCK_NAME))


def _backend(name: str) -> "Backend":
    module, backend = BACKENDS[name]
    return cast("Backend", getattr(import_module(f"{__package__}.{module}"), backend)())


def _interpreter() -> str:
    """On Windows, the one with no console: closing a console window would end the run."""
    windowless = os.path.join(os.path.dirname(sys.executable), "pythonw.exe")
    return windowless if sys.platform == "win32" and os.path.exists(windowless) else sys.executable
