"""Stores one record for each task: what to run, when, in which environment and scheduler."""

import json
import math
import os
import re
import zlib
from collections.abc import Mapping, Sequence
from datetime import datetime, time, timedelta, tzinfo
from typing import NamedTuple

from awayrun.errors import OperatorError
from awayrun.layout import STATE_FOLDER
from awayrun.ports import Task
from awayrun.system.files import SystemFiles

DAY_MINUTES = 24 * 60
INTERVALS_MINUTES = [n for n in range(1, DAY_MINUTES + 1) if DAY_MINUTES % n == 0]
KEY_LENGTH_MAX = 80
LOCK_NAME = "tasks.lock"
IDENTITY = ("HOME", "USER", "LOGNAME", "USERPROFILE", "SHELL", "LANG", "LC_ALL", "TZ")
DESKTOP = ("XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")
PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
CERTIFICATES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
ENGINES = ("CLAUDE_CONFIG_DIR", "ANTHROPIC_BASE_URL", "CODEX_HOME")
KEPT = (*IDENTITY, *DESKTOP, *PROXIES, *CERTIFICATES, *ENGINES)
SECRET_NAME = r"(?:[A-Z0-9]+_)*(?:API_?KEY|ACCESS_KEY|TOKEN|SECRET|PASSWORD)"
# This matches an Anthropic credential, a password in a URL, or a secret assigned on a command line.
SECRET_TEXT = rf"\bsk-ant-\w|://[^/\s:@]*:[^/\s@$]+@|\b{SECRET_NAME}=[\"']?[\w-]"


class Timetable(NamedTuple):
    """Says when a task fires as times of day, which all four schedulers can keep exactly."""

    every_minutes: int
    offset_minutes: int  # The day's first firing is this long after midnight.
    not_before: float = 0

    def hours_by_minutes(self) -> dict[tuple[int, ...], list[int]]:
        """Group the hours that fire at the same minutes. Each group is one calendar line."""
        minutes_in: dict[int, list[int]] = {}
        for slot in self._slots():
            minutes_in.setdefault(slot.hour, []).append(slot.minute)
        groups: dict[tuple[int, ...], list[int]] = {}
        for hour, minutes in minutes_in.items():
            groups.setdefault(tuple(minutes), []).append(hour)
        return groups

    def next_after(self, now: float, zone: tzinfo) -> float:
        after = max(now, self.not_before - 1)
        today = datetime.fromtimestamp(after, zone).date()
        moments = (
            datetime.combine(today + timedelta(days), slot, zone).timestamp()
            for days in (0, 1)
            for slot in self._slots()
        )
        return min(moment for moment in moments if moment > after)

    def _slots(self) -> list[time]:
        minutes = range(self.offset_minutes, DAY_MINUTES, self.every_minutes)
        return [time(*divmod(minute, 60)) for minute in minutes]


def timetable_of(task: Task, now: float, zone: tzinfo) -> Timetable:
    first = math.ceil((now + task.first_in_seconds) / 60) * 60 if task.first_in_seconds else 0
    if task.daily_at:
        return Timetable(DAY_MINUTES, task.daily_at[0] * 60 + task.daily_at[1], first)
    every = _exact_minutes(task.every_seconds)
    if not first:
        return Timetable(every, 0)
    local = datetime.fromtimestamp(first, zone)
    return Timetable(every, (local.hour * 60 + local.minute) % every, first)


def calendar_field(values: Sequence[int], of: int) -> str:
    return "*" if len(values) == of else ",".join(map(str, values))


def describe_interval(minutes: float) -> str:
    return f"{minutes / 60:g}h" if minutes and minutes % 60 == 0 else f"{minutes:g}m"


def _exact_minutes(seconds: float) -> int:
    minutes = seconds / 60
    if minutes in INTERVALS_MINUTES:
        return int(minutes)
    nearest = [n for n in INTERVALS_MINUTES if n < minutes][-1:]
    nearest += [n for n in INTERVALS_MINUTES if n > minutes][:1]
    raise OperatorError(
        f"cannot fire exactly every {describe_interval(minutes)}: an interval is whole minutes "
        f"and divides a day; use {' or '.join(map(describe_interval, nearest))}"
    )


class TaskRecord(NamedTuple):
    task: Task
    timetable: Timetable
    scheduler: str


def default_folder() -> str:
    return os.path.normpath(os.path.expanduser(f"~/{STATE_FOLDER}/tasks"))


def key_of(name: str) -> str:
    """Return a form of the name that is safe in a file name, a unit, a crontab and a script."""
    key = re.sub(r"[^A-Za-z0-9._-]+", "_", name)
    if key == name and len(key) <= KEY_LENGTH_MAX:
        return key
    suffix = f"-{zlib.crc32(os.fsencode(name)):08x}"
    return key[: KEY_LENGTH_MAX - len(suffix)] + suffix


class TaskRecords:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._files = SystemFiles()

    def path(self, key: str, ending: str = "json") -> str:
        return os.path.join(self.folder, f"{key}.{ending}")

    def saved_keys(self) -> list[str]:
        names = self._files.names(self.folder)
        return [name.removesuffix(".json") for name in names if name.endswith(".json")]

    def load(self, key: str) -> TaskRecord | None:
        data = self._files.read(self.path(key))
        if data is None:
            return None
        try:
            stored = json.loads(data)
            task = Task(**stored["task"])
            return TaskRecord(task, Timetable(**stored["timetable"]), stored["scheduler"])
        except (ValueError, KeyError, TypeError) as error:
            cause = f"this task's record is damaged ({error}); remove the task and add it again"
            raise OperatorError(cause, self.path(key)) from error

    def save(self, record: TaskRecord) -> None:
        stored = {
            "task": record.task._replace(env=dict(record.task.env))._asdict(),
            "timetable": record.timetable._asdict(),
            "scheduler": record.scheduler,
        }
        os.makedirs(self.folder, mode=0o700, exist_ok=True)
        text = json.dumps(stored, indent=2) + "\n"
        self._files.write(self.path(key_of(record.task.name)), text.encode())

    def forget(self, key: str) -> None:
        for ending in ("json", "running", "log", "log.1"):
            self._files.remove(self.path(key, ending))


def task_environment(environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Return the part of the operator's environment that a task keeps, which has no secrets."""
    kept = {
        name: environ[name]
        for name in KEPT
        if name in environ and not re.search(SECRET_TEXT, environ[name])
    }
    folders = environ.get("PATH", os.defpath).split(os.pathsep)
    kept["PATH"] = os.pathsep.join(dict.fromkeys(filter(os.path.isabs, folders)))
    return kept


def refuse_secrets(task: Task) -> None:
    places = [
        f"the variable {name}"
        for name, value in task.env.items()
        if re.fullmatch(SECRET_NAME, name) or re.search(SECRET_TEXT, value)
    ]
    places += ["the command" for word in task.argv if re.search(SECRET_TEXT, word)]
    if places:
        raise OperatorError(
            f"{places[0]} holds what looks like a secret, and a task is stored as plain text; "
            "have a script read the secret from a private file, and schedule that script"
        )
