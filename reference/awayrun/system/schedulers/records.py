"""One file per installed task: what to run, when, and which scheduler holds it."""

import json
import os
import re
import zlib
from typing import NamedTuple

from awayrun.errors import OperatorError
from awayrun.ports.scheduler import Task
from awayrun.stores.layout import STATE_FOLDER
from awayrun.system.files import SystemFiles
from awayrun.system.schedulers.timetable import Timetable

KEY_LENGTH_MAX = 80
LOCK_NAME = "tasks.lock"


class Record(NamedTuple):
    task: Task
    timetable: Timetable
    scheduler: str


def default_folder() -> str:
    return os.path.normpath(os.path.expanduser(f"~/{STATE_FOLDER}/tasks"))


def key_of(name: str) -> str:
    """A form of the name that is safe in a file name, a unit name, a crontab and a script."""
    key = re.sub(r"[^A-Za-z0-9._-]+", "_", name)
    if key == name and len(key) <= KEY_LENGTH_MAX:
        return key
    suffix = f"-{zlib.crc32(os.fsencode(name)):08x}"
    return key[: KEY_LENGTH_MAX - len(suffix)] + suffix


class Records:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._files = SystemFiles()

    def path(self, key: str, ending: str = "json") -> str:
        return os.path.join(self.folder, f"{key}.{ending}")

    def saved_keys(self) -> list[str]:
        names = self._files.names(self.folder)
        return [name.removesuffix(".json") for name in names if name.endswith(".json")]

    def load(self, key: str) -> Record | None:
        data = self._files.read(self.path(key))
        if data is None:
            return None
        try:
            stored = json.loads(data)
            task = Task(**stored["task"])
            return Record(task, Timetable(**stored["timetable"]), stored["scheduler"])
        except (ValueError, KeyError, TypeError) as error:
            cause = f"this task's record is damaged ({error}); remove the task and add it again"
            raise OperatorError(cause, self.path(key)) from error

    def save(self, record: Record) -> None:
        stored = {
            "task": record.task._replace(env=dict(record.task.env))._asdict(),
            "timetable": record.timetable._asdict(),
            "scheduler": record.scheduler,
        }
        os.makedirs(self.folder, mode=0o700, exist_ok=True)
        text = json.dumps(stored, indent=2) + "\n"
        self._files.write(self.path(key_of(record.task.name)), text.encode())

    def forget(self, key: str) -> None:
        for ending in ("json", "running"):
            self._files.remove(self.path(key, ending))
