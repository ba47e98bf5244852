"""What the books tell the invariants and the score."""

from collections.abc import Mapping
from datetime import tzinfo
from typing import TYPE_CHECKING, Literal, NamedTuple

from awayrun.core.queue.row import Row
from awayrun.core.text.times import format_moment
from awayrun.ports.workspace import Candidate
from awaysim.claude.actions import Spend
from awaysim.claude.run import Run
from awaysim.fakes.machine import Process
from awaysim.memory.jobs import MARKER
from awaysim.scenario.model import Event
from awaysim.scenario.shell import Effect

if TYPE_CHECKING:
    from awaysim.sweep.books import Books

Author = Literal["watchdog", "agent", "operator"]
ACCOUNTS_FAULT = ("limit", "transient", "auth", "billing")
GOES_TO_CHECK = ("ok", "max_turns", "context")


class Violation(NamedTuple):
    invariant: str
    detail: str
    at: float  # Wall time.

    def describe(self, zone: tzinfo) -> str:
        return f"violates “{self.invariant}” at {format_moment(self.at, zone)}: {self.detail}"


class Agent:
    """One process of claude, as it truly went. Times are seconds that the machine was awake."""

    is_signalled = False
    is_timed_out = False  # When it was first signalled, it had overrun its lease or been silent.
    is_unheard = False  # Some of its output was lost, or was not the usual stream.
    is_on_overage = False

    def __init__(self, process: Process, run: Run, awake: float) -> None:
        self.process, self.run, self.launch = process, run, run.launch
        self.role = run.launch.role
        self.is_nights = process.command.marker != MARKER
        self.row = run.row.id if run.row else run.launch.subject if self.is_nights else ""
        self.started = self.heard = awake
        self.is_unheard = run.plan.step.stdout is not None

    @property
    def has_failed(self) -> bool:
        """By its own fault, so that it counts toward FAIL_MAX."""
        if self.run.ending in ("budget", "killed", "error"):
            return True
        return self.run.ending not in GOES_TO_CHECK and self.is_timed_out

    @property
    def unsure_usd(self) -> float:
        """Spend that it never reported, and that the watchdog can at best estimate."""
        is_reported = self.run.ending not in ("", "killed", "hang") and not self.is_unheard
        return 0 if is_reported else self.run.spent_usd


class Shell(NamedTuple):
    line: str
    folder: str
    files: Mapping[str, str]
    effect: Effect


class Listener:
    """Override what you need."""

    def __init__(self, books: "Books") -> None:
        self.books = books
        self.world = books.world
        self.settings = books.world.settings

    def passing(self, since: float, until: float) -> None:
        """True time is about to pass on a machine that is awake."""

    def launched(self, agent: Agent) -> None: ...

    def spent(self, agent: Agent, spend: Spend) -> None: ...

    def edited(self, agent: Agent, path: str, text: str | None) -> None: ...

    def ended(self, agent: Agent) -> None: ...

    def passed(self, shell: Shell) -> None:
        """It has exited 0."""

    def landed(self, row_id: str, candidate: Candidate) -> None:
        """`row_id` is empty for a revert."""

    def row_changed(self, before: Row | None, after: Row | None, author: Author) -> None: ...

    def reported(self, report: str) -> None: ...

    def happened(self, event: Event) -> None: ...

    def finished(self) -> None: ...


class Invariant(Listener):
    name: str

    def fail(self, detail: str) -> None:
        self.books.violations.append(Violation(self.name, detail, self.world.wall_time))
