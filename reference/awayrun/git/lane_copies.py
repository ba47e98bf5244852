"""Keeps the files that arming saved (see `copies.py`) in one lane."""

import os
import shutil
import stat

from awayrun.git import disk
from awayrun.git.checkout import Checkout
from awayrun.git.disk import files


class LaneCopies:
    def __init__(self, saved: str, top: Checkout) -> None:
        self._saved = saved
        self._top = top
        self._set_up = f"{top.private}/copies"  # This lane's versions of those that set-up changed.
        entries = (each for name in files.names(saved) for each in disk.walk(saved, name))
        self.paths = frozenset(entry for entry in entries if not entry.endswith("/"))
        self.folders = frozenset(parent for path in self.paths for parent in disk.parents(path))
        # How each file looked when this process wrote it. After a restart all are written again.
        self._written: dict[str, tuple[int, ...]] = {}

    def restore(self) -> None:
        """Write each copy that is missing or changed, unless a tracked file is in its way."""
        changed, lane = self._changed(), self._top.folder
        if not changed:
            return
        tracked = set(self._top.git.fields("ls-files", "-z"))
        tracked_folders = {parent for path in tracked for parent in disk.parents(path)}
        for path in changed:
            # A tracked parent that is a folder is a submodule.
            parents = (each for each in disk.parents(path) if each in tracked)
            if path in tracked or path in tracked_folders:
                continue
            if all(map(self._top.has_folder, parents)):
                source = self._set_up if disk.has_file(self._set_up, path) else self._saved
                _copy(source, lane, path)
                self._written[path] = _fingerprint(f"{lane}/{path}")

    def keep_changes(self) -> None:
        """Keep what set-up did to the copies, such as migrating a database, for this lane."""
        lane = self._top.folder
        for path in self._changed():
            if disk.is_reachable(lane, path) and stat.S_ISREG(disk.mode_of(f"{lane}/{path}")):
                os.makedirs(self._set_up, mode=stat.S_IRWXU, exist_ok=True)
                _copy(lane, self._set_up, path)

    def _changed(self) -> list[str]:
        lane = self._top.folder
        lost = tuple(f"{each}/" for each in self.folders if not disk.is_folder(f"{lane}/{each}"))
        return [
            path
            for path in self.paths
            if path.startswith(lost) or self._written.get(path) != _fingerprint(f"{lane}/{path}")
        ]


def _fingerprint(path: str) -> tuple[int, ...]:
    try:
        found = os.lstat(path)
    except OSError:
        return ()
    return found.st_mode, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _copy(source: str, target: str, path: str) -> None:
    """Copy `path` from one folder to another, replacing any link that is in the way."""
    disk.make_parents(target, path)
    files.remove(f"{target}/{path}")
    with open(f"{source}/{path}", "rb") as old, open(f"{target}/{path}", "xb") as new:
        shutil.copyfileobj(old, new)
    shutil.copystat(f"{source}/{path}", f"{target}/{path}")
