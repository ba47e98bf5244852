"""The simulated machine, which the fake ports of all processes share.

It has an `Agenda` for virtual time, a `Disk` in dictionaries, and child processes. A `Life` is one
process that runs deployed code on it.
"""

import errno
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import tzinfo
from heapq import heapify, heappop, heappush
from math import inf
from typing import NamedTuple

from awayrun.ports import Candidate, Command, Force

USUAL_FREE_BYTES = 100 * 2**30
FIRST_PID = 1000
EXIT_CODES: dict[Force, int] = {"interrupt": -2, "terminate": -15, "kill": -9}


class Agenda:
    """Virtual time, which moves only by jumping to the next thing that is due."""

    def __init__(self, start: float, on_passing: Callable[[float, float, bool], None]) -> None:
        """Start the clock. `on_passing` gets each stretch of time, and whether the machine was
        awake.
        """
        self.now = start  # This is the true time, in epoch seconds.
        self.skew = 0.0  # The machine's wall clock is ahead by this much.
        self.origin = start  # Elapsed time counts from here, so a suspend moves it on.
        self.jumps = 0  # This counts the suspends and the steps of the wall clock.
        self._on_passing = on_passing
        self._due: list[tuple[float, int, bool, Callable[[], None]]] = []
        self._entries = 0

    def at(self, when: float, action: Callable[[], None]) -> None:
        """Schedule an action for a true time. After a suspend, it runs on waking."""
        self._entries += 1
        heappush(self._due, (when, self._entries, False, action))

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        """Schedule an action after a delay, in which time spent suspended does not count."""
        if seconds < inf:
            self._entries += 1
            heappush(self._due, (self.now + seconds, self._entries, True, action))

    def step(self, limit: float) -> bool:
        """Do the next thing that is due by `limit`. If there is none, go there and return False."""
        due = self._due
        found = bool(due) and due[0][0] <= max(limit, self.now)
        when = due[0][0] if found else limit
        if when > self.now:
            self._on_passing(self.now, when, True)
            self.now = when
        if found:
            heappop(due)[3]()
        return found

    def wait(self, limits: Iterator[float]) -> None:
        """Let things happen until `limits` ends, or the time that it last gave has come.

        It is asked again after each thing that happens.
        """
        for limit in limits:
            if not self.step(limit):
                return

    def suspend(self, seconds: float) -> None:
        self._on_passing(self.now, self.now + seconds, False)
        self._due[:] = [
            (when + seconds * pauses, number, pauses, action)
            for when, number, pauses, action in self._due
        ]
        heapify(self._due)
        self.now += seconds
        self.origin += seconds
        self.jumps += 1

    def step_clock(self, seconds: float) -> None:
        self.skew += seconds
        self.jumps += 1


class Disk:
    """A file system in dictionaries, with no faults. `MemoryFiles` is one process's view of it."""

    def __init__(self, agenda: Agenda) -> None:
        self.files: dict[str, bytes | bytearray] = {}
        self.folders: dict[str, set[str]] = {"": set()}
        self.changes = 0
        # Each path has the count of `changes` and the wall time at its last change or removal.
        self.stamps: dict[str, tuple[int, float]] = {}
        self.on_append: dict[str, Callable[[bytes], None]] = {}
        self.on_write: dict[str, Callable[[object], None]] = {}  # Each is called with the author.
        self.free_bytes = USUAL_FREE_BYTES
        # Each fault that is in force or pending has a kind, and the ending of the paths that it
        # hits.
        self.faults: list[tuple[str, str]] = []
        self._agenda = agenda

    def read(self, path: str) -> bytes:
        """Return the file's content, which is empty if there is no such file."""
        return bytes(self.files.get(path, b""))

    def write(self, path: str, data: bytes, author: object = None) -> None:
        """Write a file. `author` is a Life, a Process, or None for the operator."""
        if path not in self.files:
            self._enter(path)
        self.files[path] = data
        self._stamp(path)
        if path in self.on_write:
            self.on_write[path](author)

    def append(self, path: str, data: bytes) -> None:
        content = self.files.get(path)
        if content is None:
            self._enter(path)
        if not isinstance(content, bytearray):
            content = self.files[path] = bytearray(content or b"")
        content += data
        self._stamp(path)
        if path in self.on_append:
            self.on_append[path](data)

    def make_folder(self, path: str) -> bool:
        if path in self.folders or path in self.files:
            return False
        self._enter(path)
        self.folders[path] = set()
        self._stamp(path)
        return True

    def remove(self, path: str) -> None:
        if path in self.folders:
            for name in list(self.folders[path]):
                self.remove(f"{path}/{name}")
            del self.folders[path]
        elif self.files.pop(path, None) is None:
            return
        parent, _, name = path.rpartition("/")
        self.folders[parent].remove(name)
        self._stamp(parent)
        self._stamp(path)

    def texts_under(self, folder: str) -> dict[str, str]:
        """Return the text of each file under the folder, by its relative path."""
        texts = {}
        for name in sorted(self.folders.get(folder, ())):
            if (path := f"{folder}/{name}") in self.files:
                texts[name] = self.files[path].decode(errors="replace")
            else:
                texts |= {f"{name}/{rest}": text for rest, text in self.texts_under(path).items()}
        return texts

    def _enter(self, path: str) -> None:
        parent, _, name = path.rpartition("/")
        if path in self.folders:
            raise IsADirectoryError(errno.EISDIR, "Is a directory", path)
        if parent not in self.folders and not self.make_folder(parent):
            raise NotADirectoryError(errno.ENOTDIR, "Not a directory", path)
        self.folders[parent].add(name)
        self._stamp(parent)

    def _stamp(self, path: str) -> None:
        self.changes += 1
        self.stamps[path] = self.changes, self._agenda.now + self._agenda.skew


class Killed(BaseException):
    """Is raised by every port call of a process that has been killed."""


class Process:
    """A child process, or an orphan that one has left."""

    exit_code: int | None = None
    # A program sets this to handle signals itself.
    on_signal: Callable[[Force], None] | None = None

    def __init__(self, machine: "Machine", command: Command) -> None:
        self.machine = machine
        self.command = command
        self.pid = machine.new_pid()
        self.started_at = machine.agenda.now
        machine.running[self.pid] = self

    def print(self, data: bytes, to_stderr: bool = False) -> None:
        self.append((to_stderr and self.command.stderr) or self.command.stdout, data)

    def append(self, path: str, data: bytes) -> None:
        if self.machine.disk.free_bytes:
            self.machine.disk.append(path, data)

    def signal(self, force: Force) -> None:
        if self.exit_code is None:
            self.machine.hooks.signalled(self, force)
            if self.on_signal:
                self.on_signal(force)
            else:
                self.exit(EXIT_CODES[force])

    def exit(self, code: int) -> None:
        if self.exit_code is None:
            self.exit_code, self.on_signal = code, None
            del self.machine.running[self.pid]
            self.machine.hooks.exited(self)


class MachineHooks:
    """Is told what truly happens on the machine. Override the hooks that you need."""

    def passed(self, since: float, until: float, awake: bool) -> None:
        """True time is about to pass, and nothing on the machine changes in between."""

    def waiting(self, seconds: float) -> None:
        """The watchdog begins a wait of at most this long."""

    def signalled(self, process: Process, force: Force) -> None: ...

    def exited(self, process: Process) -> None: ...

    def landed(self, candidate: Candidate) -> None:
        """The branch has moved to this candidate."""


Program = Callable[[Process], None]


class Shared(NamedTuple):
    """What all the nights on one machine have in common."""

    agenda: Agenda
    disk: Disk
    locks: dict[str, "Life"]


class Machine:
    """A machine as one night sees it. Its processes are the night's own."""

    def __init__(
        self,
        start: float,
        zone: tzinfo,
        shell: Program,
        hooks: MachineHooks,
        shared: Shared | None = None,
    ) -> None:
        self.zone = zone
        self.hooks = hooks
        if not shared:
            agenda = Agenda(start, hooks.passed)
            shared = Shared(agenda, Disk(agenda), {})
        self.agenda, self.disk, self.locks = shared
        self.shell = shell
        self.programs: dict[str, Program] = {}  # The keys are absolute paths.
        self.running: dict[int, Process] = {}
        self.notices: list[tuple[float, str, str]] = []  # Each has a wall time, a title and a body.
        self.notice_keys: set[str] = set()
        self.sessions_named = 0
        self.spare_cores = 8.0
        self.environment: Mapping[str, str] = {}
        self.answer: Callable[[Sequence[str]], bytes] = lambda argv: b""  # It serves `ask`.
        self.operations = 0
        self.alarm: float = inf  # `on_alarm` is called before this operation and each later one.
        self.on_alarm: Callable[[], None] = lambda: None
        self._last_pid = FIRST_PID

    def new_pid(self) -> int:
        self._last_pid += 1
        return self._last_pid


class Life:
    """One process that runs deployed code through fake ports."""

    is_over = False
    shutting_down = False

    def __init__(self, machine: Machine, is_watchdog: bool = True) -> None:
        self.machine = machine
        self.pid = machine.new_pid()
        self.is_watchdog = is_watchdog  # Only its calls are counted, and only it dies of faults.

    def operate(self) -> None:
        """Count a port call that waits or changes anything, and raise Killed if the process is
        dead.

        A kill before any other call would leave the same world as one before the next of these.
        """
        if self.is_watchdog and not self.is_over:
            machine = self.machine
            machine.operations += 1
            if machine.operations >= machine.alarm:
                machine.on_alarm()
        if self.is_over:
            raise Killed

    def end(self) -> None:
        """End the process. Its locks are freed, and its children run on."""
        self.is_over = True
        locks = self.machine.locks
        for path in [path for path, holder in locks.items() if holder is self]:
            del locks[path]
