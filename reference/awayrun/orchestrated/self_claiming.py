"""Self-claiming orchestrators: the agent claims and commits, and the watchdog checks after it."""

import re
from collections.abc import Callable

from awayrun.night import verdict
from awayrun.night.checks import guards_suite, run_check
from awayrun.night.context import Night
from awayrun.night.journal import present
from awayrun.night.plan import Start
from awayrun.night.queue_sync import RELEASED
from awayrun.night.run import follow
from awayrun.night.runtime import Task, Wake
from awayrun.night.state import Launch, Purpose, Result, RowResult, cells_of
from awayrun.ports.processes import Child
from awayrun.queue.row import Row, with_kept_work
from awayrun.queue.table import Queue
from awayrun.text.characters import one_line
from awayrun.watchdog.launching import run_agent
from awayrun.watchdog.settling import MAX_EVIDENCE_CHARS, announce_parked

LANE = 1  # Where its rows are checked.
LOCK_RETRY_SECONDS = 1


def orchestrate(night: Night, start: Start) -> Task[None]:
    assert night.queue.current
    open_rows = {
        row.id: (row.status, row.check, row.expect)
        for row in night.queue.current.rows
        if row.status != "done"
    }
    done = [row.id for row in night.queue.current.rows if row.status == "done"]
    launch = yield from run_agent(
        night,
        "orchestrate",
        night.briefing.orchestrator(night.ledger.iteration + 1, "item", start.model),
        start.turns,
        model=start.model,
        budget_usd=start.budget_usd,
        capped=start.capped,
        tip=night.workspace.tip(),
        open_rows=open_rows,
        done_rows=done,
        attempts_before={r.id: r.attempts for r in night.queue.current.rows if r.attempts},
    )
    yield from _settle(night, launch)


def resume_orchestrator(night: Night, launch: Launch, child: Child | None) -> Task[None]:
    if launch.ended_at is None:
        yield from follow(night, launch, child)
    yield from _settle(night, launch)


def _settle(night: Night, launch: Launch) -> Task[None]:
    if (night.queue.file.lock_owner() or "").startswith(f"{launch.tag} "):
        night.queue.file.break_lock()
        night.journal.record("lock_broken", owner=launch.tag)
    refund = bool(verdict.refund_reason(launch)) or launch.kind == "usage_error"
    released: list[Row] = []

    def release(queue: Queue) -> None:
        released[:] = [r for r in queue.rows if (r.status, r.claimed_by) == ("claimed", launch.tag)]
        for row in released:
            queue.set(row.id, attempts=_counted(launch, row) - refund)
            if refund:
                queue.set(row.id, status="pending", claimed_by="", lease_until=0)
            elif launch.kind != "budget":
                queue.set(row.id, lease_until=int(night.clock.now()))

    if not (yield from _edit(night, release)):
        return
    assert night.queue.current
    done_before, progress = set(launch.done_rows), False
    changed = [
        row
        for row in night.queue.current.rows
        if row.id not in done_before
        and row.status in ("done", "blocked")
        and row.status != launch.open_rows.get(row.id, ("",))[0]
    ]
    for row in changed:
        settlement = yield from _judge(night, launch, row, alone=len(changed) == 1)
        if not settlement:
            return
        progress |= settlement.status == row.status or bool(settlement.kept)
    progress |= len(night.queue.current.rows) > len(done_before) + len(launch.open_rows)
    failed = launch.kind in ("budget", "killed", "error") and not refund
    night.journal.record(
        "orchestrated",
        iteration=launch.iteration,
        released=len(released),
        progress=progress,
        subject=next((row.id for row in (*changed, *released)), launch.tag),
        changed_nothing=launch.kind in verdict.CHECKED,
        failure=launch.kind if failed else "",
    )


def _judge(night: Night, launch: Launch, row: Row, alone: bool) -> Task[RowResult | None]:
    """None if the night cut it short."""
    # A row that the agent added has only the check that it was given.
    _, check, expect = launch.open_rows.get(row.id, ("", row.check, row.expect))
    was_rewritten = (check, expect) != (row.check, row.expect)
    row = row._replace(check=check, expect=expect, attempts=_counted(launch, row))
    if night.is_refused():
        return None
    if row.status == "blocked":
        return _observe(night, launch, row, RowResult("blocked", "blocked", row.evidence))
    commits = _commits_of(night, launch, row, alone)
    if row.agent == "project" and not commits:
        check = ""  # A wave is committed on its project's own branch, and passes only at its end.
    why = yield from _objection(night, launch, row, check, bool(commits))
    if why is None:
        return None
    if not why:
        result: Result = "unverified" if not check else "verified" if commits else "no-op"
        commit = commits[-1] if commits else ""
        settlement = RowResult("done", result, row.evidence, commit=commit, commits=commits)
        return _observe(night, launch, row, settlement)
    settlement = _revert(night, launch, row, commits, why)
    if was_rewritten:  # Or the next attempt would be held to the agent's own check.
        evidence = f"its check was rewritten during the run; as it stood, {settlement.evidence}"
        settlement = settlement._replace(status="blocked", result="blocked", evidence=evidence)

    def reopen(queue: Queue) -> None:
        if queue.get(row.id):
            queue.set(row.id, status=settlement.status, evidence=settlement.evidence, **RELEASED)
            queue.set(row.id, attempts=row.attempts)

    _observe(night, launch, row, settlement)
    return settlement if (yield from _edit(night, reopen)) else None


def _counted(launch: Launch, row: Row) -> int:
    """Its attempts with this one. An agent that counts none would be paid to retry for ever."""
    return max(row.attempts, launch.attempts_before.get(row.id, 0) + 1)


def _objection(
    night: Night, launch: Launch, row: Row, check: str, changed: bool
) -> Task[str | None]:
    """Why the row is not done; empty if it is, and None if the night cut it short."""
    commands: list[tuple[Purpose, str, str]] = [("check", check, row.expect)] if check else []
    if changed and guards_suite(night, check):
        commands.append(("suite", night.suite, ""))
    tip = night.workspace.tip()
    if commands:
        _observe(night, launch, row, None)
    for purpose, command, expect in commands:
        night.workspace.check_out(LANE, tip)
        result = yield from run_check(night, LANE, purpose, command, tip, row.id, expect)
        if not result or not result.passed:
            return verdict.failure_of(result)[0] if result else None
    return ""


def _commits_of(night: Night, launch: Launch, row: Row, alone: bool) -> list[str]:
    commits = night.workspace.commits_since(launch.tip)
    named = re.compile(rf"(?<![\w-]){re.escape(row.id)}(?![\w-])")
    own = [id for id, subject in commits if id[:7] in row.evidence or named.search(subject)]
    return own if own and not alone else [id for id, _ in commits]


def _revert(night: Night, launch: Launch, row: Row, commits: list[str], why: str) -> RowResult:
    workspace, why = night.workspace, one_line(why, MAX_EVIDENCE_CHARS)
    kept = workspace.keep(f"{row.id}-{launch.tag}", commits[-1]) if commits else ""
    undoing = workspace.revert(commits, f"revert(away): {row.id} failed its check")
    if undoing.conflicts or (undoing.changes and workspace.land(undoing).result != "landed"):
        evidence = f"{why}; its commits could not be reverted and are still on the branch"
        return RowResult("blocked", "blocked", evidence, kept=kept)
    if row.attempts >= night.settings.max_attempts:
        evidence = with_kept_work(f"attempts cap; last claim {launch.tag}: {why}", kept)
        return RowResult("blocked", "blocked", evidence, kept=kept)
    return RowResult("pending", "retry", with_kept_work(why, kept), kept=kept)


def _observe(
    night: Night, launch: Launch, row: Row, settlement: RowResult | None
) -> RowResult | None:
    """Without a settlement: the agent says that the row is done, and its check is to come."""
    about = {"row": row.id, "iteration": launch.iteration, "attempt": row.attempts}
    if not settlement:
        night.journal.record("reported", cells=cells_of(row), **about)
        return None
    if settlement.status == "blocked":
        announce_parked(night, row, settlement.evidence)
    fields = present(**settlement._asdict()) | {"evidence": settlement.evidence}
    night.journal.record("observed", cells=cells_of(row), **about, **fields)
    return settlement


def _edit(night: Night, change: Callable[[Queue], None]) -> Task[bool]:
    while not night.queue.try_edit(change):
        if night.halt or night.is_stopped() or night.is_refused():
            return False
        night.report_broken_queue()
        yield Wake(LOCK_RETRY_SECONDS)
    return True
