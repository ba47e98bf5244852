"""Where each row stands. The journal says what was done; the queue, what the operator did since."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from awayrun.core.journal.ledger import Ledger
from awayrun.core.journal.records import Check, Launch, Missing, RowRecord, Settlement
from awayrun.core.policy.projection import is_ours
from awayrun.core.queue.row import (
    ANSWERED,
    UNFINISHED,
    Lookup,
    Row,
    goal_of,
    is_dropped,
    kept_work,
    waits_for,
    with_kept_work,
)

Standing = Literal[
    "verified",
    "unverified",
    "no-op",
    "checkpoint",
    "in progress",
    "blocked",
    "unfinished",
    "answered",
    "untouched",
    "dropped",
    "withdrawn",
    "done otherwise",
]
# In the order that they are shown.
MEANINGS: dict[Standing, str] = {
    "verified": "The watchdog ran the check on exactly what landed, and it passed.",
    "unverified": "These have no check, so there is only the agent's word.",
    "no-op": "Done without changing anything.",
    "checkpoint": "A step of a project. Its work went on to the next row, not to the branch.",
    "in progress": "Claimed, and not settled yet.",
    "blocked": "Parked until you answer, or supply what was missing.",
    "unfinished": "Started, and not done.",
    "answered": "You have put these back in the queue.",
    "untouched": "No agent worked on these.",
    "dropped": "You have taken these out of the night.",
    "withdrawn": "Changed or removed in the queue while the night had them.",
    "done otherwise": "Marked done before the night or by hand. The watchdog did not check them.",
}
FINISHED: tuple[Standing, ...] = ("verified", "unverified", "no-op", "checkpoint")
CHANGED: tuple[Standing, ...] = (*FINISHED, "dropped", "done otherwise")
LEFT = tuple(standing for standing in MEANINGS if standing not in CHANGED)
STAGE_WORDS = {
    "ready": "waiting for its launch",
    "working": "its agent is working",
    "to_review": "waiting for its review",
    "reviewing": "under review",
    "landing": "landing",
}


class Entry(NamedTuple):
    row: Row  # As it was claimed if the night finished it, else as the queue has it.
    standing: Standing
    why: str = ""
    record: RowRecord | None = None

    @property
    def goal(self) -> str:
        return goal_of(self.row.item)

    @property
    def settlement(self) -> Settlement | None:
        record = self.record
        return record.settlement if record and not record.is_held else None

    @property
    def missing(self) -> Missing | None:
        """What the environment lacked, if that is why the row is parked."""
        settlement = self.settlement
        return Missing(*settlement.missing) if settlement and settlement.missing else None

    @property
    def launches(self) -> Sequence[Launch]:
        return self.record.launches if self.record else ()

    @property
    def last_work(self) -> Launch | None:
        return self.record.last_work if self.record and self.record.launches else None

    @property
    def commits(self) -> Sequence[str]:
        """Those that landed."""
        return self.settlement.landed if self.settlement else ()

    @property
    def kept(self) -> str:
        """The ref of work that did not land."""
        if self.commits:
            return ""
        return self.record.kept if self.record else kept_work(self.row)

    @property
    def cost_usd(self) -> float:
        return self.record.cost_usd if self.record else 0.0

    @property
    def is_estimated(self) -> bool:
        return any(launch.estimated for launch in self.launches)

    @property
    def last_check(self) -> Check | None:
        """Of its latest work: the one that failed, or else the row's own."""
        work = self.last_work
        for check in reversed(self.record.checks if self.record and work else ()):
            if work and has_judged(check, work) and (check.purpose == "check" or not check.passed):
                return check
        return None

    @property
    def denials(self) -> list[str]:
        return list(dict.fromkeys(call for launch in self.launches for call in launch.denials))

    @property
    def warnings(self) -> list[str]:
        """Reasons to look at a finished row before trusting it."""
        record, settlement = self.record, self.settlement
        if not record or not settlement or self.standing not in FINISHED:
            return []
        found = [f"It {flag}." for flag in settlement.flags]
        if (earlier := record.check_at_arming) and earlier.passed:
            found.append(
                "Its check was already passing at arming, so it does not prove the change."
            )
        if record.review == "no verdict":
            notes = f": {record.review_notes.rstrip('.')}" if record.review_notes else ""
            found.append(f"Its review gave no verdict{notes}.")
        return found


def has_judged(check: Check, launch: Launch) -> bool:
    return check.purpose in ("check", "suite", "set-up") and check.log.startswith(f"{launch.tag}.")


def entries_of(ledger: Ledger, rows: Sequence[Row], max_attempts: int) -> list[Entry]:
    """In the queue's order, then those that only the journal has."""
    by_id = {row.id: row for row in rows}
    entries = [
        _worked(ledger, row, record)
        if (record := ledger.rows.get(row.id))
        else _unworked(ledger, row, by_id.get, max_attempts)
        for row in rows
    ]
    gone = (record for name, record in ledger.rows.items() if name not in by_id)
    return entries + [_worked(ledger, None, record) for record in gone]


def _worked(ledger: Ledger, row: Row | None, record: RowRecord) -> Entry:
    settlement = record.settlement
    if record.is_held:
        return Entry(record.row, "in progress", STAGE_WORDS.get(record.stage, "checking"), record)
    if row and (entry := _by_the_operator(row, record)):
        return entry
    if not settlement:
        return _unchecked(ledger, record.row, record)
    if settlement.status == "done":
        return _finished(row, record, settlement)
    # A queue that is missing or behind the journal has nothing to add.
    if row is None or is_ours(row, record):
        row = record.row._replace(status=settlement.status, evidence=settlement.evidence)
    if row.status == "done":
        return Entry(row, "done otherwise", f"the night left it: {settlement.evidence}", record)
    if row.status == "blocked":
        return _parked(row, record)
    if settlement.result == "withdrawn":
        return Entry(row, "withdrawn", "", record)
    return Entry(row, "unfinished", _reason(settlement.evidence, record), record)


def _finished(row: Row | None, record: RowRecord, settlement: Settlement) -> Entry:
    standing = next(each for each in FINISHED if each == settlement.result)
    why = settlement.evidence if record.row.agent == "discover" else ""
    if row and row.status != "done" and not is_ours(row, record):
        why = f"the queue now has it as {row.status}"
    return Entry(record.row, standing, why, record)


def _unworked(ledger: Ledger, row: Row, lookup: Lookup, max_attempts: int) -> Entry:
    orchestrator = ledger.unsettled
    if row.status == "done":
        if orchestrator and row.id not in orchestrator.done_rows:
            return _unchecked(ledger, row, None)
        return Entry(row, "done otherwise", row.evidence)
    if entry := _by_the_operator(row, None):
        return entry
    if row.status == "blocked":
        return _parked(row, None)
    if row.status == "claimed":
        is_running = any(launch.tag == row.claimed_by for launch in ledger.running.values())
        standing: Standing = "in progress" if is_running else "unfinished"
        return Entry(row, standing, f"claimed by {row.claimed_by or 'someone'}")
    if row.attempts >= max_attempts:
        return Entry(row, "blocked", f"its attempts are used up ({row.attempts})")
    if row.after and (earlier := waits_for(row, lookup)):
        return Entry(row, "untouched", f"waits for {earlier.id}, which is {_state_of(earlier)}")
    return Entry(row, "untouched")


def _state_of(row: Row) -> str:
    if is_dropped(row):
        return "dropped"
    return "blocked" if row.status == "blocked" else "not done"


def _by_the_operator(row: Row, record: RowRecord | None) -> Entry | None:
    if is_dropped(row):
        return Entry(row, "dropped", row.evidence, record)
    if row.status == "pending" and row.evidence.startswith(ANSWERED):
        return Entry(row, "answered", _reason(row.evidence, record), record)
    return None


def _unchecked(ledger: Ledger, row: Row, record: RowRecord | None) -> Entry:
    standing: Standing = "unfinished" if ledger.closing else "in progress"
    return Entry(row, standing, "reported done, but not checked", record)


def _parked(row: Row, record: RowRecord | None) -> Entry:
    is_cut_short = row.evidence.startswith(UNFINISHED)
    why = _reason(row.evidence, record) or "no reason is given"
    settlement = record.settlement if record else None
    if settlement and settlement.question and settlement.evidence == row.evidence:
        why = f"question: {settlement.question}"  # The evidence has only its start.
    return Entry(row, "unfinished" if is_cut_short else "blocked", why, record)


def _reason(evidence: str, record: RowRecord | None) -> str:
    """Kept work is shown apart, with its commands."""
    return evidence.removesuffix(with_kept_work("", record.kept)) if record else evidence
