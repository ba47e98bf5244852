"""The Workspace port on real git."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, wraps
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from awayrun.errors import WorkspaceError
from awayrun.git import copies, disk, lane_hooks, names
from awayrun.git.checkout import UNLANDABLE_HEADING, UNLANDABLE_SUFFIX
from awayrun.git.command import encode
from awayrun.git.disk import files
from awayrun.git.names import PRIVATE_SUFFIX
from awayrun.git.repository import Repository, locate, worktree_refusal
from awayrun.git.trees import (
    MARKER_PATTERN,
    Merged,
    RunFolder,
    merge_trees,
    read_diffs,
    read_matching,
    read_new_files,
    read_subjects,
    undo,
    with_files,
)
from awayrun.git.worktree import Worktree
from awayrun.ports import Candidate, Change, LandResult, NewFile

if TYPE_CHECKING:
    from awayrun.git.lane import Lane

P = ParamSpec("P")
T = TypeVar("T")
GROWTH_KEPT_BYTES = 5_000_000


def _port(method: Callable[P, T]) -> Callable[P, T]:
    """Make a method raise WorkspaceError in place of OSError, as on a full disk."""

    @wraps(method)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return method(*arguments, **keywords)
        except OSError as error:
            raise WorkspaceError(f"{method.__name__}: {error}") from error

    return call


def _read_unless_link(path: str) -> bytes:
    return encode(os.readlink(path)) if os.path.islink(path) else files.read(path) or b""


class GitWorkspace:
    def __init__(self, worktree: str, run_dir: str, scratch: str) -> None:
        self._worktree = os.path.abspath(worktree)
        self._run_folder = names.run_folder(os.path.realpath(worktree), os.path.realpath(run_dir))
        self._lanes_dir = f"{os.path.abspath(scratch)}/lanes"
        self._copies = copies.saved_folder(os.path.abspath(scratch))
        self._private = f"{self._lanes_dir}/shared{PRIVATE_SUFFIX}"
        self._lanes: dict[int, Lane] = {}

    @property
    def branch(self) -> str:
        return self._origin[1]

    @cached_property
    def main_checkout(self) -> str:
        git_dir = self._repository.git_dir
        if os.path.basename(git_dir) == ".git":
            return os.path.dirname(git_dir)
        named = self._repository.config.get("core.worktree", "")  # The repository is a submodule.
        return os.path.normpath(os.path.join(git_dir, named))

    @_port
    def refusal(self) -> str | None:
        return worktree_refusal(self._worktree, self.branch)

    @_port
    def recover(self) -> None:
        if not self._origin[0]:
            return
        for name in files.names(self._lanes_dir):
            if name.endswith(PRIVATE_SUFFIX):
                disk.break_locks(f"{self._lanes_dir}/{name}", spared="aside")
        disk.break_locks(f"{self._repository.git_dir}/{names.kept_refs(self.branch)}")
        if locate(self._worktree):
            self._open_worktree().recover()

    def forget(self) -> None:
        self._lanes.clear()
        for remembered in ("_repository", "_hidden"):
            vars(self).pop(remembered, None)

    @_port
    def tip(self) -> str:
        return self._repository.tip(self.branch)

    def has_landed(self, commit: str) -> bool:
        return self._repository.is_ancestor(commit, self.tip())

    def changes(self, before: str, after: str) -> list[Change]:
        return [
            Change("D" if not new.exists else "M" if old.exists else "A", path)
            for path, (old, new) in sorted(self._repository.edits(before, after).items())
        ]

    def lane_path(self, lane: int) -> str:
        return f"{self._lanes_dir}/{lane}"

    @_port
    def has_lane(self, lane: int) -> bool:
        return disk.is_folder(self.lane_path(lane)) and self._lane(lane).is_sealed()

    @_port
    def create_lane(self, lane: int, commit: str) -> None:
        found = self._repository.find(commit)
        files.write(f"{self._private}/origin.json", json.dumps(self._origin).encode())
        self._lanes.pop(lane, None)
        self._lane(lane).create(found.id)

    @_port
    def seal_lane(self, lane: int) -> None:
        self._lane(lane).seal()

    @_port
    def reset_setup(self, lane: int) -> None:
        self._lane(lane).reset_setup()

    @_port
    def seal_lane_again(self, lane: int) -> None:
        self._lane(lane).seal_again()

    @_port
    def start(self, lane: int, work: str = "", onto: str = "") -> tuple[str, ...]:
        tip, work = onto or self.tip(), work and self._repository.find(work).id
        tree, conflicts = self._merge_onto(work, tip)
        if work:
            conflicts = tuple(sorted({*conflicts, *self._unresolved(tip, tree)}))
        self._lane(lane).start(tip, work, tree, has_markers=bool(conflicts))
        return conflicts

    @_port
    def snapshot(self, lane: int) -> str:
        if work := self._lane(lane).snapshot():
            self._lane(lane).hold("work", work)
        return work

    def keep(self, name: str, work: str) -> str:
        ref = names.kept_ref(self.branch, name)
        # The reflog holds on to earlier work of the same name.
        self._repository.git.run(
            "update-ref", "--create-reflog", ref, self._repository.find(work).id
        )
        return ref

    @_port
    def stage(self, lane: int, work: str, message: str, onto: str = "") -> Candidate:
        tip, work = onto or self.tip(), work and self._repository.find(work).id
        tree, conflicts = self._merge_onto(work, tip)
        if not conflicts and self._lane(lane).state.has_markers:
            conflicts = self._unresolved(tip, tree)
        candidate = self._candidate(tip, Merged(tree, conflicts), message)
        if not candidate.conflicts:
            self._lane(lane).hold("candidate", candidate.commit)
            self._lane(lane).check_out(candidate.commit, work)
        return candidate

    @_port
    def check_out(self, lane: int, commit: str) -> None:
        self._lane(lane).check_out(self._repository.find(commit).id, None)

    @_port
    def set_aside(self, lane: int) -> list[str]:
        return self._lane(lane).set_aside()

    @_port
    def keep_aside(self, lane: int, paths: Sequence[str], name: str) -> str:
        aside = self._lane(lane).aside_folder
        contents = {path: _read_unless_link(f"{aside}/{path}") for path in paths}
        ref = self.keep(name, self.amend(self.tip(), contents))
        for path in paths:
            disk.remove_and_prune(aside, path)
        return ref

    @_port
    def growth(self, lane: int) -> int:
        return sum(size for size, _ in self._lane(lane).new_files())

    @_port
    def discard_growth(self, lane: int) -> None:
        kept = 0
        for size, path in sorted(self._lane(lane).new_files()):
            if (kept := kept + size) > GROWTH_KEPT_BYTES:
                files.remove(path)

    def commit_hooks(self) -> list[str]:
        return lane_hooks.active_hooks(
            lane_hooks.hooks_folder(self._repository, self.main_checkout)
        )

    @_port
    def copy_hooks(self, lane: int) -> str:
        folder = lane_hooks.hooks_folder(self._repository, self.main_checkout)
        return lane_hooks.copy_hooks(folder, self.main_checkout, self.lane_path(lane))

    @_port
    def altered_setup(self, lane: int) -> list[str]:
        return list(self._lane(lane).state.altered)

    @_port
    def land(self, candidate: Candidate) -> LandResult:
        if candidate.commit == candidate.base:
            return LandResult("landed")
        if self.tip() != candidate.base and self.has_landed(candidate.commit):
            if locate(self._worktree):
                self._open_worktree().recover()
            return LandResult("landed")
        return self._open_worktree().land(candidate)

    @_port
    def diff(self, commit: str, limit_bytes: int) -> str:
        found = self._repository.find(commit).id
        return self.diffs([found], limit_bytes)[found]

    @_port
    def diffs(self, commits: Sequence[str], limit_bytes: int) -> dict[str, str]:
        """Return many patches from one run of git. The report uses this, and the port lacks it."""
        return read_diffs(self._repository, commits, limit_bytes)

    def read(self, commit: str, pattern: str) -> str | None:
        return read_matching(self._repository, self._repository.find(commit), pattern)

    def read_file(self, commit: str, path: str) -> bytes | None:
        entry = self._repository.file_at(self._repository.find(commit).tree, path)
        return self._repository.git.run("cat-file", "blob", entry.id) if entry else None

    def new_files(
        self, candidate: Candidate, paths: Sequence[str], max_bytes: int
    ) -> list[NewFile]:
        edits = self._repository.edits(candidate.base, candidate.commit)
        entries = {path: edits[path].new for path in paths if path in edits}
        return read_new_files(self._repository, entries, max_bytes)

    def holds(self, commit: str, text: str) -> bool:
        search = ("grep", "--quiet", "--fixed-strings", "-f", "-", self._repository.find(commit).id)
        return not self._repository.git.attempt(*search, stdin=encode(f"{text}\n")).code

    def content_id(self, commit: str) -> str:
        return self._hidden.split(self._repository.find(commit).tree).rest

    def subjects(self, commit: str, count: int) -> list[str]:
        options = (f"-{count}", "--no-merges", "--no-commit-header", "--format=%s")
        listed = self._repository.git.run("rev-list", *options, self._repository.find(commit).id)
        return listed.decode(errors="replace").splitlines()

    @_port
    def amend(self, commit: str, edits: Mapping[str, bytes | None], modes_from: str = "") -> str:
        found = self._repository.find(commit)
        tree = with_files(self._repository, found, edits, modes_from)
        return commit if tree == found.tree else self._repository.commit(tree, found.id, "Amended")

    @_port
    def extend(self, candidate: Candidate, edits: Mapping[str, bytes], message: str) -> Candidate:
        tree = with_files(self._repository, self._repository.find(candidate.commit), edits, "")
        return self._candidate(candidate.base, Merged(tree), message)

    def commits_since(self, commit: str) -> list[tuple[str, str]]:
        span = f"{self._repository.find(commit).id}..{self.tip()}"
        return read_subjects(self._repository, span, outside=self._record_folders)

    @_port
    def revert(self, commits: Sequence[str], message: str) -> Candidate:
        tip = self.tip()
        undone = undo(self._repository, commits, tip, self._run_folder)
        return self._candidate(tip, undone, message)

    @_port
    def commit_records(self, paths: Sequence[str], message: str) -> None:
        if records := [*self._record_folders, *paths]:
            self._open_worktree().commit(records, message)

    @cached_property
    def _origin(self) -> tuple[str, str]:
        """The repository's git folder and the branch.

        They are remembered with the lanes, so that work can still be kept after the worktree has
        gone or left the branch.
        """
        found = locate(self._worktree)
        origin = (found.common_dir, found.checked_out()) if found else ("", "")
        remembered = files.read(f"{self._private}/origin.json")
        if remembered and not origin[1].startswith(names.BRANCH_PREFIX):
            git_dir, branch = json.loads(remembered)
            return git_dir, branch
        return origin

    @cached_property
    def _repository(self) -> Repository:
        if not self._origin[0]:
            raise WorkspaceError(names.missing_refusal(self._worktree))
        return Repository(self._origin[0], self._private)

    @cached_property
    def _hidden(self) -> RunFolder:
        return RunFolder(self._repository, self._run_folder)

    @property
    def _record_folders(self) -> list[str]:
        return [] if self._run_folder.startswith("../") else [self._run_folder]

    def _lane(self, lane: int) -> "Lane":
        from awayrun.git.lane import Lane  # `away status` needs no lane, nor what it loads.

        if lane not in self._lanes:
            checkouts = (self._worktree, self.main_checkout)
            path = self.lane_path(lane)
            self._lanes[lane] = Lane(
                self._repository, path, self.branch, self._hidden, checkouts, self._copies
            )
        return self._lanes[lane]

    def _open_worktree(self) -> Worktree:
        found = locate(self._worktree)
        if found is None:
            raise WorkspaceError(self.refusal())
        return Worktree(self._repository, self._worktree, found.git_dir, self.branch)

    def _merge_onto(self, work: str, tip: str) -> Merged:
        find = self._repository.find
        if not work:
            return Merged(find(tip).tree)
        return merge_trees(
            self._repository, find(find(work).parent).tree, find(work).tree, find(tip).tree
        )

    def _unresolved(self, tip: str, tree: str) -> tuple[str, ...]:
        """Return the files that still hold our conflict markers, or work from inside a
        submodule."""
        marked = self._repository.edits(tip, tree, f"-G{MARKER_PATTERN}|^{UNLANDABLE_HEADING}")
        return tuple(path for path, edit in marked.items() if edit.new.exists)

    def _candidate(self, tip: str, merged: Merged, message: str) -> Candidate:
        changes = tuple(self.changes(self._repository.find(tip).tree, merged.tree))
        conflicts = merged.conflicts or tuple(
            path for status, path in changes if status == "A" and path.endswith(UNLANDABLE_SUFFIX)
        )
        if conflicts or not changes:
            return Candidate(tip, tip, (), conflicts)
        return Candidate(self._repository.commit(merged.tree, tip, message), tip, changes)
