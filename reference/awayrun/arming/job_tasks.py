"""Builds the scheduled tasks of guarded jobs."""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from contextlib import suppress
from datetime import UTC, datetime
from unicodedata import normalize

from awayrun.errors import OperatorError
from awayrun.guard.program import NAME as GUARD_NAME
from awayrun.guard.program import REAL_VARIABLE, find_claude
from awayrun.layout import STATE_FOLDER
from awayrun.ports import JOB_PREFIX, Task
from awayrun.system.schedulers.records import key_of, task_environment
from awayrun.text.characters import one_line
from awayrun.text.times import parse_duration, parse_moment

HEALTH_TASK = f"{JOB_PREFIX}-health"  # No label starts with a dash.
HEALTH_AT = (9, 0)
TIME_OF_DAY = r"\d\d?(:\d\d(:00)?)? ?([ap]\.?m\.?)?|noon|midnight"


def job_task(label: str, command: list[str], every: str | None, at: str | None) -> tuple[Task, str]:
    """Return the job's task, which runs in the current folder, and its schedule in words."""
    argv = [_guard(), "--job", label, "--", *command]
    return _timed(
        _task(JOB_PREFIX + label, argv, os.getcwd(), f"{GUARD_NAME} --job {label}"), every, at
    )


def health_task() -> Task:
    argv = [sys.executable, "-P", "-m", "awayrun", "health", "--notify"]
    task = _task(HEALTH_TASK, argv, os.path.expanduser("~"), "away health --notify")
    return task._replace(daily_at=HEALTH_AT)


def with_program_path(command: list[str]) -> list[str]:
    """Return the command with its program's absolute path, and refuse a missing program."""
    if command[0] == "claude":
        return command  # The guard answers to this name inside a job.
    program = shutil.which(command[0])
    if not program and os.name == "posix" and os.path.isfile(command[0]):
        path = shlex.quote(command[0] if "/" in command[0] else f"./{command[0]}")
        raise OperatorError(f"to run that file, name it as {path}, after `chmod +x {path}`")
    if not program:
        raise OperatorError(
            f"{one_line(command[0], 40)!r} is not an executable program; "
            "for a line of shell, write `-- sh -c 'LINE'`"
        )
    return [os.path.abspath(program), *command[1:]]


def _guard() -> str:
    folders = [sysconfig.get_path("scripts"), os.path.dirname(os.path.realpath(sys.argv[0]))]
    found = shutil.which(GUARD_NAME, path=os.pathsep.join([*folders, *os.get_exec_path()]))
    if not found:
        raise OperatorError(f"{GUARD_NAME} is not beside `away` or on PATH; install awayrun again")
    return os.path.abspath(found)


def _task(name: str, argv: list[str], cwd: str, description: str) -> Task:
    env = task_environment() | {REAL_VARIABLE: find_claude(os.environ)}
    return Task(name, argv, cwd, env, log_of(name), description=description)


def _timed(task: Task, every: str | None, at: str | None) -> tuple[Task, str]:
    if every is not None:
        try:
            return task._replace(every_seconds=parse_duration(every)), f"every {every.strip()}"
        except ValueError as error:
            raise OperatorError(f"--every: {error}") from None
    time = time_of_day(at or "")
    return task._replace(daily_at=time), "daily at {:02}:{:02}".format(*time)


def time_of_day(text: str) -> tuple[int, int]:
    words = normalize("NFKC", text).strip().lower()
    with suppress(ValueError):
        # A moment may also name a day, a zone or a duration, which a daily job cannot keep.
        if re.fullmatch(TIME_OF_DAY, words):
            moment = datetime.fromtimestamp(parse_moment(words, 0, UTC), UTC)
            return moment.hour, moment.minute
    raise OperatorError(f"--at takes a local time of day, such as 06:00 or 6am, not {text!r}")


def log_of(name: str) -> str:
    return os.path.normpath(os.path.expanduser(f"~/{STATE_FOLDER}/logs/{key_of(name)}.log"))


def labels_in(names: list[str]) -> list[str]:
    ours = (name for name in names if name.startswith(JOB_PREFIX) and name != HEALTH_TASK)
    return [name.removeprefix(JOB_PREFIX) for name in ours]
