"""Trees of files as dictionaries: comparing, editing and merging them."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

Tree = Mapping[str, str]
Edits = Mapping[str, str | None]  # None deletes the file.
OUR_MARKER = "<<<<<<< tip\n"


class Commit(NamedTuple):
    id: str
    parent: str
    message: str
    tree: Tree


def difference(before: Tree, after: Tree) -> dict[str, str | None]:
    return {path: after.get(path) for path, _ in before.items() ^ after.items()}


def edited(tree: Tree, edits: Edits) -> dict[str, str]:
    result = dict(tree)
    for path, text in edits.items():
        if text is None:
            result.pop(path, None)
        else:
            result[path] = text
    return result


def merged(base: Tree, ours: Tree, edits: Edits) -> tuple[Tree, tuple[str, ...]]:
    """Apply to `ours` the edits that were made to `base`. Also returns the paths in conflict."""
    markers = {
        path: f"{OUR_MARKER}{ours.get(path, '')}=======\n{text or ''}>>>>>>> work\n"
        for path, text in edits.items()
        if ours.get(path) not in (base.get(path), text)
    }
    return edited(ours, {**edits, **markers}), tuple(sorted(markers))


def is_ignored(path: str, rules: str) -> bool:
    for line in rules.splitlines():
        rule = line.strip("/")
        if rule and any(fnmatchcase(part, rule) for part in (path, *path.split("/"))):
            return True
    return False
