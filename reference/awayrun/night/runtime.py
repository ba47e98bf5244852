"""What every part of the watchdog runs on: the ports, the journal, and cooperative tasks.

One thread runs the whole night. Each launch or check is a *task*: a generator that yields a `Wake`
whenever it must wait. The loop sleeps until a child ends, a watched file changes or a deadline
comes, and then lets every task go on.
"""

import errno
from binascii import crc32
from collections.abc import Callable, Generator
from math import inf
from typing import NamedTuple, TypeVar

from awayrun.config.settings import Places, Settings
from awayrun.night.events import Swept
from awayrun.night.journal import Journal, Log
from awayrun.night.limits import ENDING_SECONDS
from awayrun.night.merge_queue import MergeQueue
from awayrun.night.screening import known_secrets
from awayrun.outcomes import Cause
from awayrun.ports import Child, Force, Ports, Waiter

LEAST_FREE_BYTES = 50 << 20
# Each signal, and the seconds that the child gets after it. Only SIGINT makes an agent report cost.
ESCALATION: tuple[tuple[Force, float], ...] = (("interrupt", 3), ("terminate", 1), ("kill", 5))


class Wake(NamedTuple):
    """When a task wants to go on. It may be woken sooner."""

    seconds: float
    child: Child | None = None
    paths: tuple[str, ...] = ()
    other: "Wake | None" = None  # That of a task which runs together with this one.


Value = TypeVar("Value")
Task = Generator[Wake, None, Value]


class Tasks:
    """The tasks that are running, each with its lane. A task that needs no lane has 0."""

    def __init__(self, waiter: Waiter) -> None:
        self._waiter = waiter
        self._running: dict[Task[None], tuple[int, Wake]] = {}

    def __len__(self) -> int:
        return len(self._running)

    @property
    def lanes(self) -> list[int]:
        return [lane for lane, _ in self._running.values()]

    def start(self, task: Task[None], lane: int = 0) -> None:
        if wake := next(task, None):
            self._running[task] = lane, wake

    def advance(self) -> None:
        for task, (lane, _) in list(self._running.items()):
            if wake := next(task, None):
                self._running[task] = lane, wake
            else:
                del self._running[task]

    def wait(self, seconds: float, paths: tuple[str, ...]) -> None:
        """Sleep until any task is due, or for `seconds`, or until one of the files changes."""
        wakes = [wake for _, wake in self._running.values()]
        wakes += [wake.other for wake in wakes if wake.other]
        seconds = min([seconds, *[wake.seconds for wake in wakes]])
        children = [wake.child for wake in wakes if wake.child]
        self._waiter.wait(max(seconds, 0), children, [*paths, *[p for w in wakes for p in w.paths]])


def together(*tasks: Task[object]) -> Task[None]:
    """Run two tasks side by side, as one task that ends when both have."""
    while wakes := [wake for task in tasks if (wake := next(task, None))]:
        yield wakes[0]._replace(other=wakes[1]) if len(wakes) > 1 else wakes[0]


def marker_prefix(settings: Settings) -> str:
    """Return the start of the marker that every process of this night carries."""
    return f"{settings.scratch}#"


class Runtime:
    """The ports and the journal of one watchdog, and its reasons to stop."""

    def __init__(self, settings: Settings, ports: Ports, log: Log) -> None:
        self.settings, self.places, self.log = settings, Places(settings), log
        self.clock, self.files, self.notifier = ports.clock, ports.files, ports.notifier
        self.processes, self.waiter, self.workspace = ports.processes, ports.waiter, ports.workspace
        self.journal = Journal(self.files, self.clock, self.places, log)
        self.state = self.journal.state
        # Whatever an agent or a command says is masked before it is journalled.
        self.secrets = known_secrets(settings, ports.variables, self.files)
        self.merge_queue = MergeQueue(self.wake)
        self.has_news = False  # A waiting task may go on without any news from outside.
        self.halt: Cause | None = None  # Why everything that runs must end now.
        self.refusal = ""  # Why the night's worktree can no longer be used.
        self._notified: dict[str, int] = {}

    def wake(self) -> None:
        self.has_news = True

    def look_for_halt(self) -> None:
        if self.waiter.shutting_down:
            self.halt = "shutdown"
        elif self.seconds_to_halt() <= 0:
            self.halt = "hard stop"
        elif self.files.modified_at(self.places.stop_now) is not None:
            self.halt = "operator"

    def seconds_to_halt(self) -> float:
        return self.settings.stop_at - ENDING_SECONDS - self.clock.now()

    def is_stopped(self) -> bool:
        return self.files.modified_at(self.places.stop) is not None

    def is_refused(self) -> bool:
        self.refusal = self.refusal or self.workspace.refusal() or ""
        return bool(self.refusal)

    def is_disk_full(self) -> bool:
        return self.files.free_bytes(self.settings.scratch) < LEAST_FREE_BYTES

    def raise_if_disk_is_full(self) -> None:
        """Call this before blaming a row for a failure, since a full disk is never its fault."""
        if self.is_disk_full():
            raise OSError(errno.ENOSPC, "the disk is full", self.settings.scratch)

    def notify(self, title: str, body: str, subject: str) -> None:
        """Send a notification. If a crash brings us here again, the same subject is sent once."""
        state = self.state
        digest = crc32(ascii((self.settings.scratch, state.closing, subject)).encode())
        self.notifier.send(title, body, f"{state.started_at}/{state.iteration}/{digest}")

    def notify_of_pause(self, trouble: str, advice: str) -> None:
        """Tell of a trouble once, and again only after the night has launched something."""
        if self._notified.get(trouble) != self.state.iteration:
            self._notified[trouble] = self.state.iteration
            self.notifier.send(f"awayrun: paused, {trouble}", advice)

    def marker(self, name: str) -> str:
        # The marker ends in a delimiter, so that ending iter-100's processes spares iter-1000's.
        return f"{marker_prefix(self.settings)}{name}#"

    def supervise(
        self,
        child: Child,
        marker: str,
        seconds_left: Callable[[], float],
        outputs: Callable[[], tuple[str, ...]] = tuple,
    ) -> Task[None]:
        """Wait for a child, end it once `seconds_left` returns 0, and kill what it left behind."""
        while child.is_running():
            if (seconds := seconds_left()) <= 0:
                yield from self._end(child)
                break
            yield Wake(seconds, child, outputs())
        self.kill_leftovers(marker)

    def kill_leftovers(self, prefix: str, spare: tuple[str, ...] = ()) -> None:
        if count := self.processes.kill_tree(prefix, spare):
            self.journal.append(Swept(count))

    def _end(self, child: Child) -> Task[None]:
        for force, seconds in ESCALATION:
            child.signal(force)
            deadline, left = self.clock.elapsed() + seconds, inf
            while left > 0:
                if not child.is_running():
                    return
                if (left := deadline - self.clock.elapsed()) > 0:
                    yield Wake(left, child)
