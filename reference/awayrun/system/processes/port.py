"""The real Processes port."""

import errno
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Collection
from contextlib import ExitStack
from typing import IO, NamedTuple

from awayrun.core.text.shell import only_shows_output
from awayrun.ports.processes import Child, Command
from awayrun.system import confinement
from awayrun.system.processes.child import AdoptedChild, Identity, OwnChild
from awayrun.system.processes.table import (
    MARKERS_VARIABLE,
    ProcessRef,
    Selection,
    Table,
    markers_in,
)

SWEEP_WAIT_SECONDS = 5.0  # A process stuck in the kernel outlasts even SIGKILL.
SWEEP_RETRY_SECONDS = 0.001


class _Started(NamedTuple):
    marker: str
    process: subprocess.Popen[bytes]
    temp_folder: str
    has_keeper: bool  # bubblewrap's own process, which outlasts the command.


class SystemProcesses:
    def __init__(self, table: Table | None = None) -> None:
        self._table = table or native_table()
        self._started: list[_Started] = []

    @property
    def pid(self) -> int:
        return os.getpid()

    def find(self, program: str) -> str | None:
        return _which(program, None)

    def sandbox_problem(self) -> str | None:
        return confinement.sandbox_problem()

    def new_session_id(self) -> str:
        import uuid

        return str(uuid.uuid4())

    def spawn(self, command: Command) -> Child:
        env = _environment(command)
        argv = _argv(command, env)
        temp_folder = ""
        if command.confinement:
            argv, env, temp_folder = confinement.confine(
                argv, command.cwd, env, command.confinement
            )
        with ExitStack() as files:
            stdin = files.enter_context(open(command.stdin or os.devnull, "rb"))
            stdout = files.enter_context(_fresh(command.stdout))
            stderr = files.enter_context(_fresh(command.stderr)) if command.stderr else stdout
            try:
                process = self._table.start(
                    argv,
                    command.marker,
                    cwd=command.cwd,
                    env=env,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                )
            except ValueError as error:  # A NUL in a row's check, for one.
                raise OSError(errno.EINVAL, str(error)) from error
        has_keeper = bool(command.confinement) and sys.platform == "linux"
        self._started.append(_Started(command.marker, process, temp_folder, has_keeper))
        group = isinstance(command.argv, str) or command.confinement is not None
        return OwnChild(self._table, process, group)

    def adopt(self, identity: str) -> Child | None:
        wanted = Identity.parse(identity)
        entry = self._table.find(wanted.pid) if wanted else None
        if wanted and entry and entry.birth == wanted.birth and entry.is_alive():
            return AdoptedChild(self._table, wanted, entry)
        return None

    def kill_tree(self, prefix: str, spare: Collection[str] = ()) -> int:
        if not prefix:
            raise ValueError("an empty prefix would sweep every night on this machine")
        selection = Selection(prefix, spare)
        started = {each.process.pid: each.marker for each in self._started}
        killed: dict[int, ProcessRef] = {}
        deadline = time.monotonic() + SWEEP_WAIT_SECONDS
        while time.monotonic() < deadline:
            # Each pass looks again, since a process may fork between being seen and being killed.
            members = map(self._table.find, self._table.members(selection, started) - {self.pid})
            found = [entry for entry in members if entry and entry.is_alive()]
            for entry in found:
                self._table.signal(entry.pid, "kill")
                killed[entry.pid] = entry
            if not found and not any(entry.is_alive() for entry in killed.values()):
                break
            time.sleep(SWEEP_RETRY_SECONDS)
        keepers = sum(each.has_keeper for each in self._started if selection.among([each.marker]))
        self._reap(selection)
        return max(len(killed) - keepers, 0)

    def _reap(self, selection: Selection) -> None:
        for each in list(self._started):
            if each.process.poll() is not None and selection.among([each.marker]):
                self._started.remove(each)
                if each.temp_folder:
                    shutil.rmtree(each.temp_folder, ignore_errors=True)


def native_table() -> Table:
    if sys.platform == "linux":
        from awayrun.system.processes.posix_table import LinuxTable as Native
    elif sys.platform == "win32":
        from awayrun.system.processes.windows_table import WindowsTable as Native
    else:
        from awayrun.system.processes.posix_table import SessionTable as Native
    return Native()


def _which(program: str, path: str | None) -> str | None:
    found = shutil.which(program, path=path)
    return os.path.abspath(found) if found else None


def _environment(command: Command) -> dict[str, str]:
    markers = "\n".join([*markers_in(os.environ.get(MARKERS_VARIABLE, "")), command.marker])
    env = {**os.environ, "PWD": os.path.abspath(command.cwd), **command.env}
    env[MARKERS_VARIABLE] = markers
    return {name: value for name, value in env.items() if value is not None}


def _argv(command: Command, env: dict[str, str]) -> list[str] | str:
    if not isinstance(command.argv, str):
        program, *arguments = command.argv
        return [_which(program, env.get("PATH")) or program, *arguments]
    if sys.platform == "win32":
        return command.argv
    # Bash where there is one, since that is where the agent tried its check.
    if not (bash := shutil.which("bash")):
        return ["/bin/sh", "-c", command.argv]
    # Not always: `grep -q` and `head` stop reading early, which fails whatever writes to them.
    options = ("-o", "pipefail") if only_shows_output(command.argv) else ()
    return [bash, *options, "-c", command.argv]


def _fresh(path: str) -> IO[bytes]:
    os.makedirs(os.path.dirname(path) or os.curdir, exist_ok=True)
    return open(path, "wb")
