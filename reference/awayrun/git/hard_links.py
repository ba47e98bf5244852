"""Gives a lane its own copy of each hard-linked file.

pnpm, uv and bun link files from the user's caches, so an edit in the lane would change the cache
and every project that was installed from it.
"""

import os
import shutil
import stat
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from awayrun.git import disk
from awayrun.git.disk import files
from awayrun.system.files import DRAFT_SUFFIX

THREADS_MAX = 4


def unshare(lane: str) -> None:
    """Replace every file that has more than one link by a copy with the same mode and times."""
    with ThreadPoolExecutor(min(THREADS_MAX, os.cpu_count() or 1)) as pool:
        for task in [pool.submit(_replace, *found) for found in _linked_files(lane)]:
            task.result()


def _linked_files(top: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder that holds such files, with their names. No symbolic link is followed."""
    waiting = [top]
    while waiting:
        folder, linked = waiting.pop(), []
        for name in os.listdir(folder):
            found = os.lstat(path := f"{folder}/{name}")
            if stat.S_ISREG(found.st_mode) and found.st_nlink > 1:
                linked.append(name)
            elif stat.S_ISDIR(found.st_mode) and disk.is_folder(path):
                waiting.append(path)
        if linked:
            yield folder, linked


def _replace(folder: str, names: list[str]) -> None:
    mode, draft = stat.S_IMODE(disk.mode_of(folder)), f"{folder}/.copy{DRAFT_SUFFIX}"
    if is_read_only := not mode & stat.S_IWUSR:
        os.chmod(folder, mode | stat.S_IWUSR)
    files.remove(draft)
    for path in (f"{folder}/{name}" for name in names):
        shutil.copy2(path, draft)
        files.remove(path)  # Renaming over a file would make ext4 write each copy out at once.
        os.rename(draft, path)
    if is_read_only:
        os.chmod(folder, mode)
