"""Opens a night from outside its watchdog, and keeps commands from getting in each other's way."""

import os
import re
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import dropwhile

from awayrun import history
from awayrun.arming.scratch import make_room
from awayrun.config.project import read_project
from awayrun.config.settings import Places
from awayrun.errors import OperatorError, WorkspaceError, say
from awayrun.git import disk, names
from awayrun.git.branches import WHOLE, Branches
from awayrun.git.leftovers import edits_in_lane
from awayrun.git.repository import Repository, careful_git
from awayrun.git.workspace import GitWorkspace
from awayrun.morning.work import Work
from awayrun.night.journal import read_state
from awayrun.night.notes import proposals_folder
from awayrun.nights import (
    ArmedNight,
    earlier_env_paths,
    moved_rows,
    must_stop,
    read_settings,
    worktree_of,
)
from awayrun.queue.file import QueueFile
from awayrun.queue.row import Row, is_dropped
from awayrun.queue.table import Queue
from awayrun.report.contents import Report
from awayrun.report.morning import Morning
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks

QUEUE_OWNER = "away-morning"
# This file in the repository's git folder is locked by whichever command is changing a night.
LOCK_NAME = "awayrun-command"
LANE_EDITS = "lane-edits"  # This starts the name of a ref.
LOCK_WAIT_SECONDS = 3600
LOCK_POLL_SECONDS = 0.1
MAX_BRANCHES_TRIED = 10


class NightOnDisk:
    """A night's state, queue and branch. Use `locked` to get one that may be changed."""

    def __init__(self, armed: ArmedNight, drafts: str = "") -> None:
        self.armed = armed
        self.settings = settings = armed.settings
        self.files, self.clock, self.places = SystemFiles(), SystemClock(), Places(settings)
        self.state = read_state(self.files, self.places.journal)
        self.queue = QueueFile(self.files, self.clock, self.places.queue, self.places.queue_lock)
        self._drafts = drafts
        self.branches = Branches(armed.checkout)
        self.branch = self.state.branch or names.BRANCH_PREFIX + armed.name
        self.run_folder = names.run_folder(settings.worktree, settings.run_dir)
        self._locks = SystemLocks()
        self._keeps_watchdog_out = False

    @cached_property
    def drafts(self) -> str:
        """Return a folder for git's temporary files, which no other process uses."""
        if self._drafts:
            return self._drafts
        weakref.finalize(self, self.files.remove, folder := tempfile.mkdtemp(prefix="away-"))
        return folder

    @cached_property
    def workspace(self) -> GitWorkspace:
        return GitWorkspace(self.settings.worktree, self.settings.run_dir, self.drafts)

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.branches.git_folder, self.drafts)

    @cached_property
    def proposals(self) -> str:
        return proposals_folder(read_project(self.files, self.armed.checkout))

    def has_branch(self) -> bool:
        return bool(self.branches.refs(f"refs/heads/{self.branch}"))

    def work(self) -> Work:
        """Return the work on the night's branch, as it is now."""
        if not self.has_branch():
            raise OperatorError(f"the branch {self.branch} is gone; `away clean` removes the rest")
        notes = self.run_folder, f"{self.proposals}/"
        return Work(self.repository, self.branch, self.state, *notes, self.settings.scratch)

    def rows(self) -> Sequence[Row]:
        """Return the queue's rows. If the worktree lacks the queue, they are the branch's."""
        if self.files.modified_at(self.places.queue):
            return self.queue.read().rows
        path = f"refs/heads/{self.branch}:{self.run_folder}queue.md"
        answer = self.branches.git.attempt("cat-file", "blob", path)
        return () if answer.code else Queue.parse(answer.output, path, self.clock.zone).rows

    def row(self, row_id: str) -> Row:
        """Return the row with this id, which may be typed as `q-5` for `Q-05`."""
        rows = sorted(self.rows(), key=lambda row: row.id.lower() != row_id.lower())
        row = next((row for row in rows if _short_id(row.id) == _short_id(row_id)), None)
        if not row:
            raise OperatorError(f"no row has the id {row_id}", self.places.queue)
        return row

    def own_row(self, row_id: str) -> Row:
        """Return a row that is to be changed. Refuse if a later night has taken it."""
        row = self.row(row_id)
        later = moved_rows(self.files, self.armed).get(row.id)
        if later and os.path.isdir(worktree_of(self.armed.checkout, later)):
            raise OperatorError(
                f"{row.id} has moved to night {later}; see: away status --date {later}"
            )
        return row

    def rows_left(self) -> list[Row]:
        """Return the rows that are neither done nor dropped."""
        return [row for row in self.rows() if row.status != "done" and not is_dropped(row)]

    def has_rows_to_carry(self) -> bool:
        return bool(self.files.modified_at(self.places.queue) and self.rows_left())

    def edit_queue(self, change: Callable[[Queue], None]) -> None:
        self.queue.edit(QUEUE_OWNER, change)

    def report(self, archive: str = "") -> Report:
        facts = self.state, self.rows(), self.clock.now(), self.clock.zone
        return Report(*facts, is_alive=self.is_running(), settings=self.settings, archive=archive)

    def is_running(self) -> bool:
        return not self._keeps_watchdog_out and self._locks.is_held(self.places.instance_lock)

    def keep_watchdog_out(self) -> None:
        """Take the watchdog's lock if the night is over, so that none starts meanwhile."""
        if self.is_over():
            self._keeps_watchdog_out = self._locks.try_hold(self.places.instance_lock)
            self.read_journal_again()

    def let_watchdog_in(self) -> None:
        self._locks.release(self.places.instance_lock)
        self._keeps_watchdog_out = False

    def read_journal_again(self) -> None:
        self.state = read_state(self.files, self.places.journal)

    def is_over(self) -> bool:
        state = self.state
        never_ran = not state.started_at and must_stop(self.files, self.clock, self.settings)
        return (state.ended_at is not None or never_ran) and not self.is_running()

    def require_over(self) -> None:
        if not self.is_over():
            raise OperatorError(
                f"{self.branch} is not over; wait for it, or end it with `away disarm`"
            )

    def require_worktree(self) -> None:
        if refusal := self.workspace.refusal():
            raise OperatorError(refusal)

    def recover(self) -> None:
        """Finish or undo whatever a command that was killed had begun."""
        owner = self.queue.lock_owner()
        if owner is not None and (owner.startswith(QUEUE_OWNER) or self._keeps_watchdog_out):
            # An `away add` that holds the lock is done long before this wait is.
            disk.break_lock(self.places.queue_lock)
        if self.workspace.refusal() or not self.is_over():
            return
        self.workspace.recover()
        if not self.files.modified_at(self.places.queue):
            # Git takes the run folder away when the operator makes the worktree sparse.
            restoring = (
                "checkout",
                "--quiet",
                "--ignore-skip-worktree-bits",
                "--",
                self.run_folder,
            )
            git = careful_git(self.settings.worktree)
            git._replace(settings=git.settings + WHOLE).attempt("--literal-pathspecs", *restoring)

    def save_edits_in_lanes(self) -> None:
        """Keep what the operator did in the lanes under refs, before those are used or removed."""
        last_event_at = self.files.modified_at(self.places.journal) or 0
        numbers = filter(str.isdigit, self.files.names(f"{self.settings.scratch}/lanes"))
        for lane in (self.places.lane(int(number)) for number in numbers):
            tip = self.tip_of(self.branch)
            if commit := edits_in_lane(self.repository, lane, tip, last_event_at):
                ref = names.kept_ref(self.branch, f"{LANE_EDITS}-{commit[:7]}")
                self.repository.git.run("update-ref", ref, commit)
                say(f"Your edits in {lane} are kept in {ref}")

    def record(self, what: str) -> None:
        """Write the report again and commit the run folder, unless a watchdog is to do that."""
        if not self.is_over() or self.workspace.refusal():
            return
        if self.state.started_at:
            morning = Morning(self.state, self.rows(), self.clock.now(), self.clock.zone)
            self.files.write(self.places.report, morning.markdown())
        self.commit_records(what)

    def commit_records(self, what: str) -> None:
        if not self.workspace.refusal():
            self.workspace.commit_records([self.proposals], f"chore(away): record {what}")

    def summary(self) -> history.Summary:
        """Return the night's summary, with the rows that the base branch has."""
        merged: list[str] = []
        with suppress(OperatorError, WorkspaceError):
            merged = self.work().merged_rows(self.tip_of(self.base()))
        return history.summary_of(self.report(), merged)

    def tip_of(self, branch: str) -> str:
        return self.repository.tip(branch)

    def base(self, named: str = "") -> str:
        """Return the branch that the night merges into, whichever is checked out now."""
        branches, merged_into = self.branches, self.files.read(self.places.merged_into)
        if named and (problem := branches.base_problem(named)):
            raise OperatorError(problem)
        base = named or os.fsdecode(merged_into or b"") or self.settings.base or branches.default()
        if base in branches.bases():
            return base
        if renamed := branches.renamed_to(base):
            return renamed
        # A feature branch is often deleted after it was merged, with the night, into another.
        if self.has_branch():
            work, likely = self.work(), branches.bases("--sort=-committerdate")
            with suppress(OperatorError):
                likely.insert(0, branches.default())
            for name in likely[:MAX_BRANCHES_TRIED]:
                if not work.unmerged(self.tip_of(name)):
                    return name
        raise OperatorError(
            f"{self.branch} started from {base}, and that branch is gone. Name the branch that"
            f" should get the night's work: away merge --base BRANCH --date {self.armed.name}"
        )

    def unmerged(self, base: str = "") -> list[str]:
        """Return the paths of the night's work that the base branch has yet to take."""
        return self.work().unmerged(self.tip_of(base or self.base())) if self.has_branch() else []

    def unmerged_before(self, base: str = "") -> list[ArmedNight]:
        """Return the nights that this one builds on, from the first that is still unmerged."""
        paths = earlier_env_paths(self.files, self.armed)
        nights = (
            ArmedNight(p, read_settings(self.files, self.clock, p, os.environ)) for p in paths
        )
        return list(dropwhile(lambda night: not NightOnDisk(night).unmerged(base), nights))

    def named_in(self, error: OperatorError) -> OperatorError:
        """Return an error about this night for a command that was about another."""
        name = self.armed.name
        return OperatorError(f"in night {name}, {error}\nGive away's commands --date {name}.")


def _short_id(row_id: str) -> str:
    return re.sub(r"(?<![0-9])0+(?=[0-9])", "", row_id.lower())


def base_for_next_night(last: NightOnDisk, named_base: str) -> str:
    """Return the branch to start from after `last`. Refuse if that is not over or not merged."""
    last.require_over()
    try:
        base = last.base()
    except OperatorError:
        if last.branches.base_problem(base := named_base):
            raise
    if last.unmerged(base):
        raise OperatorError(
            f"{last.branch} has work that the next night would not see; run `away merge` first,"
            " or merge its pull request and pull"
        )
    return named_base or base


@contextmanager
def locked(armed: ArmedNight) -> Iterator[NightOnDisk]:
    """Open a night to change it. Commands in one repository take turns."""
    locks, path = SystemLocks(), f"{Branches(armed.checkout).git_folder}/{LOCK_NAME}"
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    make_room(armed.settings.scratch)
    if not locks.try_hold(path):
        say("Waiting for another away command in this repository to finish.")
    while not locks.try_hold(path):
        if time.monotonic() > deadline:
            raise OperatorError("another away command is still running in this repository")
        time.sleep(LOCK_POLL_SECONDS)
    try:
        if not os.path.exists(armed.env_path):
            raise OperatorError(f"`away clean` has just removed night {armed.name}")
        night = NightOnDisk(armed, f"{armed.folder}/morning")
        try:
            night.keep_watchdog_out()
            night.recover()
            yield night
        finally:
            night.let_watchdog_in()
    finally:
        locks.release(path)
