"""Takes one row from its claim until it is settled, or has to wait for another launch.

This module launches its agents, `landing.py` proves and lands their work, and `verdict.next_step`
decides. Each step is journalled before it is acted on, so after a crash `resume_row` goes on from
whichever stage the journal shows.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from awayrun.engines.registry import CONFIG_PATHS
from awayrun.errors import WorkspaceError
from awayrun.night import events, verdict
from awayrun.night.context import Night
from awayrun.night.discovery import is_trusted
from awayrun.night.events import SECOND_LANE, Request
from awayrun.night.landing import prove_and_land
from awayrun.night.plan import Start, session_for
from awayrun.night.prompts import MAX_REVIEW_DIFF_BYTES, standing_of
from awayrun.night.proofs import RunCheck
from awayrun.night.runtime import Task, together
from awayrun.night.settling import settle, take_step
from awayrun.night.state import Launch, RowState, cells_of
from awayrun.night.verdict import Evidence, next_step
from awayrun.orchestrated import waves
from awayrun.outcomes import Missing
from awayrun.ports import Child
from awayrun.project.diagnosis import without_file_tests
from awayrun.queue.row import Row, kept_work
from awayrun.queue.table import Queue
from awayrun.text.characters import one_line

# A second lane is worth its set-up only once a check has taken this long.
SLOW_CHECK_SECONDS = 20
MAX_NAMED_CHECK_CHARS = 1000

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
        session = session_for(night.settings, row, start)
        forerunner = None if session else _forerunner(row, start)
        if start.role == "review":
            assert row.candidate
            commit = row.candidate[0]
            fill_lane(night, lane, lambda: workspace.check_out(lane, commit))
            diff = night.secrets.mask(workspace.diff(commit, MAX_REVIEW_DIFF_BYTES))
            prompt = night.prompts.review(row, number, diff, lane)
        else:
            conflicts = fill_lane(night, lane, lambda: workspace.start(lane, row.work))
            standing = standing_of(row, conflicts, bool(session), forerunner)
            prompt = night.prompts.work(row, number, standing, night.queue.rows, night.permissions)
        launched = start.as_event(number)._replace(
            row=row.id,
            lane=lane,
            session=session,
            takes_over=bool(forerunner),
            conflicts=conflicts,
            tip=workspace.tip() if conflicts else "",
        )
        agent = night.launcher.run(launched, prompt, start.turns)
        yield from (
            together(agent, _prove_early(night, row)) if _is_worth_a_lane(night, row) else agent
        )
        yield from _carry_on(night, row)


def _forerunner(row: RowState, start: Start) -> Launch | None:
    """Return the last launch that worked on the row, if it was on another engine or model."""
    last = next(
        (each for each in reversed(row.launches) if each.role == "work" and each.turns), None
    )
    is_other = last and (last.account, last.model) != (start.account, start.model)
    return last if is_other and start.role == "work" else None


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
        if isinstance(step, verdict.MakeCandidate):
            _adopt_named_check(night, row)
            try:
                yield from prove_and_land(night, row)
            except WorkspaceError:
                # The operator's `git gc` may have pruned a tree that was made for a check.
                night.workspace.forget()
                yield from prove_and_land(night, row)
            return
        take_step(night, row, step)


def _adopt_named_check(night: Night, row: RowState) -> None:
    """Give a row with no check the one that its agent named, if that is safe to run."""
    named, queued = one_line(row.last_work.answer.check, MAX_NAMED_CHECK_CHARS), row.queued
    is_wanted = queued.kind.needs_check and (not queued.check or row.is_check_named)
    is_safe = night.permissions == "sandbox" or is_trusted(named, night.prompts.test_commands)
    if named and named != queued.check and is_wanted and is_safe:
        night.journal.append(events.CheckNamed(row.id, named))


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


def _trial_commands(night: Night, row: RowState) -> list[str]:
    """Return what to try before this row's launch, once the environment has failed another."""
    causes = night.state.missing.values()
    if not causes or row.had_trial or row.stage != "ready":
        return []
    suite = night.setup.suite if any(check.purpose == "suite" for check in causes) else ""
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
