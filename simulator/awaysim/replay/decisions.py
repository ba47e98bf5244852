"""Which events of a journal are decisions, and what today's rules decide about a claimed row.

Each function here returns a decision in the shape of the event that would record it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from awayrun.config.settings import Settings
from awayrun.night import verdict as rulings
from awayrun.night.events import JournalLine
from awayrun.night.journal import present
from awayrun.night.row import MAX_CONFLICT_ROUNDS
from awayrun.night.state import POLLED_CAUSES, Checked, RowResult, RowState
from awayrun.night.verdict import evidence_of, failure_of, objection, outside_scope, result_of
from awayrun.ports.workspace import Candidate

# Time passes between a decision and its event, so times and sums need not match exactly.
TOLERANCE_SECONDS = 10.0
TOLERANCE_USD = 0.01

_SETTLEMENT = ("row", "status", "result", "refund")
# Wording, ids and paths are left out, because they may change while the decision stands.
COMPARED: dict[str, tuple[str, ...]] = {
    "waiting": ("cause", "until"),
    "claimed": ("row", "attempt", "lane"),
    "launched": ("role", "row", "lane", "model", "resumed", "budget_usd", "attempts_before"),
    "interrupted": ("iteration", "cause"),
    "ended": ("iteration", "kind", "scope", "resets_at", "cost_usd", "api_key_source"),
    "paused": ("row",),
    "checked": ("row", "purpose", "passed"),
    "review_wanted": ("row",),
    "reviewed": ("row", "verdict"),
    "sent_back": ("row",),
    "landing": ("row", "result"),
    "settled": _SETTLEMENT,
    "observed": _SETTLEMENT,
    "closing": ("exit_status",),
}
_TOLERANCES = {
    "until": TOLERANCE_SECONDS,
    "resets_at": TOLERANCE_SECONDS,
    "budget_usd": TOLERANCE_USD,
    "cost_usd": TOLERANCE_USD,
}


class Evidence(NamedTuple):
    """What git and the checks have said about a row's work so far."""

    candidate: Candidate
    checks: Sequence[Checked]  # The checks that have run on this candidate.
    suite_is_green: bool  # The suite passed on the night's first commit.
    wave_moved_on: bool  # The work takes a project's wave to a later step.


def is_decision(event: JournalLine) -> bool:
    """Return whether a replay compares this event.

    A short wait is left out, because it comes or goes with the speed of the machine. So is a
    command that is run for another purpose than to judge a row's work.
    """
    if event["event"] == "waiting":
        is_short = event["until"] - event["t"] < TOLERANCE_SECONDS
        return not is_short and event["cause"] not in POLLED_CAUSES
    return event["event"] in COMPARED and event.get("purpose") in (None, "check", "suite")


def differing_fields(recorded: JournalLine, today: JournalLine) -> list[str]:
    """Return the compared fields in which two decisions differ."""
    if recorded["event"] != today["event"]:
        return ["event"]
    # Not every journal holds the attempts that an orchestrator found.
    today = today if "attempts_before" in recorded else today | {"attempts_before": None}
    return [name for name in COMPARED[recorded["event"]] if not _agree(name, recorded, today)]


def _agree(name: str, one: JournalLine, other: JournalLine) -> bool:
    first, second = one.get(name) or 0, other.get(name) or 0
    return bool(
        first == second or (name in _TOLERANCES and abs(first - second) <= _TOLERANCES[name])
    )


def decision(name: str, /, **fields: Any) -> JournalLine:
    return {"event": name, **fields}


def settled(settlement: RowResult) -> JournalLine:
    return decision("settled", **present(**settlement._asdict()))


def after_review(record: RowState) -> JournalLine:
    """Return what follows the end of a reviewer's launch."""
    launch = record.launches[-1]
    if launch.kind not in ("budget", "transient") and (why := rulings.refund_reason(launch)):
        return decision("paused", why=why)
    verdict = launch.answer.verdict if launch.kind == "ok" else ""
    if verdict == "send_back":
        return decision("sent_back", why="review")
    return decision("reviewed", verdict="approved" if verdict == "approve" else "no verdict")


def after_work(record: RowState, settings: Settings) -> JournalLine | None:
    """Return what follows the end of an agent's launch, or None if its work is to be checked."""
    ruling = rulings.after_work(record, settings)
    if isinstance(ruling, rulings.Pause):
        return decision("paused", why=ruling.why)
    return settled(ruling) if ruling else None


def next_step(record: RowState, evidence: Evidence, settings: Settings) -> JournalLine:
    """Return what follows from the evidence: a check, a review, a landing or the claim's end."""
    row, candidate, changed = record.row, evidence.candidate, bool(evidence.candidate.changes)

    def rejected(why: str) -> JournalLine:
        return settled(rulings.rejected(record, settings, why, ""))

    if candidate.conflicts:
        return _after_conflict(record, candidate, settings)
    if not record.candidate or record.candidate[1] != candidate.base:
        if outside_scope([path for _, path in candidate.changes], row.scope):
            return rejected("it changes paths outside its scope")
        if evidence.checks and not (last := evidence.checks[-1]).passed:
            if last.missing:
                return settled(rulings.lacking(last.missing))
            if evidence.wave_moved_on:
                return settled(RowResult("done", "checkpoint", "checkpoint"))
            return rejected(failure_of(last)[0])
        passed = {check.purpose for check in evidence.checks}
        guards_suite = changed and evidence.suite_is_green and settings.suite not in ("", row.check)
        wanted = ["check"] * bool(row.check) + ["suite"] * guards_suite
        if remaining := [each for each in wanted if each not in passed]:
            return decision("checked", purpose=remaining[0])
        if why := objection(record, changed):
            return rejected(why)
    if row.agent == "stream-worker" and changed and not record.review:
        return decision("review_wanted")
    result = result_of(record, changed)
    if changed:
        return decision("landing", result=result)
    return settled(RowResult("done", result, evidence_of(record, "")))


def _after_conflict(record: RowState, candidate: Candidate, settings: Settings) -> JournalLine:
    why = "it conflicts with the branch"
    if record.last_work.tip == candidate.base:
        return settled(rulings.rejected(record, settings, "conflict markers remain", ""))
    if record.conflict_rounds < MAX_CONFLICT_ROUNDS and record.attempt_usd < settings.budget_usd:
        return decision("sent_back", why=why)
    return settled(rulings.again(record, settings, why))
