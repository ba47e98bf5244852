"""The command that makes a fresh checkout ready for work."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple


class Bootstrap(NamedTuple):
    argv: Sequence[str] | str  # A string is a line for the shell.
    cwd: str


def from_setting(line: str, folder: str) -> Bootstrap:
    """BOOTSTRAP runs in the folder itself."""
    for_cmd_exe = folder[1:2] == ":"
    quoted = f'"{folder}"' if for_cmd_exe else shlex.quote(folder)
    return Bootstrap(line.replace("{worktree}", quoted), folder)


def from_project(argv: Sequence[str], folder: str, main_checkout: str) -> Bootstrap:
    return Bootstrap([word.replace("{worktree}", folder) for word in argv], main_checkout)
