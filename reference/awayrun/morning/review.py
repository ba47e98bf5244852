"""One night, opened for the operator's commands."""

import os
from contextlib import suppress

from awayrun.config.places import Places
from awayrun.config.project_files import read_project
from awayrun.errors import OperatorError
from awayrun.git import names
from awayrun.git.branches import Branches
from awayrun.git.workspace import GitWorkspace
from awayrun.night.journal import read_state
from awayrun.night.notes import proposals_folder
from awayrun.nights import ArmedNight, must_stop
from awayrun.queue.file import QueueFile
from awayrun.queue.row import Row
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks


class Review:
    def __init__(self, night: ArmedNight) -> None:
        settings = night.settings
        self.night = night
        self.files, self.clock, self.places = SystemFiles(), SystemClock(), Places(settings)
        self.state = read_state(self.files, self.places.journal)
        self.queue = QueueFile(self.files, self.clock, self.places.queue, self.places.queue_lock)
        self.workspace = GitWorkspace(settings.worktree, settings.run_dir, settings.scratch)
        self.branches = Branches(night.checkout)
        self.branch = self.state.branch or names.BRANCH_PREFIX + night.name
        self.run_folder = names.run_folder(settings.worktree, settings.run_dir)

    def row(self, row_id: str) -> Row:
        row = self.queue.read().get(row_id)
        if not row:
            raise OperatorError(f"no row has the id {row_id}", self.places.queue)
        return row

    def rows_left(self) -> list[Row]:
        """None are known if the worktree is gone."""
        rows = self.queue.read().rows if self.files.modified_at(self.places.queue) else ()
        return [row for row in rows if row.status != "done"]

    def is_running(self) -> bool:
        return SystemLocks().is_held(self.places.instance_lock)

    def require_over(self) -> None:
        state = self.state
        never_ran = not state.started_at and must_stop(self.files, self.clock, self.night.settings)
        if self.is_running() or (state.ended_at is None and not never_ran):
            raise OperatorError(
                f"{self.branch} is not over; wait for it, or end it with `away disarm`"
            )

    def commit_records(self, subject: str) -> None:
        if not self.workspace.refusal():
            project = read_project(self.files, self.night.checkout)
            self.workspace.commit_records([proposals_folder(project)], subject)

    def base(self) -> str:
        """Return the branch that the night merges into, whichever is checked out now."""
        branches, merged_into = self.branches, self.files.read(self.places.merged_into)
        base = os.fsdecode(merged_into or b"") or self.night.settings.base or branches.default()
        if base in branches.bases():
            return base
        if renamed := branches.renamed_to(base):
            return renamed
        # A feature branch is often deleted once it has been merged on, with the night in it.
        has_branch = branches.refs(ref := f"refs/heads/{self.branch}")
        if holders := branches.bases(f"--contains={ref}") if has_branch else []:
            with suppress(OperatorError):
                if (default := branches.default()) in holders:
                    return default
            return holders[0]
        raise OperatorError(
            f"{self.branch} started from {base}, and that branch is gone. Name the branch that"
            f" should get the night, with the commits of {base} that it built on:"
            f" away merge --base BRANCH --date {self.night.name}"
        )

    def unmerged(self, base: str = "") -> list[str]:
        """Return the paths outside the run folder that the base branch has yet to take."""
        if not self.branches.refs(f"refs/heads/{self.branch}"):
            return []
        changed = self.branches.differences(self.branch, base or self.base())
        return [path for path in changed if not path.startswith(self.run_folder)]
