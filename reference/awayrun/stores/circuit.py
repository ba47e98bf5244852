"""The breaker's state file, which the watchdog and every guard share."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from awayrun.core.breaker import Breaker, Patience
from awayrun.ports.machine import Clock, Files, Locks, Notifier

STATE_FILE = ".claude/state/claude-quota-circuit.json"  # Under the home folder.

Result = TypeVar("Result")


class Circuit:
    def __init__(
        self,
        path: str,
        files: Files,
        locks: Locks,
        clock: Clock,
        notifier: Notifier,
        patience: Patience | None = None,
    ) -> None:
        self.path = path
        self._files = files
        self._locks = locks
        self._clock = clock
        self._notifier = notifier
        self._patience = patience

    def peek(self) -> Breaker:
        """The breaker as it stands now. Nothing is locked, written or announced."""
        return Breaker(_parse(self._files.read(self.path)) or {}, self._clock.now(), self._patience)

    def current(self) -> Breaker:
        """Like `peek`, but a hold that has run out is closed for everyone, and announced."""
        breaker = self.peek()
        return self.update(lambda locked: locked) if breaker.transitions else breaker

    def update(self, change: Callable[[Breaker], Result]) -> Result:
        with self._locks.exclusive(f"{self.path}.lock"):
            before = self._files.read(self.path)
            state = _parse(before)
            breaker = Breaker(state or {}, self._clock.now(), self._patience)
            result = change(breaker)
            after = (json.dumps({"version": 1} | breaker.state, sort_keys=True) + "\n").encode()
            if state is None and before:
                self._files.write(f"{self.path}.corrupt", before)
            if after != before:
                self._files.write(self.path, after)
        if state is None:
            self._notifier.send(
                "claude-quota-guard: the breaker's state was unreadable",
                f"It starts afresh, closed. The old file is kept as {self.path}.corrupt",
            )
        if breaker.transitions:
            from awayrun.core.notices import notice

            for transition in breaker.transitions:
                self._notifier.send(*notice(transition, self._clock.zone))
        return result


def _parse(data: bytes | None) -> dict[str, Any] | None:
    """None if the file is corrupt."""
    try:
        state = {} if data is None else json.loads(data)
    except (ValueError, RecursionError):
        return None
    return state if isinstance(state, dict) else None
