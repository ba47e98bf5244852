"""Rewrites a check or a scope that was typed in a subfolder, so that it is right from the top."""

import glob
import posixpath
import re
import shlex
from collections.abc import Callable

from awayrun.text.shell import words_of

QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\""""
QUOTED_FOR_CMD_EXE = r'\^.|"[^"]*"'
# What follows one of these would run, at the top, even if the `cd` had failed.
STARTS_AFRESH = r"\|\||;|(?<![&<>|])&(?![&>])"


def check_in(folder: str, line: str, exists: Callable[[str], bool], for_cmd_exe: bool) -> str:
    """Return a shell line that runs `line` in `folder`. `exists` takes a path from the top."""
    if _is_from_the_top(_first_folder(line), folder, exists):
        return line
    if for_cmd_exe:
        path = folder.replace("/", "\\")
        cd = f"cd {path}" if re.fullmatch(r"[\w.\\-]+", path) else f'cd "{path}"'
    else:
        cd = f"cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)}"
    bare = re.sub(QUOTED_FOR_CMD_EXE if for_cmd_exe else QUOTED, "x", line)
    if "\n" not in line and not re.search(STARTS_AFRESH, bare):
        return f"{cd} && {line}"
    # A comment or a here-document would swallow a closing bracket, and `((` starts arithmetic.
    if "\n" not in line and not re.search(r"[#()]", bare):
        return f"{cd} && ({line})"
    return f"{cd} || exit /b 1 & {line}" if for_cmd_exe else f"{cd} || exit; {line}"


def glob_in(folder: str, pattern: str, exists: Callable[[str], bool]) -> str:
    """Return the scope from the top. As in .gitignore, one that starts with `/` is so already."""
    pattern = pattern.replace("\\", "/")
    if re.match(r"[/~]|[A-Za-z]:/", pattern) or _is_from_the_top(pattern, folder, exists):
        return pattern
    return posixpath.normpath(f"{glob.escape(folder)}/{pattern}")


def _first_folder(line: str) -> str:
    """Return the folder that the line starts by changing to, if it does."""
    try:
        words = list(words_of(line.lstrip("( ")))
    except ValueError:
        return ""
    return words[1].replace("\\", "/") if len(words) > 1 and words[0] in ("cd", "pushd") else ""


def _is_from_the_top(path: str, folder: str, exists: Callable[[str], bool]) -> bool:
    """Tell whether the path starts with the folder's own, and leads nowhere from inside it."""
    starts_with_it = f"{posixpath.normpath(path)}/".startswith(f"{folder}/")
    return starts_with_it and not exists(f"{folder}/{folder}")
