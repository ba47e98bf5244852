"""Gathers the evidence on a row's work, runs what the verdict asks for, and lands the commit.

Proofs run in each lane side by side. The check, the suite and the hooks run under the landing lock,
so that what passed on the tip is what lands on it.
"""

import os
from collections.abc import Sequence
from functools import partial

from awayrun.errors import WorktreeBusyError
from awayrun.night import events, verdict
from awayrun.night.context import Night
from awayrun.night.events import JUDGING, Purpose, RowResult
from awayrun.night.evidence import add_check, gather
from awayrun.night.messages import commit_message
from awayrun.night.proofs import PROOFS, RunCheck
from awayrun.night.runtime import Task, Wake
from awayrun.night.screening import forbidden, ignored_source
from awayrun.night.settling import settle, take_step
from awayrun.night.state import RowState
from awayrun.night.verdict import Evidence, Finish, Land, next_step
from awayrun.orchestrated import waves
from awayrun.ports import Candidate
from awayrun.queue import sources
from awayrun.text.characters import some_of

MAX_DIFF_BYTES = 2 << 20
MAX_TIP_MOVES = 10
BUSY_RETRY_SECONDS = 5


def prove_and_land(night: Night, row: RowState) -> Task[None]:
    """Prove the work and land it. If the night cuts that short, the row is left as it was."""
    if row.result and night.workspace.has_landed(row.result.commit):
        settle(night, row, row.result)
    elif not night.is_refused():
        staged = yield from _stage(night, row)
        proved = yield from _run_checks(night, row, staged, PROOFS)
        if proved:
            yield from night.landing.hold_during(_check_and_land(night, row, proved))


def _check_and_land(night: Night, row: RowState, staged: Evidence) -> Task[None]:
    """Check the work on top of the tip, and land what passed. One row does this at a time."""
    for _ in range(MAX_TIP_MOVES):
        if night.is_refused():
            return
        if staged.trees.base != night.workspace.tip():
            staged = yield from _stage(night, row)
        if not (evidence := (yield from _run_checks(night, row, staged, JUDGING))):
            return
        step = next_step(row, evidence._replace(is_withdrawn=night.queue.is_lost(row)))
        candidate = evidence.candidate
        assert candidate
        if isinstance(step, Land | Finish) and step.result.status == "done":
            if night.is_refused():
                return
            is_met = isinstance(step, Land) or step.result.standing == "no-op"
            if is_met and (marked := _with_plan_marked(night, row, candidate)):
                candidate, step = marked, Land(_for_commit(step.result, marked.commit))
        if not isinstance(step, Land):
            take_step(night, row, step, candidate)
            return
        if (yield from _land(night, row, candidate, step.result)):
            return
    settle(night, row, verdict.parked("the branch kept moving while this row was checked"))


def _with_plan_marked(night: Night, row: RowState, candidate: Candidate) -> Candidate | None:
    """Return the candidate with its task marked as done in its plan, if there is one to mark.

    This is done to the tip's copy while the row holds the landing lock, so lanes never conflict.
    """
    path = sources.plan_path(row.queued)
    plan = night.workspace.read_file(candidate.commit, path) if path else None
    if not plan or not (marked := sources.mark_done(row.queued, plan)):
        return None
    message = commit_message(row, night.prompts.subjects)
    return night.workspace.extend(candidate, {path: marked}, message)


def _for_commit(result: RowResult, commit: str) -> RowResult:
    old = result.commit[:7]
    evidence = result.evidence.replace(old, commit[:7], 1) if old else result.evidence
    return result._replace(commit=commit, evidence=evidence)


def _run_checks(
    night: Night, row: RowState, evidence: Evidence, purposes: Sequence[Purpose]
) -> Task[Evidence | None]:
    """Run the checks that the verdict asks for, as long as they are for one of these purposes."""
    while isinstance(step := next_step(row, evidence), RunCheck) and step.purpose in purposes:
        if not (
            more := (yield from add_check(night, night.checker, row.lane, row, step, evidence))
        ):
            return None
        evidence = more
    return evidence


def _stage(night: Night, row: RowState) -> Task[Evidence]:
    """Put the row's work on top of the tip in its lane, and return what is then known of it."""
    workspace, finds_work = night.workspace, row.queued.kind.finds_work
    message = commit_message(row, night.prompts.subjects)
    candidate = workspace.stage(row.lane, "" if finds_work else row.work, message)
    altered_setup = workspace.altered_setup(row.lane)
    candidate = yield from night.checker.with_fresh_locks(row, candidate, message)
    if row.candidate and row.candidate[1] == candidate.base and not candidate.conflicts:
        candidate = candidate._replace(commit=row.candidate[0])  # It passed before its review.
    diff = partial(workspace.diff, candidate.commit, MAX_DIFF_BYTES)
    evidence = gather(night, night.checker, row, candidate, diff)._replace(
        forbidden=forbidden(workspace, candidate, night.secrets, night.settings.allow_path),
        ignored=() if finds_work else ignored_source(workspace, row.lane, candidate.commit),
        hooks=workspace.commit_hooks() if os.sep == "/" else (),
        altered_setup=altered_setup,
        needs_setup=not night.checker.is_set_up_for(row.lane, candidate.commit),
        follow_on=waves.follow_on_rows(workspace, night.project, row),
        known_items=[each.item for each in night.queue.rows] if finds_work else (),
        test_commands=night.prompts.test_commands,
    )
    night.journal.inputs.note_evidence(row, evidence)
    return evidence


def _land(night: Night, row: RowState, candidate: Candidate, result: RowResult) -> Task[bool]:
    """Land the candidate or park the row, unless the night ends first.

    Return False if the tip has moved instead, so that the work must be checked again.
    """
    night.journal.append(events.Landing(row.id, result))
    while True:
        try:
            landing = night.workspace.land(candidate)
            break
        except WorktreeBusyError as error:
            night.notify_of_pause("the night's worktree is locked", str(error))
        if night.halt or night.is_stopped():
            return True
        yield Wake(BUSY_RETRY_SECONDS)
    if landing.result == "overlap":
        result = verdict.parked(
            f"it passed, but you have uncommitted edits to {some_of(landing.overlap)}"
        )
    if landing.result != "tip_moved":
        settle(night, row, result)
    return landing.result != "tip_moved"
