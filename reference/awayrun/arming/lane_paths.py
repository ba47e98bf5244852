"""Rows are worked and checked in a lane, so paths into the operator's checkout miss their mark."""

import os
import posixpath
import re
from itertools import pairwise

from awayrun.text.shell import words_of

# What follows one of these is a script or a log, not what is tested.
TAKES_ANY_PATH = re.compile(r"(?:.*/)?(?:(?:ba|z)?sh|python[\d.]*|node|ruby|perl|source|\.|&?>+)")


def relative_scope(glob: str, checkout: str, folder: str = "") -> str:
    """Return a path in the checkout as seen from its `folder`, and any other unchanged."""
    path = os.path.expanduser(glob).replace(os.sep, "/")
    return _seen_from(folder, path[len(checkout) :]) if _is_inside(path, checkout) else glob


def scope_problem(scope: tuple[str, ...], checkout: str) -> str:
    """The rest of a sentence about the scope; empty if it can match."""
    for glob in scope:
        if glob.split("/")[0] == "..":
            return f"has {glob}, which lies outside the repository"
        # As in .gitignore, `/src` is the repository's own.
        top = re.match(r"/[^/]+", glob)
        is_outside = top and os.path.exists(top[0]) and not os.path.exists(checkout + top[0])
        if is_outside or re.match(r"(?:~|[A-Za-z]:)[/\\]", glob) or _is_inside(glob, checkout):
            return f"has the absolute path {glob}; write it relative to the repository's top"
    return ""


def check_problem(line: str, checkout: str, folder: str = "") -> str:
    """The rest of a sentence about the shell line; empty unless it plainly tests the checkout."""
    line = line.replace(os.sep, "/")
    if checkout not in line:
        return ""
    try:
        words = list(words_of(line))
    except ValueError:
        return ""
    for before, word in pairwise(["", *words]):
        path = word.rpartition("=")[2]
        if _is_inside(path, checkout) and not TAKES_ANY_PATH.fullmatch(before):
            inner = relative_scope(path, checkout).partition(":")[0]
            if _is_the_lanes(inner, checkout):
                better = _seen_from(folder, f"/{inner}")
                return f"names {path}, in your checkout and not in the row's lane; write {better}"
    return ""


def _seen_from(folder: str, path: str) -> str:
    return posixpath.relpath(path or "/", f"/{folder}") if folder else path[1:] or "."


def _is_inside(path: str, checkout: str) -> bool:
    return f"{path}/".startswith(f"{checkout}/")


def _is_the_lanes(inner: str, checkout: str) -> bool:
    """Tracked, or yet to be made. Programs and untracked files, such as `.venv`, may be shared."""
    from awayrun.git.command import Git

    path = f"{checkout}/{inner}"
    if os.path.isfile(path) and os.name == "posix" and os.access(path, os.X_OK):
        return False
    return not os.path.exists(path) or bool(Git(checkout).attempt("ls-files", "--", inner).output)
