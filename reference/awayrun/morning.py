"""What the operator does with a night in the morning: answer, drop, merge and clean."""

import os
from contextlib import suppress

from awayrun.config.project import read_project
from awayrun.config.settings import Places
from awayrun.errors import OperatorError
from awayrun.git import names
from awayrun.git.branches import Branches
from awayrun.git.workspace import GitWorkspace
from awayrun.night.journal import read_state
from awayrun.night.notes import add_line, proposals_folder, ruling_line
from awayrun.nights import ArmedNight, must_stop, worktree_of
from awayrun.queue.file import QueueFile
from awayrun.queue.row import ANSWERED, DROPPED, Row, is_dropped, kept_work, with_kept_work
from awayrun.queue.table import Queue
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.text.characters import one_line, some_of
from awayrun.text.shell import quote

MAX_EVIDENCE_CHARS = 200
ARMING_COMMITS = 1
REFUSAL = "Nothing was removed; --force discards it"


class NightOnDisk:
    """A night's state, queue and branch, opened from outside its watchdog."""

    def __init__(self, armed: ArmedNight) -> None:
        self.armed = armed
        self.settings = settings = armed.settings
        self.files, self.clock, self.places = SystemFiles(), SystemClock(), Places(settings)
        self.state = read_state(self.files, self.places.journal)
        self.queue = QueueFile(self.files, self.clock, self.places.queue, self.places.queue_lock)
        self.workspace = GitWorkspace(settings.worktree, settings.run_dir, settings.scratch)
        self.branches = Branches(armed.checkout)
        self.branch = self.state.branch or names.BRANCH_PREFIX + armed.name
        self.run_folder = names.run_folder(settings.worktree, settings.run_dir)

    def row(self, row_id: str) -> Row:
        row = self.queue.read().get(row_id)
        if not row:
            raise OperatorError(f"no row has the id {row_id}", self.places.queue)
        return row

    def rows_left(self) -> list[Row]:
        """Return the rows that are not done, or none if the worktree is gone."""
        rows = self.queue.read().rows if self.files.modified_at(self.places.queue) else ()
        return [row for row in rows if row.status != "done"]

    def has_rows_to_carry(self) -> bool:
        return not all(map(is_dropped, self.rows_left()))

    def is_running(self) -> bool:
        return SystemLocks().is_held(self.places.instance_lock)

    def require_over(self) -> None:
        state = self.state
        never_ran = not state.started_at and must_stop(self.files, self.clock, self.settings)
        if self.is_running() or (state.ended_at is None and not never_ran):
            raise OperatorError(
                f"{self.branch} is not over; wait for it, or end it with `away disarm`"
            )

    def commit_records(self, subject: str) -> None:
        if not self.workspace.refusal():
            project = read_project(self.files, self.armed.checkout)
            self.workspace.commit_records([proposals_folder(project)], subject)

    def base(self) -> str:
        """Return the branch that the night merges into, whichever is checked out now."""
        branches, merged_into = self.branches, self.files.read(self.places.merged_into)
        base = os.fsdecode(merged_into or b"") or self.settings.base or branches.default()
        if base in branches.bases():
            return base
        if renamed := branches.renamed_to(base):
            return renamed
        # A feature branch is often deleted after it was merged, with the night, into another.
        has_branch = branches.refs(ref := f"refs/heads/{self.branch}")
        if holders := branches.bases(f"--contains={ref}") if has_branch else []:
            with suppress(OperatorError):
                if (default := branches.default()) in holders:
                    return default
            return holders[0]
        raise OperatorError(
            f"{self.branch} started from {base}, and that branch is gone. Name the branch that"
            f" should get the night, with the commits of {base} that it built on:"
            f" away merge --base BRANCH --date {self.armed.name}"
        )

    def unmerged(self, base: str = "") -> list[str]:
        """Return the paths outside the run folder that the base branch has yet to take."""
        if not self.branches.refs(f"refs/heads/{self.branch}"):
            return []
        changed = self.branches.differences(self.branch, base or self.base())
        return [path for path in changed if not path.startswith(self.run_folder)]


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
            f"{last.branch} has work that the next night would not see; run `away merge` first"
        )
    return named_base or base


def answer(night: NightOnDisk, row_id: str, text: str) -> str:
    """Record the answer and requeue the parked row. Return its id as the queue spells it."""
    if not text.strip():
        raise OperatorError("the answer is empty")
    row_id = night.row(row_id).id
    record = night.state.rows.get(row_id)
    question = record.result.question if record and record.result else ""

    def put_back(queue: Queue) -> None:
        row = queue.get(row_id)
        if not row or row.status in ("claimed", "done"):
            raise OperatorError(f"{row_id} is {row.status if row else 'gone'}, not parked")
        add_line(night.files, night.places.decisions, ruling_line(row_id, question, text))
        queue.set(
            row_id,
            status="pending",
            attempts=min(row.attempts, night.settings.max_attempts - 1),
            evidence=with_kept_work(ANSWERED + one_line(text, MAX_EVIDENCE_CHARS), kept_work(row)),
        )

    night.queue.edit("away-answer", put_back)
    return row_id


def reopen_night(night: NightOnDisk) -> bool:
    """Let a night go on if it ran out of rows and has time left. Return whether it may."""
    closing, stop = night.state.closing, night.files.read(night.places.stop)
    stopped_itself = stop is None or stop.decode(errors="replace").strip() == closing
    ran_out_of_rows = stopped_itself and night.state.ran_dry
    if not ran_out_of_rows or night.clock.now() >= night.settings.last_launch_at:
        return False
    night.files.remove(night.places.stop)
    return True


def drop(night: NightOnDisk, row_id: str) -> tuple[Row, list[str]]:
    """Revert a row's commits. Return the row as it was, and the ids of those that depend on it."""
    night.require_over()
    row, workspace = night.row(row_id), night.workspace
    if is_dropped(row):
        raise OperatorError(f"{row.id} is already dropped")
    commits = _commits(night, row)
    if not commits:
        raise OperatorError(f"{row.id} has nothing on {night.branch}, so there is nothing to drop")
    if refusal := workspace.refusal():
        raise OperatorError(refusal)
    dependants = _dependants(night, row, commits)
    undoing = workspace.revert(commits, f"revert(away): drop {row.id}\n\n{row.item}")
    if undoing.conflicts:
        advice = f"drop {', '.join(reversed(dependants))} first" if dependants else "use git revert"
        raise OperatorError(
            f"later commits changed the same lines of {some_of(undoing.conflicts)}; {advice}"
        )
    landing = workspace.land(undoing)
    if landing.result != "landed":
        why = f"you have uncommitted edits to {some_of(landing.overlap)}"
        raise OperatorError(
            f"nothing was changed: {why if landing.overlap else 'the branch moved'}"
        )
    evidence = f"{DROPPED}: {commits[-1][:7]} is reverted by {undoing.commit[:7]}"
    night.queue.edit(
        "away-drop", lambda queue: queue.set(row.id, status="blocked", evidence=evidence)
    )
    return row, dependants


def _commits(night: NightOnDisk, row: Row) -> list[str]:
    record = night.state.rows.get(row.id)
    if row.status != "done" or not record or not record.result:
        return []
    return list(record.result.landed)


def _dependants(night: NightOnDisk, dropped: Row, commits: list[str]) -> list[str]:
    """Return the rows that built on the dropped one's files, or follow it through `after`."""
    rows, later = night.queue.read().rows, night.branches.built_on(commits, night.branch)
    found = {dropped.id} | {row.id for row in rows if later.intersection(_commits(night, row))}
    while more := {row.id for row in rows if found.intersection(row.after)} - found:
        found |= more
    return [row.id for row in rows if row.id in found and row.id != dropped.id]


def merge(night: NightOnDisk, named_base: str, with_run_folder: bool) -> tuple[str, int | None]:
    """Merge the night. Return the base branch and how many files changed (None if it had them)."""
    night.require_over()
    branches, branch = night.branches, night.branch
    base = named_base or night.base()
    if problem := branches.base_problem(base):
        raise OperatorError(problem)
    night.commit_records("chore(away): record the morning's rulings")
    changed, was_merged = night.unmerged(base), branches.is_merged(branch, base)
    if not was_merged:
        private = f"{night.settings.scratch}/merge"
        branches.merge(branch, base, night.run_folder, with_run_folder, private)
    if named_base:
        night.files.write(night.places.merged_into, os.fsencode(base))
    return base, None if was_merged else len(changed)


def clean(night: NightOnDisk, force: bool) -> list[str]:
    """Remove a finished night's branch and folders. Return a line for each thing that stays."""
    night.require_over()
    settings, git = night.settings, night.branches.git
    has_worktree = os.path.isdir(settings.worktree)
    if not force and (loss := _would_be_lost(night, has_worktree)):
        raise OperatorError(f"{loss}. {REFUSAL}")
    # Work that was kept from earlier attempts stays only for the rows that are not done.
    left = [] if force else night.rows_left()
    kept = night.branches.refs(names.kept_refs(night.branch))
    named = [ref for ref in kept if any(ref in row.evidence for row in left)]
    staying = named if force or has_worktree else list(kept)
    lines = [f"Kept work stays in {ref}" for ref in staying]
    if left:
        lines.append(_keep_queue(night, left))
    os.chdir(night.armed.checkout)
    night.branches.remove_night(settings.worktree, night.branch, night.armed.folder)
    for ref in set(kept) - set(staying):
        git.run("update-ref", "-d", ref)
    return lines


def clean_failed_arming(checkout: str, name: str, force: bool) -> None:
    """Remove the worktree and branch that a failed bootstrap left without an `away.env`."""
    branches, worktree = Branches(checkout), worktree_of(checkout, name)
    branch = names.BRANCH_PREFIX + name
    if not force and branches.own_commits(branch) > ARMING_COMMITS:
        raise OperatorError(f"{branch} has commits that arming did not make. {REFUSAL}")
    if not force and (edits := branches.uncommitted(worktree)):
        raise OperatorError(f"{worktree} has uncommitted edits to {some_of(edits)}. {REFUSAL}")
    os.chdir(checkout)
    branches.remove_night(worktree, branch, f"{worktree}-run")


def _keep_queue(night: NightOnDisk, left: list[Row]) -> str:
    """Keep the night's queue reachable in git, and return a line that says how to see it.

    Arming may have moved the operator's only copy of these rows onto the night's branch.
    """
    branches, branch = night.branches, night.branch
    place = branches.git.text("rev-parse", "--short", f"refs/heads/{branch}")
    if not branches.is_merged(branch, night.base()):
        branches.git.run("update-ref", ref := names.kept_ref(branch, "queue"), place)
        place = ref
    command = f"git show {quote(f'{place}:{night.run_folder}queue.md')}"
    return f"Not done: {some_of([row.id for row in left])}. To see the queue: {command}"


def _would_be_lost(night: NightOnDisk, has_worktree: bool) -> str:
    if unmerged := night.unmerged():
        return f"{night.branch} has unmerged changes to {some_of(unmerged)}; run `away merge`"
    worktree = night.settings.worktree
    if has_worktree and (edits := night.branches.uncommitted(worktree)):
        return f"{worktree} has uncommitted edits to {some_of(edits)}"
    if lanes := sorted(night.state.retired_lanes):
        return f"{night.workspace.lane_path(lanes[0])} holds work that git could not save"
    return ""
