"""Keeps a pristine copy of what a set-up made, and undoes whatever was done to those files since.

A manifest holds the status of each file, folder and link. It includes the inode and the time of
the last change, which no program can set, so an edit is noticed without reading any content. Only
what differs is written again, and no link is ever followed.
"""

import json
import os
import shutil
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import TypedDict

from awayrun.git import disk
from awayrun.git.disk import files

FIRST, LATEST = "first", "latest"
# The coarsest file systems count time in steps of two seconds.
TICK_MAX_SECONDS = 2.1
TICK_POLL_SECONDS = 0.001
CHUNK_BYTES = 1 << 30


class Saved(TypedDict, total=False):
    """One path in a manifest. It is empty if nothing may be at that path."""

    status: list[int]  # These are the mode, modification time, size, inode and change time.
    copy: str  # A file has its content under this name in the store.
    link: str
    children: dict[str, "Saved"]


class PristineCopy:
    """The saved state of some paths below `root`. The first save is kept beside the latest."""

    def __init__(self, root: str, store: str) -> None:
        self._root = root
        self._store = store
        self._has_written = False

    def exists(self) -> bool:
        return os.path.exists(f"{self._store}/{FIRST}.json")

    @cached_property
    def _manifests(self) -> dict[str, dict[str, Saved]]:
        found = {name: files.read(f"{self._store}/{name}.json") for name in (FIRST, LATEST)}
        return {name: json.loads(data) for name, data in found.items() if data}

    def save(self, paths: Iterable[str]) -> None:
        """Save these paths as they are now. A crash leaves the previous save whole."""
        first, name = self._manifests.get(FIRST, {}), LATEST if self._manifests else FIRST
        folder = FIRST if name == FIRST else os.urandom(8).hex()
        files.remove(f"{self._store}/{folder}")
        os.makedirs(f"{self._store}/{folder}")
        os.chmod(self._store, stat.S_IRWXU)
        names = (f"{folder}/{number}" for number in count())
        self._manifests[name] = {
            path: self._save(f"{self._root}/{path}", first.get(path, {}), names) for path in paths
        }
        self._write_manifest(name)
        for old in set(os.listdir(self._store)) - {FIRST, folder}:
            if not old.endswith(".json"):
                files.remove(f"{self._store}/{old}")

    def restore(self) -> list[str]:
        """Go back to the latest save. Return the files that had been changed or deleted."""
        return self._restore_from(LATEST if LATEST in self._manifests else FIRST)

    def restore_first(self) -> None:
        """Go back to the first save. The next `restore` still goes to the latest."""
        for path in self._manifests.get(LATEST, {}).keys() - self._manifests.get(FIRST, {}).keys():
            if disk.is_reachable(self._root, path):
                _remove(f"{self._root}/{path}")
        self._restore_from(FIRST)

    def _save(self, path: str, earlier: Saved, names: Iterator[str]) -> Saved:
        status = _status(path)
        mode = status[0] if status else 0
        if stat.S_ISREG(mode):
            if status == earlier.get("status"):
                return earlier.copy()
            copy_file(path, f"{self._store}/{(name := next(names))}")
            return {"status": status, "copy": name}
        if stat.S_ISDIR(mode) and disk.is_folder(path):
            known = earlier.get("children", {})
            children = {
                name: self._save(f"{path}/{name}", known.get(name, {}), names)
                for name in os.listdir(path)
            }
            return {"status": status, "children": children}
        if stat.S_ISLNK(mode) or stat.S_ISDIR(mode):  # Such a folder is a junction on Windows.
            return {"status": status, "link": os.readlink(path)}
        return {}  # A socket or a pipe cannot be kept.

    def _restore_from(self, name: str) -> list[str]:
        altered: list[str] = []
        self._has_written = False
        for path, saved in self._manifests.get(name, {}).items():
            if saved:
                disk.make_parents(self._root, path)
            if saved or disk.is_reachable(self._root, path):
                self._restore(f"{self._root}/{path}", saved, altered)
        if self._has_written:
            self._write_manifest(name)
        return [path.removeprefix(f"{self._root}/") for path in altered]

    def _restore(self, path: str, saved: Saved, altered: list[str]) -> None:
        is_same = _status(path) == saved.get("status", [])
        if "children" in saved:
            self._restore_folder(path, saved, is_same, altered)
        elif not is_same:
            _remove(path)
            if not saved:
                return
            if "link" in saved:
                os.symlink(saved["link"], path)
            else:
                copy_file(f"{self._store}/{saved['copy']}", path)
            altered.append(path)
            self._finish(path, saved)

    def _restore_folder(self, path: str, saved: Saved, is_same: bool, altered: list[str]) -> None:
        children = saved["children"]
        # A name cannot be added, nor a link changed, without changing the folder's own status.
        if is_same and all(
            _status(f"{path}/{name}") == child.get("status", [])
            for name, child in children.items()
            if "link" not in child
        ):
            for name, child in children.items():
                if "children" in child:
                    self._restore_folder(f"{path}/{name}", child, True, altered)
            return
        if not disk.is_folder(path):
            _remove(path)
            os.mkdir(path)
        os.chmod(path, stat.S_IRWXU)
        for name in os.listdir(path) - children.keys():
            _remove(f"{path}/{name}")
        for name, child in children.items():
            self._restore(f"{path}/{name}", child, altered)
        self._finish(path, saved)

    def _finish(self, path: str, saved: Saved) -> None:
        """Give a restored path its old mode and time, and note its new status."""
        mode, modified_ns = saved["status"][:2]
        if "link" not in saved:
            os.utime(path, ns=(modified_ns, modified_ns))  # Python's bytecode depends on this.
            os.chmod(path, stat.S_IMODE(mode))
        saved["status"] = _status(path)
        self._has_written = True

    def _write_manifest(self, name: str) -> None:
        """Write a manifest, and return once any later edit is sure to get a later change time."""
        path = f"{self._store}/{name}.json"
        files.write(path, json.dumps(self._manifests[name]).encode())
        written_ns, deadline = os.stat(path).st_mtime_ns, time.monotonic() + TICK_MAX_SECONDS
        os.utime(path)
        while os.stat(path).st_mtime_ns == written_ns and time.monotonic() < deadline:
            time.sleep(TICK_POLL_SECONDS)
            os.utime(path)


def _status(path: str) -> list[int]:
    try:
        found = os.lstat(path)
    except FileNotFoundError:
        return []
    return [found.st_mode, found.st_mtime_ns, found.st_size, found.st_ino, found.st_ctime_ns]


def _remove(path: str) -> None:
    if disk.is_folder(path):
        os.chmod(path, stat.S_IRWXU)
    files.remove(path)


def copy_file(source: str, target: str) -> None:
    """Copy content to a new file. On Btrfs and XFS the two files share their blocks."""
    if sys.platform == "linux":
        with suppress(OSError), open(source, "rb", 0) as old, open(target, "xb", 0) as new:
            while os.copy_file_range(old.fileno(), new.fileno(), CHUNK_BYTES):
                pass
            return
    shutil.copyfile(source, target)
