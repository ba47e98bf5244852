"""Finds the real claude, and reads what the guard must know from its command line.

The guard may be installed under claude's name, so it has to recognise itself.
"""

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
# The guard's launcher, whether a script or an .exe, names this entry point near its end.
ENTRY_POINT = b"awayrun.guard.main"
LAUNCHER_TAIL_BYTES = 4096
MODEL_FREE_OPTIONS = {"-h", "--help", "-v", "--version"}
MODEL_FREE_COMMANDS = {
    *("accept-program", "agents", "attach", "auth", "auto-mode", "config", "doctor", "gateway"),
    *("import", "install", "kill", "logs", "mcp", "migrate-installer", "plugin", "plugins"),
    *("purge", "respawn", "rm", "setup-token", "stop", "update", "upgrade"),
}
PRINT_OPTIONS = {"-p", "--print", "-cp", "-pc"}
# The word after any other option is taken for its value, and so not for a command.
SWITCHES = {
    *("--allow-dangerously-skip-permissions", "--bare", "--chrome", "--no-chrome", "--safe-mode"),
    *("--dangerously-skip-permissions", "--strict-mcp-config", "--verbose"),
}


def find_claude(environ: Mapping[str, str]) -> str:
    """Return the absolute path of the real claude, or raise OperatorError if there is none."""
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
    """Return whether the file is the guard, a link to it or a copy of it under any name."""
    if os.path.basename(os.path.realpath(path)).startswith(NAME):
        return True
    try:
        with open(path, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - LAUNCHER_TAIL_BYTES, 0))
            return ENTRY_POINT in file.read(LAUNCHER_TAIL_BYTES)
    except OSError:
        return False


def count_nesting() -> None:
    """Raise OperatorError if too many guards run inside each other, as in a loop of scripts."""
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


def needs_model(arguments: list[str]) -> bool:
    """Return whether this command line would call a model, unlike `--version` or `mcp list`."""
    options = before_separator(arguments)
    if MODEL_FREE_OPTIONS.intersection(options):
        return False
    previous = ""
    for word in options:
        if word in PRINT_OPTIONS:
            return True
        is_value = previous.startswith("-") and "=" not in previous and previous not in SWITCHES
        if not word.startswith("-") and not is_value:
            return word not in MODEL_FREE_COMMANDS
        previous = word
    return True


def is_interactive(arguments: list[str], stdout_is_terminal: bool) -> bool:
    """Return whether claude would open its interface, which takes a terminal and no `-p`."""
    return stdout_is_terminal and PRINT_OPTIONS.isdisjoint(before_separator(arguments))


def option_value(arguments: list[str], name: str) -> str:
    """Return the last value that an option is given, or nothing."""
    options = before_separator(arguments)
    value = ""
    for word, following in zip(options, [*options[1:], ""], strict=False):
        if word == name:
            value = following
        elif word.startswith(f"{name}="):
            value = word.removeprefix(f"{name}=")
    return value


def before_separator(arguments: list[str]) -> list[str]:
    return arguments[: arguments.index("--")] if "--" in arguments else arguments
