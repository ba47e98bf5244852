"""Three-way merges without a checkout. `git merge-tree --merge-base` would need git 2.40."""

import os
from typing import Literal, NamedTuple

from awayrun.git import disk
from awayrun.git.repository import Edit, Entry, Repository

OUR_LABEL = "tip"
THEIR_LABEL = "work"
MARKER_PATTERN = f"^(<<<<<<< {OUR_LABEL}|>>>>>>> {THEIR_LABEL})"
# `git merge-file` exits with the number of conflicts, or with more than this if it cannot merge.
CONFLICTS_MAX = 127

Winner = Literal["markers", "ours", "theirs"]


class Replayed(NamedTuple):
    tree: str
    conflicts: tuple[str, ...] = ()


def replay(
    repository: Repository,
    before: str,
    after: str,
    onto: str,
    winner: Winner = "markers",
    skipped_folder: str | None = None,
) -> Replayed:
    """Make to the tree `onto` the change that leads from the tree `before` to the tree `after`.

    Where markers cannot stand, as in a binary file, the replayed side does.
    """
    if before == onto and not skipped_folder:
        return Replayed(after)
    ours = repository.edits(before, onto)
    our_folders = {
        parent for path, edit in ours.items() if edit.new.exists for parent in disk.parents(path)
    }
    entries, conflicts = {}, []
    for path, edit in repository.edits(before, after).items():
        if skipped_folder and path.startswith(skipped_folder):
            continue
        entry, clean = edit.new, True
        if edit.new.exists and (path in our_folders or _is_below_file(path, ours)):
            clean = False
        elif path in ours:
            entry, clean = _merge(repository, edit, ours[path].new, winner)
        if not clean:
            conflicts.append(path)
        if clean or winner != "ours":
            entries[path] = entry
    return Replayed(repository.edited(onto, entries), tuple(conflicts))


def _is_below_file(path: str, ours: dict[str, Edit]) -> bool:
    return any(parent in ours and ours[parent].new.exists for parent in disk.parents(path))


def _merge(repository: Repository, edit: Edit, ours: Entry, winner: Winner) -> tuple[Entry, bool]:
    base, theirs = edit
    if ours == theirs:
        return theirs, True
    if not (ours.is_file and theirs.is_file):
        return theirs, False
    mode = ours.mode if theirs.mode == base.mode else theirs.mode
    if theirs.id in (base.id, ours.id):
        return Entry(mode, ours.id), True
    if ours.id == base.id:
        return Entry(mode, theirs.id), True
    os.makedirs(repository.private, exist_ok=True)
    drafts = []
    for name, side in (("ours", ours), ("base", base), ("theirs", theirs)):
        drafts.append(f"{repository.private}/{name}")
        content = repository.git.run("cat-file", "blob", side.id) if side.is_file else b""
        disk.put(repository.private, name, content)
    labels = ("-L", OUR_LABEL, "-L", "base", "-L", THEIR_LABEL)
    favour = ("--theirs",) if winner == "theirs" else ()
    code, merged, _ = repository.git.attempt("merge-file", "-p", *favour, *labels, *drafts)
    for draft in drafts:
        disk.files.remove(draft)
    if not 0 <= code <= CONFLICTS_MAX:
        return theirs, False
    return Entry(mode, repository.store(merged)), code == 0
