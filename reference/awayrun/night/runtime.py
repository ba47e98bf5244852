"""Tasks are generators that yield whenever they must wait, so one thread runs them all."""

from collections.abc import Generator
from math import inf
from typing import NamedTuple, TypeVar

from awayrun.ports.processes import Child, Waiter


class Wake(NamedTuple):
    """When a task wants to go on. It may be woken sooner."""

    seconds: float
    child: Child | None = None
    path: str = ""


Value = TypeVar("Value")
Task = Generator[Wake, None, Value]


class Tasks:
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

    def wait(self, seconds: float = inf, paths: tuple[str, ...] = ()) -> None:
        children, watched = [], list(paths)
        for _, wake in self._running.values():
            seconds = min(seconds, wake.seconds)
            if wake.child:
                children.append(wake.child)
            if wake.path:
                watched.append(wake.path)
        self._waiter.wait(max(seconds, 0), children, watched)


class Turnstile:
    """Lets one task through at a time, in order of arrival."""

    def __init__(self) -> None:
        self._line: list[object] = []
        self.has_moved = False  # A task behind may go on without any news from outside.

    def guard(self, task: Task[Value]) -> Task[Value]:
        self._line.append(task)
        try:
            while self._line[0] is not task:
                yield Wake(inf)
            return (yield from task)
        finally:
            self._line.remove(task)
            self.has_moved = bool(self._line)
