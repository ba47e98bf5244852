"""Gathers the evidence on a row's work, runs what the verdict asks for, and lands the commit.

Proofs run on the tip. The row then takes a place in the merge queue, and its check, the suite and
the hooks run on top of the rows ahead of it. Their results count only once those rows have landed,
so what passed is exactly what lands.
"""

import os
from collections.abc import Sequence
from functools import partial
from math import inf
from typing import Literal

from awayrun.errors import WorktreeBusyError
from awayrun.night import events, verdict
from awayrun.night.checks import MAX_DIFF_BYTES
from awayrun.night.context import Night
from awayrun.night.events import Purpose, RowResult
from awayrun.night.evidence import add_check, gather
from awayrun.night.merge_queue import Place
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

MAX_TIP_MOVES = 10
BUSY_RETRY_SECONDS = 5

Ending = Literal["over", "again", "tip moved"]


def prove_and_land(night: Night, row: RowState) -> Task[None]:
    """Prove the work and land it. If the night cuts that short, the row is left as it was."""
    if row.result and night.workspace.has_landed(row.result.commit):
        settle(night, row, row.result)
        return
    evidence, tip_moves = None, 0
    while not night.is_refused():
        if tip_moves == MAX_TIP_MOVES:
            settle(night, row, verdict.parked("the branch kept moving while this row was checked"))
            return
        if not evidence:
            staged = yield from _stage(night, row, [])
            if not (evidence := (yield from _run_checks(night, row, staged, PROOFS))):
                return
        evidence, place = yield from _take_place(night, row, evidence)
        has_landed = False
        try:
            evidence, ending = yield from _check_and_land(night, place, evidence)
            has_landed = bool(place.candidate and place.candidate.commit == night.workspace.tip())
        finally:
            night.merge_queue.leave(place, has_landed)
        if ending == "over":
            return
        tip_moves += ending == "tip moved"


def _take_place(night: Night, row: RowState, evidence: Evidence) -> Task[tuple[Evidence, Place]]:
    """Put the work on top of the rows that are expected to land, and join the merge queue."""
    queue = night.merge_queue
    while True:
        # A row that needs a review or has failed is judged on the tip, and holds nobody up.
        ahead = queue.expected() if verdict.is_likely_to_land(row, evidence) else []
        if evidence.trees.base == _end_of(night, ahead):
            break
        evidence = yield from _stage(night, row, ahead)
        if evidence.trees.base == _end_of(night, queue.expected()):
            ahead = queue.expected()
            break
    candidate = evidence.candidate
    assert candidate
    marked = _with_plan_marked(night, row, candidate) or candidate
    is_expected = marked.commit != marked.base and verdict.is_likely_to_land(row, evidence)
    queue.join(place := Place(row, marked if is_expected else None, ahead))
    return evidence, place


def _end_of(night: Night, places: Sequence[Place]) -> str:
    last = places[-1].candidate if places else None
    return last.commit if last else night.workspace.tip()


def _check_and_land(
    night: Night, place: Place, evidence: Evidence
) -> Task[tuple[Evidence, Ending]]:
    """Run the checks, wait for the rows ahead, and then do as the verdict says."""
    row, queue = place.row, night.merge_queue
    while isinstance(step := next_step(row, evidence), RunCheck):
        if not (
            more := (yield from add_check(night, night.checker, row.lane, row, step, evidence))
        ):
            return evidence, "again" if place.is_void and not night.halt else "over"
        evidence = more
        if queue.has_followers(place) and not verdict.is_likely_to_land(row, evidence):
            queue.step_aside(place)
    if not verdict.is_likely_to_land(row, evidence):
        queue.step_aside(place)
    while not (place.is_void or queue.is_next(place)):
        yield Wake(inf)
    if place.is_void:
        return evidence, "over" if night.halt else "again"
    return (yield from _conclude(night, place, evidence))


def _conclude(night: Night, place: Place, evidence: Evidence) -> Task[tuple[Evidence, Ending]]:
    """Do as the verdict says, now that no row is ahead of this one."""
    row = place.row
    step = next_step(row, evidence._replace(is_withdrawn=night.queue.is_lost(row)))
    if isinstance(step, RunCheck):  # What the night learnt during the wait calls for another run.
        return evidence, "again"
    candidate = evidence.candidate
    assert candidate
    if isinstance(step, Land | Finish) and step.result.status == "done":
        if night.is_refused():
            return evidence, "over"
        is_met = isinstance(step, Land) or step.result.standing == "no-op"
        marked = place.candidate or _with_plan_marked(night, row, candidate)
        if is_met and marked and marked.commit != candidate.commit:
            candidate, step = marked, Land(_for_commit(step.result, marked.commit))
    if not isinstance(step, Land):
        take_step(night, row, step, candidate)
        return evidence, "over"
    if not place.candidate:
        return evidence, "again"  # It had stepped aside, so others may be in line by now.
    has_ended = yield from _land(night, row, candidate, step.result)
    return evidence, "over" if has_ended else "tip moved"


def _with_plan_marked(night: Night, row: RowState, candidate: Candidate) -> Candidate | None:
    """Return the candidate with its task marked as done in its plan, if there is one to mark.

    This is done to the copy that the row will land on, so lanes never conflict.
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


def _stage(night: Night, row: RowState, places: Sequence[Place]) -> Task[Evidence]:
    """Put the row's work on top of the tip and these places, and return what is known of it."""
    ahead = [(place.row, place.candidate) for place in places if place.candidate]
    workspace, finds_work = night.workspace, row.queued.kind.finds_work
    message = commit_message(row, night.prompts.subjects)
    onto = _end_of(night, places)
    candidate = workspace.stage(row.lane, "" if finds_work else row.work, message, onto)
    altered_setup = workspace.altered_setup(row.lane)
    candidate = yield from night.checker.with_fresh_locks(row, candidate, message)
    if row.candidate and row.candidate[1] == candidate.base and not candidate.conflicts:
        candidate = candidate._replace(commit=row.candidate[0])  # It passed before its review.
    diff = partial(workspace.diff, candidate.commit, MAX_DIFF_BYTES)
    evidence = gather(night, night.checker, row, candidate, diff, ahead)._replace(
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
