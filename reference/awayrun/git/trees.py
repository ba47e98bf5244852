"""Merges, reverts, diffs and edits trees without a checkout.

The three-way merge is our own, because `git merge-tree --merge-base` would need git 2.40.
"""

import os
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from io import BytesIO
from itertools import accumulate
from typing import Literal, NamedTuple

from awayrun.git import disk
from awayrun.git.command import terminated
from awayrun.git.disk import files
from awayrun.git.repository import (
    GITLINK_MODE,
    REMEMBERED_TREES_MAX,
    TREE_PREFIX,
    Commit,
    Edit,
    Repository,
    TreeEntry,
)
from awayrun.ports import NewFile

OUR_LABEL = "tip"
THEIR_LABEL = "work"
MARKER_PATTERN = f"^(<<<<<<< {OUR_LABEL}|>>>>>>> {THEIR_LABEL})"
# `git merge-file` exits with the number of conflicts, or with more than this if it cannot merge.
CONFLICTS_MAX = 127

Winner = Literal["markers", "ours", "theirs"]


class Merged(NamedTuple):
    tree: str
    conflicts: tuple[str, ...] = ()


def merge_trees(
    repository: Repository,
    before: str,
    after: str,
    onto: str,
    winner: Winner = "markers",
    skipped_folder: str | None = None,
) -> Merged:
    """Make to the tree `onto` the change that leads from the tree `before` to the tree `after`.

    Where a conflict cannot be marked, as in a binary file, the version in `after` is taken.
    """
    if before == onto and not skipped_folder:
        return Merged(after)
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
            entry, clean = _merge_file(repository, edit, ours[path].new, winner)
        if not clean:
            conflicts.append(path)
        if clean or winner != "ours":
            entries[path] = entry
    return Merged(repository.edited(onto, entries), tuple(conflicts))


def _is_below_file(path: str, ours: dict[str, Edit]) -> bool:
    return any(parent in ours and ours[parent].new.exists for parent in disk.parents(path))


def _merge_file(
    repository: Repository, edit: Edit, ours: TreeEntry, winner: Winner
) -> tuple[TreeEntry, bool]:
    base, theirs = edit
    if ours == theirs:
        return theirs, True
    if not (ours.is_file and theirs.is_file):
        return theirs, False
    mode = ours.mode if theirs.mode == base.mode else theirs.mode
    if theirs.id in (base.id, ours.id):
        return TreeEntry(mode, ours.id), True
    if ours.id == base.id:
        return TreeEntry(mode, theirs.id), True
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
    return TreeEntry(mode, repository.store(merged)), code == 0


CHUNK_BYTES = 1 << 16
DIFF_OPTIONS = (
    *("--stdin", "--always", "--root", "--diff-merges=first-parent"),
    *("-p", "--find-renames", "--no-ext-diff", "--no-textconv"),
)


def read_diffs(repository: Repository, commits: Sequence[str], limit_bytes: int) -> dict[str, str]:
    """Return each commit's patch by its full id, cut at the limit. Unknown ones are left out."""
    draft = f"{repository.private}/patch"  # It goes to disk, since it may be far over the limit.
    os.makedirs(repository.private, exist_ok=True)
    # Git heads each patch with the commit's id, and no line of a patch is a bare id.
    patches = {f"{commit}\n".encode(): bytearray() for commit in commits}
    arguments = ("-c", "core.quotePath=false", "diff-tree", *DIFF_OPTIONS, f"--output={draft}")
    found, patch = {}, bytearray()
    try:
        repository.git.run(*arguments, stdin=b"".join(patches))
        with open(draft, "rb") as file:
            while line := file.readline(CHUNK_BYTES):
                if line in patches:
                    found[line.decode().strip()] = patch = patches[line]
                else:
                    patch += line[: limit_bytes - len(patch)]
    finally:
        files.remove(draft)
    return {commit: patch.decode(errors="ignore") for commit, patch in found.items()}


def read_matching(repository: Repository, commit: Commit, pattern: str) -> str | None:
    for path, entry in repository.files_of(commit.tree).items():
        if fnmatchcase(path, pattern):
            return repository.git.run("cat-file", "blob", entry.id).decode(errors="replace")
    return None


def read_new_files(
    repository: Repository, entries: Mapping[str, TreeEntry], max_bytes: int
) -> list[NewFile]:
    """Read the smallest of these files and links, up to `max_bytes` in all. Skip submodules."""
    blobs = {path: entry for path, entry in entries.items() if entry.mode != GITLINK_MODE}
    ids = list({entry.id for entry in blobs.values()})
    if not ids:
        return []
    listed = repository.git.run("cat-file", "--batch-check=%(objectsize)", stdin=_lines(ids))
    sizes = dict(zip(ids, map(int, listed.split()), strict=True))
    ids.sort(key=sizes.__getitem__)
    totals = accumulate(map(sizes.__getitem__, ids))
    wanted = [each for each, total in zip(ids, totals, strict=True) if total <= max_bytes]
    output = BytesIO(repository.git.run("cat-file", "--batch=", stdin=_lines(wanted)))
    # Each content stands between two line breaks.
    contents = {each: output.read(sizes[each] + 2)[1:-1] for each in wanted}
    return [
        NewFile(path, sizes[entry.id], contents.get(entry.id, b""), not entry.is_file)
        for path, entry in blobs.items()
    ]


def _lines(words: Sequence[str]) -> bytes:
    return "".join(f"{word}\n" for word in words).encode()


def with_files(
    repository: Repository, commit: Commit, edits: Mapping[str, bytes | None], modes_from: str
) -> str:
    """Return the commit's tree with these files written, or deleted where they are None."""

    def mode_of(path: str) -> str:
        for source in filter(None, (modes_from, commit.id, commit.parent)):
            if entry := repository.file_at(repository.find(source).tree, path):
                return entry.mode
        return "100644"

    entries = {
        path: present._replace(mode="000000")
        for path, content in edits.items()
        if content is None and (present := repository.file_at(commit.tree, path))
    }
    for path, content in edits.items():
        if content is not None:
            entries[path] = TreeEntry(mode_of(path), repository.store(content))
    return repository.edited(commit.tree, entries)


def read_subjects(
    repository: Repository, span: str, outside: Sequence[str]
) -> list[tuple[str, str]]:
    """Return the id and subject of each commit with changes outside the folders, oldest first."""
    options = ("--first-parent", "--reverse", "--no-commit-header", "--format=%H %s")
    paths: tuple[str, ...] = (":/", *(f":(top,exclude,literal){folder}" for folder in outside))
    paths += (":(top,exclude,glob)**/proposals/open/proposal-*.md",)
    lines = repository.git.run("rev-list", *options, span, "--", *paths).splitlines()
    parts = (line.decode(errors="replace").partition(" ") for line in lines)
    return [(commit, subject) for commit, _, subject in parts]


def undo(repository: Repository, commits: Sequence[str], tip: str, spared_folder: str) -> Merged:
    def distance(commit: Commit) -> int:
        return int(repository.git.text("rev-list", "--count", f"{commit.id}..{tip}"))

    undone = Merged(repository.find(tip).tree)
    for commit in sorted(map(repository.find, commits), key=distance):
        before = _tree_before(repository, commit)
        undone = merge_trees(repository, commit.tree, before, undone.tree, "markers", spared_folder)
        if undone.conflicts:
            break
    return undone


def _tree_before(repository: Repository, commit: Commit) -> str:
    return repository.find(commit.parent).tree if commit.parent else repository.empty_tree


class Split(NamedTuple):
    rest: str  # This is the tree without the run folder.
    folder: str  # This is the run folder's own tree, or "" if there was none.


class RunFolder:
    """Takes the run folder out of the trees that lanes hold, and puts it back into their work.

    Only the trees on the way down to the folder are read and written, so the cost does not grow
    with the repository.
    """

    def __init__(self, repository: Repository, path: str) -> None:
        self.path = path
        self._repository = repository
        self._names = tuple(path.rstrip("/").split("/"))
        self._splits: dict[str, Split] = {}
        self._with_folder = lru_cache(REMEMBERED_TREES_MAX)(self._write_with_folder)

    def split(self, tree: str) -> Split:
        """Take the run folder out of a tree, with any parent folders that it leaves empty."""
        if tree not in self._splits:
            folder = self._repository.subtree(tree, self._names)
            rest = self._with_folder(tree, self._names, "") if folder else tree
            self._splits[tree] = Split(rest or self._repository.empty_tree, folder)
        return self._splits[tree]

    def graft(self, tree: str, base: str) -> str:
        """Return `tree` with the run folder as the tree `base` has it."""
        wanted = self.split(base)
        if tree == wanted.rest:
            return base
        # The index of a lane that an earlier release made still holds the folder.
        rest = self.split(tree).rest
        whole = self._with_folder(rest, self._names, wanted.folder) if wanted.folder else rest
        self._splits[whole] = Split(rest, wanted.folder)
        return whole

    def replacements(self) -> dict[str, str]:
        """Map each version of the folder that was met to the empty tree, for `refs/replace`."""
        folders = {split.folder for split in self._splits.values()} - {""}
        return dict.fromkeys(sorted(folders), self._repository.empty_tree)

    def _write_with_folder(self, tree: str, names: tuple[str, ...], folder: str) -> str:
        """Return `tree` with `folder` at the path `names`. "" stands for an empty tree."""
        if not names:
            return folder
        entries = dict(self._repository.entries_of(tree))
        entries.pop(names[0], None)
        if inner := self._with_folder(self._repository.subtree(tree, names[:1]), names[1:], folder):
            entries[names[0]] = TREE_PREFIX + inner
        if not entries:
            return ""
        listing = terminated(f"{entry}\t{name}" for name, entry in entries.items())
        return self._repository.git.text("mktree", "-z", "--missing", stdin=listing)
