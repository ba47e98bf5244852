"""Time, files, locks and notifications."""

from contextlib import AbstractContextManager
from datetime import tzinfo
from typing import Protocol


class Clock(Protocol):
    @property
    def zone(self) -> tzinfo: ...

    def now(self) -> float:
        """Wall time in epoch seconds. It may jump either way."""

    def elapsed(self) -> float:
        """Seconds from an origin that all processes share until the machine restarts. It never
        jumps, and stands still while suspended."""

    def sleep(self, seconds: float) -> None:
        """A short pause, such as between two tries for a lock."""


class Files(Protocol):
    """Any method may raise OSError, as on a full disk."""

    def read(self, path: str, offset: int = 0, limit: int = -1) -> bytes | None:
        """None if there is no such file. A negative offset counts from the end."""

    def write(self, path: str, data: bytes) -> None:
        """Replace the file whole or not at all, making its folders."""

    def append(self, path: str, data: bytes) -> None:
        """Makes the file and its folders. A crash may leave only the start of `data`."""

    def modified_at(self, path: str) -> float | None:
        """Of a file or folder. None if there is none."""

    def names(self, folder: str) -> list[str]:
        """Sorted. Empty if there is no such folder."""

    def make_folder(self, path: str) -> bool:
        """Atomic. False if it was there already."""

    def remove(self, path: str) -> None:
        """A file or a whole folder, if it is there."""

    def free_bytes(self, path: str) -> int: ...


class Locks(Protocol):
    """Kernel locks: they end with their process, and children do not inherit them."""

    def try_hold(self, path: str) -> bool:
        """Take the lock until `release` or exit. False if another process has it."""

    def release(self, path: str) -> None: ...

    def is_held(self, path: str) -> bool:
        """Asking never makes another process's `try_hold` fail."""

    def exclusive(self, path: str) -> AbstractContextManager[object]:
        """Wait for the lock (`flock` on POSIX). TimeoutError after a few seconds."""


class Notifier(Protocol):
    def send(self, title: str, body: str, key: str = "") -> None:
        """Returns at once and never raises. What cannot be delivered is kept and retried.

        A message with the `key` (one word) of an earlier one is that message, and is sent once.
        """
