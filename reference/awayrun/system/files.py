"""The machine's files. The guard imports this on every call, so it imports little."""

import os
import stat
import sys
import time

from awayrun.system.locks import wait_for_lock

DRAFT_SUFFIX = ".away-draft"
DRAFT_TRIES = 1000
REFUSED_WAIT_SECONDS = 5.0
REFUSED_RETRY_SECONDS = 0.01
# Windows refuses to replace a file that is open, and to open one that is being replaced.
REFUSALS_PASS = sys.platform == "win32"

_MISSING = (FileNotFoundError, NotADirectoryError)


class SystemFiles:
    def read(self, path: str, offset: int = 0, limit: int = -1) -> bytes | None:
        patience = _Patience()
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
                patience.wait_out(refusal)

    def write(self, path: str, data: bytes) -> None:
        if os.path.exists(path) and not os.path.isfile(path):
            self.append(path, data)  # A pipe or a device, such as /dev/null, is never replaced.
            return
        target = os.path.realpath(path)
        folder, name = os.path.split(target)
        os.makedirs(folder, exist_ok=True)
        # One draft name per file, so that the next write uses up what a killed one left.
        draft = os.path.join(folder, f".{name}{DRAFT_SUFFIX}")
        turn = _take_turn(draft)
        try:
            _fill(draft, data, like=target)
            _replace(draft, target)
        except OSError:
            self.remove(draft)
            raise
        finally:
            os.close(turn)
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

    def make_folder(self, path: str) -> bool:
        _make_parent(path)
        try:
            os.mkdir(path)
        except FileExistsError:
            return False
        return True

    def remove(self, path: str) -> None:
        try:
            mode = os.lstat(path).st_mode
            if stat.S_ISDIR(mode):
                _remove_folder(path)
                return
            if sys.platform == "win32" and stat.S_ISREG(mode) and not mode & stat.S_IWRITE:
                os.chmod(path, stat.S_IWRITE)  # Windows will not delete a read-only file.
            os.unlink(path)
        except _MISSING:
            pass

    def free_bytes(self, path: str) -> int:
        import shutil

        path = os.path.abspath(path)
        while not os.path.exists(path) and path != os.path.dirname(path):
            path = os.path.dirname(path)
        return shutil.disk_usage(path).free


class _Patience:
    def __init__(self) -> None:
        self._deadline = time.monotonic() + REFUSED_WAIT_SECONDS

    def wait_out(self, refusal: PermissionError) -> None:
        if not REFUSALS_PASS or time.monotonic() > self._deadline:
            raise refusal
        time.sleep(REFUSED_RETRY_SECONDS)


def _make_parent(path: str) -> None:
    os.makedirs(os.path.dirname(path) or os.curdir, exist_ok=True)


def _take_turn(draft: str) -> int:
    """Keep other writers off the draft until the returned descriptor is closed."""
    patience = _Patience()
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
            patience.wait_out(refusal)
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
    patience = _Patience()
    while True:
        try:
            return os.replace(draft, target)
        except PermissionError as refusal:
            patience.wait_out(refusal)


def _sync_folder(folder: str) -> None:
    """Make a rename outlast a power cut, where the file system can."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError:
        pass  # Windows and some network mounts refuse; the file is in place all the same.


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
