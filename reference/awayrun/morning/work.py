"""Reads a night's branch as a list of changes, and tells which of them another branch lacks.

The branch also holds bookkeeping, and dropped rows with their reverts. None of that is work. A
merge copies the work, so the base branch never has the night's own commits, and a change is
recognized there by its author's date and subject, or else by its content.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from awayrun.git.disk import files
from awayrun.git.picking import Logged, pick, read_log
from awayrun.git.repository import Repository, TreeEntry
from awayrun.git.trees import Merged, RunFolder
from awayrun.night.state import NightState
from awayrun.queue.sources import plan_path, undoing_trailers

# This file in the scratch folder holds the stamps of the copies that were made of each commit.
COPIES_NAME = "copies.json"
ROW_TRAILER = re.compile(r"^Away-Row: (\S+)$", re.MULTILINE)
REVERT = re.compile(r"revert\(away\): (?:(?P<verb>drop|redo) )?(?P<row>\S+)")
BOOKKEEPING = re.compile(r"(?:chore|docs)\(away\): ")


class Change(NamedTuple):
    """What becomes one commit of the base branch: a row, a revert, or the operator's commit."""

    rows: tuple[str, ...]  # There are several only where the operator resolved their conflicts.
    commits: tuple[Logged, ...]
    steps: tuple[tuple[str, str], ...]  # Each is a tree before and after.
    paths: frozenset[str]
    message: str
    reverts: tuple[str, ...] = ()  # The ids of the changes that it takes back.
    with_run_folder: bool = False  # Otherwise its steps apply without that folder.

    @property
    def id(self) -> str:
        return self.commits[-1].id

    @property
    def name(self) -> str:
        name = ", ".join(self.rows) or f"commit {self.id[:7]}"
        return f"the revert of {name}" if self.reverts else name

    @property
    def inverse(self) -> "Change":
        return self._replace(steps=tuple((new, old) for old, new in reversed(self.steps)))


class Work:
    def __init__(
        self,
        repository: Repository,
        branch: str,
        state: NightState,
        run_folder: str,
        proposals: str,
        scratch: str,
    ) -> None:
        self.repository, self.tip = repository, repository.tip(branch)
        self._branch, self._state = branch, state
        self._run_folder, self._proposals = RunFolder(repository, run_folder), proposals
        self._copies_file = f"{scratch}/{COPIES_NAME}"
        # Rows tick their boxes in these files, which does not make one depend on another.
        self.plans = {plan_path(row.queued) for row in state.rows.values()} - {""}
        self._held: dict[str, set[str]] = {}

    @cached_property
    def start(self) -> str:
        """Return the commit that the night was armed on, or was later rebased onto."""
        subject = f"chore(away): arm {self._branch.partition('/')[2]} run folder"
        search = ("-1", "--first-parent", "--fixed-strings", f"--grep={subject}")
        git = self.repository.git
        if arming := git.text("rev-list", *search, self.tip, "--"):
            return self.repository.find(arming).parent
        own = ("--first-parent", self.tip, "--not", "--exclude=away/*", "--branches", "--")
        commits = git.text("rev-list", *own).split()
        return self.repository.find(commits[-1]).parent if commits else self.tip

    @cached_property
    def changes(self) -> list[Change]:
        """Return every change on the branch in order, including dropped rows and their reverts."""
        results = ((name, row.result) for name, row in self._state.rows.items() if row.result)
        row_of = {commit: name for name, result in results for commit in result.landed}
        changes: list[Change] = []
        trees = {commit.id: commit.tree for commit in self._log}
        for commit in self._log:
            if self._is_bookkeeping(commit):
                continue
            before = trees.get(commit.parents[0]) or self.repository.find(commit.parents[0]).tree
            named = [row_of[commit.id]] if commit.id in row_of else []
            change = Change(
                tuple(named or ROW_TRAILER.findall(commit.message)[-1:]),
                (commit,),
                ((before, commit.tree),),
                frozenset(p for p in commit.paths if not p.startswith(self._run_folder.path)),
                commit.message,
            )
            if revert := REVERT.match(commit.subject):
                change = self._as_revert(change, revert["row"], changes)
            elif change.rows and changes and changes[-1].rows == change.rows:
                change = change if changes[-1].reverts else _joined([changes.pop(), change])
            changes.append(change)
        return changes

    @cached_property
    def kept(self) -> list[Change]:
        """Return the changes that stand: those that are not reverted, and are no reverts."""
        return _standing(self.changes)

    def of_row(self, row_id: str) -> list[Change]:
        return [change for change in self.kept if row_id in change.rows]

    def is_note(self, path: str) -> bool:
        """Return whether the path is in the run folder, or is a proposal that the night wrote."""
        return path.startswith(self._run_folder.path) or path in self._noted_paths

    def stripped(self, tree: str) -> str:
        return self._run_folder.split(tree).rest

    def apply(self, change: Change, tree: str) -> Merged:
        merged = Merged(tree)
        for step in change.steps:
            before, after = step if change.with_run_folder else map(self.stripped, step)
            merged = pick(self.repository, before, after, merged.tree, lists=self.plans)
            if merged.conflicts:
                break
        return merged

    def pending(self, base: str) -> list[Change]:
        """Return what the commit `base` lacks. It lacks a revert only if it has the row."""
        held = self._held_by(base)
        pending: list[Change] = []
        for change in self.changes:
            if change.id in held:
                continue
            if not change.reverts:
                pending = self._with_change(pending, change, base)
            elif not held.isdisjoint(change.reverts):
                pending.append(change)
            else:
                pending = [
                    _without(each, change) for each in pending if each.id not in change.reverts
                ]
        return pending

    def unmerged(self, base: str) -> list[str]:
        """Return the paths that the pending changes touch, unless `base` has all their content."""
        pending, start = self.pending(base), self.repository.find(base).tree
        touches = Counter(path for change in pending for path in change.paths)
        paths, tree = sorted(touches), start
        for change in pending:
            merged = self.apply(change, tree)
            # No other change can undo one that has its files to itself.
            is_alone = all(touches[path] == 1 for path in change.paths)
            if merged.conflicts or (merged.tree != tree and is_alone):
                return paths
            tree = merged.tree
        return [] if tree == start else paths

    def merged_rows(self, base: str) -> list[str]:
        pending = self.pending(base) if self.unmerged(base) else []
        lacking = {row for change in pending for row in change.rows}
        return [row for change in self.kept for row in change.rows if row not in lacking]

    def remember_copies(self, stamps: Iterable[tuple[Change, str]]) -> None:
        """Note the stamp of each change's copy, since a hook may have changed all else about it."""
        copies = self._read_copies()
        for change, stamp in stamps:
            for commit in change.commits:
                copies[commit.id] = sorted({*copies.get(commit.id, ()), stamp})
        files.write(self._copies_file, json.dumps(copies).encode())

    @cached_property
    def _log(self) -> list[Logged]:
        return read_log(self.repository, "--first-parent", self.tip, f"^{self.start}")

    @cached_property
    def _noted_paths(self) -> set[str]:
        return {path for each in self._log if self._is_bookkeeping(each) for path in each.paths}

    def _is_bookkeeping(self, commit: Logged) -> bool:
        ours = (self._proposals,) if BOOKKEEPING.match(commit.subject) else ()
        is_merge = len(commit.parents) > 1
        folders = (self._run_folder.path, *ours)
        return not is_merge and all(path.startswith(folders) for path in commit.paths)

    def _as_revert(self, change: Change, row_id: str, earlier: list[Change]) -> Change:
        standing = _standing(earlier)
        undone = [each for each in standing if row_id in each.rows]
        if not undone:
            # An orchestrator's commits name no row. They are undone if their files are as before.
            touching = [each for each in standing if each.paths & change.paths]
            while touching and (touching[0].rows or not self._restores(change, touching)):
                del touching[0]
            undone = touching
        if not undone:
            return change
        subject = undone[0].message.partition("\n")[0]
        record = self._state.rows.get(row_id)
        trailers = [f"Away-Row: {row_id}", *(undoing_trailers(record.queued) if record else ())]
        message = "\n".join([f'Revert "{subject}"', "", *trailers])
        return change._replace(rows=(row_id,), message=message, reverts=tuple(c.id for c in undone))

    def _restores(self, revert: Change, changes: Sequence[Change]) -> bool:
        differing = self.repository.edits(changes[0].steps[0][0], revert.steps[-1][1])
        return revert.paths.isdisjoint(differing) and all(c.paths <= revert.paths for c in changes)

    def _with_change(self, pending: list[Change], change: Change, base: str) -> list[Change]:
        """Add a change. If the operator merged the base into the night, only their part is new."""
        repository, (ours, *others) = self.repository, change.commits[-1].parents
        if not others or not repository.is_ancestor(others[0], base):
            return [*pending, change]
        fork = repository.git.text("merge-base", ours, others[0])
        trees = (self.stripped(repository.find(each).tree) for each in (fork, others[0], ours))
        before, theirs, own = trees
        plain, result = pick(repository, before, theirs, own), self.stripped(change.steps[-1][1])
        if plain == Merged(result):
            return pending
        if plain.conflicts and pending:
            # The conflicts were resolved for all the rows together, so they go in together.
            change, pending = _joined([*pending, change]), []
        step = theirs if plain.conflicts else plain.tree, result
        return [*pending, change._replace(steps=(step,), paths=frozenset(repository.edits(*step)))]

    def _read_copies(self) -> dict[str, list[str]]:
        copies: dict[str, list[str]] = json.loads(files.read(self._copies_file) or b"{}")
        return copies

    def _held_by(self, base: str) -> set[str]:
        """Return the ids of the changes that went into `base`, whatever became of them since."""
        if base in self._held or base == self.start or not self.changes:
            return self._held.get(base, set())
        span = (self.tip, f"^{self.start}", f"^{base}", "--")
        lacking = self.repository.git.text("rev-list", *span).split()
        held = self._held[base] = {change.id for change in self.changes} - {*lacking}
        copies, old_names = _Copies(self.changes, self._read_copies()), dict[str, str]()
        for commit in read_log(self.repository, "--no-merges", base, f"^{self.tip}"):
            old_names |= {new: old_names.get(old, old) for new, old in commit.renames.items()}
            if copied := copies.originals_of(commit) - held:
                held |= copied
                continue
            others = [change for change in self.changes if change.id not in held]
            paths = commit.paths | {old_names[path] for path in commit.paths & old_names.keys()}
            # An older commit may have the same content because the night went back to it.
            older = (each for each in others if each.commits[0].author.at <= commit.author.at)
            if touched := [change for change in older if change.paths & paths]:
                held |= self._found_in(self._with_old_names(commit, old_names), touched, held)
        return held

    def _with_old_names(self, commit: Logged, old_names: Mapping[str, str]) -> Logged:
        """Return the commit as if the base had not renamed the files that the night changed."""
        ours = {path for change in self.changes for path in change.paths}
        moves = {new: old for new, old in old_names.items() if old in ours and new not in ours}
        present = self.repository.files_of(commit.tree) if moves else {}
        entries: dict[str, TreeEntry] = {}
        for new, old in moves.items():
            if new in present and old not in present:
                entries |= {old: present[new], new: present[new]._replace(mode="000000")}
        return commit._replace(tree=self.repository.edited(commit.tree, entries))

    def _found_in(self, commit: Logged, changes: list[Change], held: Collection[str]) -> set[str]:
        """Return the changes whose content this commit has, as it does after a squash merge."""
        reverted = {name for change in self.changes for name in change.reverts}
        # The operator may have dropped a row because they had made the same change themselves.
        is_from_night = "Away-Row:" in commit.message or any(map(self.is_note, commit.paths))
        tree, candidates, is_new = commit.tree, set(), False
        before = self.repository.find(commit.parents[0]).tree if commit.parents else tree
        for change in reversed(changes):
            may_count = is_from_night or change.id not in reverted
            if may_count and self.apply(change, tree) == Merged(tree):
                candidates.add(change.id)
                is_new = is_new or self.apply(change, before) != Merged(before)
                tree = self.apply(change.inverse, tree).tree
        if not is_new:  # It may be on a branch from before the lines that the night took out.
            return set()
        # A change that puts lines back seems to be there wherever the one before it is missing.
        found, missing_paths = set[str](), set[str]()
        for change in self.changes:
            if change.id in held or (change.reverts and not {*change.reverts} & {*held, *found}):
                continue
            if change.id in candidates and change.paths.isdisjoint(missing_paths):
                found.add(change.id)
            elif change.id not in reverted:
                missing_paths |= change.paths
        return found


def _standing(changes: Sequence[Change]) -> list[Change]:
    reverted = {name for change in changes for name in change.reverts}
    return [change for change in changes if not change.reverts and change.id not in reverted]


def _joined(changes: Sequence[Change]) -> Change:
    """Return one change that makes all of these in turn."""
    return Change(
        tuple(dict.fromkeys(row for change in changes for row in change.rows)),
        tuple(commit for change in changes for commit in change.commits),
        tuple(step for change in changes for step in change.steps),
        frozenset().union(*(change.paths for change in changes)),
        "\n\n".join(change.message for change in changes),
    )


def _without(change: Change, revert: Change) -> Change:
    """Take a reverted row out of a change that joins it with others."""
    if not any(commit.id in revert.reverts for commit in change.commits):
        return change
    kept = [commit.message for commit in change.commits if commit.id not in revert.reverts]
    return change._replace(
        rows=tuple(row for row in change.rows if row not in revert.rows),
        steps=change.steps + revert.steps,
        message="\n\n".join(kept),
    )


class _Copies:
    """Finds the changes of which a commit is a copy, by its stamp."""

    def __init__(self, changes: Sequence[Change], copies: Mapping[str, Sequence[str]]) -> None:
        self._ours = defaultdict[str, set[str]](set)
        self._originals = defaultdict[str, list[Logged]](list)
        for original, stamps in copies.items():
            for stamp in stamps:
                self._ours[stamp].add(original)
        for change in changes:
            self._originals[change.commits[-1].stamp].append(change.commits[-1])
        self._ids = {change.id for change in changes}

    def originals_of(self, commit: Logged) -> set[str]:
        if commit.stamp in self._ours:
            return self._ours[commit.stamp] & self._ids
        # The operator's own cherry-pick counts too, unless the original was amended after it.
        alike = self._originals[commit.stamp]
        return {each.id for each in alike if commit.committed_at > each.committed_at}
