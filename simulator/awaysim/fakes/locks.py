"""The fake Locks port."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from awaysim.fakes.machine import Life


class MemoryLocks:
    def __init__(self, life: Life) -> None:
        self._life = life
        self._holders = life.machine.locks

    def try_hold(self, path: str) -> bool:
        self._life.operate()
        return self._holders.setdefault(path, self._life) is self._life

    def release(self, path: str) -> None:
        self._life.operate()
        if self._holders.get(path) is self._life:
            del self._holders[path]

    def is_held(self, path: str) -> bool:
        return path in self._holders

    @contextmanager
    def exclusive(self, path: str) -> Iterator[None]:
        self._life.operate()
        # There is one thread, so a holder could not let go while we waited.
        if path in self._holders:
            raise TimeoutError(errno.ETIMEDOUT, "another process holds the lock", path)
        self._holders[path] = self._life
        try:
            yield
        finally:
            if not self._life.is_over:
                del self._holders[path]
