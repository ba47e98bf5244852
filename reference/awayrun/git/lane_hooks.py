"""Copies the repository's commit hooks into a lane, where they can run confined."""

import os
import stat
import sys

from awayrun.git import disk
from awayrun.git.disk import files
from awayrun.git.repository import Repository

COMMIT_HOOKS = ("pre-commit", "commit-msg")


def hooks_folder(repository: Repository, checkout: str) -> str:
    named = os.path.expanduser(repository.config.get("core.hookspath", ""))
    return os.path.normpath(os.path.join(checkout, named or f"{repository.git_dir}/hooks"))


def active_hooks(folder: str) -> list[str]:
    """Return the commit hooks that git would run from this folder."""
    paths = {name: f"{folder}/{name}" for name in COMMIT_HOOKS}
    return [
        name for name, path in paths.items() if os.path.isfile(path) and os.access(path, os.X_OK)
    ]


def copy_hooks(folder: str, checkout: str, lane: str) -> str:
    """Put the operator's own hooks in the lane until its next checkout, and return their folder.

    A folder in the working tree keeps its place, since husky's hooks find their scripts from there.
    """
    is_inside = os.path.normcase(folder).startswith(os.path.normcase(checkout) + os.sep)
    place = os.path.relpath(folder, checkout).replace(os.sep, "/") if is_inside else ".git/hooks"
    for name in files.names(folder):
        if os.path.isfile(source := f"{folder}/{name}") and not name.endswith(".sample"):
            disk.put(lane, f"{place}/{name}", files.read(source) or b"")
            if sys.platform != "win32":
                os.chmod(f"{lane}/{place}/{name}", stat.S_IMODE(os.stat(source).st_mode))
    return place
