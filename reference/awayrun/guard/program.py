"""Telling the real claude from the guard, which may be installed under claude's name."""

from __future__ import annotations

import os
import sys

from awayrun.errors import OperatorError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

NAME = "claude-quota-guard"
REAL_VARIABLE = "CLAUDE_REAL_BIN"
DEFAULT_FOLDER = "~/.local/bin"
DEPTH_VARIABLE = "CLAUDE_GUARD_DEPTH"
MAX_DEPTH = 8
EXIT_CANNOT_RUN = 127
# An installer's launcher names its entry point: a script throughout, an .exe near its end.
ENTRY_POINT = b"awayrun.guard.main"
LAUNCHER_TAIL_BYTES = 4096


def find_claude(environ: Mapping[str, str]) -> str:
    """The absolute path of the real program, never the guard's. OperatorError if there is none."""
    chosen = os.path.expanduser(environ.get(REAL_VARIABLE, ""))
    folder, name = os.path.split(chosen)
    on_path = os.get_exec_path(environ)
    folders = ([folder] if folder else on_path) if chosen else [DEFAULT_FOLDER, *on_path]
    only_guards = False
    for path in _programs(name if chosen else "claude", folders):
        if not is_guard(path):
            return path
        only_guards = True
    if not chosen:
        cause = f"there is no claude{' but the guard' * only_guards} in {DEFAULT_FOLDER} or on PATH"
    elif only_guards:
        cause = f"{REAL_VARIABLE} names the guard itself ({chosen})"
    else:
        cause = f"{REAL_VARIABLE} names {chosen}, which is not an executable file"
    raise OperatorError(f"{cause}; set {REAL_VARIABLE} to the path of the real claude")


def is_guard(path: str) -> bool:
    """True for the guard, and for a link to it or a copy of it under any name."""
    if os.path.basename(os.path.realpath(path)).startswith(NAME):
        return True
    try:
        with open(path, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - LAUNCHER_TAIL_BYTES, 0))
            return ENTRY_POINT in file.read(LAUNCHER_TAIL_BYTES)
    except OSError:
        return False


def descend() -> None:
    """Count the guards above us: a script named as the real claude may call the guard again."""
    above = os.environ.get(DEPTH_VARIABLE, "")
    depth = int(above) if above.isdecimal() else 0
    if depth >= MAX_DEPTH:
        raise OperatorError(
            f"it is running inside itself {depth} times over; set {REAL_VARIABLE} to the real "
            "claude, not to a script that calls the guard"
        )
    os.environ[DEPTH_VARIABLE] = str(depth + 1)


def _programs(name: str, folders: list[str]) -> Iterator[str]:
    endings = [""]
    if sys.platform == "win32" and not os.path.splitext(name)[1]:
        endings = [".exe", ".cmd", ".bat"]
    for folder in filter(None, folders):
        for ending in endings:
            path = os.path.abspath(os.path.join(os.path.expanduser(folder), name + ending))
            if os.path.isfile(path) and os.access(path, os.X_OK):
                yield path
