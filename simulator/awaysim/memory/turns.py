"""An agenda on which several watchdogs wait at once.

A watchdog blocks, so each needs a thread. Only one thread runs at a time, and the agenda chooses
which, so every run gives the same result.
"""

from collections.abc import Callable, Iterator
from threading import Semaphore, Thread

from awaysim.fakes.machine import Agenda


class _Task:
    def __init__(self) -> None:
        self.limits: Iterator[float] = iter(())
        self.turn = Semaphore(0)


class TurnTakingAgenda(Agenda):
    def __init__(self, start: float, on_passing: Callable[[float, float, bool], None]) -> None:
        super().__init__(start, on_passing)
        self._tasks: list[_Task] = []
        self._current = _Task()
        self._turn_over = Semaphore(0)
        self._error: BaseException | None = None

    def start(self, work: Callable[[], None]) -> None:
        """Add work that may call `wait`. It begins at the next turn."""
        task = _Task()

        def run() -> None:
            task.turn.acquire()
            try:
                work()
            except BaseException as error:
                self._error = error
            self._tasks.remove(task)
            self._turn_over.release()

        self._tasks.append(task)
        Thread(target=run, daemon=True).start()

    def wait(self, limits: Iterator[float]) -> None:
        task, task.limits = self._current, limits
        self._turn_over.release()
        task.turn.acquire()

    def run(self, until: float) -> None:
        """Go on until that time has come and all work is done."""
        while self._tasks or self.now < until:
            if task := self._step_to_turn(until):
                self._current = task
                task.turn.release()
                self._turn_over.acquire()
                if self._error:
                    raise self._error

    def _step_to_turn(self, until: float) -> _Task | None:
        """Return a task whose wait is over, or else do the next thing that is due."""
        first, soonest = None, until
        for task in self._tasks:
            if (limit := next(task.limits, None)) is None:
                return task
            if not first or limit < soonest:
                first, soonest = task, limit
        return None if self.step(soonest) else first
