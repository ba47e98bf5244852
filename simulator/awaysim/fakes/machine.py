"""What the fake ports of all processes share."""

from collections.abc import Callable
from datetime import tzinfo
from math import inf

from awayrun.ports.processes import Command, Force
from awayrun.ports.workspace import Candidate
from awaysim.fakes.agenda import Agenda
from awaysim.fakes.disk import Disk

FIRST_PID = 1000
EXIT_CODES: dict[Force, int] = {"interrupt": -2, "terminate": -15, "kill": -9}


class Killed(BaseException):
    """kill -9, as the process that suffers it sees it: from each port call, from then on."""


class Process:
    """A child, or one of its orphans."""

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
        path = (to_stderr and self.command.stderr) or self.command.stdout
        if self.machine.disk.free_bytes:
            self.machine.disk.append(path, data)

    def signal(self, force: Force) -> None:
        if self.exit_code is None:
            self.machine.witness.signalled(self, force)
            if self.on_signal:
                self.on_signal(force)
            else:
                self.exit(EXIT_CODES[force])

    def exit(self, code: int) -> None:
        if self.exit_code is None:
            self.exit_code, self.on_signal = code, None
            del self.machine.running[self.pid]
            self.machine.witness.exited(self)


class Witness:
    """Is told what truly happens on the machine. Override what you need."""

    def passed(self, since: float, until: float, awake: bool) -> None:
        """True time is about to pass, and nothing on the machine changes in between."""

    def waiting(self, seconds: float) -> None:
        """The watchdog begins a wait of at most this long."""

    def signalled(self, process: Process, force: Force) -> None: ...

    def exited(self, process: Process) -> None: ...

    def landed(self, candidate: Candidate) -> None:
        """The branch has moved to it."""


Program = Callable[[Process], None]


class Machine:
    def __init__(self, start: float, zone: tzinfo, shell: Program, witness: Witness) -> None:
        self.zone = zone
        self.witness = witness
        self.agenda = Agenda(start, witness.passed)
        self.disk = Disk(self.agenda)
        self.shell = shell
        self.programs: dict[str, Program] = {}  # By absolute path.
        self.running: dict[int, Process] = {}
        self.locks: dict[str, Life] = {}
        self.notices: list[tuple[float, str, str]] = []  # Wall time, title and body.
        self.notice_keys: set[str] = set()
        self.sessions_named = 0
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
        """Comes first in each port call that waits or changes anything.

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
        """Its locks are freed, and its children run on."""
        self.is_over = True
        locks = self.machine.locks
        for path in [path for path, holder in locks.items() if holder is self]:
            del locks[path]
