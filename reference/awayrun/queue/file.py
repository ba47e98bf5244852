"""A queue on disk, edited under the `queue.lock` protocol that agents follow too."""

from collections.abc import Callable

from awayrun.errors import OperatorError
from awayrun.ports import Clock, Files
from awayrun.queue.reading import MAX_BYTES
from awayrun.queue.table import Queue
from awayrun.text.times import format_moment

DEFAULT_QUEUE = "queue.md"  # Where rows collect until a night is armed.
STALE_AFTER_S = 600
LOCK_WAIT_S = 120
RETRY_PAUSE_S = 0.25
MAX_OWNER_BYTES = 200
MAX_BREAKERS = 100


def read_queue_bytes(files: Files, path: str) -> bytes:
    data = files.read(path, limit=MAX_BYTES + 1)
    if data is None:
        raise OperatorError("there is no such queue file", path)
    return data


class QueueFile:
    def __init__(
        self, files: Files, clock: Clock, path: str, lock_path: str, *, blank: bytes = b""
    ) -> None:
        """`blank`, if given, stands in for a file that is missing or empty."""
        self._files, self._clock, self._blank = files, clock, blank
        self.path, self._lock = path, lock_path
        self._owner_file = f"{lock_path}/owner"
        self._data = b""
        self._queue: Queue | None = None

    def read(self) -> Queue:
        """Return the queue, parsed anew only if its bytes changed. Change it only in an edit."""
        if self._blank:
            data = self._files.read(self.path, limit=MAX_BYTES + 1) or self._blank
        else:
            data = read_queue_bytes(self._files, self.path)
        if self._queue is None or data != self._data:
            self._queue, self._data = Queue.parse(data, self.path, self._clock.zone), data
        return self._queue

    def try_edit(self, owner: str, change: Callable[[Queue], None]) -> bool:
        """Change the queue under its lock. Return False, having written nothing, if it is taken."""
        if not self._take_lock():
            return False
        signature = f"{owner} {format_moment(self._clock.now(), self._clock.zone)}\n".encode()
        is_ours = True
        try:
            self._files.append(self._owner_file, signature)
            queue = self.read()
            self._queue = None
            change(queue)
            data = queue.to_bytes()
            # After a long suspend the lock may have gone stale and been taken.
            is_ours = self._files.read(self._owner_file) == signature
            if is_ours:
                if data != self._data:
                    self._files.write(self.path, data)
                self._queue, self._data = queue, data
        finally:
            if is_ours:
                self._files.remove(self._lock)
        return is_ours

    def edit(self, owner: str, change: Callable[[Queue], None]) -> None:
        for _ in range(int(LOCK_WAIT_S / RETRY_PAUSE_S)):
            if self.try_edit(owner, change):
                return
            self._clock.sleep(RETRY_PAUSE_S)
        raise OperatorError(
            f"the queue is locked by {self.lock_owner() or 'someone who left no name'}; try "
            "again, or delete this folder if its holder is gone",
            self._lock,
        )

    def lock_owner(self) -> str | None:
        """Return `OWNER TIME`, or nothing if the lock has no owner yet, or None if it is free."""
        if self._files.modified_at(self._lock) is None:
            return None
        signature = self._files.read(self._owner_file, limit=MAX_OWNER_BYTES) or b""
        return signature.decode(errors="replace").strip()

    def break_lock(self) -> None:
        """Remove the lock. The caller must know that its holder is dead."""
        self._files.remove(self._lock)

    def _take_lock(self) -> bool:
        if self._files.make_folder(self._lock):
            return True
        made_at = self._files.modified_at(self._lock)
        if made_at is not None and self._is_stale(made_at):
            self._remove_stale_lock(made_at)
            return self._files.make_folder(self._lock)
        return False

    def _remove_stale_lock(self, made_at: float) -> None:
        """Remove the lock, unless another caller is doing so.

        If two did, the slower would remove the new lock that the faster had taken. So each first
        makes a ticket folder. If a ticket's maker has died, the next name is used.
        """
        tickets = []
        for turn in range(MAX_BREAKERS):
            tickets.append(f"{self._lock}.breaking-{made_at:.0f}-{turn}")
            if self._files.make_folder(tickets[-1]):
                if self._files.modified_at(self._lock) == made_at:
                    self._files.remove(self._lock)
                for ticket in tickets:
                    self._files.remove(ticket)
                return
            issued_at = self._files.modified_at(tickets[-1])
            if issued_at is None or not self._is_stale(issued_at):
                return

    def _is_stale(self, made_at: float) -> bool:
        return self._clock.now() - made_at > STALE_AFTER_S
