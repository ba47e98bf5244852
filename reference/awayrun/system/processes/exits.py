"""Sleeping until a process exits, by the kernel's own notice."""

import os
import select
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

# For a kernel or a Python without pidfd_open, and for a process that has just gone.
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
            """True if a process has exited."""
            if not self._handles:
                time.sleep(seconds)
                return False
            woken_by = _winapi.WaitForMultipleObjects(self._handles, False, int(seconds * 1000) + 1)
            return woken_by != _winapi.WAIT_TIMEOUT

        def interrupt(self) -> None:
            """Windows runs a signal's handler only between two sleeps."""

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
            """True if a process has exited, or on `interrupt`."""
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
