"""Removes a finished night, unless something would be lost with it."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from awayrun import history
from awayrun.engines.registry import BY_ACCOUNT
from awayrun.errors import OperatorError, WorkspaceError, say
from awayrun.git import names
from awayrun.git.branches import Branches
from awayrun.git.leftovers import left_in
from awayrun.git.workspace import GitWorkspace
from awayrun.morning import carry_over
from awayrun.morning.night import LANE_EDITS, NightOnDisk
from awayrun.morning.series import Copier
from awayrun.nights import armed_at_of, worktree_of
from awayrun.queue.row import Row, is_dropped
from awayrun.report.rows import CARRY_OVER
from awayrun.text.characters import some_of
from awayrun.text.shell import quote

ARMING_COMMITS = 1
REFUSAL = "Nothing was removed; --force discards it"
QUEUE_REF = "queue"
IGNORED_SOURCE = "-ignored"  # Such a ref has a row's source files that git ignores.


def clean(night: NightOnDisk, force: bool) -> list[str]:
    """Remove a finished night's branch and folders. Return a line for each thing that stays.

    The night's `away.env` goes last, so a clean that is cut short can be run again.
    """
    night.require_over()
    settings, branches = night.settings, night.branches
    if not force and (loss := _would_be_lost(night)):
        raise OperatorError(f"{loss}. {REFUSAL}")
    lines = []
    if night.has_branch():
        folder = branches.worktree_on(night.branch)
        if folder and os.path.realpath(folder) != os.path.realpath(settings.worktree):
            raise OperatorError(f"{folder} is on {night.branch}; switch it to another branch first")
        Copier(night, night.work(), runs_hooks=False).discard_copies()
        lines = _discard_refs(night) if force else _keep_what_is_left(night)
    try:
        _archive(night)
    except (OperatorError, WorkspaceError, OSError) as error:
        if not force:
            raise OperatorError(
                f"its report and notes cannot be saved: {error}. {REFUSAL}"
            ) from None
    if carry_over.keep(night, force) and night.rows_left():
        lines.append(f"To work them: {CARRY_OVER}")
    if sys.stderr and sys.stderr.isatty():
        say("Removing the lanes. With many dependencies, that can take minutes.")
    _remove_transcripts(night)
    os.chdir(night.armed.checkout)
    branches.remove_night(settings.worktree, night.branch, "")
    night.files.remove(f"{night.armed.folder}/lanes")
    night.files.remove(night.armed.env_path)
    night.let_watchdog_in()  # Windows cannot delete a file that is locked.
    branches.remove_night(settings.worktree, night.branch, night.armed.folder)
    return lines


def clean_failed_arming(checkout: str, name: str, force: bool) -> None:
    """Remove the worktree and branch that a failed bootstrap left without an `away.env`."""
    branches, worktree = Branches(checkout), worktree_of(checkout, name)
    branch = names.BRANCH_PREFIX + name
    if not force and branches.own_commits(branch) > ARMING_COMMITS:
        raise OperatorError(f"{branch} has commits that arming did not make. {REFUSAL}")
    # Arming removed the scratch folder from beside the worktree when the bootstrap had failed.
    if not force and (left := left_in(worktree, os.stat(os.path.dirname(worktree)).st_mtime)):
        raise OperatorError(f"{worktree} has {left}. {REFUSAL}")
    os.chdir(checkout)
    branches.remove_night(worktree, branch, f"{worktree}-run")


def _remove_transcripts(night: NightOnDisk) -> None:
    """Remove what the engines saved of this night's sessions, which has all that they read."""
    sessions = {(each.account, each.session) for each in night.state.launches.values()}
    for account, session in sessions:
        if re.fullmatch(r"[\da-f-]{36}", session):
            home, env = os.path.expanduser("~"), {**os.environ, **night.settings.exported}
            folder, pattern = BY_ACCOUNT[account].session_files(session, home, env)
            for path in list(Path(folder).glob(pattern)):
                night.files.remove(str(path))
                with suppress(OSError):  # The folder goes with its last session.
                    path.parent.rmdir()


def _would_be_lost(night: NightOnDisk) -> str:
    if unmerged := _unmerged(night):
        return f"{night.branch} has unmerged changes to {some_of(unmerged)}; run `away merge`"
    # Work that undoes an earlier night's looks merged until that night is.
    if (earlier := night.unmerged_before()) and night.has_branch() and night.work().kept:
        return f"{night.branch} builds on night {earlier[0].name}, which is unmerged"
    worktree, armed_at = night.settings.worktree, armed_at_of(night.files, night.armed.env_path)
    if os.path.isdir(worktree) and (left := left_in(worktree, armed_at)):
        return f"{worktree} has {left}"
    if lanes := sorted(night.state.retired_lanes):
        return f"{night.places.lane(lanes[0])} holds work that git could not save"
    return ""


def _unmerged(night: NightOnDisk) -> list[str]:
    """Return the paths that neither the base branch nor its fetched upstream has taken."""
    if not (unmerged := night.unmerged()):
        return []
    upstream, is_ahead = night.branches.behind_upstream(night.base())
    return night.work().unmerged(night.repository.find(upstream).id) if is_ahead else unmerged


def _discard_refs(night: NightOnDisk) -> list[str]:
    for ref in night.branches.refs(names.kept_refs(night.branch)):
        night.branches.git.run("update-ref", "-d", ref)
    return []


def _keep_what_is_left(night: NightOnDisk) -> list[str]:
    """Delete the work that was kept for rows which have since landed or were dropped."""
    night.save_edits_in_lanes()
    rows, left, branches = night.rows(), night.rows_left(), night.branches
    dropped = {row.id for row in rows if is_dropped(row)}
    # The operator may have removed a row, or its note of kept work, from the queue.
    unlanded = {
        record.kept
        for record in night.state.rows.values()
        if record.id not in dropped and record.result and record.result.status != "done"
    }
    lines, queue_ref = [], names.kept_ref(night.branch, QUEUE_REF)
    for ref in branches.refs(names.kept_refs(night.branch)):
        is_needed = ref in unlanded or any(ref in row.evidence for row in left)
        if is_needed or IGNORED_SOURCE in ref or LANE_EDITS in ref or not rows:
            lines.append(f"Kept work stays in {ref}")
        elif ref != queue_ref:
            branches.git.run("update-ref", "-d", ref)
    return [*lines, _keep_queue(night, left, queue_ref)] if left else lines


def _keep_queue(night: NightOnDisk, left: list[Row], ref: str) -> str:
    """Keep the night's queue reachable in git, and return a line that says how to see it.

    Arming may have moved the operator's only copy of these rows onto the night's branch.
    """
    night.branches.git.run("update-ref", ref, f"refs/heads/{night.branch}")
    command = f"git show {quote(f'{ref}:{night.run_folder}queue.md')}"
    return f"Not done: {some_of([row.id for row in left])}. To see the queue: {command}"


def _archive(night: NightOnDisk) -> None:
    """Save the night's summary, report and notes in the operator's state folder."""
    from awayrun.report.morning import markdown_of
    from awayrun.report.page import reading_ahead, report_page

    summary, repository, notes = night.summary(), night.repository, {}
    if night.has_branch():
        work = night.work()
        notes = {
            path: repository.git.run("cat-file", "blob", entry.id)
            for path, entry in repository.files_of(repository.find(work.tip).tree).items()
            if work.is_note(path)
        }
    elif os.path.exists(f"{summary.folder}/{history.REPORT}"):
        return  # A clean that was cut short has saved more than is left now.
    pages = {}
    if night.state.started_at:
        report = night.report(archive=f"{summary.folder}/{history.NOTES}")
        workspace = GitWorkspace(night.armed.checkout, night.settings.run_dir, night.drafts)
        page = report_page(report, reading_ahead(report, workspace.diffs, workspace.diff))
        pages = {history.REPORT: markdown_of(report), history.PAGE: page}
    history.save(summary._replace(is_cleaned=True), pages, notes)
