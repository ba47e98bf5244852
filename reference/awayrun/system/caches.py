"""Makes the night's private mirror of one of the user's package caches.

Tools write to their cache even when they download nothing, and no lane may write to the user's. A
mirror has folders and small files of its own, and links to the large entries that never change. So
it is made quickly, holds all that the user's cache holds, and takes what a lane adds.
"""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress

from awayrun.project.detection import glob_pattern
from awayrun.project.ecosystems import Cache
from awayrun.system.toolchains import is_in
from awayrun.text.secret_variables import looks_secret

MAX_COPIED_BYTES = 4 << 20
# These folders hold credentials beside their caches. Of their own files, only settings are copied.
TOOLS_HOMES = ("CARGO_HOME", "GRADLE_USER_HOME")
SETTINGS_FILES = ("config", "config.toml", "gradle.properties", "init.gradle", "init.gradle.kts")
_HARMLESS_PROPERTY = re.compile(
    r"\s*(?:org\.gradle|android|kotlin|systemProp)\.(?!project\.)|[^=]*= *(?:true|false)\s*$"
)


def mirror(source: str, target: str, cache: Cache, opened: Sequence[str] = ()) -> list[str]:
    """Make the mirror, and return the parts of `source` that its links need.

    `opened` are the paths that the user lets the sandbox read. Those keep their secrets.
    """
    linked, skipped = _any_of(cache.linked), _any_of(cache.skipped)
    linked_files = _any_of(cache.linked_files)
    is_tools_home = any(name in TOOLS_HOMES for name in cache.variables)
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
                elif not is_tools_home or folder or is_in(entry.path, opened):
                    _copy(entry, f"{target}/{path}")
                elif path in SETTINGS_FILES:
                    _copy_settings(entry.path, f"{target}/{path}")
    if not is_tools_home:
        return [source]
    tops = {glob.partition("/")[0] for glob in cache.linked}
    return [path for top in sorted(tops) if os.path.isdir(path := f"{source}/{top}")]


def mirror_links(source: str, target: str, usable: Iterable[str]) -> None:
    """Make a mirror that has only links, to those of the `usable` paths that lie in `source`."""
    for path in sorted(usable):
        link = target + path.removeprefix(source)
        if is_in(os.path.dirname(path), [source]) and not os.path.exists(link):
            os.makedirs(os.path.dirname(link), exist_ok=True)
            os.symlink(path, link)


def _copy_settings(source: str, target: str) -> None:
    """Copy a file of `key = value` lines without its comments and secrets."""
    with suppress(OSError), open(source, encoding="utf-8", errors="replace") as file:
        lines = [line for line in file if not line.lstrip().startswith("#")]
        with open(target, "w", encoding="utf-8") as copy:
            for line in lines:
                key, equals, value = map(str.strip, line.partition("="))
                is_secret = looks_secret(key, value)
                if not source.endswith(".properties"):
                    copy.write("" if is_secret else line)
                elif not is_secret and _HARMLESS_PROPERTY.match(line):
                    copy.write(line)
                elif equals:  # A build may fail unless the property exists.
                    copy.write(f"{key}=withheld\n")


def _copy(entry: os.DirEntry[str], target: str) -> None:
    with suppress(FileNotFoundError, PermissionError, shutil.SpecialFileError):
        if entry.stat(follow_symlinks=False).st_size > MAX_COPIED_BYTES:
            os.symlink(entry.path, target)
        elif entry.is_symlink() or entry.is_file():
            shutil.copy2(entry.path, target, follow_symlinks=False)


def _any_of(globs: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(glob_pattern(glob).pattern for glob in globs) or "(?!)", re.DOTALL)
