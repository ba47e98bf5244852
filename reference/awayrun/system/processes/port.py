"""The real Processes port: starts children, adopts those of an earlier watchdog, kills trees."""

import errno
import os
import shutil
import stat
import subprocess
import sys
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from subprocess import Popen
from typing import IO, NamedTuple

from awayrun.errors import OperatorError
from awayrun.ports import Child, Command, Confinement, Force, Sandbox
from awayrun.project.pipelines import bash_arguments
from awayrun.system.confinement import confine, sandbox_problem
from awayrun.system.processes.marks import MARKERS_VARIABLE, Stamping, marker_variable
from awayrun.system.processes.table import ProcessRef, Selection, Table
from awayrun.system.visibility import sandbox_for

KILL_WAIT_SECONDS = 5.0  # A process stuck in the kernel outlasts even SIGKILL.
KILL_RETRY_SECONDS = 0.001
ANSWER_SECONDS = 20


class _Started(NamedTuple):
    marker: str
    process: subprocess.Popen[bytes]
    temp_folder: str
    has_keeper: bool  # bubblewrap leaves a process of its own, which outlasts the command.


class SystemProcesses:
    def __init__(self, table: Table | None = None) -> None:
        self._table = table or native_table()
        self._started: list[_Started] = []

    @property
    def pid(self) -> int:
        return os.getpid()

    @property
    def environment(self) -> Mapping[str, str]:
        return os.environ

    def find(self, program: str) -> str | None:
        return _which(program, None)

    def spare_cores(self) -> float:
        if sys.platform == "win32":  # It has no load average, and no sandbox for more lanes.
            return 0
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        return cores - os.getloadavg()[0]

    def sandbox_problem(self) -> str | None:
        return sandbox_problem()

    def sandbox_for(self, confinement: Confinement, env: Mapping[str, str | None]) -> Sandbox:
        return sandbox_for(confinement, _changed(env))

    def ask(self, argv: Sequence[str], env: Mapping[str, str | None]) -> tuple[int, bytes]:
        try:
            done = subprocess.run(
                [self.find(argv[0]) or argv[0], *argv[1:]],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                cwd=os.path.expanduser("~"),
                env=_changed(env),
                timeout=ANSWER_SECONDS,
                start_new_session=True,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise OperatorError(str(error)) from error
        return done.returncode, done.stdout

    def new_session_id(self) -> str:
        import uuid

        return str(uuid.uuid4())

    def spawn(self, command: Command) -> Child:
        env = _environment(command)
        argv = _argv(command, env)
        for path, target in command.links.items():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.symlink(target, path)
        if command.confinement:
            argv, env, temp_folder = confine(argv, command.cwd, env, command.confinement)
        elif temp_folder := command.temp_folder:
            os.mkdir(temp_folder, stat.S_IRWXU)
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
            except ValueError as error:  # A row's check may hold a NUL, for example.
                raise OSError(errno.EINVAL, str(error)) from error
        has_keeper = bool(command.confinement) and sys.platform == "linux"
        self._started.append(_Started(command.marker, process, temp_folder, has_keeper))
        group = isinstance(command.argv, str) or command.confinement is not None
        return OwnChild(self._table, process, group)

    def adopt(self, identity: str) -> Child | None:
        wanted = Identity.parse(identity)
        ref = self._table.find(wanted.pid) if wanted else None
        if wanted and ref and ref.birth == wanted.birth and ref.is_alive():
            return AdoptedChild(self._table, wanted, ref)
        return None

    def kill_tree(self, prefix: str, spare: Collection[str] = ()) -> int:
        if not prefix:
            raise ValueError("an empty prefix would kill every night on this machine")
        selection = Selection(prefix, spare)
        started = {each.process.pid: each.marker for each in self._started}
        killed: dict[int, ProcessRef] = {}
        deadline = time.monotonic() + KILL_WAIT_SECONDS
        while time.monotonic() < deadline:
            # Each pass looks again, since a process may fork between being seen and being killed.
            members = map(self._table.find, self._table.members(selection, started) - {self.pid})
            found = [ref for ref in members if ref and ref.is_alive()]
            for ref in found:
                self._table.signal(ref.pid, "kill")
                killed[ref.pid] = ref
            if not found and not any(ref.is_alive() for ref in killed.values()):
                break
            time.sleep(KILL_RETRY_SECONDS)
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
    marker = marker_variable(command.marker)
    return _changed({"PWD": os.path.abspath(command.cwd), **command.env, **marker})


def _changed(changes: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in {**os.environ, **changes}.items() if value is not None}


def _argv(command: Command, env: dict[str, str]) -> list[str] | str:
    if not isinstance(command.argv, str):
        program, *arguments = command.argv
        return [_which(program, env.get("PATH")) or program, *arguments]
    if sys.platform == "win32":
        return command.argv
    # Bash is used where there is one, since that is where the agent tried its check.
    if not (bash := shutil.which("bash")):
        return ["/bin/sh", "-c", command.argv]
    return [bash, *bash_arguments(command.argv)]


def _fresh(path: str) -> IO[bytes]:
    os.makedirs(os.path.dirname(path) or os.curdir, exist_ok=True)
    return open(path, "wb")


class Identity(NamedTuple):
    """Names a child in a form that the journal can store, so that it can be adopted later."""

    pid: int
    group: bool  # Signals go to its whole process group, as a shell does not pass them on.
    birth: str

    def __str__(self) -> str:
        return f"{self.pid}:{'group' if self.group else 'alone'}:{self.birth}"

    @classmethod
    def parse(cls, text: str) -> "Identity | None":
        try:
            pid, reach, birth = text.split(":", 2)
            return cls(int(pid), reach == "group", birth) if int(pid) > 0 else None
        except ValueError:
            return None


class _BaseChild:
    def __init__(self, table: Table, identity: Identity) -> None:
        self._table = table
        self._identity = identity

    @property
    def identity(self) -> str:
        return str(self._identity)

    def is_running(self) -> bool:
        raise NotImplementedError

    def signal(self, force: Force) -> None:
        if self.is_running():
            self._table.signal(self._identity.pid, force, self._identity.group)


class OwnChild(_BaseChild):
    def __init__(self, table: Table, process: Popen[bytes], group: bool) -> None:
        ref = table.find(process.pid)
        super().__init__(table, Identity(process.pid, group, ref.birth if ref else ""))
        self._process = process

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def is_running(self) -> bool:
        return self.exit_code is None


class AdoptedChild(_BaseChild):
    def __init__(self, table: Table, identity: Identity, ref: ProcessRef) -> None:
        super().__init__(table, identity)
        self._ref = ref

    @property
    def exit_code(self) -> None:
        return None

    def is_running(self) -> bool:
        return self._ref.is_alive()


def start_detached(
    argv: Sequence[str],
    env: Mapping[str, str],
    cwd: str | None = None,
    output: IO[bytes] | None = None,
) -> "subprocess.Popen[bytes]":
    """Start a process that outlives us, holds none of our pipes and belongs to no tree."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    env = {name: value for name, value in (os.environ | env).items() if name != MARKERS_VARIABLE}
    with Stamping(""):
        return subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=output or subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            cwd=cwd,
            env=env,
            start_new_session=True,
            creationflags=flags,
        )
