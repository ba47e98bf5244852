"""Git in dictionaries.

It differs from git in two ways. Two changes to one file always conflict. Only the top
`.gitignore` counts, and each of its lines is a plain glob for a path, a file or a folder.
"""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from awayrun.errors import WorkspaceError
from awayrun.git import names
from awayrun.ports import Candidate, Change, LandResult, NewFile
from awaysim.fakes.lane import MemoryLane
from awaysim.fakes.trees import (
    OUR_MARKER,
    Commit,
    Edits,
    Tree,
    difference,
    edited,
    is_ignored,
    merged,
)

# Odd, so that multiplying by it spreads a counter over ids that never repeat.
ID_STRIDE = 0x9E3779B97F4A7C15F39CC0605CEDC8341082276B


class MemoryWorkspace:
    def __init__(
        self, worktree: str, run_dir: str, scratch: str, branch: str, files: Mapping[str, str]
    ) -> None:
        self.branch = branch
        self.main_checkout = f"{worktree}-main"
        self.kept: dict[str, str] = {}  # Ref to commit.
        self._worktree = worktree
        self._run_folder = names.run_folder(worktree, run_dir)
        self._scratch = scratch
        self._commits: dict[str, Commit] = {}
        self._content_ids: dict[frozenset[tuple[str, str]], str] = {}
        self._history = [self._commit("", "Start", dict(files))]
        self._landed = {self._history[0].id}
        self._lanes: dict[str, MemoryLane] = {}
        self._uncommitted: dict[str, str | None] = {}
        self._refusal = names.branch_refusal(worktree, branch, branch)

    # Plain access, for the simulator.

    def lane_files(self, lane_path: str) -> dict[str, str]:
        """Return the files that fake agents and checks use, always as the same object."""
        return self._lanes[lane_path].files

    def worktree_files(self) -> dict[str, str]:
        """Return a copy of the tip with the uncommitted edits."""
        return edited(self._history[-1].tree, self._uncommitted)

    def history(self) -> list[Commit]:
        """Return the branch's commits, oldest first, from the one that holds the initial tree."""
        return list(self._history)

    def tree(self, commit: str) -> Tree:
        """Return the files of a commit or a kept ref."""
        return self._find(commit).tree

    def take_kept(self, earlier: "MemoryWorkspace", ref: str) -> None:
        """Copy a kept ref from an earlier night of the same repository."""
        work = earlier._find(ref)
        parent = self._commit("", "Start", earlier.tree(work.parent))
        self.kept[ref] = self._commit(parent.id, work.message, work.tree).id

    # Outside events.

    def commit_in_worktree(self, edits: Edits, message: str) -> str:
        """The operator, or a self-claiming agent, commits these edits on the branch."""
        tip = self._history[-1]
        self._advance(self._commit(tip.id, message, edited(tip.tree, edits)))
        for path in edits:
            self._uncommitted.pop(path, None)
        return self.tip()

    def edit_worktree(self, edits: Edits) -> None:
        """Leave uncommitted edits. Those in the run folder are what `commit_records` finds."""
        self._uncommitted.update(edits)

    def switch_branch(self, branch: str) -> None:
        self._refusal = names.branch_refusal(self._worktree, branch, self.branch)

    def delete_worktree(self) -> None:
        self._refusal = names.missing_refusal(self._worktree)

    # The port.

    def refusal(self) -> str | None:
        return self._refusal

    def recover(self) -> None:
        """Each call here is atomic, so a crash leaves nothing to mend."""

    def forget(self) -> None:
        pass

    def tip(self) -> str:
        return self._history[-1].id

    def has_landed(self, commit: str) -> bool:
        return commit in self._landed

    def changes(self, before: str, after: str) -> list[Change]:
        return _changes(self.tree(before), self.tree(after))

    def lane_path(self, lane: int) -> str:
        return f"{self._scratch}/lanes/{lane}"

    def has_lane(self, lane: int) -> bool:
        found = self._lanes.get(self.lane_path(lane))
        return found is not None and found.sealed

    def create_lane(self, lane: int, commit: str) -> None:
        self._lanes[self.lane_path(lane)] = MemoryLane(self._find(commit), self._run_folder)

    def seal_lane(self, lane: int) -> None:
        state = self._lane(lane)
        if not state.sealed:
            made = difference(state.visible(state.base.tree), state.files)
            state.bootstrapped = {p: (state.base.tree.get(p), text) for p, text in made.items()}
            state.first_setup = {p: state.files[p] for p in made if p not in state.base.tree}
            state.sealed = True

    def reset_setup(self, lane: int) -> None:
        self._lane_without_agent(lane).reset_setup()

    def seal_lane_again(self, lane: int) -> None:
        self._lane_without_agent(lane).seal_again()

    def start(self, lane: int, work: str = "", onto: str = "") -> tuple[str, ...]:
        state, tip = self._lane(lane), self._find(onto or self.tip())
        tree, conflicts = self._replay(work, tip)
        if state.staged_work is None:
            state.aside = state.ignored()
        is_resumed = bool(work) and self._find(work).id == state.last_snapshot
        state.reset(tree, keeps_setup=is_resumed and state.staged_work is None)
        rules = tree.get(".gitignore", "")
        for path, text in state.aside.items():
            if is_ignored(path, rules):
                state.files.setdefault(path, text)
        state.base, state.aside, state.staged_work, state.altered = tip, {}, None, []
        return conflicts

    def snapshot(self, lane: int) -> str:
        state = self._lane(lane)
        if state.staged_work is not None:
            return state.staged_work
        ignored = state.ignored()
        edits = {
            path: text
            for path, text in self._outside_run_folder(state.base.tree, state.files).items()
            if path not in ignored and not state.is_bootstraps(path)
        }
        if not edits:
            return ""
        work = self._commit(state.base.id, "Unlanded work", edited(state.base.tree, edits))
        state.last_snapshot = work.id
        return work.id

    def keep(self, name: str, work: str) -> str:
        ref = names.kept_ref(self.branch, name)
        self.kept[ref] = self._find(work).id
        return ref

    def stage(self, lane: int, work: str, message: str, onto: str = "") -> Candidate:
        state, tip = self._lane(lane), self._find(onto or self.tip())
        candidate = self._candidate(*self._replay(work, tip), message, tip)
        if not candidate.conflicts:
            self.check_out(lane, candidate.commit)
            state.staged_work = work and self._find(work).id
        return candidate

    def check_out(self, lane: int, commit: str) -> None:
        state, target = self._lane(lane), self._find(commit)
        if state.staged_work is None:
            state.aside, state.staged_work = state.ignored(), ""
            state.altered = state.altered_setup()
        state.reset(target.tree)

    def set_aside(self, lane: int) -> list[str]:
        return sorted(self._lane(lane).aside)

    def keep_aside(self, lane: int, paths: Sequence[str], name: str) -> str:
        aside = self._lane(lane).aside
        return self.keep(name, self.amend(self.tip(), {p: aside.pop(p).encode() for p in paths}))

    def growth(self, lane: int) -> int:
        return 0  # A fake agent's files take no space on the fake disk.

    def discard_growth(self, lane: int) -> None:
        pass

    def commit_hooks(self) -> list[str]:
        return []

    def copy_hooks(self, lane: int) -> str:
        return ".git/hooks"

    def altered_setup(self, lane: int) -> list[str]:
        return list(self._lane(lane).altered)

    def land(self, candidate: Candidate) -> LandResult:
        if candidate.commit in self._landed:
            return LandResult("landed")
        if self._refusal:
            raise WorkspaceError(self._refusal)
        tip = self._history[-1]
        if candidate.base != tip.id:
            return LandResult("tip_moved")
        overlap = tuple(
            path
            for _, path in candidate.changes
            if path in self._uncommitted and self._uncommitted[path] != tip.tree.get(path)
        )
        if overlap:
            return LandResult("overlap", overlap)
        for _, path in candidate.changes:
            self._uncommitted.pop(path, None)
        self._advance(self._find(candidate.commit))
        return LandResult("landed")

    def diff(self, commit: str, limit_bytes: int) -> str:
        found = self._find(commit)
        before = self._find(found.parent).tree if found.parent else {}
        lines = []
        for path, text in sorted(difference(before, found.tree).items()):
            lines.append(f"diff --git a/{path} b/{path}\n")
            lines += [f"-{line}\n" for line in before.get(path, "").splitlines()]
            lines += [f"+{line}\n" for line in (text or "").splitlines()]
        return "".join(lines).encode()[:limit_bytes].decode(errors="ignore")

    def read(self, commit: str, pattern: str) -> str | None:
        tree = self.tree(commit)
        return next((tree[path] for path in sorted(tree) if fnmatchcase(path, pattern)), None)

    def read_file(self, commit: str, path: str) -> bytes | None:
        text = self.tree(commit).get(path)
        return None if text is None else text.encode(errors="surrogateescape")

    def new_files(
        self, candidate: Candidate, paths: Sequence[str], max_bytes: int
    ) -> list[NewFile]:
        tree = self.tree(candidate.commit)
        contents = {path: tree[path].encode(errors="replace") for path in paths if path in tree}
        return [NewFile(path, len(data), data) for path, data in contents.items()]

    def holds(self, commit: str, text: str) -> bool:
        return any(text in content for content in self.tree(commit).values())

    def content_id(self, commit: str) -> str:
        files = (
            each for each in self.tree(commit).items() if not each[0].startswith(self._run_folder)
        )
        return self._content_ids.setdefault(frozenset(files), commit)

    def subjects(self, commit: str, count: int) -> list[str]:
        earlier = self._history[: self._history.index(self._find(commit)) + 1]
        return [each.message.partition("\n")[0] for each in reversed(earlier[-count:])]

    def amend(self, commit: str, edits: Mapping[str, bytes | None], modes_from: str = "") -> str:
        found = self._find(commit)
        texts = {
            path: None if content is None else content.decode(errors="surrogateescape")
            for path, content in edits.items()
        }
        tree = edited(found.tree, texts)
        return commit if tree == found.tree else self._commit(found.id, "Amended", tree).id

    def extend(self, candidate: Candidate, edits: Mapping[str, bytes], message: str) -> Candidate:
        tree, base = self.tree(self.amend(candidate.commit, edits)), candidate.base
        changes = tuple(_changes(self.tree(base), tree))
        return Candidate(self._commit(base, message, tree).id, base, changes)

    def commits_since(self, commit: str) -> list[tuple[str, str]]:
        found = self._find(commit)
        while found.id not in self._landed:
            found = self._find(found.parent)
        later = self._history[self._history.index(found) + 1 :]
        return [
            (each.id, each.message.partition("\n")[0])
            for each in later
            if self._outside_run_folder(self.tree(each.parent), each.tree)
        ]

    def revert(self, commits: Sequence[str], message: str) -> Candidate:
        tip = self._history[-1]
        tree = tip.tree
        for each in sorted(map(self._find, commits), key=self._history.index, reverse=True):
            undoing = self._outside_run_folder(each.tree, self.tree(each.parent))
            tree, conflicts = merged(each.tree, tree, undoing)
            if conflicts:
                return self._candidate(tree, conflicts, message, tip)
        return self._candidate(tree, (), message, tip)

    def commit_records(self, paths: Sequence[str], message: str) -> None:
        if self._refusal:
            raise WorkspaceError(self._refusal)
        folders = (self._run_folder, *(f"{path.rstrip('/')}/" for path in paths))
        tree = self._history[-1].tree
        records = {
            path: text
            for path, text in self._uncommitted.items()
            if f"{path}/".startswith(folders) and text != tree.get(path)
        }
        if records:
            self.commit_in_worktree(records, message)

    def _commit(self, parent: str, message: str, tree: Tree) -> Commit:
        number = (len(self._commits) + 1) * ID_STRIDE % 16**40
        commit = Commit(f"{number:040x}", parent, message, tree)
        self._commits[commit.id] = commit
        return commit

    def _advance(self, commit: Commit) -> None:
        self._history.append(commit)
        self._landed.add(commit.id)

    def _find(self, commit: str) -> Commit:
        found = self._commits.get(self.kept.get(commit, commit))
        if found is None:
            raise WorkspaceError(f"no commit or ref {commit!r}")
        return found

    def _lane(self, lane: int) -> MemoryLane:
        found = self._lanes.get(self.lane_path(lane))
        if found is None:
            raise WorkspaceError(f"no lane at {self.lane_path(lane)}")
        return found

    def _lane_without_agent(self, lane: int) -> MemoryLane:
        if (state := self._lane(lane)).staged_work is None:
            raise WorkspaceError("a lane cannot be set up again while it holds an agent's files")
        return state

    def _outside_run_folder(self, before: Tree, after: Tree) -> Edits:
        edits = difference(before, after)
        return {path: text for path, text in edits.items() if not path.startswith(self._run_folder)}

    def _replay(self, work: str, tip: Commit) -> tuple[Tree, tuple[str, ...]]:
        if not work:
            return tip.tree, ()
        found = self._find(work)
        base = self.tree(found.parent)
        tree, conflicts = merged(base, tip.tree, difference(base, found.tree))
        marked = (path for path, _ in tree.items() - tip.tree.items() if OUR_MARKER in tree[path])
        return tree, tuple(sorted({*conflicts, *marked}))

    def _candidate(
        self, tree: Tree, conflicts: tuple[str, ...], message: str, tip: Commit
    ) -> Candidate:
        changes = tuple(_changes(tip.tree, tree))
        if conflicts or not changes:
            return Candidate(tip.id, tip.id, (), conflicts)
        return Candidate(self._commit(tip.id, message, tree).id, tip.id, changes)


def _changes(before: Tree, after: Tree) -> list[Change]:
    return [
        Change("D" if path not in after else "M" if path in before else "A", path)
        for path in sorted(difference(before, after))
    ]
