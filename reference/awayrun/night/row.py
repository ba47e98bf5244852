"""Takes one row from its claim until it is settled, or has to wait for another launch.

This module does the I/O, and `verdict.next_step` decides. Each step is journalled before it is
acted on, so after a crash `resume_row` goes on from whichever stage the journal shows.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

from awayrun.engines.registry import CONFIG_PATHS
from awayrun.errors import WorkspaceError, WorktreeBusyError
from awayrun.night import events, verdict
from awayrun.night.context import Night
from awayrun.night.discovery import is_trusted
from awayrun.night.events import JUDGING, SECOND_LANE, Purpose, Request, RowResult
from awayrun.night.evidence import add_check, gather
from awayrun.night.messages import commit_message
from awayrun.night.plan import Start
from awayrun.night.prompts import MAX_REVIEW_DIFF_BYTES
from awayrun.night.proofs import PROOFS, RunCheck
from awayrun.night.runtime import Runtime, Task, Wake, together
from awayrun.night.screening import forbidden, ignored_source
from awayrun.night.state import RowState, cells_of
from awayrun.night.verdict import Evidence, Finish, Land, next_step
from awayrun.orchestrated import waves
from awayrun.outcomes import Missing
from awayrun.ports import Candidate, Child
from awayrun.project.diagnosis import without_file_tests
from awayrun.queue import sources
from awayrun.queue.row import Row, kept_work, with_kept_work
from awayrun.queue.table import Queue
from awayrun.text.characters import one_line, some_of
from awayrun.text.shell import quote

# A second lane is worth its set-up only once a check has taken this long.
SLOW_CHECK_SECONDS = 20
MAX_DIFF_BYTES = 2 << 20
MAX_EVIDENCE_CHARS = 300
MAX_NAMED_CHECK_CHARS = 1000
MAX_TIP_MOVES = 10
BUSY_RETRY_SECONDS = 5

Filled = TypeVar("Filled")


def claim(night: Night, queue: Queue, queued: Row, lane: int, request: Request = "") -> None:
    """Journal a row's claim. The caller holds the queue's lock."""
    known = night.state.rows.get(queued.id)
    work = (known and known.work) or kept_work(queued)
    night.journal.append(
        events.Claimed(
            queued.id,
            night.state.iteration + 1,
            queued.attempts + 1,
            lane,
            queue.gates_none,
            cells_of(queued),
            work,
            waves.step_at_claim(night.workspace, night.project, queued, work),
            (request or _request_in(queued)) if work else "",
        )
    )


def _request_in(queued: Row) -> Request:
    if queued.evidence.startswith(events.ACCEPT):
        return "accept"
    return "recheck" if queued.evidence.startswith(events.RECHECK) else ""


def resubmit(night: Night, row: RowState, request: Request) -> Task[None]:
    """Take a claimed row's kept work as far as it can go without a launch."""
    with _parked_if_git_fails(night, row):
        if row.stage == "ready":
            night.journal.append(events.Resubmitted(row.id, request))
        yield from _carry_on(night, row)


def launch_row(night: Night, start: Start) -> Task[None]:
    """Launch a claimed row's agent or reviewer, and then take the row as far as it can go."""
    row, workspace = night.state.rows[start.row.id], night.workspace
    if row.request:
        yield from resubmit(night, row, row.request)
        return
    with _parked_if_git_fails(night, row):
        if commands := _trial_commands(night, row):
            # Time passes during a trial, so the launch is planned anew afterwards.
            if missing := (yield from _run_trial(night, row, commands)):
                settle(night, row, verdict.lacking(missing))
            return
        number, lane, conflicts = night.state.iteration + 1, start.lane, tuple[str, ...]()
        if start.role == "review":
            assert row.candidate
            commit = row.candidate[0]
            fill_lane(night, lane, lambda: workspace.check_out(lane, commit))
            diff = night.secrets.mask(workspace.diff(commit, MAX_REVIEW_DIFF_BYTES))
            prompt = night.prompts.review(row, number, diff, lane)
        else:
            conflicts = fill_lane(night, lane, lambda: workspace.start(lane, row.work))
            prompt = night.prompts.work(row, number, conflicts, night.queue.rows, night.permissions)
        launched = start.as_event(number)._replace(
            row=row.id,
            lane=lane,
            session=row.session if start.role == "work" else "",
            conflicts=conflicts,
            tip=workspace.tip() if conflicts else "",
        )
        agent = night.launcher.run(launched, prompt, start.turns)
        yield from (
            together(agent, _prove_early(night, row)) if _is_worth_a_lane(night, row) else agent
        )
        yield from _carry_on(night, row)


def _is_worth_a_lane(night: Night, row: RowState) -> bool:
    """Return whether to run the row's check on the old code while its agent is still working."""
    # Without the sandbox, or with a shared service, the two runs could disturb each other.
    is_isolated = night.permissions == "sandbox" and not night.settings.allow_port
    is_due = row.stage == "ready" and not any(check.purpose == "before" for check in row.checks)
    is_slow = night.state.longest_check >= SLOW_CHECK_SECONDS
    return bool(row.queued.check) and is_slow and is_due and is_isolated


def _prove_early(night: Night, row: RowState) -> Task[None]:
    """If anything fails here, the run is simply made after the agent instead."""
    lane, tip = SECOND_LANE + row.lane, night.workspace.tip()
    with suppress(WorkspaceError):
        if not (yield from night.checker.prepare_lane(lane)) and not night.halt:
            before = RunCheck("before", row.queued.check, row.queued.expect, tip, tip)
            yield from night.checker.run(lane, before, tip, row.id)


def resume_row(night: Night, row: RowState, child: Child | None = None) -> Task[None]:
    """Go on from where the journal leaves the row. `child` is its agent, if that still runs."""
    with _parked_if_git_fails(night, row):
        if row.stage in ("working", "reviewing"):
            yield from night.launcher.follow(row.launches[-1], child)
        yield from _carry_on(night, row)


def _carry_on(night: Night, row: RowState) -> Task[None]:
    while row.stage in ("review_done", "agent_done", "landing"):
        if row.stage == "agent_done" and row.last_work.problem:
            night.journal.append(events.LaneFailed(row.lane, row.last_work.problem, retired=True))
        step = next_step(row, Evidence(night.settings, is_withdrawn=night.queue.is_lost(row)))
        if isinstance(step, verdict.Stage):
            _adopt_named_check(night, row)
            try:
                yield from _verify(night, row)
            except WorkspaceError:
                # The operator's `git gc` may have pruned a tree that was made for a check.
                night.workspace.forget()
                yield from _verify(night, row)
            return
        _take(night, row, step)


def _adopt_named_check(night: Night, row: RowState) -> None:
    """Give a row with no check the one that its agent named, if that is safe to run."""
    named, queued = one_line(row.last_work.answer.check, MAX_NAMED_CHECK_CHARS), row.queued
    is_wanted = queued.kind.needs_check and (not queued.check or row.is_check_named)
    is_safe = night.permissions == "sandbox" or is_trusted(named, night.prompts.test_commands)
    if named and named != queued.check and is_wanted and is_safe:
        night.journal.append(events.CheckNamed(row.id, named))


def _verify(night: Night, row: RowState) -> Task[None]:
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
            _take(night, row, step, candidate)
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


def _take(
    night: Night, row: RowState, step: verdict.Step, candidate: Candidate | None = None
) -> None:
    """Carry out a step that needs no waiting."""
    match step:
        case Finish():
            settle(night, row, step.result)
        case verdict.Pause():
            night.journal.append(events.Paused(row.id, step.why, _keep(night, row)))
        case verdict.SendBack():
            night.journal.append(events.SentBack(row.id, *step))
        case verdict.TakeReview():
            night.journal.append(events.Reviewed(row.id, *step))
        case verdict.Review() if candidate:
            night.journal.append(
                events.ReviewWanted(row.id, candidate.commit, candidate.base, step.doubts)
            )
        case _:
            raise AssertionError(f"{step} cannot be taken at once")


def _land(night: Night, row: RowState, candidate: Candidate, result: RowResult) -> Task[bool]:
    """Return False if the tip has moved, so that what was checked is not what would land."""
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


def settle(night: Night, row: RowState, result: RowResult) -> None:
    """End the row's claim. Work that did not land is kept under a ref."""
    result = result._replace(flags=[*result.flags, *_keep_ignored_source(night, row, result)])
    kept = "" if result.commit or result.standing == "no-op" else _keep(night, row)
    evidence = with_kept_work(one_line(result.evidence, MAX_EVIDENCE_CHARS), kept)
    result = result._replace(evidence=evidence, kept=kept)
    if result.standing == "checkpoint":
        (cells,) = result.new_rows
        handed_on = {**cells, "evidence": with_kept_work(f"continues {row.id}", kept)}
        result = result._replace(new_rows=[handed_on])
    if result.status == "blocked":
        announce_parked(night, row.queued, result)
    night.journal.append(events.Settled(row.id, result))
    night.queue.mark(row)


def _keep_ignored_source(night: Night, row: RowState, result: RowResult) -> list[str]:
    """Save the source that git ignores before another row gets the lane. Return a flag for it."""
    workspace, launch = night.workspace, row.last_work
    if result.status in ("done", "blocked") and launch.lane == row.lane and not launch.problem:
        with suppress(WorkspaceError):
            if not launch.checks and result.status == "blocked":
                workspace.check_out(row.lane, workspace.tip())  # This sets them aside.
            if paths := ignored_source(workspace, row.lane, workspace.tip()):
                ref = workspace.keep_aside(row.lane, paths, f"{row.id}-{launch.tag}-ignored")
                return [f"left out {some_of(paths)}, which git ignores and {ref} keeps"]
    return []


def announce_parked(runtime: Runtime, row: Row, result: RowResult) -> None:
    if missing := result.missing:
        title, body = f"awayrun: {missing.what} is missing", f"{row.id} is parked: {missing}"
        runtime.notify(title, body, missing.what)
    else:
        body = f'{row.item}\n{result.evidence}\nTo go on: away answer {quote(row.id)} "…"'
        runtime.notify(f"awayrun: {row.id} needs you", body, f"{row.id} {result.evidence}")


def fill_lane(night: Night, lane: int, fill: Callable[[], Filled]) -> Filled:
    """Call `fill` to put a tree in the lane, leaving no agent configuration but that tree's.

    An agent cannot write those paths, but a test that it wrote can, and ignored files stay put.
    """
    filled, folder = fill(), night.workspace.lane_path(lane)
    paths = [f"{folder}/{name}" for name in CONFIG_PATHS]
    if night.permissions != "sandbox" or all(night.files.modified_at(p) is None for p in paths):
        return filled
    for path in paths:
        night.files.remove(path)
    return fill()


def _keep(runtime: Runtime, row: RowState) -> str:
    """Put the row's work under a ref, and return the ref."""
    if not row.work or not row.launches:
        return row.work  # Without a launch it is still the ref that the row came with.
    # If git cannot, the lane still has the files and the journal names the commit.
    with suppress(WorkspaceError):
        return runtime.workspace.keep(f"{row.id}-{row.last_work.tag}", row.work)
    return row.kept


def _trial_commands(night: Night, row: RowState) -> list[str]:
    """Return what to try before this row's launch, once the environment has failed another."""
    causes = night.state.missing.values()
    if not causes or row.had_trial or row.stage != "ready":
        return []
    suite = night.plan.suite if any(check.purpose == "suite" for check in causes) else ""
    return list(filter(None, (suite, without_file_tests(row.queued.check))))


def _run_trial(night: Night, row: RowState, commands: list[str]) -> Task[Missing | None]:
    """Return the known lack that would fail this row too. Finding that out costs no launch."""
    for command in commands:
        tip = night.workspace.tip()
        check = yield from night.checker.run(row.lane, RunCheck("trial", command), tip, row.id)
        if check and check.missing and check.missing.what in night.state.missing:
            return check.missing
    return None


@contextmanager
def _parked_if_git_fails(night: Night, row: RowState) -> Iterator[None]:
    try:
        yield
    except WorkspaceError as error:
        night.raise_if_disk_is_full()
        if not night.is_refused():
            settle(night, row, verdict.parked(f"git failed: {error}"))
