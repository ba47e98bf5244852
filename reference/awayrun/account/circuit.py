"""The breaker's state file, which the watchdog and every guard share."""

import json
from binascii import crc32
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from awayrun.account.breaker import (
    STATE_VERSION,
    Breaker,
    BreakerSettings,
    corruption_notice,
    notice,
    silence_notice,
)

if TYPE_CHECKING:  # Loading the ports would delay every call of the guard.
    from awayrun.ports import Clock, Files, Locks, Notifier

UNTOLD = "untold"

Result = TypeVar("Result")

_encode = json.JSONEncoder(sort_keys=True).encode


def circuit_file(path: str, account: str) -> str:
    """Return an account's own file, given the path of the first account's."""
    return f"{path.removesuffix('.json')}-{account}.json" if account else path


def read_breaker(files: "Files", path: str, now: float) -> Breaker:
    """Return the breaker as it will stand at `now`, if nothing else changes it."""
    return Breaker(dict(_parse(files.read(path)) or {}), now)


class Circuit:
    def __init__(
        self,
        path: str,
        files: "Files",
        locks: "Locks",
        clock: "Clock",
        notifier: "Notifier",
        settings: BreakerSettings | None = None,
    ) -> None:
        self.path = path
        self.account = path.removesuffix(".json").rpartition("/")[2].partition("circuit-")[2]
        self._files = files
        self._locks = locks
        self._clock = clock
        self._notifier = notifier
        self._settings = settings
        # Called with the state whenever someone else has changed it.
        self.on_news: Callable[[dict[str, Any]], None] | None = None
        self._known: bytes | None = None

    def peek(self) -> Breaker:
        """The breaker as it stands now. Nothing is locked, written or announced."""
        return Breaker(dict(_parse(self._read()) or {}), self._clock.now(), self._settings)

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
            breaker = Breaker(dict(state or {}), self._clock.now(), self._settings)
            result = change(breaker)
            notices = self._notices(breaker, was_corrupt=state is None)
            if state is None and before:
                self._files.write(f"{self.path}.corrupt", before)
            if notices or UNTOLD in breaker.state:
                self._tell(breaker.state, notices)
                before = None
            if (after := _render(breaker.state)) != before:
                self._files.write(self.path, after)
                self._known = after
        return result

    def _read(self) -> bytes | None:
        data = self._files.read(self.path)
        if self.on_news and data != self._known:
            self._known = data
            self.on_news(_parse(data) or {})
        return data

    def _tell(self, state: dict[str, Any], notices: list[tuple[str, str]]) -> None:
        """Notices are saved with the change, so if we are killed the next caller sends them."""
        left = state.pop(UNTOLD, None)
        untold = [each for each in left if _is_keyed_notice(each)] if isinstance(left, list) else []
        stamp = f"{self._clock.now()}/{self._clock.elapsed()}"
        untold += [[*notice, f"{stamp}/{crc32(ascii(notice).encode())}"] for notice in notices]
        self._files.write(self.path, _render(state | {UNTOLD: untold}))
        for title, body, key in untold:
            self._notifier.send(title, body, key)

    def _notices(self, breaker: Breaker, was_corrupt: bool) -> list[tuple[str, str]]:
        if not (was_corrupt or breaker.transitions or breaker.silent_since):
            return []
        zone = self._clock.zone
        notices = [corruption_notice(f"{self.path}.corrupt", self.account)] if was_corrupt else []
        notices += [notice(transition, zone, self.account) for transition in breaker.transitions]
        if breaker.silent_since:
            notices.append(silence_notice(breaker.silent_since, breaker.now, zone))
        return notices


def _is_keyed_notice(value: object) -> bool:
    return isinstance(value, list) and [type(part) for part in value] == [str, str, str]


def _render(state: dict[str, Any]) -> bytes:
    return (_encode({"version": STATE_VERSION} | state) + "\n").encode()


@lru_cache(maxsize=1)
def _parse(data: bytes | None) -> dict[str, Any] | None:
    """None if the file is corrupt. Copy the result before changing it."""
    try:
        state = {} if data is None else json.loads(data)
    except (ValueError, RecursionError):
        return None
    return state if isinstance(state, dict) else None
