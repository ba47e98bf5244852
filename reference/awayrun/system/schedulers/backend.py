"""What differs between schedulers, and the way to call their programs."""

import os
import subprocess
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from awayrun.errors import OperatorError
from awayrun.system.schedulers.timetable import Timetable

PROGRAM_WAIT_SECONDS = 60


class Entry(NamedTuple):
    """All that a scheduler is told of a task."""

    key: str
    argv: Sequence[str]
    timetable: Timetable
    description: str  # One line of printable text.
    wake_machine: bool


class Backend(Protocol):
    def warnings(self, cwd: str) -> list[str]: ...

    def register(self, entry: Entry) -> None: ...

    def start(self, entry: Entry) -> None: ...

    def unregister(self, key: str) -> None: ...

    def held_keys(self) -> list[str]: ...


def ask(*argv: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    """A program that is missing or hangs is an OperatorError; an exit status is an answer."""
    try:
        return subprocess.run(
            argv,
            input=stdin,
            capture_output=True,
            env={**os.environ, "LC_ALL": "C"},
            timeout=PROGRAM_WAIT_SECONDS,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise OperatorError(f"cannot run {argv[0]}: {error}") from error


def tell(*argv: str, stdin: bytes = b"") -> str:
    done = ask(*argv, stdin=stdin)
    if done.returncode:
        raise OperatorError(f"{argv[0]} refused: {complaint(done)}")
    return done.stdout.decode(errors="replace")


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    said = (done.stderr or done.stdout).decode(errors="replace")
    return said.strip() or f"exit status {done.returncode}"


def detach(script: str, *arguments: str, env: dict[str, str] | None = None) -> None:
    """Run a shell script that outlives us and our terminal."""
    subprocess.run(
        ["/bin/sh", "-c", f"({script}) </dev/null >/dev/null 2>&1 &", "sh", *arguments],
        env=env,
        cwd="/",
        start_new_session=True,
        check=True,
    )
