"""File operations inside trees that others write. None of them follows a symbolic link."""

import os
import shutil
import stat
import sys
import time
from collections.abc import Container, Iterator

from awayrun.system.files import DRAFT_SUFFIX, SystemFiles

LOCK_GRACE_SECONDS = 0.5
LOCK_POLL_SECONDS = 0.02

files = SystemFiles()


def mode_of(path: str) -> int:
    """Return the mode of what is at `path`, or 0 if nothing is."""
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
    """Yield the parent folders of a relative path, outermost first."""
    end = path.find("/")
    while end > 0:
        yield path[:end]
        end = path.find("/", end + 1)


def is_reachable(root: str, path: str) -> bool:
    """Return whether every parent of `path` is a real folder, and not a link."""
    return all(is_folder(f"{root}/{parent}") for parent in parents(path))


def has_file(root: str, path: str) -> bool:
    """Return whether `path` is a file or a link, which is what git can track."""
    mode = mode_of(f"{root}/{path}") if is_reachable(root, path) else 0
    return stat.S_ISREG(mode) or stat.S_ISLNK(mode)


def make_parents(root: str, path: str) -> None:
    """Make the parent folders of `path`, removing whatever else is in their place."""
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
    """Yield `path` and all that is below it. Folders end in "/"."""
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
    """Copy an index with its time, which git needs to catch edits made within one second."""
    files.remove(target)
    with open(source, "rb") as old, open(target, "xb") as new:
        times = os.fstat(old.fileno())
        new.write(old.read())
    os.utime(target, ns=(times.st_atime_ns, times.st_mtime_ns))


def break_lock(lock: str) -> None:
    """Remove one of our locks, after a short wait for any git that outlived its watchdog."""
    deadline = time.monotonic() + LOCK_GRACE_SECONDS
    while mode_of(lock) and time.monotonic() < deadline:
        time.sleep(LOCK_POLL_SECONDS)
    files.remove(lock)


def break_locks(folder: str, spared: str = "") -> None:
    """Break every lock below a folder that is ours alone, except in the subfolder `spared`."""
    for name in files.names(folder):
        if name.endswith(".lock"):
            break_lock(f"{folder}/{name}")
        elif name != spared and is_folder(f"{folder}/{name}"):
            break_locks(f"{folder}/{name}")


THREADS_MAX = 4


def copy_hard_links(lane: str) -> None:
    """Replace every file that has more than one link by a copy with the same mode and times.

    pnpm, uv and bun link files from the user's caches, so an edit in the lane would change the
    cache and every project that was installed from it.
    """
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(THREADS_MAX, os.cpu_count() or 1)) as pool:
        for task in [pool.submit(_replace_by_copies, *found) for found in _linked_files(lane)]:
            task.result()


def _linked_files(top: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder that holds hard-linked files, with their names."""
    waiting = [top]
    while waiting:
        folder, linked = waiting.pop(), []
        for name in os.listdir(folder):
            found = os.lstat(path := f"{folder}/{name}")
            if stat.S_ISREG(found.st_mode) and found.st_nlink > 1:
                linked.append(name)
            elif stat.S_ISDIR(found.st_mode) and is_folder(path):
                waiting.append(path)
        if linked:
            yield folder, linked


def _replace_by_copies(folder: str, names: list[str]) -> None:
    mode, draft = stat.S_IMODE(mode_of(folder)), f"{folder}/.copy{DRAFT_SUFFIX}"
    if is_read_only := not mode & stat.S_IWUSR:
        os.chmod(folder, mode | stat.S_IWUSR)
    files.remove(draft)
    for path in (f"{folder}/{name}" for name in names):
        shutil.copy2(path, draft)
        files.remove(path)  # Renaming over a file would make ext4 write each copy out at once.
        os.rename(draft, path)
    if is_read_only:
        os.chmod(folder, mode)
