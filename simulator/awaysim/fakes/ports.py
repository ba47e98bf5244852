"""The fake Clock, Waiter, Files, Locks, Notifier and Processes. Time passes only while one waits.

The files can suffer these faults:

| Fault                 | Strikes                      | Leaves                                |
|-----------------------|------------------------------|---------------------------------------|
| `crash_before_rename` | the watchdog's next `write`  | the old file, and the watchdog dead   |
| `tear_append`         | the watchdog's next `append` | half the data, and the watchdog dead  |
| `refuse_replace`      | every `write`                | the old file; raises PermissionError  |
| a full disk           | every change but `remove`    | the old file; raises OSError (ENOSPC) |

Data that was written is never lost or altered afterwards.
"""

import errno
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from operator import methodcaller
from typing import NoReturn

from awayrun.ports import Child, Command, Confinement, Force, Sandbox
from awaysim.fakes.machine import Killed, Life, Process

# The real Waiter polls paths, so it notices a change this much later.
PATH_DELAY_SECONDS = 0.5
# A wait overshoots by more than rounding loses, so that its deadline has surely passed.
OVERSLEEP_SECONDS = 1e-6

_is_running = methodcaller("is_running")
PROGRAM_FOLDER = "/usr/bin"


class MemoryClock:
    def __init__(self, life: Life) -> None:
        self.zone = life.machine.zone
        self._life = life
        self._agenda = life.machine.agenda

    def now(self) -> float:
        return self._agenda.now + self._agenda.skew

    def elapsed(self) -> float:
        return self._agenda.now - self._agenda.origin

    def sleep(self, seconds: float) -> None:
        self._life.operate()
        self._agenda.wait(self._limits(self.elapsed() + seconds + OVERSLEEP_SECONDS))
        if self._life.is_over:
            raise Killed

    def _limits(self, end: float) -> Iterator[float]:
        while not self._life.is_over:
            yield self._agenda.origin + end


class MemoryWaiter:
    def __init__(self, life: Life) -> None:
        self._life = life
        self._machine = life.machine
        self._changes_seen = life.machine.disk.changes
        self._jumps_seen = life.machine.agenda.jumps
        self._told_of_shutdown = False

    @property
    def shutting_down(self) -> bool:
        return self._life.shutting_down

    def wait(self, seconds: float, children: Sequence[Child], paths: Sequence[str]) -> None:
        life, machine, agenda = self._life, self._machine, self._machine.agenda
        jumps = self._jumps_seen
        life.operate()
        machine.hooks.waiting(seconds)
        agenda.wait(self._limits(agenda.now + seconds + OVERSLEEP_SECONDS, jumps, children, paths))
        if life.is_over:
            raise Killed
        self._changes_seen, self._told_of_shutdown = machine.disk.changes, life.shutting_down
        self._jumps_seen = agenda.jumps

    def _limits(
        self, end: float, jumps: int, children: Sequence[Child], paths: Sequence[str]
    ) -> Iterator[float]:
        life, agenda, disk = self._life, self._machine.agenda, self._machine.disk
        checked = self._changes_seen
        while life.shutting_down == self._told_of_shutdown and jumps == agenda.jumps:
            if life.is_over or not all(map(_is_running, children)):
                return
            if checked != disk.changes:
                for path in paths:
                    if path in disk.stamps and disk.stamps[path][0] > checked:
                        end = min(end, agenda.now + PATH_DELAY_SECONDS)
                checked = disk.changes
            yield end


class MemoryFiles:
    def __init__(self, life: Life) -> None:
        self._life = life
        self._disk = life.machine.disk

    def read(self, path: str, offset: int = 0, limit: int = -1) -> bytes | None:
        content = self._disk.files.get(path)
        if content is None:
            if path in self._disk.folders:
                raise IsADirectoryError(errno.EISDIR, "Is a directory", path)
            return None
        if not offset and not 0 <= limit < len(content):
            return bytes(content)
        start = offset if offset >= 0 else max(len(content) + offset, 0)
        return bytes(content[start:] if limit < 0 else content[start : start + limit])

    def write(self, path: str, data: bytes) -> None:
        self._operate(path)
        if self._disk.faults:
            if self._fault("refuse_replace", path):
                raise PermissionError(errno.EACCES, "Permission denied", path)
            if self._life.is_watchdog and (fault := self._fault("crash_before_rename", path)):
                self._die_of(fault)
        self._disk.write(path, data, self._life)

    def append(self, path: str, data: bytes) -> None:
        self._operate(path)
        may_tear = self._disk.faults and self._life.is_watchdog
        if may_tear and (fault := self._fault("tear_append", path)):
            self._disk.append(path, data[: len(data) // 2])
            self._die_of(fault)
        self._disk.append(path, data)

    def modified_at(self, path: str) -> float | None:
        disk = self._disk
        return disk.stamps[path][1] if path in disk.files or path in disk.folders else None

    def names(self, folder: str) -> list[str]:
        return sorted(self._disk.folders.get(folder, ()))

    def matching(self, folder: str, pattern: str) -> list[str]:
        glob = f"{folder}/{pattern.replace('**/', '*')}"
        inside = [path for path in self._disk.files if path.startswith(folder)]
        return sorted(path for path in inside if fnmatchcase(path, glob))

    def make_folder(self, path: str) -> bool:
        self._operate(path)
        return self._disk.make_folder(path)

    def remove(self, path: str) -> None:
        self._life.operate()
        self._disk.remove(path)

    def free_bytes(self, path: str) -> int:
        return self._disk.free_bytes

    def _operate(self, path: str) -> None:
        self._life.operate()
        if not self._disk.free_bytes:
            raise OSError(errno.ENOSPC, "No space left on device", path)

    def _fault(self, kind: str, path: str) -> tuple[str, str] | None:
        faults = self._disk.faults
        return next(
            (fault for fault in faults if fault[0] == kind and path.endswith(fault[1])), None
        )

    def _die_of(self, fault: tuple[str, str]) -> NoReturn:
        self._disk.faults.remove(fault)
        self._life.end()
        raise Killed


class MemoryLocks:
    def __init__(self, life: Life) -> None:
        self._life = life
        self._holders = life.machine.locks

    def try_hold(self, path: str) -> bool:
        self._life.operate()
        return self._holders.setdefault(path, self._life) is self._life

    def release(self, path: str) -> None:
        self._life.operate()
        if self._holders.get(path) is self._life:
            del self._holders[path]

    def is_held(self, path: str) -> bool:
        return path in self._holders

    @contextmanager
    def exclusive(self, path: str) -> Iterator[None]:
        self._life.operate()
        # One process runs at a time, so a holder could not let go while we waited.
        if path in self._holders:
            raise TimeoutError(errno.ETIMEDOUT, "another process holds the lock", path)
        self._holders[path] = self._life
        try:
            yield
        finally:
            if not self._life.is_over:
                del self._holders[path]


class MemoryNotifier:
    def __init__(self, life: Life) -> None:
        self._life = life

    def send(self, title: str, body: str, key: str = "") -> None:
        self._life.operate()
        machine = self._life.machine
        if not key or key not in machine.notice_keys:
            machine.notice_keys.add(key)
            machine.notices.append((machine.agenda.now + machine.agenda.skew, title, body))


class MemoryChild:
    def __init__(self, life: Life, process: Process, adopted: bool = False) -> None:
        self.identity = str(process.pid)
        self._life = life
        self._process = process
        self._adopted = adopted

    @property
    def exit_code(self) -> int | None:
        return None if self._adopted else self._process.exit_code

    def is_running(self) -> bool:
        return self._process.exit_code is None

    def signal(self, force: Force) -> None:
        self._life.operate()
        self._process.signal(force)


class MemoryProcesses:
    def __init__(self, life: Life) -> None:
        self.pid = life.pid
        self.environment = life.machine.environment
        self._life = life
        self._machine = life.machine

    def find(self, program: str) -> str | None:
        path = program if "/" in program else f"{PROGRAM_FOLDER}/{program}"
        return path if path in self._machine.programs else None

    def spare_cores(self) -> float:
        return self._machine.spare_cores

    def sandbox_problem(self) -> str | None:
        return None

    def sandbox_for(self, confinement: Confinement, env: Mapping[str, str | None]) -> Sandbox:
        return Sandbox(confinement.writable, confinement.reach)

    def ask(self, argv: Sequence[str], env: Mapping[str, str | None]) -> tuple[int, bytes]:
        return 0, self._machine.answer(argv)

    def new_session_id(self) -> str:
        self._machine.sessions_named += 1
        return f"00000000-0000-4000-8000-{self._machine.sessions_named:012x}"

    def spawn(self, command: Command) -> Child:
        self._life.operate()
        machine, disk = self._machine, self._machine.disk
        if command.stdin and command.stdin not in disk.files:
            raise _missing(command.stdin)
        for path in filter(None, (command.stdout, command.stderr)):
            disk.write(path, b"")
        if command.cwd not in disk.folders:
            raise _missing(command.cwd)
        if isinstance(command.argv, str):
            program = machine.shell
        elif found := self.find(command.argv[0]):
            program = machine.programs[found]
        else:
            raise _missing(command.argv[0])
        process = Process(machine, command)
        program(process)
        return MemoryChild(self._life, process)

    def adopt(self, identity: str) -> Child | None:
        process = self._machine.running.get(int(identity)) if identity.isdecimal() else None
        return MemoryChild(self._life, process, adopted=True) if process else None

    def kill_tree(self, prefix: str, spare: Collection[str] = ()) -> int:
        if not prefix:
            raise ValueError("an empty prefix would sweep every night on this machine")
        self._life.operate()
        found = [
            process
            for process in self._machine.running.values()
            if process.command.marker.startswith(prefix) and process.command.marker not in spare
        ]
        for process in found:
            process.signal("kill")
        return len(found)


def _missing(path: str) -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, "No such file or directory", path)
