"""A folder that an agent writes, seen through the operator's repository and an index of ours.

`git add` and `git status` are avoided: they start git in nested repositories, which would run
whatever those repositories' settings name.
"""

import os
import stat
from collections.abc import Callable
from typing import NamedTuple

from awayrun.git import disk
from awayrun.git.command import encode
from awayrun.git.disk import files
from awayrun.git.repository import (
    GITLINK_MODE,
    Entry,
    Repository,
    set_entries,
    update_entries,
)

GITLINK_MODE_BYTES = int(GITLINK_MODE, 8).to_bytes(4, "big")
EXCLUDES_MAX_BYTES = 1 << 22
# Merely running tests leaves these, so they are no work, unless the repository's rules say so.
CACHES = ("__pycache__/", ".pytest_cache/", ".hypothesis/", ".coverage", ".DS_Store")
CACHE_RULES = "".join(f"{name}\n" for name in CACHES).encode()


class Captured(NamedTuple):
    tree: str
    nested: list[str]  # Repositories whose files were taken as ordinary ones.


class Checkout:
    def __init__(self, repository: Repository, folder: str, private: str, prefix: str = "") -> None:
        self.repository = repository
        self.folder = folder
        self.private = private
        self.prefix = prefix  # Its place in the lane: empty, or a submodule's path and "/".
        self.index = f"{private}/index"
        self.git = repository.git_in(folder, self.index)
        self._draft = f"{private}/draft-index"
        self._excludes = f"{private}/excludes"
        self._indexed = ""  # The trees in the index and in its draft, where known.
        self._captured = ""
        self._submodules: dict[str, str] | None = None

    def track(self, tree: str, *options: str) -> None:
        """Make the index `tree`."""
        os.makedirs(self.private, exist_ok=True)
        self._indexed, self._captured, self._submodules = "", "", None
        self.git.run("read-tree", "--reset", *options, tree)
        self._indexed = tree

    def track_captured(self) -> None:
        """Like `track` of the tree that `capture` last gave, but with no process."""
        os.replace(self._draft, self.index)
        self._indexed, self._captured, self._submodules = self._captured, "", None

    def force(self, tree: str) -> None:
        """Make the index and the tracked files `tree`. Other files stay unless in the way."""
        self.track(tree, "-u")

    def undo_edits(self) -> None:
        """Make the tracked files what the index says again."""
        self.force(self._indexed or self.git.text("write-tree"))

    def head_for(self, tree: str) -> None:
        """Make the index `tree` by the cheapest way. The files are left for `differences`."""
        if tree == self._captured:
            self.track_captured()
        elif tree != self._indexed:
            self.force(tree)

    def differences(self, with_ignored: bool, excludes: bytes = b"") -> tuple[bool, list[str]]:
        """Whether any tracked file differs from the index, and the untracked paths: either the
        outermost of them all, with empty folders, or each file that neither git nor the rules
        in `excludes` ignore."""
        which = ["--directory" if with_ignored else "--exclude-standard"]
        if excludes and not with_ignored:
            disk.put(self.private, "excludes", excludes)
            which.append(f"--exclude-from={self._excludes}")
        listed = self.git.fields("ls-files", "-z", "-t", "--modified", "--others", *which)
        differs = any(line[0] != "?" and not self._is_submodule(line[2:]) for line in listed)
        return differs, [line[2:].rstrip("/") for line in listed if line[0] == "?"]

    def submodules(self) -> dict[str, str]:
        """The commit of each, by path."""
        if self._submodules is None:
            self._submodules = {}
            # An index spells modes in binary, so most repositories need no process for this.
            if GITLINK_MODE_BYTES in (files.read(self.index) or b""):
                for line in self.git.fields("ls-files", "-z", "--stage"):
                    if line.startswith(GITLINK_MODE):
                        self._submodules[line.partition("\t")[2]] = line.split()[1]
        return self._submodules

    def capture(
        self, indexed: str, is_work: Callable[[str, bool], bool], excludes: bytes
    ) -> Captured:
        """The files as a tree, given the tree in the index.

        `is_work` is asked of each change, with its path in the lane and whether it is tracked.
        """
        self._captured = ""
        disk.put(self.private, "excludes", CACHE_RULES + excludes)
        disk.copy_index(self.index, self._draft)
        git = self.git.with_index(self._draft)
        # Later lists win, so the agent's excludes cannot undo the operator's.
        rules = (f"--exclude-from={self._excludes}", "--exclude-standard")
        opened: set[str] = set()
        while True:
            listed = git.fields("ls-files", "-z", "-t", "--modified", "--others", *rules)
            is_tracked = {line[2:].rstrip("/"): line[0] != "?" for line in listed}
            paths = [
                path
                for path, tracked in is_tracked.items()
                if is_work(self.prefix + path, tracked) and not self._is_submodule(path)
            ]
            nested = [path for path in paths if path not in opened and self._is_repository(path)]
            if not nested:
                break
            # Git looks inside a nested repository only if the index has a path there. This one
            # has no file, so it goes again with the deletions.
            entry = Entry("100644", indexed)
            set_entries(git, ((f"{path}/.away-opened", entry) for path in nested))
            opened.update(nested)
        present = dict.fromkeys(path for path in paths if disk.has_file(self.folder, path))
        update_entries(git, list(present), [path for path in paths if path not in present])
        self._captured = git.text("write-tree") if paths else self._indexed
        return Captured(self._captured if paths else indexed, sorted(opened))

    def read_rules(self, path: str) -> bytes:
        """A file of ignore rules, unless something else has been put in its place."""
        full = f"{self.folder}/{path}"
        if disk.is_reachable(self.folder, path) and stat.S_ISREG(disk.mode_of(full)):
            return (files.read(full, limit=EXCLUDES_MAX_BYTES) or b"") + b"\n"
        return b""

    def has_folder(self, path: str) -> bool:
        return disk.is_reachable(self.folder, f"{path}/")

    def _is_submodule(self, path: str) -> bool:
        return self.has_folder(path) and path in self.submodules()

    def _is_repository(self, path: str) -> bool:
        return self.has_folder(path) and bool(disk.mode_of(f"{self.folder}/{path}/.git"))


def is_cache(path: str) -> bool:
    return any(name.rstrip("/") in path.split("/") for name in CACHES)


def is_placeholder(lane: str, path: str) -> bool:
    """The sandbox mounts over `.bashrc`, `.vscode`, `.claude/hooks` and other hidden names. What
    it leaves is told by its look, empty and read-only, since the names change between releases."""
    if "/." not in f"/{path}":
        return False
    mode = disk.mode_of(full := f"{lane}/{path}")
    return stat.S_ISREG(mode) and not mode & 0o222 and not os.path.getsize(full)


def rule_for(path: str) -> bytes:
    """An ignore rule for this one path. A line break cannot be escaped, only matched."""
    escaped = "".join(f"\\{char}" if char in "\\*?[ " else char for char in path)
    return encode("/" + escaped.replace("\n", "?").replace("\r", "?") + "\n")
