"""One lane. Its files are in `<scratch>/lanes/<n>`, and our records of them in `<n>.private`.

While an agent has the lane, our index holds the commit that it started from, without the run
folder. Every other step can be cut short and repeated, because the work is recorded before any file
is touched.
"""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

from awayrun.engines.registry import is_litter
from awayrun.errors import WorkspaceError
from awayrun.git import disk, names
from awayrun.git.checkout import (
    Checkout,
    Submodules,
    as_patch_file,
    is_cache,
    rule_for,
    write_excludes,
    write_git_folder,
)
from awayrun.git.command import decode, encode
from awayrun.git.copies import DEPENDENCY_FOLDERS, LaneCopies
from awayrun.git.disk import files
from awayrun.git.pristine import PristineCopy
from awayrun.git.repository import Repository, TreeEntry
from awayrun.git.trees import RunFolder, merge_trees
from awayrun.project.plan import SPARE_VIRTUALENV, lane_caches, mirrors_folder

# A larger folder, such as node_modules, belongs to the set-up as a whole.
LISTED_ENTRIES_MAX = 200
# So does a folder of any size with one of these in it, since tools add files there as they run.
TOOLS_NAMES = DEPENDENCY_FOLDERS | {".git", "pyvenv.cfg"}
ALTERED_MAX = 20
_BUILD_OUTPUT = re.compile(
    r"^(?:target|build)/|(?:^|/)(?:\.cache|\.gradle|target/(?:test-)?classes)/"
)


class SetupManifest:
    """Records what the set-up left in a lane. Paths are from the top of the lane."""

    def __init__(self, file: str, lane: str, copies: LaneCopies) -> None:
        self._file = file
        self._lane = lane
        self._copies = copies  # They count as made by set-up, and are put back if they go.
        saved = json.loads(files.read(file) or "{}")
        self.made: set[str] = {*saved.get("made", ()), *copies.paths}
        # Each of these folders holds something that the set-up made.
        self.folders: set[str] = {*saved.get("folders", ()), *copies.folders}
        # Where the set-up changed tracked files, this maps a checkout's prefix to its two trees.
        self.patches: dict[str, list[str]] = saved.get("patches", {})
        # These rules make the agent's git ignore what the repository's own rules do not.
        self.excludes = encode(saved.get("excludes", "")) or b"".join(map(rule_for, copies.paths))

    def forget_untracked(self) -> None:
        self.made, self.folders = set(self._copies.paths), set(self._copies.folders)

    def add_untracked(self, checkout: Checkout) -> None:
        for extra in checkout.differences(with_ignored=True)[1]:
            top = checkout.prefix + extra
            entries = list(islice(disk.walk(self._lane, top), LISTED_ENTRIES_MAX + 1))
            if len(entries) > LISTED_ENTRIES_MAX or any(map(_belongs_to_a_tool, entries)):
                entries = [top]
            self.made.update(entry for entry in entries if not entry.endswith("/"))
            self.folders.update(parent for entry in entries for parent in disk.parents(entry))
        if not checkout.prefix:
            unignored = set(map(self.owner, checkout.differences(with_ignored=False)[1]))
            # Copies may hold secrets, so they stay hidden whatever becomes of .gitignore.
            hidden = unignored | set(map(self.owner, self._copies.paths))
            self.excludes = b"".join(map(rule_for, sorted(filter(None, hidden))))

    def save(self) -> None:
        saved = {
            "made": sorted(self.made),
            "folders": sorted(self.folders),
            "patches": self.patches,
            "excludes": decode(self.excludes),
        }
        files.write(self._file, json.dumps(saved).encode())

    def owner(self, path: str) -> str | None:
        """Return the set-up's file or whole folder that `path` is, or is in."""
        return next((each for each in (*disk.parents(path), path) if each in self.made), None)

    def newer(self, path: str) -> Iterator[str]:
        """Yield the outermost paths at or below an untracked one that the set-up did not make."""
        if self.owner(path):
            return
        if path in self.folders and disk.is_folder(f"{self._lane}/{path}"):
            for name in os.listdir(f"{self._lane}/{path}"):
                yield from self.newer(f"{path}/{name}")
        else:
            yield path


def _belongs_to_a_tool(entry: str) -> bool:
    return not TOOLS_NAMES.isdisjoint(entry.split("/"))


# A file that was committed against its line-ending rule differs however often it is written.
PASSES_MAX = 6
LISTED_MAX = 500


class UntrackedFiles:
    """Clears a lane of strays, which are the untracked files that the set-up did not make."""

    def __init__(self, lane: str, private: str, manifest: SetupManifest) -> None:
        self._lane = lane
        self._private = private
        self._aside = f"{private}/aside"
        self._manifest = manifest

    def clear_for_check(self, checkout: Checkout, tree: str) -> None:
        """Leave `tree` in the checkout, and set all strays aside."""
        checkout.head_for(tree)
        self._clear(checkout, tree, for_check=True)

    def clear_for_agent(self, checkout: Checkout, tree: str) -> None:
        """Leave `tree` in the checkout, with only the strays that are ignored, such as caches."""
        checkout.head_for(tree)
        if disk.is_folder(self._aside):
            # Where set-up has since made the same path, its version is the one that stays.
            for path in self._manifest.made:
                if disk.is_reachable(self._aside, path):
                    files.remove(f"{self._aside}/{path}")
            disk.move_into(self._aside, self._lane)
            files.remove(self._aside)
        self._clear(checkout, tree, for_check=False)

    def list_aside(self) -> list[str]:
        entries = (
            each for name in files.names(self._aside) for each in disk.walk(self._aside, name)
        )
        listed = islice(entries, LISTED_MAX)
        return [path for path in listed if not path.endswith("/") and not is_cache(path)]

    def shelve_history(self, nested: str) -> None:
        """Move a nested repository's `.git` to `<scratch>/nested-git/<n>`. Its files are work."""
        git_dir = f"{nested}/.git"
        if disk.is_reachable(self._lane, git_dir) and disk.mode_of(f"{self._lane}/{git_dir}"):
            shelf = f"{os.path.dirname(os.path.dirname(self._lane))}/nested-git"
            target = f"{shelf}/{len(files.names(shelf)) + 1}/{git_dir}"
            os.makedirs(os.path.dirname(target))
            disk.move(f"{self._lane}/{git_dir}", target)

    def _clear(self, checkout: Checkout, tree: str, for_check: bool) -> None:
        # These spare git a walk through a large folder of set-up's that nothing ignores.
        excludes = b"" if checkout.prefix else self._manifest.excludes
        for _ in range(PASSES_MAX):
            differs, untracked = checkout.differences(for_check, excludes)
            strays = [
                new for path in untracked for new in self._manifest.newer(checkout.prefix + path)
            ]
            for path in strays:
                # A link in a folder's place hides missing files, and a .gitignore other strays.
                differs |= os.path.islink(f"{self._lane}/{path}") or path.endswith(".gitignore")
                if for_check:
                    self._set_aside(path)
                else:
                    disk.remove_and_prune(self._lane, path, self._manifest.folders)
            os.makedirs(checkout.folder, exist_ok=True)  # An empty submodule may have been pruned.
            if not differs:
                return
            checkout.force(tree)

    def _set_aside(self, path: str) -> None:
        disk.make_parents(self._private, f"aside/{path}")
        if disk.mode_of(f"{self._aside}/{path}"):  # The agent's is aside, so a check made this.
            files.remove(f"{self._lane}/{path}")
        else:
            disk.move(f"{self._lane}/{path}", f"{self._aside}/{path}")


class LaneState(NamedTuple):
    base: str
    work: str | None = None  # This is None while the lane holds an agent's files.
    has_markers: bool = False
    nested: Sequence[str] = ()  # The agent made these repositories.
    altered: Sequence[str] = ()  # The agent changed or deleted these files of the set-up.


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
        self._private = path + names.PRIVATE_SUFFIX
        self._top = Checkout(repository, path, self._private)
        self._submodules = Submodules(self._top, operators_checkouts)
        self._copies = LaneCopies(saved_copies, self._top)
        self._scratch = os.path.dirname(os.path.dirname(path))
        self._virtualenv, self._caches = path + SPARE_VIRTUALENV, lane_caches(self._scratch, path)
        self._pristine = PristineCopy(self._scratch, f"{self._private}/pristine")
        self._last_snapshot = ""
        self.aside_folder = f"{self._private}/aside"

    @cached_property
    def state(self) -> LaneState:
        saved = files.read(f"{self._private}/state.json")
        if saved is None:
            raise WorkspaceError(f"no lane at {self._path}")
        return LaneState(**json.loads(saved))

    @cached_property
    def _manifest(self) -> SetupManifest:
        return SetupManifest(manifest_file(self._path), self._path, self._copies)

    @property
    def _untracked(self) -> UntrackedFiles:
        return UntrackedFiles(self._path, self._private, self._manifest)

    def is_sealed(self) -> bool:
        """Return whether the lane is sealed. One from release 0.1.0 lacks the pristine copy."""
        is_there = disk.is_folder(self._path) and os.path.exists(manifest_file(self._path))
        return is_there and self._pristine.exists()

    def create(self, commit: str) -> None:
        beside = (self._private, self._virtualenv, self._caches)
        for path in (manifest_file(self._path), *beside, self._path):
            files.remove(path)
        os.makedirs(self._path)
        self._top.force(self._tree_of(self._top, commit))
        self._reset_submodules(self._untracked.clear_for_check)
        self._copies.restore()
        self._write_git(commit)
        self._save(LaneState(commit))

    def seal(self) -> None:
        self._require_folder()
        if os.path.exists(manifest_file(self._path)):
            return
        if os.path.isdir(mirrors := mirrors_folder(self._scratch)):
            shutil.copytree(mirrors, self._caches, symlinks=True, dirs_exist_ok=True)
        self._copy_hard_links()
        self._copies.keep_changes()
        for checkout, commit in chain([(self._top, self.state.base)], self._inner(self._top)):
            before = self._tree_of(checkout, commit)
            checkout.track(before)
            self._manifest.add_untracked(checkout)
            after = checkout.capture(before, self._is_work, b"").tree
            if after != before:
                self._manifest.patches[checkout.prefix] = [before, after]
                if checkout is self._top:
                    self.hold("before-set-up", before)
                    self.hold("after-set-up", after)
                checkout.track_captured()
        self._write_git(self.state.base)
        self._save_pristine()
        self._manifest.save()

    def reset_setup(self) -> None:
        self._require_no_agent()
        self._pristine.restore_first()
        for checkout in self._checkouts():
            checkout.undo_edits()

    def seal_again(self) -> None:
        self._require_no_agent()
        self._copy_hard_links()
        manifest = SetupManifest(manifest_file(self._path), self._path, self._copies)
        manifest.forget_untracked()
        for checkout in self._checkouts():
            checkout.undo_edits()
            manifest.add_untracked(checkout)
        self._manifest = manifest
        if self._pristine.exists():
            self._save_pristine()
        manifest.save()
        self._copies.restore()
        write_excludes(self._top, manifest.excludes)

    def hold(self, name: str, held: str) -> None:
        """Put an object that the lane needs under a ref, so that `git gc` leaves it alone."""
        ref = f"{names.lane_refs(self._branch)}/{os.path.basename(self._path)}-{name}"
        self._repository.git.run("update-ref", ref, held)

    def new_files(self) -> Iterator[tuple[int, str]]:
        """Yield the size and path of each file that was written since the lane was last filled."""
        since = os.lstat(f"{self._private}/filled").st_ctime_ns
        for top in (self._path, self._virtualenv, self._caches):
            for folder, _, entries in os.walk(top):
                for path in (f"{folder}/{name}" for name in entries):
                    with suppress(OSError):  # Its command is still running.
                        if (found := os.lstat(path)).st_ctime_ns >= since:
                            yield found.st_size, path

    def set_aside(self) -> list[str]:
        return self._untracked.list_aside()

    def start(self, tip: str, work: str, tree: str, has_markers: bool) -> None:
        """Leave `tree` in the files, as uncommitted changes to `tip`."""
        # An agent that was interrupted keeps what it installed, until its work is checked.
        is_resumed = bool(work) and work == self._last_snapshot and self.state.work is None
        self._take_back(work)
        tree, tip_tree = self._run_folder.split(tree).rest, self._tree_of(self._top, tip)
        patched = self._patched(self._top, tree)
        if not is_resumed:
            self._restore_setup(patched)
        self._untracked.clear_for_agent(self._top, patched)
        self._reset_submodules(self._untracked.clear_for_agent)
        self._copies.restore()
        if tree != tip_tree:
            self._top.track(self._patched(self._top, tip_tree))
        self._write_git(tip)
        self._save(LaneState(tip, has_markers=has_markers))

    def check_out(self, commit: str, work: str | None) -> None:
        tree = self._patched(self._top, self._tree_of(self._top, commit))
        was_agents = self.state.work is None
        self._take_back((self.state.work or "") if work is None else work)
        altered = self._restore_setup(tree)
        if altered and was_agents:
            self._save(self.state._replace(altered=self._worth_telling(altered)))
        self._untracked.clear_for_check(self._top, tree)
        self._reset_submodules(self._untracked.clear_for_check)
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
        tree = merge_trees(self._repository, tracked, captured, visible, "theirs").tree
        tree = self._repository.edited(tree, self._submodule_patches())
        tree = self._run_folder.graft(tree, base.tree)
        if tree == base.tree:
            return ""
        self._last_snapshot = self._repository.commit(tree, base.id, "Unlanded work")
        return self._last_snapshot

    def _copy_hard_links(self) -> None:
        for folder in filter(disk.is_folder, (self._path, self._virtualenv)):
            disk.copy_hard_links(folder)

    def _save_pristine(self) -> None:
        made = (f"{self._path}/{path}" for path in self._manifest.made - self._copies.paths)
        paths = (*made, self._virtualenv, self._caches)
        self._pristine.save(path.removeprefix(f"{self._scratch}/") for path in paths)

    def _restore_setup(self, tree: str) -> list[str]:
        """Put back what the set-up made, and return the paths that were changed or deleted.

        Git writes the tracked files afterwards, so they win where `tree` has the same path.
        """
        self._top.head_for(tree)
        altered = self._pristine.restore()
        for folder in self._manifest.folders - self._copies.folders:
            if not disk.mode_of(f"{self._path}/{folder}"):
                disk.make_parents(self._path, f"{folder}/")
        return [f"{self._scratch}/{path}" for path in altered]

    def _worth_telling(self, altered: list[str]) -> list[str]:
        """Return some of these paths, from the lane, without those that change in honest use."""
        expected = {*self._top.git.fields("ls-files", "-z"), *self._copies.paths}
        paths = (
            os.path.relpath(path, self._path).replace(os.sep, "/")
            for path in sorted(altered)
            if not path.startswith(f"{self._caches}/")
        )
        told = (p for p in paths if not (p in expected or is_cache(p) or _BUILD_OUTPUT.search(p)))
        return list(islice(told, ALTERED_MAX))

    def _write_git(self, commit: str) -> None:
        replacements = self._run_folder.replacements()
        write_git_folder(self._top, commit, self._branch, self._manifest.excludes, replacements)
        disk.put(self._private, "filled", b"")

    def _is_work(self, path: str, is_tracked: bool) -> bool:
        folder, run_folder = f"{path}/", self._run_folder.path
        if folder.startswith(run_folder) or run_folder.startswith(folder):
            return False
        with suppress(FileNotFoundError, NotADirectoryError):
            found = os.lstat(f"{self._path}/{path}")
            if is_litter(path, found.st_mode, found.st_size):
                return False
        return is_tracked or not self._manifest.owner(path)

    def _submodule_patches(self) -> dict[str, TreeEntry]:
        patches: dict[str, TreeEntry] = {}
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
            self._untracked.shelve_history(path)
        if self.state.work != work or self.state.nested:
            self._save(self.state._replace(work=work, nested=()))

    def _reset_submodules(self, clear: Callable[[Checkout, str], None]) -> None:
        for checkout, commit in self._inner(self._top):
            clear(checkout, self._patched(checkout, self._tree_of(checkout, commit)))
            if commit:
                write_git_folder(checkout, commit, "")

    def _checkouts(self) -> Iterator[Checkout]:
        return chain([self._top], (inner for inner, _ in self._inner(self._top)))

    def _inner(self, parent: Checkout) -> Iterator[tuple[Checkout, str]]:
        """Yield submodules lazily, so that each can be filled before its own are looked for."""
        for checkout, commit in self._submodules.of(parent):
            yield checkout, commit
            yield from self._inner(checkout)

    def _tree_of(self, checkout: Checkout, commit: str) -> str:
        """Return the tree that the checkout holds at this commit."""
        if checkout is self._top:
            return self._run_folder.split(self._repository.find(commit).tree).rest
        return checkout.repository.find(commit).tree if commit else checkout.repository.empty_tree

    def _patched(self, checkout: Checkout, tree: str) -> str:
        """Return `tree` with the set-up's changes to tracked files, where they still apply."""
        if checkout.prefix not in self._manifest.patches:
            return tree
        before, after = self._manifest.patches[checkout.prefix]
        return merge_trees(checkout.repository, before, after, tree, "ours").tree

    def _require_folder(self) -> None:
        if not disk.is_folder(self._path):
            raise WorkspaceError("no lane is there: its folder was deleted or replaced")

    def _require_no_agent(self) -> None:
        self._require_folder()
        if self.state.work is None:
            raise WorkspaceError("a lane cannot be set up again while it holds an agent's files")

    def _save(self, state: LaneState) -> None:
        files.write(f"{self._private}/state.json", json.dumps(state._asdict()).encode())
        self.state = state


def manifest_file(lane_path: str) -> str:
    return f"{lane_path}{names.PRIVATE_SUFFIX}/seal.json"
