"""The fake Processes port."""

import errno
from collections.abc import Collection

from awayrun.ports.processes import Child, Command, Force
from awaysim.fakes.machine import Life, Process

PROGRAM_FOLDER = "/usr/bin"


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
        self._life = life
        self._machine = life.machine

    def find(self, program: str) -> str | None:
        path = program if "/" in program else f"{PROGRAM_FOLDER}/{program}"
        return path if path in self._machine.programs else None

    def sandbox_problem(self) -> str | None:
        return None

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
