"""Rewrites and checks the paths in a row's scope and check.

A row is worked and checked at the top of a lane, so its paths must be relative to the repository's
top and must not point into the operator's checkout.
"""

import os
import posixpath
import re
from datetime import UTC
from functools import reduce
from itertools import pairwise

from awayrun.queue.row import cell_text, goal_of, read_row, scope_text
from awayrun.queue.subfolder import check_in, glob_in
from awayrun.text.shell import words_of

# What follows one of these is a script or a log, not what is tested.
TAKES_ANY_PATH = re.compile(r"(?:.*/)?(?:(?:ba|z)?sh|python[\d.]*|node|ruby|perl|source|\.|&?>+)")


def cells_from_top(cells: dict[str, str], top: str, folder: str) -> dict[str, str]:
    """Return the cells that must change for a row that was typed in `folder`."""

    def exists(path: str) -> bool:
        return os.path.exists(f"{top}/{path}")

    typed = {name: cell_text(name, text) for name, text in cells.items()}
    try:
        row = read_row(typed | {"id": "new"}, 0, UTC)
    except ValueError:
        return {}  # The queue refuses the row, and says why.
    changed = {"scope": scope_text(glob_in(folder, glob, exists) for glob in row.scope)}
    if row.check:
        changed["check"] = check_in(folder, row.check.strip(), exists, os.name == "nt")
        changed["expect"] = row.expect
    if row.check and not cells["check"].strip():
        changed["item"] = goal_of(row.item)
    return changed


def scope_cell(globs: str, trees: list[str], folder: str) -> str:
    """Return the cell for one `--scope`, which is one glob or several separated by commas."""

    def relative(found: re.Match[str]) -> str:
        return reduce(lambda glob, tree: relative_scope(glob, tree, folder), trees, found[0])

    globs = re.sub(r"[^,\s][^,]*", relative, globs)
    return f"`{globs}`" if " " in globs.strip() and "," not in globs else globs


def relative_scope(glob: str, checkout: str, folder: str = "") -> str:
    """Return a path in the checkout as seen from its `folder`, and any other unchanged."""
    path = os.path.expanduser(glob).replace(os.sep, "/")
    return _seen_from(folder, path[len(checkout) :]) if _is_inside(path, checkout) else glob


def scope_problem(scope: tuple[str, ...], checkout: str) -> str:
    """Return why the scope can match nothing, as the rest of a sentence, or an empty text."""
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
    """Return the rest of a sentence if the line tests the checkout, or else an empty text."""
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
            if _belongs_to_lane(inner, checkout):
                better = _seen_from(folder, f"/{inner}")
                return f"names {path}, in your checkout and not in the row's lane; write {better}"
    return ""


def _seen_from(folder: str, path: str) -> str:
    return posixpath.relpath(path or "/", f"/{folder}") if folder else path[1:] or "."


def _is_inside(path: str, checkout: str) -> bool:
    return f"{path}/".startswith(f"{checkout}/")


def _belongs_to_lane(inner: str, checkout: str) -> bool:
    """Return whether the lane's copy of the path is the one to test.

    That holds for tracked files and those yet to be made. Programs and untracked files, such as
    `.venv`, may be shared with the checkout.
    """
    from awayrun.git.command import Git

    path = f"{checkout}/{inner}"
    if os.path.isfile(path) and os.name == "posix" and os.access(path, os.X_OK):
        return False
    return not os.path.exists(path) or bool(Git(checkout).attempt("ls-files", "--", inner).output)
