"""Makes the night's private mirror of one of the user's package caches.

Tools write to their cache even when they download nothing, and no lane may write to the user's. A
mirror has folders and small files of its own, and links to the large entries that never change. So
it is made quickly, holds all that the user's cache holds, and takes what a lane adds.
"""

import os
import re
import shutil
from contextlib import suppress

from awayrun.project.detection import glob_pattern
from awayrun.project.ecosystems import Cache

MAX_COPIED_BYTES = 4 << 20


def mirror(source: str, target: str, cache: Cache) -> None:
    linked, skipped = _any_of(cache.linked), _any_of(cache.skipped)
    linked_files = _any_of(cache.linked_files)
    folders = [""]
    while folders:
        folder = folders.pop()
        os.makedirs(f"{target}/{folder}", exist_ok=True)
        # The user's tools may be at work in the cache, so any entry may vanish meanwhile.
        with (
            suppress(FileNotFoundError, PermissionError),
            os.scandir(f"{source}/{folder}") as found,
        ):
            for entry in found:
                path = folder + entry.name
                if skipped.match(path):
                    continue
                if linked.match(path):
                    os.symlink(entry.path, f"{target}/{path}")
                elif entry.is_dir(follow_symlinks=False):
                    folders.append(f"{path}/")
                elif linked_files.match(path):
                    os.symlink(entry.path, f"{target}/{path}")
                else:
                    _copy(entry, f"{target}/{path}")


def _copy(entry: os.DirEntry[str], target: str) -> None:
    with suppress(FileNotFoundError, PermissionError, shutil.SpecialFileError):
        if entry.stat(follow_symlinks=False).st_size > MAX_COPIED_BYTES:
            os.symlink(entry.path, target)
        elif entry.is_symlink() or entry.is_file():
            shutil.copy2(entry.path, target, follow_symlinks=False)


def _any_of(globs: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(glob_pattern(glob).pattern for glob in globs) or "(?!)", re.DOTALL)
