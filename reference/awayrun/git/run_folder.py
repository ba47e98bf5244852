"""Takes the run folder out of the trees that lanes hold, and puts it back into their work.

Only the trees on the way down to the folder are read and written, so the cost does not grow with
the repository. Answers are remembered, which leaves two git processes for a typical row.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from awayrun.git.command import terminated
from awayrun.git.repository import Repository

TREE_PREFIX = "040000 tree "
REMEMBERED_TREES_MAX = 64


class Split(NamedTuple):
    rest: str  # The tree without the run folder.
    folder: str  # The run folder's own tree, or "" if there was none.


class RunFolder:
    def __init__(self, repository: Repository, path: str) -> None:
        self.path = path  # As `names.run_folder` gives it.
        self._repository = repository
        self._names = tuple(path.rstrip("/").split("/"))
        self._splits: dict[str, Split] = {}
        self._entries = lru_cache(REMEMBERED_TREES_MAX)(self._read_entries)
        self._with_folder = lru_cache(REMEMBERED_TREES_MAX)(self._write_with_folder)

    def split(self, tree: str) -> Split:
        """Take the run folder out of a tree, with any parent folders that it leaves empty."""
        if tree not in self._splits:
            folder = tree
            for name in self._names:
                folder = self._subtree(folder, name)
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
        entries = dict(self._entries(tree))
        entries.pop(names[0], None)
        if inner := self._with_folder(self._subtree(tree, names[0]), names[1:], folder):
            entries[names[0]] = TREE_PREFIX + inner
        if not entries:
            return ""
        listing = terminated(f"{entry}\t{name}" for name, entry in entries.items())
        return self._repository.git.text("mktree", "-z", "--missing", stdin=listing)

    def _subtree(self, tree: str, name: str) -> str:
        entry = self._entries(tree).get(name, "")
        return entry.removeprefix(TREE_PREFIX) if entry.startswith(TREE_PREFIX) else ""

    def _read_entries(self, tree: str) -> Mapping[str, str]:
        """Return the mode, type and id of each entry, by name."""
        lines = self._repository.git.fields("ls-tree", "-z", "--full-tree", tree) if tree else []
        return {name: entry for entry, _, name in (line.partition("\t") for line in lines)}
