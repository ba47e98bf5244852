"""Finds the nights that were armed on this machine, and tells whether each is under way."""

import json
import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import NamedTuple

from awayrun.config.env_file import parse_settings
from awayrun.config.settings import Places, Settings
from awayrun.errors import OperatorError
from awayrun.layout import ARMED_FOLDER
from awayrun.night.journal import read_state
from awayrun.ports import Clock, Files
from awayrun.text.shell import quote

WORKTREES_SUFFIX = "-worktrees"
ARMED_AT_NAME = "armed-at"  # This file in the scratch folder holds an ISO time in UTC.
# Only a nightly's nights have this file. It names the unmerged nights that one started from.
BUILDS_ON_NAME = "builds-on"
MOVED_NAME = "moved.json"  # It names the later night that took each row, by the row's id.


class ArmedNights:
    """The list of armed nights that `away health` and `away disarm --all` go through.

    Each night has a file of its own, so no lock is needed.
    """

    def __init__(self, home: str, files: Files) -> None:
        self._folder = f"{home}/{ARMED_FOLDER}"
        self._files = files

    def remember(self, env_path: str) -> None:
        self._files.write(self._entry(env_path), _encode(env_path))

    def forget(self, env_path: str) -> None:
        self._files.remove(self._entry(env_path))

    def list(self) -> list[str]:
        names = self._files.names(self._folder)
        entries = (self._files.read(f"{self._folder}/{name}") for name in names if name[0] != ".")
        return sorted(entry.decode(errors="surrogateescape") for entry in entries if entry)

    def _entry(self, env_path: str) -> str:
        from hashlib import sha256  # `away status` loads this module, and needs no hash.

        return f"{self._folder}/{sha256(_encode(env_path)).hexdigest()[:16]}"


def _encode(path: str) -> bytes:
    return path.encode(errors="surrogateescape")


class ArmedNight(NamedTuple):
    """A night whose `away.env` has been written."""

    env_path: str
    settings: Settings

    @property
    def name(self) -> str:
        """Return the night's date, with `-2` and so on for later nights of the same day."""
        return name_of(self.env_path)

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.env_path)

    @property
    def checkout(self) -> str:
        return self.env_path.rsplit("/", 2)[0].removesuffix(WORKTREES_SUFFIX)

    @property
    def usual_task_name(self) -> str:
        """Return the name that its scheduled task has, unless another repository took it."""
        return f"away-{posixpath.basename(self.checkout)}-{self.name}"

    @property
    def watchdog_command(self) -> str:
        return f"away watchdog {quote(self.env_path)}"


def worktree_of(checkout: str, name: str) -> str:
    return f"{checkout}{WORKTREES_SUFFIX}/away-{name}"


def name_of(env_path: str) -> str:
    return env_path.split("/")[-2].removeprefix("away-").removesuffix("-run")


def read_settings(
    files: Files, clock: Clock, env_path: str, environ: Mapping[str, str]
) -> Settings:
    data, written_at = files.read(env_path), files.modified_at(env_path)
    if data is None or written_at is None:
        raise OperatorError("there is no such settings file; `away arm` writes one", env_path)
    return parse_settings(data, env_path, environ, written_at, clock.zone)


def must_stop(files: Files, clock: Clock, settings: Settings) -> bool:
    return clock.now() >= settings.stop_at or files.modified_at(Places(settings).stop) is not None


def is_under_way(files: Files, clock: Clock, settings: Settings) -> bool:
    """Return whether the night can still start a row. One that has begun to close cannot."""
    if must_stop(files, clock, settings) or clock.now() >= settings.last_launch_at:
        return False
    return not read_state(files, Places(settings).journal).closing


def put_off_until(files: Files, clock: Clock, settings: Settings) -> int | None:
    """Return the night's delayed start time, or None unless it is still waiting for that."""
    stamp = files.read(Places(settings).starts_at) or b""
    if not stamp.isdigit() or int(stamp) <= clock.now():
        return None
    return None if read_state(files, Places(settings).journal).started_at else int(stamp)


def find_checkout(files: Files, start: str) -> str | None:
    """Return the main checkout of `start`, which may be in a worktree, scratch folder or lane."""
    folders = list(_upwards(start))
    for folder in folders:
        parent, name = posixpath.split(folder)
        if parent.endswith(WORKTREES_SUFFIX) and name.startswith("away-"):
            return parent.removesuffix(WORKTREES_SUFFIX)
    for folder in folders:
        if files.modified_at(f"{folder}/.git/HEAD") is not None:
            return folder
        if files.modified_at(f"{folder}/.git") is not None and not files.names(f"{folder}/.git"):
            return _owner_of_link(files, folder)
    return None


def env_paths_of(files: Files, checkout: str) -> list[str]:
    """Return the `away.env` of each of the checkout's nights, oldest first."""
    folder = checkout + WORKTREES_SUFFIX
    names = (name for name in files.names(folder) if re.fullmatch(r"away-.+-run", name))
    paths = (f"{folder}/{name}/away.env" for name in names)
    found = (path for path in paths if files.modified_at(path) is not None)
    return sorted(found, key=lambda path: _age_order(files, path))


def armed_at_of(files: Files, env_path: str) -> float:
    """Return when arming ended, or for a night that was made by hand, when `away.env` was saved."""
    marked = files.modified_at(f"{posixpath.dirname(env_path)}/{ARMED_AT_NAME}")
    return marked or files.modified_at(env_path) or 0


def builds_on(files: Files, night: ArmedNight) -> list[str] | None:
    """Return the unmerged nights that it started from, or None if no nightly armed it."""
    names = files.read(f"{night.folder}/{BUILDS_ON_NAME}")
    return None if names is None else names.decode(errors="replace").split()


def moved_rows(files: Files, night: ArmedNight) -> dict[str, str]:
    moved: dict[str, str] = json.loads(files.read(f"{night.folder}/{MOVED_NAME}") or b"{}")
    return moved


def earlier_env_paths(files: Files, night: ArmedNight) -> list[str]:
    """Return the `away.env` of each night that it builds on and that is left, oldest first."""
    if not (names := builds_on(files, night)):
        return []
    # The name of a night that was cleaned may have gone to a later one.
    older = takewhile(night.env_path.__ne__, env_paths_of(files, night.checkout))
    return [path for path in older if name_of(path) in names]


def _age_order(files: Files, env_path: str) -> tuple[bytes, list[str]]:
    """Return a night's sort key. One that was made by hand is sorted by the date in its name."""
    name, armed_at = name_of(env_path), files.read(f"{posixpath.dirname(env_path)}/{ARMED_AT_NAME}")
    return armed_at or os.fsencode(name[:10]), [word.zfill(9) for word in name.split("-")]


def _upwards(folder: str) -> Iterator[str]:
    yield folder
    while (parent := posixpath.dirname(folder)) not in (folder, ""):
        yield (folder := parent)


def _owner_of_link(files: Files, folder: str) -> str:
    """Return the main checkout of a linked worktree. A submodule is its own checkout."""
    try:
        link = os.fsdecode(files.read(f"{folder}/.git") or b"")
    except OSError:
        return folder
    owner = re.fullmatch(r"gitdir: (.*)/\.git/worktrees/[^/]+", link.strip())
    if not owner:
        return folder
    return posixpath.normpath(f"{folder}/{owner[1]}") if owner[1][:1] == "." else owner[1]
