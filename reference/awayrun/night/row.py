"""Checks a row's work on top of the tip, and lands exactly what passed."""

from awayrun.errors import WorktreeBusyError
from awayrun.night import discovery, verdict
from awayrun.night.checks import guards_suite, run_check, update_setup
from awayrun.night.context import Night
from awayrun.night.journal import present
from awayrun.night.runtime import Task, Wake
from awayrun.night.state import RowResult, RowState
from awayrun.night.verdict import some_of
from awayrun.ports.workspace import Candidate, Landing
from awayrun.watchdog.disk import raise_if_disk_is_full
from awayrun.watchdog.projects import follow_on
from awayrun.watchdog.settling import settle

MAX_CONFLICT_ROUNDS = 3
MAX_TIP_MOVES = 10
BUSY_RETRY_SECONDS = 5
MAX_FLAGGED_DIFF_BYTES = 2 << 20


def verify(night: Night, record: RowState) -> Task[None]:
    """One row at a time. If the night cuts it short, the row is left as it was."""
    workspace, pending = night.workspace, record.settlement
    if pending and workspace.has_landed(pending.commit):
        settle(night, record, pending)
        return
    for _ in range(MAX_TIP_MOVES):
        if night.is_refused():
            return
        work = "" if record.row.agent == "discover" else record.work
        candidate = workspace.stage(record.lane, work, verdict.commit_message(record))
        night.inputs.note_candidate(candidate, record.row.scope)
        if candidate.conflicts:
            _send_back(night, record, candidate)
            return
        if record.candidate and record.candidate[1] == candidate.base:
            candidate = candidate._replace(commit=record.candidate[0])  # Checked before its review.
        elif not (yield from _passes(night, record, candidate)):
            return
        if record.row.agent == "stream-worker" and candidate.changes and not record.review:
            night.journal.record(
                "review_wanted", row=record.row.id, commit=candidate.commit, base=candidate.base
            )
            return
        if (yield from _land(night, record, candidate)):
            return
    settle(night, record, verdict.parked("the branch kept moving while this row was checked"))


def _passes(night: Night, record: RowState, candidate: Candidate) -> Task[bool]:
    row = record.row
    if outside := verdict.outside_scope([path for _, path in candidate.changes], row.scope):
        _reject(night, record, f"it changes paths outside its scope: {some_of(outside)}")
        return False
    check = yield from update_setup(night, record.lane, candidate.commit, row.id)
    if night.halt and not night.is_set_up_for(record.lane, candidate.commit):
        return False
    if row.check and not check:
        check = yield from run_check(
            night, record.lane, "check", row.check, candidate.commit, row.id, row.expect
        )
        if not check:
            return False
    if guards_suite(night, row.check) and candidate.changes and (not check or check.passed):
        if check:
            night.workspace.check_out(record.lane, candidate.commit)  # Undo what the check did.
        check = yield from run_check(
            night, record.lane, "suite", night.suite, candidate.commit, row.id
        )
        if not check:
            return False
    if check and not check.passed:
        raise_if_disk_is_full(night)
        failure = verdict.failure_of(check, night.workspace.set_aside(record.lane))
        lacking = check.missing and verdict.lacking(check.missing)
        settle(night, record, lacking or _failed(night, record, *failure))
    elif why := verdict.objection(record, bool(candidate.changes)):
        _reject(night, record, why)
    else:
        return True
    return False


def _reject(night: Night, record: RowState, why: str) -> None:
    settle(night, record, verdict.rejected(record, night.settings, why, f"Not landed: {why}."))


def _failed(night: Night, record: RowState, why: str, feedback: str) -> RowResult:
    if next_row := follow_on(night, record):
        evidence = "checkpoint; the wave's check does not pass yet"
        decisions = record.last_work.answer.decisions
        return RowResult("done", "checkpoint", evidence, new_rows=next_row, decisions=decisions)
    return verdict.rejected(record, night.settings, why, feedback)


def _send_back(night: Night, record: RowState, candidate: Candidate) -> None:
    why = f"it conflicts with the branch in {some_of(candidate.conflicts)}"
    has_budget = record.attempt_usd < night.settings.budget_usd
    if record.last_work.tip == candidate.base:  # It has had this very conflict.
        _reject(night, record, f"conflict markers remain in {some_of(candidate.conflicts)}")
    elif record.conflict_rounds < MAX_CONFLICT_ROUNDS and has_budget:
        night.journal.record("sent_back", row=record.row.id, why=why, feedback="")
    else:
        settle(night, record, verdict.again(record, night.settings, why))


def _land(night: Night, record: RowState, candidate: Candidate) -> Task[bool]:
    """False if the tip has moved, so that what was checked is not what would land."""
    if night.is_refused():
        return True
    if night.queue.is_lost(record):
        settle(night, record, verdict.withdrawn())
        return True
    settlement = _done(night, record, candidate)
    if candidate.changes:
        night.journal.record("landing", row=record.row.id, **present(**settlement._asdict()))
        landing = yield from _land_when_free(night, candidate)
        if not landing:
            return True
        if landing.result == "tip_moved":
            return False
        if landing.result == "overlap":
            why = f"it passed, but you have uncommitted edits to {some_of(landing.overlap)}"
            settlement = verdict.parked(why)
    settle(night, record, settlement)
    return True


def _land_when_free(night: Night, candidate: Candidate) -> Task[Landing | None]:
    """None if the night ends first."""
    while True:
        try:
            return night.workspace.land(candidate)
        except WorktreeBusyError as error:
            night.notify_once("the night's worktree is locked", str(error))
        if night.halt or night.is_stopped():
            return None
        yield Wake(BUSY_RETRY_SECONDS)


def _done(night: Night, record: RowState, candidate: Candidate) -> RowResult:
    answer, changed = record.last_work.answer, bool(candidate.changes)
    commit = candidate.commit if changed else ""
    settlement = RowResult(
        "done",
        verdict.result_of(record, changed),
        verdict.evidence_of(record, commit),
        commit=commit,
        flags=_flags(night, candidate),
        decisions=answer.decisions,
        new_rows=follow_on(night, record),
    )
    if record.row.agent != "discover":
        return settlement
    known = [row.item for row in night.queue.current.rows] if night.queue.current else []
    found = discovery.sort_suggestions(answer, known, night.briefing.test_commands)
    what = f"found {len(found.rows)} row(s)" if found.rows else "no tier-1 work found"
    examined = f"; examined {some_of(answer.sources)}" if answer.sources else ""
    return settlement._replace(
        evidence=what + examined, new_rows=found.rows, proposals=found.proposals
    )


def _flags(night: Night, candidate: Candidate) -> list[str]:
    touched = [
        change
        for change in candidate.changes
        if change.status != "A" and verdict.may_hold_tests(change.path)
    ]
    if not touched:
        return []
    flags = verdict.weakened_tests(night.workspace.diff(candidate.commit, MAX_FLAGGED_DIFF_BYTES))
    deleted = [change.path for change in touched if change.status == "D"]
    return [*flags, f"deletes {some_of(deleted)}"] if deleted else flags
