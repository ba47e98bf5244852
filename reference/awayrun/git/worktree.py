"""Moves the branch together with the run's worktree, which the operator may be using too.

We hold the worktree's `index.lock` throughout and work on a copy of its index, so nobody can commit
half of a move. The ref moves first. A note on disk lets this process or the next one finish the
rest.
"""

import json
import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from awayrun.errors import WorkspaceError, WorktreeBusyError
from awayrun.git import disk
from awayrun.git.branches import WHOLE
from awayrun.git.command import Git, encode, terminated
from awayrun.git.disk import files
from awayrun.git.reflog import RECORDS_REASON
from awayrun.git.repository import (
    GITLINK_MODE,
    Edit,
    Repository,
    apply_edits,
    moves_a_submodule,
    set_entries,
    update_entries,
    worktree_refusal,
)
from awayrun.ports import Candidate, LandResult
from awayrun.system.files import DRAFT_SUFFIX

LOCK_WAIT_SECONDS = 5.0
PLAIN_PATH_CHARS_MAX = 4000  # These paths go on a command line.
LITTER = (".DS_Store", "*.swp", "*~", f"*{DRAFT_SUFFIX}*")


class Worktree:
    def __init__(self, repository: Repository, path: str, git_dir: str, branch: str) -> None:
        self._repository = repository
        self._path = path
        self._branch = branch
        self._index = f"{git_dir}/index"
        self._draft = f"{git_dir}/away-index"
        self._note = f"{git_dir}/away-move.json"
        variables = {"GIT_DIR": git_dir, "GIT_WORK_TREE": path, "GIT_INDEX_FILE": self._draft}
        # If the operator has made the worktree sparse, git would take the run folder out of it.
        self._git = Git(path, variables, repository.offline_settings + WHOLE)

    def land(self, candidate: Candidate) -> LandResult:
        base, commit = candidate.base, candidate.commit
        with self._locked():
            if self._repository.tip(self._branch) != base:
                return LandResult("tip_moved")
            edits = self._repository.edits(base, commit)
            is_plain = _is_plain(self._git, candidate, edits)
            overlap = () if is_plain else edits_in_the_way(self._git, self._repository, candidate)
            if overlap:
                return LandResult("overlap", overlap)
            self._move_ref(base, commit, with_files=True)
            try:
                if is_plain:
                    apply_edits(self._git, edits)
                else:
                    self._git.run("read-tree", "-m", "-u", base, commit)
            except (WorkspaceError, OSError):
                self._finish()
            else:
                self._publish_index()
        return LandResult("landed")

    def commit(self, paths: Sequence[str], message: str) -> None:
        """Commit these files and folders as they stand, even if they are ignored."""
        with self._locked():
            tip = self._repository.find(self._repository.tip(self._branch))
            git = self._repository.git_in(self._path, self._repository.load_index(tip.tree))
            listing = ("--cached", "--others", *(f"--exclude={name}" for name in LITTER))
            listed = git.fields("--literal-pathspecs", "ls-files", "-z", *listing, "--", *paths)
            present = [path for path in listed if disk.has_file(self._path, path)]
            gone = [path for path in listed if not disk.mode_of(f"{self._path}/{path}")]
            if gone:  # A file that a sparse checkout leaves out has not been deleted.
                tagged = self._git.fields("--literal-pathspecs", "ls-files", "-zt", "--", *paths)
                gone = [path for path in gone if f"S {path}" not in tagged]
            update_entries(git, present, gone)
            tree = git.text("write-tree")
            if tree != tip.tree:
                commit = self._repository.commit(tree, tip.id, message)
                self._move_ref(tip.id, commit, with_files=False)
                self._finish()

    def recover(self) -> None:
        disk.break_lock(f"{self._draft}.lock")
        disk.break_lock(f"{self._repository.git_dir}/refs/heads/{self._branch}.lock")
        # A git that keeps this lock for long, as while an editor is open, has filled it.
        if files.read(f"{self._index}.lock", limit=1) == b"":
            disk.break_lock(f"{self._index}.lock")
        if os.path.exists(self._note) and not worktree_refusal(self._path, self._branch):
            with self._locked():
                pass

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Hold the index lock. The note exists while we may hold it or a move is unfinished."""
        if not os.path.exists(self._note):
            open(self._note, "xb").close()
        try:
            self._take_lock()
            try:
                if refusal := worktree_refusal(self._path, self._branch):
                    raise WorkspaceError(refusal)
                self._finish()
                disk.copy_index(self._index, self._draft)
                yield
            finally:
                files.remove(self._draft)
                files.remove(f"{self._index}.lock")
        finally:
            if not files.read(self._note):
                files.remove(self._note)

    def _take_lock(self) -> None:
        lock, deadline = f"{self._index}.lock", time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            try:
                return open(lock, "xb").close()
            except FileExistsError:
                if time.monotonic() > deadline:
                    raise WorktreeBusyError(
                        f"another git process holds {lock}; if none is running, delete that file"
                    ) from None
                time.sleep(disk.LOCK_POLL_SECONDS)

    def _move_ref(self, base: str, commit: str, with_files: bool) -> None:
        files.write(self._note, json.dumps([base, commit, with_files]).encode())
        ref = f"refs/heads/{self._branch}"
        reason = "awayrun" if with_files else RECORDS_REASON
        self._repository.git.run("update-ref", "-m", reason, ref, commit, base)

    def _finish(self) -> None:
        """Bring the index and files up to the ref, if the note says that they may be behind."""
        note = files.read(self._note)
        if not note:
            return
        base, commit, with_files = json.loads(note)
        disk.copy_index(self._index, self._draft)
        # If the ref never moved there is nothing to do, and if it has moved on it is too late.
        if self._repository.tip(self._branch) == commit:
            edits = self._repository.edits(base, commit)
            set_entries(self._git, ((path, edit.new) for path, edit in edits.items()))
            if with_files:
                finish_files(self._git, self._repository, base, commit, edits)
        self._publish_index()

    def _publish_index(self) -> None:
        os.replace(self._draft, self._index)
        open(self._note, "wb").close()


def _is_plain(git: Git, candidate: Candidate, edits: dict[str, Edit]) -> bool:
    """Return whether a few ordinary files change, of which the operator has touched none."""
    is_small = sum(map(len, edits)) <= PLAIN_PATH_CHARS_MAX
    if not is_small or moves_a_submodule(edits) or _untracked(git.folder, candidate):
        return False
    if any(path.endswith(".gitattributes") for path in edits):
        return False
    # A file that is edited or deleted gets a second line, and one that git overlooks another tag.
    listing = ("--literal-pathspecs", "ls-files", "-z", "-v", "--stage", "--modified", "--", *edits)
    expected = [
        f"H {old.mode} {old.id} 0\t{path}" for path, (old, _) in edits.items() if old.exists
    ]
    return sorted(git.fields(*listing)) == sorted(expected)


def edits_in_the_way(git: Git, repository: Repository, candidate: Candidate) -> tuple[str, ...]:
    """Return the operator's uncommitted files that the landing would overwrite.

    `git` works in the run's worktree, on a copy of its index.
    """
    trial = ("read-tree", "--dry-run", "-m", "-u", candidate.base, candidate.commit)
    # Git would overwrite an ignored file, and bring back a deleted one, without a word.
    untracked = _untracked(git.folder, candidate)
    deleted = any(
        status == "M" and not disk.mode_of(f"{git.folder}/{path}")
        for status, path in candidate.changes
    )
    if not (untracked or deleted or git.attempt(*trial).code):
        return ()
    edits = repository.edits(candidate.base, candidate.commit)
    submodules = tuple(f"{path}/" for path, edit in edits.items() if edit.old.mode == GITLINK_MODE)
    overlap = {path for path in untracked if not path.startswith(submodules)}
    overlap |= _edited(git, candidate)
    if not overlap and (answer := git.attempt(*trial)).code:
        raise WorkspaceError(f"git {' '.join(trial)}: {answer.complaint}")
    return tuple(sorted(overlap))


def _untracked(root: str, candidate: Candidate) -> set[str]:
    """Return the untracked files that stand where a new file, or its folder, is to go."""
    deleted = {path for status, path in candidate.changes if status == "D"}
    found = set()
    for status, path in candidate.changes:
        if status != "A":
            continue
        for parent in disk.parents(path):
            if not disk.is_folder(f"{root}/{parent}"):
                if disk.mode_of(f"{root}/{parent}"):
                    found.add(parent)
                break
        else:
            if disk.mode_of(f"{root}/{path}"):
                found.update(each for each in disk.walk(root, path) if not each.endswith("/"))
    return found - deleted


def _edited(git: Git, candidate: Candidate) -> set[str]:
    changed = {path for _, path in candidate.changes}
    folders = {parent for path in changed for parent in disk.parents(path)}
    # The operator may have told git to overlook a file. Its edits are edits all the same.
    overlooked = [
        line[2:]
        for line in git.fields("ls-files", "-z", "-v")
        if line[0] != "H" and line[2:] in changed and disk.mode_of(f"{git.folder}/{line[2:]}")
    ]
    for option in ("--no-assume-unchanged", "--no-skip-worktree") if overlooked else ():
        git.run("update-index", option, "-z", "--stdin", stdin=terminated(overlooked))
    # This also refreshes the index, so that a file that was only touched is no obstacle.
    listing = ("--porcelain", "-z", "--untracked-files=no", "--no-renames")
    dirty = (line[3:] for line in git.fields("status", *listing, "--ignore-submodules=all"))
    return {
        path
        for path in dirty
        if path in changed or path in folders or not changed.isdisjoint(disk.parents(path))
    }


def finish_files(
    git: Git, repository: Repository, base: str, commit: str, edits: dict[str, Edit]
) -> None:
    """Write the files of a landing that was cut short.

    A file that is old, absent or partly new is replaced. Any other holds the operator's edit, and
    stays. `git` works in the run's worktree, on an index that has the new entries.
    """
    root, copies = git.folder, f"{repository.private}/copies"
    old = [path for path, edit in edits.items() if edit.old.exists]
    new = [path for path, edit in edits.items() if edit.new.exists]
    files.remove(copies)
    for folder, tree, paths in ((f"{copies}/old", base, old), (f"{copies}/new", commit, new)):
        os.makedirs(folder)
        copying = repository.git_in(folder, repository.load_index(tree))
        copying.run("checkout-index", "-z", "--stdin", stdin=terminated(paths))
    for path, edit in edits.items():
        if edit.old.mode == GITLINK_MODE or (found := _content(root, path)) is None:
            continue
        wanted = _content(f"{copies}/new", path)
        if found == _content(f"{copies}/old", path) or (wanted and wanted.startswith(found)):
            disk.remove_and_prune(root, path)
    absent = [path for path in new if _is_free(root, path)]
    git.run("checkout-index", "-u", "-f", "-z", "--stdin", stdin=terminated(absent))
    files.remove(copies)


def _content(root: str, path: str) -> bytes | None:
    if not disk.has_file(root, path):
        return None
    full = f"{root}/{path}"
    return encode(os.readlink(full)) if stat.S_ISLNK(disk.mode_of(full)) else files.read(full)


def _is_free(root: str, path: str) -> bool:
    """Return whether no file is at `path`, below it, or in the place of one of its folders."""
    if any(disk.has_file(root, parent) for parent in disk.parents(path)):
        return False
    return not disk.mode_of(f"{root}/{path}") or all(
        each.endswith("/") for each in disk.walk(root, path)
    )
