"""Self-claiming orchestrators: the agent claims rows and commits, and the watchdog checks after it.

Its rows get the same verdict as any other. Their work is on the branch already, so where an
ordinary row would not land, this one's commits are reverted.
"""

import os.path
import re
from collections.abc import Callable
from math import inf

from awayrun.config.settings import Settings
from awayrun.night import events
from awayrun.night.choices import orchestrators_for
from awayrun.night.context import Night
from awayrun.night.events import RowResult
from awayrun.night.evidence import add_check, gather
from awayrun.night.plan import REVIEW_BUDGET_USD, REVIEW_TURNS, Start
from awayrun.night.prompts import MAX_REVIEW_DIFF_BYTES
from awayrun.night.proofs import RunCheck
from awayrun.night.queue_sync import RELEASED
from awayrun.night.runtime import Runtime, Task, Wake
from awayrun.night.screening import forbidden
from awayrun.night.settling import MAX_EVIDENCE_CHARS, announce_parked
from awayrun.night.state import Launch, NightState, RowState, cells_of
from awayrun.night.verdict import (
    Evidence,
    Finish,
    Land,
    Review,
    SendBack,
    Step,
    TakeReview,
    after_review,
    next_step,
)
from awayrun.ports import Candidate, Child, Workspace
from awayrun.queue.row import UNFINISHED, Row, with_kept_work
from awayrun.queue.table import Queue
from awayrun.text.characters import one_line

LANE = 1  # Its rows are checked here.
LOCK_RETRY_SECONDS = 1


def orchestrate(night: Night, start: Start) -> Task[None]:
    rows, number = night.queue.rows, night.state.iteration + 1
    launched = start.as_event(number)._replace(
        tip=night.workspace.tip(),
        open_rows={r.id: (r.status, r.check, r.expect) for r in rows if r.status != "done"},
        done_rows=[row.id for row in rows if row.status == "done"],
        attempts_before={row.id: row.attempts for row in rows if row.attempts},
    )
    prompt = night.prompts.orchestrator(number, "item", start.model)
    launch = yield from night.launcher.run(launched, prompt, start.turns)
    yield from _judge_launch(night, launch)


def resume(night: Night, launch: Launch, child: Child | None) -> Task[None]:
    if launch.ended_at is None:
        yield from night.launcher.follow(launch, child)
    while night.state.running:  # A review has been adopted, and must not be paid for again.
        yield Wake(inf)
    yield from _judge_launch(night, launch)


def block_unchecked(state: NightState, queue: Queue) -> None:
    """At the night's end, park the rows that are done only on the orchestrator's word."""
    for name in state.unsettled.open_rows if state.unsettled else ():
        row, known = queue.get(name), state.rows.get(name)
        is_judged = known and known.result and known.result.status == "done"
        if row and row.status == "done" and not is_judged:
            evidence = f"{UNFINISHED}: reported done, but not checked; {row.evidence}"
            queue.set(name, status="blocked", evidence=evidence)


def _judge_launch(night: Night, launch: Launch) -> Task[None]:
    """Release the claims that the launch left, and judge each row that it says is over."""
    if (night.queue.file.lock_owner() or "").startswith(f"{launch.tag} "):
        night.queue.file.break_lock()
        night.journal.append(events.LockBroken(launch.tag))
    refund = bool(launch.pause_reason) or launch.effect.attempt == "refunded"
    released: list[Row] = []

    def release(queue: Queue) -> None:
        released[:] = [r for r in queue.rows if (r.status, r.claimed_by) == ("claimed", launch.tag)]
        for row in released:
            queue.set(row.id, attempts=_attempts(launch, row) - refund)
            if refund:
                queue.set(row.id, status="pending", **RELEASED)
            elif launch.effect.row != "retry later":
                queue.set(row.id, lease_until=int(night.clock.now()))

    if not (yield from _edit(night, release)):
        return
    done_before, progress = set(launch.done_rows), False
    changed = [
        row
        for row in night.queue.rows
        if row.id not in done_before
        and row.status in ("done", "blocked")
        and row.status != launch.open_rows.get(row.id, ("",))[0]
    ]
    for row in changed:
        if not (result := (yield from _judge_row(night, launch, row, alone=len(changed) == 1))):
            return
        progress |= result.status == row.status or bool(result.kept)
    progress |= len(night.queue.rows) > len(done_before) + len(launch.open_rows)
    night.journal.append(
        events.Orchestrated(
            launch.iteration,
            len(released),
            progress,
            next((row.id for row in (*changed, *released)), launch.tag),
            changed_nothing=launch.effect.row == "check",
            failure=launch.kind if launch.effect.streak == "grows" and not refund else "",
        )
    )


def _judge_row(night: Night, launch: Launch, row: Row, alone: bool) -> Task[RowResult | None]:
    """Journal and return the row's result, or return None if the night cut that short."""
    # The check counts as it stood before the launch. A row that the agent added has only its own.
    _, check, expect = launch.open_rows.get(row.id, ("", row.check, row.expect))
    was_rewritten = (check, expect) != (row.check, row.expect)
    row = row._replace(check=check, expect=expect, attempts=_attempts(launch, row))
    if night.is_refused():
        return None
    if row.status == "blocked":
        return _observe(night, launch, row, RowResult("blocked", "blocked", row.evidence))
    commits = _commits_of(night.workspace, launch, row, alone)
    if not (result := (yield from _verdict(night, launch, row, commits))):
        return None
    if result.status == "done":
        last = commits[-1] if commits else ""
        done = result._replace(evidence=row.evidence, commit=last, commits=commits, decisions=())
        return _observe(night, launch, row, done)
    result = _revert(night.workspace, launch, row, commits, result)
    if was_rewritten:  # Otherwise the next attempt would be held to the agent's own check.
        evidence = f"its check was rewritten during the run; as it stood, {result.evidence}"
        result = result._replace(status="blocked", standing="blocked", evidence=evidence)

    def reopen(queue: Queue) -> None:
        if queue.get(row.id):
            queue.set(row.id, status=result.status, evidence=result.evidence, **RELEASED)
            queue.set(row.id, attempts=row.attempts)

    _observe(night, launch, row, result)
    return result if (yield from _edit(night, reopen)) else None


def _verdict(night: Night, launch: Launch, row: Row, commits: list[str]) -> Task[RowResult | None]:
    """Check the row on the tip, as `next_step` directs."""
    # A wave is committed on its project's own branch, and its check passes only at its end.
    cells = cells_of(row._replace(check="") if row.kind.is_wave and not commits else row)
    night.journal.append(events.Reported(row.id, launch.iteration, row.attempts, cells))
    judged, workspace = night.state.rows[row.id], night.workspace

    def diff() -> str:
        patches = (workspace.diff(commit, MAX_REVIEW_DIFF_BYTES) for commit in commits)
        return night.secrets.mask("".join(patches))

    candidate = _candidate(workspace, launch, commits, night.project.projects_dir, night.settings)
    evidence: Evidence | None = gather(night, night.checker, judged, candidate, diff)
    found = forbidden(workspace, candidate, night.secrets, night.settings.allow_path)
    while evidence:
        step = next_step(judged, evidence._replace(is_self_claimed=True, forbidden=found))
        if isinstance(step, RunCheck):
            evidence = yield from add_check(night, night.checker, LANE, judged, step, evidence)
        elif isinstance(step, Review):
            night.journal.append(
                events.ReviewWanted(row.id, candidate.commit, candidate.base, step.doubts)
            )
            if objection := (yield from _review(night, judged, diff()[:MAX_REVIEW_DIFF_BYTES])):
                return objection
        else:
            assert isinstance(step, Land | Finish)
            return step.result
    return None


def _candidate(
    workspace: Workspace, launch: Launch, commits: list[str], projects_dir: str, settings: Settings
) -> Candidate:
    """Return the tip as a candidate, on a base that is the tip without the row's commits."""
    tip = workspace.tip()
    if not commits:
        return Candidate(tip, tip)
    undone = workspace.revert(commits, "The tip without one row")
    base = launch.tip if undone.conflicts else undone.commit
    # An orchestrator's notes are no part of a row's change.
    run_folder = os.path.relpath(settings.run_dir, settings.worktree).replace(os.path.sep, "/")
    notes = (f"{projects_dir}/", f"{run_folder}/")
    changes = (each for each in workspace.changes(base, tip) if not each.path.startswith(notes))
    return Candidate(tip, base, tuple(changes))


def _review(night: Night, row: RowState, diff: str) -> Task[RowResult | None]:
    """Have the row reviewed if the account allows it. Return its result if the reviewer objects."""
    settings, number = night.settings, night.state.iteration + 1
    ((account, model),) = orchestrators_for(settings, is_mechanical=False)
    gate = night.accounts[account].gate()
    step: Step = TakeReview("no verdict", "no review could be launched")
    is_over = night.halt or night.is_stopped() or night.clock.now() >= settings.last_launch_at
    if row.launches[-1].role == "review" and not row.review:
        step = after_review(row)  # An earlier watchdog launched it.
    elif not (is_over or gate.blocker(model)):
        budget = gate.grant(min(settings.budget_usd, REVIEW_BUDGET_USD))
        night.workspace.check_out(LANE, night.workspace.tip())
        launched = events.Launched(number, "review", row.id, LANE, model=model, budget_usd=budget)
        prompt = night.prompts.review(row, number, diff, LANE)
        yield from night.launcher.run(launched, prompt, min(settings.max_turns, REVIEW_TURNS))
        step = after_review(row)
    if isinstance(step, Finish):
        return step.result
    if isinstance(step, SendBack):
        night.journal.append(events.SentBack(row.id, *step))
        is_last = row.queued.attempts >= settings.max_attempts
        why = f"a reviewer sent it back: {step.notes}"
        return (
            RowResult("blocked", "blocked", why) if is_last else RowResult("pending", "retry", why)
        )
    taken = step if isinstance(step, TakeReview) else TakeReview("no verdict", "it was cut short")
    night.journal.append(events.Reviewed(row.id, *taken))
    return None


def _attempts(launch: Launch, row: Row) -> int:
    """Return the row's attempts with this one, even if the agent has not counted it."""
    return max(row.attempts, launch.attempts_before.get(row.id, 0) + 1)


def _commits_of(workspace: Workspace, launch: Launch, row: Row, alone: bool) -> list[str]:
    """Return the launch's commits that name the row, or all of them if that tells nothing."""
    commits = workspace.commits_since(launch.tip)
    named = re.compile(rf"(?<![\w-]){re.escape(row.id)}(?![\w-])")
    own = [id for id, subject in commits if id[:7] in row.evidence or named.search(subject)]
    return own if own and not alone else [id for id, _ in commits]


def _revert(
    workspace: Workspace, launch: Launch, row: Row, commits: list[str], result: RowResult
) -> RowResult:
    why = one_line(result.evidence, MAX_EVIDENCE_CHARS)
    kept = workspace.keep(f"{row.id}-{launch.tag}", commits[-1]) if commits else ""
    undoing = workspace.revert(commits, f"revert(away): {row.id} failed its check")
    if undoing.conflicts or (undoing.changes and workspace.land(undoing).result != "landed"):
        evidence = f"{why}; its commits could not be reverted and are still on the branch"
        return RowResult("blocked", "blocked", evidence, kept=kept)
    return result._replace(evidence=with_kept_work(why, kept), kept=kept)


def _observe(runtime: Runtime, launch: Launch, row: Row, result: RowResult) -> RowResult:
    if result.status == "blocked":
        announce_parked(runtime, row, result)
    runtime.journal.append(
        events.Observed(row.id, launch.iteration, row.attempts, cells_of(row), result)
    )
    return result


def _edit(night: Night, change: Callable[[Queue], None]) -> Task[bool]:
    """Edit the queue once its lock is free. Return False if the night ends first."""
    while not night.queue.try_edit(change):
        if night.halt or night.is_stopped() or night.is_refused():
            return False
        night.report_broken_queue()
        yield Wake(LOCK_RETRY_SECONDS)
    return True
