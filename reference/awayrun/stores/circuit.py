"""The breaker's state file, which the watchdog and every guard share."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from awayrun.core.breaker import Breaker, Patience
from awayrun.ports.machine import Clock, Files, Locks, Notifier
from awayrun.stores.layout import STATE_FILE as STATE_FILE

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
        # Called with the state whenever someone else has changed it.
        self.on_news: Callable[[dict[str, Any]], None] | None = None
        self._known: bytes | None = None

    def peek(self) -> Breaker:
        """The breaker as it stands now. Nothing is locked, written or announced."""
        return Breaker(_parse(self._read()) or {}, self._clock.now(), self._patience)

    def current(self) -> Breaker:
        """Like `peek`, but a hold that has run out is closed for everyone, and announced."""
        breaker = self.peek()
        return self.update(lambda locked: locked) if breaker.transitions else breaker

    def is_corrupt(self) -> bool:
        return _parse(self._files.read(self.path)) is None

    def update(self, change: Callable[[Breaker], Result]) -> Result:
        with self._locks.exclusive(f"{self.path}.lock"):
            before = self._read()
            state = _parse(before)
            breaker = Breaker(state or {}, self._clock.now(), self._patience)
            result = change(breaker)
            after = (json.dumps({"version": 1} | breaker.state, sort_keys=True) + "\n").encode()
            if state is None and before:
                self._files.write(f"{self.path}.corrupt", before)
            if after != before:
                self._files.write(self.path, after)
                self._known = after
        if state is None:
            self._notifier.send(
                "claude-quota-guard: the breaker's state was unreadable",
                f"It starts afresh, closed. The old file is kept as {self.path}.corrupt",
            )
        if breaker.transitions or breaker.silent_since:
            self._announce(breaker)
        return result

    def _read(self) -> bytes | None:
        data = self._files.read(self.path)
        if self.on_news and data != self._known:
            self._known = data
            self.on_news(_parse(data) or {})
        return data

    def _announce(self, breaker: Breaker) -> None:
        from awayrun.core.notices import notice, silence_notice

        zone = self._clock.zone
        for transition in breaker.transitions:
            self._notifier.send(*notice(transition, zone))
        if breaker.silent_since:
            self._notifier.send(*silence_notice(breaker.silent_since, breaker.now, zone))


def _parse(data: bytes | None) -> dict[str, Any] | None:
    """None if the file is corrupt."""
    try:
        state = {} if data is None else json.loads(data)
    except (ValueError, RecursionError):
        return None
    return state if isinstance(state, dict) else None
