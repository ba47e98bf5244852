"""Moving the branch together with the run's worktree, which is the operator's too.

We hold the worktree's `index.lock` throughout and work on a copy of its index, so nobody can
commit half of a move. The ref moves first. Whatever is left after that is finished from a
note, by this process or by the next.
"""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from awayrun.errors import WorkspaceError, WorktreeBusyError
from awayrun.git import disk, edits_in_the_way, location
from awayrun.git.command import Git
from awayrun.git.disk import files
from awayrun.git.half_landed import finish_files
from awayrun.git.repository import Repository, set_entries, update_entries
from awayrun.ports.workspace import Candidate, Landing
from awayrun.system.files import DRAFT_SUFFIX

LOCK_WAIT_SECONDS = 5.0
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
        self._git = Git(path, variables, repository.offline_settings)

    def land(self, candidate: Candidate) -> Landing:
        base, commit = candidate.base, candidate.commit
        with self._locked():
            if self._repository.tip(self._branch) != base:
                return Landing("tip_moved")
            if overlap := edits_in_the_way.find(self._git, self._repository, candidate):
                return Landing("overlap", overlap)
            self._move_ref(base, commit, with_files=True)
            if self._git.attempt("read-tree", "-m", "-u", base, commit).code:
                self._finish()
            else:
                self._publish_index()
        return Landing("landed")

    def commit(self, paths: Sequence[str], message: str) -> None:
        """Commit these files and folders as they stand, even if they are ignored."""
        with self._locked():
            tip = self._repository.find(self._repository.tip(self._branch))
            git = self._repository.git_in(self._path, self._repository.load_index(tip.tree))
            listing = ("--cached", "--others", *(f"--exclude={name}" for name in LITTER))
            listed = git.fields("--literal-pathspecs", "ls-files", "-z", *listing, "--", *paths)
            present = [path for path in listed if disk.has_file(self._path, path)]
            gone = [path for path in listed if not disk.mode_of(f"{self._path}/{path}")]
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
        if os.path.exists(self._note) and not location.refusal(self._path, self._branch):
            with self._locked():
                pass

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """The note is there for as long as the lock may be ours, or a move is unfinished."""
        if not os.path.exists(self._note):
            open(self._note, "xb").close()
        try:
            self._take_lock()
            try:
                if refusal := location.refusal(self._path, self._branch):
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
        self._repository.git.run("update-ref", "-m", "awayrun", ref, commit, base)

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
        os.truncate(self._note, 0)
