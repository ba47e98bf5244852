"""File operations inside trees that others write. None of them follows a symbolic link."""

import os
import stat
import sys
import time
from collections.abc import Container, Iterator

from awayrun.system.files import SystemFiles

LOCK_GRACE_SECONDS = 0.5
LOCK_POLL_SECONDS = 0.02

files = SystemFiles()


def mode_of(path: str) -> int:
    """0 if there is nothing at `path`."""
    try:
        return os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return 0


def is_folder(path: str) -> bool:
    return stat.S_ISDIR(mode_of(path)) and not _is_junction(path)


def _is_junction(path: str) -> bool:
    if sys.platform == "win32":
        return os.lstat(path).st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
    return False


def parents(path: str) -> Iterator[str]:
    """Of a relative path, outermost first."""
    end = path.find("/")
    while end > 0:
        yield path[:end]
        end = path.find("/", end + 1)


def is_reachable(root: str, path: str) -> bool:
    """Every parent of `path` is a real folder."""
    return all(is_folder(f"{root}/{parent}") for parent in parents(path))


def has_file(root: str, path: str) -> bool:
    """A file or a link: what git can track."""
    mode = mode_of(f"{root}/{path}") if is_reachable(root, path) else 0
    return stat.S_ISREG(mode) or stat.S_ISLNK(mode)


def make_parents(root: str, path: str) -> None:
    """Whatever else stands in a parent's place is removed."""
    for parent in parents(path):
        if not is_folder(folder := f"{root}/{parent}"):
            files.remove(folder)
            os.mkdir(folder)


def put(root: str, path: str, data: bytes) -> None:
    make_parents(root, path)
    files.remove(f"{root}/{path}")
    with open(f"{root}/{path}", "xb") as file:
        file.write(data)


def remove_and_prune(root: str, path: str, kept_folders: Container[str] = ()) -> None:
    """Remove a file, and the folders that this leaves empty."""
    files.remove(f"{root}/{path}")
    for parent in reversed(list(parents(path))):
        if (
            parent in kept_folders
            or not is_folder(folder := f"{root}/{parent}")
            or os.listdir(folder)
        ):
            return
        os.rmdir(folder)


def walk(root: str, path: str) -> Iterator[str]:
    """`path` and all that is below it. Folders end in "/"."""
    if not is_folder(f"{root}/{path}"):
        yield path
        return
    yield f"{path}/"
    for name in os.listdir(f"{root}/{path}"):
        yield from walk(root, f"{path}/{name}")


def move_into(source: str, target: str) -> None:
    """Move what one folder holds into another. What is there already stays."""
    for name in os.listdir(source):
        old, new = f"{source}/{name}", f"{target}/{name}"
        if not mode_of(new):
            move(old, new)
        elif is_folder(old) and is_folder(new):
            move_into(old, new)


def move(source: str, target: str) -> None:
    if is_folder(source) and not os.access(source, os.W_OK):
        os.chmod(source, stat.S_IRWXU)  # Moving a folder rewrites its "..".
    os.rename(source, target)


def copy_index(source: str, target: str) -> None:
    """Git compares an index's own time with its files' to catch edits within one second."""
    files.remove(target)
    with open(source, "rb") as old, open(target, "xb") as new:
        times = os.fstat(old.fileno())
        new.write(old.read())
    os.utime(target, ns=(times.st_atime_ns, times.st_mtime_ns))


def break_lock(lock: str) -> None:
    """Remove a lock of our own, after a moment for a git that outlived its watchdog."""
    deadline = time.monotonic() + LOCK_GRACE_SECONDS
    while mode_of(lock) and time.monotonic() < deadline:
        time.sleep(LOCK_POLL_SECONDS)
    files.remove(lock)


def break_locks(folder: str, spared: str = "") -> None:
    """All the locks below a folder that is ours alone, but for the subfolder `spared`."""
    for name in files.names(folder):
        if name.endswith(".lock"):
            break_lock(f"{folder}/{name}")
        elif name != spared and is_folder(f"{folder}/{name}"):
            break_locks(f"{folder}/{name}")
