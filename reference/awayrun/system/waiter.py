"""The real Waiter port, and the clock and waiter with which a dry run skips its sleeps."""

import os
import select
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from awayrun.ports import Child, Clock
from awayrun.system.clock import SystemClock
from awayrun.system.processes.port import Identity

# We poll when the kernel cannot report an exit, as without pidfd_open.
UNWATCHED_POLL_SECONDS = 0.05

if sys.platform == "win32":
    import _winapi

    class ExitWatch(ExitStack):
        def __init__(self, pids: Sequence[int]) -> None:
            super().__init__()
            self._handles: list[int] = []
            for pid in pids:
                with suppress(OSError):
                    self._handles.append(_winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid))
                    self.callback(_winapi.CloseHandle, self._handles[-1])
            self.is_complete = len(self._handles) == len(pids)

        def sleep(self, seconds: float) -> bool:
            """Sleep until a process exits or the time is up, and return whether one exited."""
            if not self._handles:
                time.sleep(seconds)
                return False
            woken_by = _winapi.WaitForMultipleObjects(self._handles, False, int(seconds * 1000) + 1)
            return woken_by != _winapi.WAIT_TIMEOUT

        def interrupt(self) -> None:
            """Do nothing: Windows runs a signal's handler only between two sleeps."""

else:

    class ExitWatch(ExitStack):
        def __init__(self, pids: Sequence[int]) -> None:
            super().__init__()
            alarm, self._bell = os.pipe()
            self.callback(os.close, alarm)
            self.callback(os.close, self._bell)
            self._descriptors = [alarm]
            for pid in pids:
                with suppress(OSError, AttributeError):
                    self._descriptors.append(self._readable_at_exit(pid))
            self.is_complete = len(self._descriptors) == len(pids) + 1

        def sleep(self, seconds: float) -> bool:
            """Sleep until the time is up, or return True sooner on an exit or `interrupt`."""
            return bool(select.select(self._descriptors, [], [], seconds)[0])

        def interrupt(self) -> None:
            os.write(self._bell, b"!")

        def _readable_at_exit(self, pid: int) -> int:
            if sys.platform == "linux":
                descriptor = os.pidfd_open(pid)
                self.callback(os.close, descriptor)
            else:
                queue = select.kqueue()
                self.callback(queue.close)
                event = select.kevent(pid, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT)
                queue.control([event], 0)
                descriptor = queue.fileno()
            return descriptor


POLL_SECONDS = 0.5
# Other lanes start on a child's first output, so a new and empty file is looked at more often.
EAGER_POLL_SECONDS = 0.05
EAGER_FOR_SECONDS = 5.0
CLOCK_STEP_SECONDS = 1.0
WATCH_CHILDREN_SECONDS = 1.0  # The watchdog looks this often at what its children use of the disk.
FILE_TIME_LAG_SECONDS = 0.02  # The kernel stamps files from a coarser clock.
OFFSET_VARIABLE = "AWAY_CLOCK_OFFSET"  # Tells a stub how far a dry run's clock is ahead.
SHUTDOWN_SIGNALS = ("SIGTERM", "SIGHUP", "SIGBREAK")

_FileState = tuple[int, int, int] | None  # Size, modification time and inode; None if missing.


class _PathWatch:
    def __init__(self) -> None:
        self._seen: dict[str, _FileState] = {}
        self._seen_at = time.time()
        self._first_asked: dict[str, float] = {}

    def begin(self, paths: Sequence[str]) -> None:
        now = time.monotonic()
        self._first_asked = {path: self._first_asked.get(path, now) for path in paths}
        self._seen = {
            path: self._seen[path] if path in self._seen else _file_state(path, as_of=self._seen_at)
            for path in paths
        }

    def end(self) -> None:
        self._seen_at = time.time() - FILE_TIME_LAG_SECONDS
        self._seen = {path: _file_state(path) for path in self._seen}

    def has_changed(self) -> bool:
        return any(_file_state(path) != seen for path, seen in self._seen.items())

    def awaits_first_output(self) -> bool:
        recently = time.monotonic() - EAGER_FOR_SECONDS
        return any(
            not (seen and seen[0]) and self._first_asked[path] > recently
            for path, seen in self._seen.items()
        )


def _file_state(path: str, as_of: float = float("inf")) -> _FileState:
    """Return the file's state, or None if it is missing or was changed after `as_of`."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    if max(status.st_ctime, status.st_mtime) > as_of:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino


class SystemWaiter:
    """Takes over SIGTERM and SIGHUP when it is made, so it must be made in the main thread."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._paths = _PathWatch()
        self._skew = clock.now() - clock.elapsed()  # A suspend or a step of the clock changes this.
        self._exits: ExitWatch | None = None
        self.shutting_down = self._told_of_shutdown = False
        for name in SHUTDOWN_SIGNALS:
            number = getattr(signal, name, None)
            under_nohup = name == "SIGHUP" and number and signal.getsignal(number) is signal.SIG_IGN
            if number and not under_nohup:
                signal.signal(number, self._shut_down)

    def wait(self, seconds: float, children: Sequence[Child], paths: Sequence[str]) -> None:
        self._paths.begin(paths)
        identities = (Identity.parse(child.identity) for child in children)
        with ExitWatch([each.pid for each in identities if each]) as exits:
            self._exits = exits
            try:
                # This is asked after the watch is set, so that no exit falls between the two.
                if not self._has_news_of_shutdown() and all(
                    child.is_running() for child in children
                ):
                    self._pass_time(seconds, children, exits)
            finally:
                self._exits = None
        self._told_of_shutdown = self.shutting_down
        self._skew = self._clock.now() - self._clock.elapsed()
        self._paths.end()

    def _has_news_of_shutdown(self) -> bool:
        return self.shutting_down and not self._told_of_shutdown

    def _pass_time(self, seconds: float, children: Sequence[Child], exits: ExitWatch) -> None:
        wall_start, start = self._clock.now(), self._clock.elapsed()
        left = seconds = min(seconds, WATCH_CHILDREN_SECONDS) if children else seconds
        if abs(wall_start - start - self._skew) > CLOCK_STEP_SECONDS:
            return  # The caller may have worked out `seconds` before the clock jumped.
        # Sleeping before looking keeps a child that never stops writing from spinning us.
        while left > 0 and not exits.sleep(min(left, self._pause(children, exits))):
            by_wall, passed = self._clock.now() - wall_start, self._clock.elapsed() - start
            if (
                self._has_news_of_shutdown()
                or abs(by_wall - passed) > CLOCK_STEP_SECONDS
                or self._paths.has_changed()
                or not (exits.is_complete or all(child.is_running() for child in children))
            ):
                return
            left = seconds - max(by_wall, passed)

    def _pause(self, children: Sequence[Child], exits: ExitWatch) -> float:
        if not exits.is_complete:
            return UNWATCHED_POLL_SECONDS
        eager = children and self._paths.awaits_first_output()
        return EAGER_POLL_SECONDS if eager else POLL_SECONDS

    def _shut_down(self, *_signal: object) -> None:
        first, self.shutting_down = not self.shutting_down, True
        if first and self._exits:
            with suppress(OSError):
                self._exits.interrupt()


class NoSleepClock(SystemClock):
    """Tells the real time plus every wait that was skipped."""

    def __init__(self) -> None:
        self._skipped_seconds = 0.0

    def now(self) -> float:
        return super().now() + self._skipped_seconds

    def elapsed(self) -> float:
        return super().elapsed() + self._skipped_seconds

    def skip(self, seconds: float) -> None:
        self._skipped_seconds += max(seconds, 0)
        os.environ[OFFSET_VARIABLE] = f"{self._skipped_seconds:.3f}"


class NoSleepWaiter(SystemWaiter):
    """Skips a wait when no child runs. A child's timeouts stay in real time."""

    def __init__(self, clock: NoSleepClock) -> None:
        super().__init__(clock)
        self._skip = clock.skip

    def _pass_time(self, seconds: float, children: Sequence[Child], exits: ExitWatch) -> None:
        if children:
            super()._pass_time(seconds, children, exits)
        elif not self._paths.has_changed():
            self._skip(seconds)
