"""The real Files and Locks ports. The guard imports this on every call, so it imports little.

A write fills a draft beside the file and renames it, so that a crash leaves the old or the new
content. Locks are the kernel's, so they end with their holder.
"""

import errno
import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

DRAFT_SUFFIX = ".away-draft"
DRAFT_TRIES = 1000
REFUSED_WAIT_SECONDS = 5.0
REFUSED_RETRY_SECONDS = 0.01
# Windows refuses to replace a file that is open, and to open one that is being replaced.
RETRIES_REFUSALS = sys.platform == "win32"

_MISSING = (FileNotFoundError, NotADirectoryError)
LOCK_WAIT_SECONDS = 5.0
LOCK_RETRY_SECONDS = 0.002


class SystemFiles:
    def read(self, path: str, offset: int = 0, limit: int = -1) -> bytes | None:
        retries = _Retries()
        while True:
            try:
                with open(path, "rb") as file:
                    if offset < 0:
                        file.seek(max(file.seek(0, os.SEEK_END) + offset, 0))
                    elif offset:
                        file.seek(offset)
                    return file.read(limit)
            except _MISSING:
                return None
            except PermissionError as refusal:
                retries.pause_or_raise(refusal)

    def write(self, path: str, data: bytes) -> None:
        if os.path.exists(path) and not os.path.isfile(path):
            self.append(path, data)  # A pipe or a device, such as /dev/null, is never replaced.
            return
        target = os.path.realpath(path)
        folder, name = os.path.split(target)
        os.makedirs(folder, exist_ok=True)
        # Each file has one draft name, so the next write replaces what a killed write left.
        draft = os.path.join(folder, f".{name}{DRAFT_SUFFIX}")
        lock = _lock_draft(draft)
        try:
            _fill(draft, data, like=target)
            _replace(draft, target)
        except OSError:
            self.remove(draft)
            raise
        finally:
            os.close(lock)
        _sync_folder(folder)

    def append(self, path: str, data: bytes) -> None:
        _make_parent(path)
        with open(path, "ab") as file:
            file.write(data)

    def modified_at(self, path: str) -> float | None:
        try:
            return os.stat(path).st_mtime
        except _MISSING:
            return None

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(name for name in os.listdir(folder) if DRAFT_SUFFIX not in name)
        except _MISSING:
            return []
        except OSError:
            if os.path.isfile(folder):  # wine has an error of its own for that.
                return []
            raise

    def matching(self, folder: str, pattern: str) -> list[str]:
        from pathlib import Path

        top = Path(folder).resolve()
        found = (path for path in top.glob(pattern) if path.resolve() == path and path.is_file())
        return sorted(f"{folder}/{path.relative_to(top).as_posix()}" for path in found)

    def make_folder(self, path: str) -> bool:
        _make_parent(path)
        try:
            os.mkdir(path)
        except FileExistsError:
            return False
        return True

    def remove(self, path: str) -> None:
        with suppress(*_MISSING):
            mode = os.lstat(path).st_mode
            if stat.S_ISDIR(mode):
                _remove_folder(path)
                return
            if sys.platform == "win32" and stat.S_ISREG(mode) and not mode & stat.S_IWRITE:
                os.chmod(path, stat.S_IWRITE)  # Windows will not delete a read-only file.
            os.unlink(path)

    def free_bytes(self, path: str) -> int:
        import shutil

        path = os.path.abspath(path)
        while not os.path.exists(path) and path != os.path.dirname(path):
            path = os.path.dirname(path)
        return shutil.disk_usage(path).free


class _Retries:
    def __init__(self) -> None:
        self._deadline = time.monotonic() + REFUSED_WAIT_SECONDS

    def pause_or_raise(self, refusal: PermissionError) -> None:
        if not RETRIES_REFUSALS or time.monotonic() > self._deadline:
            raise refusal
        time.sleep(REFUSED_RETRY_SECONDS)


def _make_parent(path: str) -> None:
    os.makedirs(os.path.dirname(path) or os.curdir, exist_ok=True)


def _lock_draft(draft: str) -> int:
    """Keep other writers off the draft until the returned descriptor is closed."""
    retries = _Retries()
    for _ in range(DRAFT_TRIES):
        try:
            if sys.platform == "win32":
                # An open draft cannot be renamed, so lock a file that vanishes with its users.
                lock = f"{draft}.lock"
                descriptor = os.open(lock, os.O_RDWR | os.O_CREAT | os.O_TEMPORARY)
            else:
                lock = draft
                descriptor = os.open(lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        except PermissionError as refusal:
            retries.pause_or_raise(refusal)
            continue
        try:
            wait_for_lock(descriptor, lock)
            # The writer before us may have renamed the file that we opened.
            if sys.platform == "win32" or os.path.samestat(os.fstat(descriptor), os.stat(lock)):
                return descriptor
        except FileNotFoundError:
            pass
        except OSError:
            os.close(descriptor)
            raise
        os.close(descriptor)
    raise TimeoutError(f"other processes keep writing {draft}")


def _fill(draft: str, data: bytes, like: str) -> None:
    with open(draft, "wb") as file:
        if os.path.exists(like):
            os.chmod(draft, stat.S_IMODE(os.stat(like).st_mode))
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _replace(draft: str, target: str) -> None:
    retries = _Retries()
    while True:
        try:
            return os.replace(draft, target)
        except PermissionError as refusal:
            retries.pause_or_raise(refusal)


def _sync_folder(folder: str) -> None:
    """Make a rename outlast a power cut, where the file system can."""
    with suppress(OSError):  # Windows and some network mounts refuse, and the file is in place.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _remove_folder(path: str) -> None:
    import shutil

    try:
        shutil.rmtree(path)
    except PermissionError:
        # Git's objects on Windows and Go's module cache are read-only.
        for parent, folders, files in os.walk(path):
            for name in folders + files:
                if not os.path.islink(entry := os.path.join(parent, name)):
                    os.chmod(entry, stat.S_IRWXU)
        shutil.rmtree(path)


if sys.platform == "win32":
    import ctypes
    import msvcrt

    _FAIL_IMMEDIATELY, _EXCLUSIVE = 1, 2
    _ERROR_LOCK_VIOLATION = 33
    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _Overlapped = ctypes.c_uint64 * 4  # It is all zeros, so the range starts at the first byte.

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


def _open_lock(path: str) -> int:
    _make_parent(path)
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o666)


def _close_lock(descriptor: int) -> None:
    _unlock(descriptor)
    os.close(descriptor)


def _has_holder(descriptor: int) -> bool:
    """Return whether the lock is held. Asking takes a shared lock, so it is not seen as holding."""
    if not _try_lock(descriptor, shared=True):
        return True
    _unlock(descriptor)
    return False


class SystemLocks:
    def __init__(self) -> None:
        self._held: dict[str, int] = {}

    def try_hold(self, path: str) -> bool:
        if path in self._held:
            return True
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        descriptor = _open_lock(path)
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
            _close_lock(self._held.pop(path))

    def is_held(self, path: str) -> bool:
        try:
            descriptor = os.open(path, os.O_RDONLY)
        except _MISSING:
            return False
        try:
            return _has_holder(descriptor)
        finally:
            os.close(descriptor)

    @contextmanager
    def exclusive(self, path: str) -> Iterator[None]:
        descriptor = _open_lock(path)
        try:
            wait_for_lock(descriptor, path)
        except BaseException:
            os.close(descriptor)
            raise
        try:
            yield
        finally:
            _close_lock(descriptor)
