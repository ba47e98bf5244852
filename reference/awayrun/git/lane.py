"""One lane: its files in `<scratch>/lanes/<n>`, and what we know of them in `<n>.private`.

While an agent has the lane, our index holds the commit that it started from, without the run
folder. Every other step can be cut short and repeated, because the work is recorded before any
file is touched.
"""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from awayrun.errors import WorkspaceError
from awayrun.git import agents_git, disk, hard_links
from awayrun.git.checkout import Checkout, is_placeholder
from awayrun.git.disk import files
from awayrun.git.lane_copies import LaneCopies
from awayrun.git.replay import replay
from awayrun.git.repository import Entry, Repository
from awayrun.git.run_folder import RunFolder
from awayrun.git.seal import Seal
from awayrun.git.strays import Strays
from awayrun.git.submodules import Submodules, as_patch_file

PRIVATE_SUFFIX = ".private"


class LaneState(NamedTuple):
    base: str
    work: str | None = None  # Set while the lane's files are not an agent's.
    has_markers: bool = False
    nested: Sequence[str] = ()  # Repositories that the agent made.


class Lane:
    def __init__(
        self,
        repository: Repository,
        path: str,
        branch: str,
        run_folder: RunFolder,
        operators_checkouts: Sequence[str],
        saved_copies: str,
    ) -> None:
        self._repository = repository
        self._path = path
        self._branch = branch
        self._run_folder = run_folder
        self._private = path + PRIVATE_SUFFIX
        self._top = Checkout(repository, path, self._private)
        self._submodules = Submodules(self._top, operators_checkouts)
        self._copies = LaneCopies(saved_copies, self._top)

    @cached_property
    def state(self) -> LaneState:
        saved = files.read(f"{self._private}/state.json")
        if saved is None:
            raise WorkspaceError(f"no lane at {self._path}")
        return LaneState(**json.loads(saved))

    @cached_property
    def _seal(self) -> Seal:
        return Seal(seal_file(self._path), self._path, self._copies)

    @property
    def _strays(self) -> Strays:
        return Strays(self._path, self._private, self._seal)

    def create(self, commit: str) -> None:
        for path in (seal_file(self._path), self._private, self._path):
            files.remove(path)
        os.makedirs(self._path)
        self._top.force(self._tree_of(self._top, commit))
        self._reset_submodules(self._strays.clear_for_check)
        self._copies.restore()
        self._write_git(commit)
        self._save(LaneState(commit))

    def seal(self) -> None:
        self._require_folder()
        if os.path.exists(seal_file(self._path)):
            return
        hard_links.unshare(self._path)
        self._copies.keep_changes()
        for checkout, commit in chain([(self._top, self.state.base)], self._inner(self._top)):
            before = self._tree_of(checkout, commit)
            checkout.track(before)
            self._seal.add_untracked(checkout)
            after = checkout.capture(before, self._is_work, b"").tree
            if after != before:
                self._seal.patches[checkout.prefix] = [before, after]
                checkout.track_captured()
        self._write_git(self.state.base)
        self._seal.save()

    def seal_again(self) -> None:
        self._require_folder()
        if self.state.work is None:
            raise WorkspaceError("a lane cannot be sealed again while it holds an agent's files")
        hard_links.unshare(self._path)
        seal = Seal(seal_file(self._path), self._path, self._copies)
        seal.forget_untracked()
        for checkout in chain([self._top], (inner for inner, _ in self._inner(self._top))):
            checkout.undo_edits()
            seal.add_untracked(checkout)
        seal.save()
        self._seal = seal
        self._copies.restore()
        agents_git.write_excludes(self._top, seal.excludes)

    def is_damaged(self) -> bool:
        return self._seal.is_damaged()

    def set_aside(self) -> list[str]:
        return self._strays.list_aside()

    def start(self, tip: str, work: str, tree: str, has_markers: bool) -> None:
        """Leave `tree` in the files, as uncommitted changes to `tip`."""
        self._take_back(work)
        tree, tip_tree = self._run_folder.split(tree).rest, self._tree_of(self._top, tip)
        self._strays.clear_for_agent(self._top, self._patched(self._top, tree))
        self._reset_submodules(self._strays.clear_for_agent)
        self._copies.restore()
        if tree != tip_tree:
            self._top.track(self._patched(self._top, tip_tree))
        self._write_git(tip)
        self._save(LaneState(tip, has_markers=has_markers))

    def check_out(self, commit: str, work: str | None) -> None:
        tree = self._patched(self._top, self._tree_of(self._top, commit))
        self._take_back((self.state.work or "") if work is None else work)
        self._strays.clear_for_check(self._top, tree)
        self._reset_submodules(self._strays.clear_for_check)
        self._copies.restore()
        self._write_git(commit)

    def snapshot(self) -> str:
        if self.state.work is not None:
            return self.state.work
        self._require_folder()
        base = self._repository.find(self.state.base)
        visible = self._tree_of(self._top, base.id)
        tracked = self._patched(self._top, visible)
        excludes = self._top.read_rules(".git/info/exclude")
        captured, nested = self._top.capture(tracked, self._is_work, excludes)
        if nested:
            self._save(self.state._replace(nested=nested))
        tree = replay(self._repository, tracked, captured, visible, "theirs").tree
        tree = self._repository.edited(tree, self._submodule_patches())
        tree = self._run_folder.graft(tree, base.tree)
        return "" if tree == base.tree else self._repository.commit(tree, base.id, "Unlanded work")

    def _write_git(self, commit: str) -> None:
        replacements = self._run_folder.replacements()
        agents_git.write(self._top, commit, self._branch, self._seal.excludes, replacements)

    def _is_work(self, path: str, is_tracked: bool) -> bool:
        folder, run_folder = f"{path}/", self._run_folder.path
        if folder.startswith(run_folder) or run_folder.startswith(folder):
            return False
        if is_placeholder(self._path, path):
            return False
        return is_tracked or not self._seal.owner(path)

    def _submodule_patches(self) -> dict[str, Entry]:
        patches: dict[str, Entry] = {}
        for checkout, commit in self._inner(self._top):
            before = self._patched(checkout, self._tree_of(checkout, commit))
            # The outer rules know the litter that this project's tools leave.
            excludes = self._top.read_rules(".gitignore")
            after = checkout.capture(before, self._is_work, excludes).tree
            if after != before:
                patches |= as_patch_file(self._repository, checkout, before, after)
        return patches

    def _take_back(self, work: str) -> None:
        self._require_folder()
        for path in self.state.nested:
            self._strays.shelve_history(path)
        if self.state.work != work or self.state.nested:
            self._save(self.state._replace(work=work, nested=()))

    def _reset_submodules(self, clear: Callable[[Checkout, str], None]) -> None:
        for checkout, commit in self._inner(self._top):
            clear(checkout, self._patched(checkout, self._tree_of(checkout, commit)))
            if commit:
                agents_git.write(checkout, commit, "")

    def _inner(self, parent: Checkout) -> Iterator[tuple[Checkout, str]]:
        """Lazy, so that a submodule can be filled before its own are looked for."""
        for checkout, commit in self._submodules.of(parent):
            yield checkout, commit
            yield from self._inner(checkout)

    def _tree_of(self, checkout: Checkout, commit: str) -> str:
        """Return the tree that the checkout holds at this commit."""
        if checkout is self._top:
            return self._run_folder.split(self._repository.find(commit).tree).rest
        return checkout.repository.find(commit).tree if commit else checkout.repository.empty_tree

    def _patched(self, checkout: Checkout, tree: str) -> str:
        """`tree` with bootstrap's changes to tracked files, where they still apply."""
        if checkout.prefix not in self._seal.patches:
            return tree
        before, after = self._seal.patches[checkout.prefix]
        return replay(checkout.repository, before, after, tree, "ours").tree

    def _require_folder(self) -> None:
        if not disk.is_folder(self._path):
            raise WorkspaceError("no lane is there: its folder was deleted or replaced")

    def _save(self, state: LaneState) -> None:
        files.write(f"{self._private}/state.json", json.dumps(state._asdict()).encode())
        self.state = state


def seal_file(lane_path: str) -> str:
    return f"{lane_path}{PRIVATE_SUFFIX}/seal.json"
