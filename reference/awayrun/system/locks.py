"""Kernel locks. The guard imports this on every call, so it imports little."""

import errno
import os
import sys
import time

LOCK_WAIT_SECONDS = 5.0
LOCK_RETRY_SECONDS = 0.002

if sys.platform == "win32":
    import ctypes
    import msvcrt

    _FAIL_IMMEDIATELY, _EXCLUSIVE = 1, 2
    _ERROR_LOCK_VIOLATION = 33
    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _Overlapped = ctypes.c_uint64 * 4  # All zeros: the range starts at the first byte.

    def _try_lock(descriptor: int, shared: bool = False) -> bool:
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))
        flags = _FAIL_IMMEDIATELY | (0 if shared else _EXCLUSIVE)
        if _kernel32.LockFileEx(handle, flags, 0, 1, 0, _Overlapped()):
            return True
        if ctypes.get_last_error() != _ERROR_LOCK_VIOLATION:
            raise ctypes.WinError(ctypes.get_last_error())
        return False

    def _unlock(descriptor: int) -> None:
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))
        _kernel32.UnlockFileEx(handle, 0, 1, 0, _Overlapped())

else:
    import fcntl

    def _try_lock(descriptor: int, shared: bool = False) -> bool:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


def wait_for_lock(descriptor: int, path: str) -> None:
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while not _try_lock(descriptor):
        _pause(deadline, path)


def _pause(deadline: float, path: str) -> None:
    if time.monotonic() > deadline:
        raise TimeoutError(errno.ETIMEDOUT, "another process holds the lock", path)
    time.sleep(LOCK_RETRY_SECONDS)


def _open(path: str) -> int:
    os.makedirs(os.path.dirname(path) or os.curdir, exist_ok=True)
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o666)


def _close(descriptor: int) -> None:
    _unlock(descriptor)
    os.close(descriptor)


def _has_holder(descriptor: int) -> bool:
    """Holders lock exclusively and askers share, so one asker never looks like a holder."""
    if not _try_lock(descriptor, shared=True):
        return True
    _unlock(descriptor)
    return False


class _Exclusive:
    def __init__(self, path: str) -> None:
        self._path = path

    def __enter__(self) -> None:
        self._descriptor = _open(self._path)
        try:
            wait_for_lock(self._descriptor, self._path)
        except BaseException:
            os.close(self._descriptor)
            raise

    def __exit__(self, *_error: object) -> None:
        _close(self._descriptor)


class SystemLocks:
    def __init__(self) -> None:
        self._held: dict[str, int] = {}

    def try_hold(self, path: str) -> bool:
        if path in self._held:
            return True
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        descriptor = _open(path)
        try:
            while not _try_lock(descriptor):
                if _has_holder(descriptor):
                    return False
                _pause(deadline, path)
            self._held[path] = descriptor
            return True
        finally:
            if path not in self._held:
                os.close(descriptor)

    def release(self, path: str) -> None:
        if path in self._held:
            _close(self._held.pop(path))

    def is_held(self, path: str) -> bool:
        try:
            descriptor = os.open(path, os.O_RDONLY)
        except (FileNotFoundError, NotADirectoryError):
            return False
        try:
            return _has_holder(descriptor)
        finally:
            os.close(descriptor)

    def exclusive(self, path: str) -> _Exclusive:
        return _Exclusive(path)
