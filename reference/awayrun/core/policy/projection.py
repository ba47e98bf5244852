"""The queue's state cells follow the journal, so a crash between the two writes loses nothing."""

from typing import Any

from awayrun.core.journal.records import RowRecord, Settlement
from awayrun.core.queue.row import ANSWERED, Row, with_follow_on
from awayrun.core.queue.table import Queue

# A lease is renewed when this share of it is left.
RENEWAL_SHARE = 0.1
RELEASED: dict[str, Any] = {"claimed_by": "", "lease_until": 0}


def is_ours(row: Row | None, record: RowRecord) -> bool:
    """False once the operator has taken the row over, or the journal's last word is written."""
    if row is None:
        return False
    if row.status == "claimed" and row.claimed_by in record.tags:
        return True
    if row.item != record.row.item:
        return False
    # A claim was journalled and not written, or an editor has saved an old copy of the queue.
    outdated = row.status in ("pending", "claimed") and row.attempts < record.row.attempts
    if record.is_held:
        return outdated or row.status == "pending"
    landed = record.settlement is not None and record.settlement.status == "done"
    # Writing `done` clears the tag, so whoever reopened this row had not seen it done.
    outdated |= row.status == "pending" and row.claimed_by in record.tags
    return landed and outdated and not row.evidence.startswith(ANSWERED)


def renewal_at(row: Row, lease_seconds: float) -> float:
    return row.lease_until - lease_seconds * RENEWAL_SHARE


def is_behind(row: Row, record: RowRecord, now: float, lease_seconds: float) -> bool:
    if record.is_held:
        claimed = row.status == "claimed" and row.claimed_by == record.tags[-1]
        return not claimed or renewal_at(row, lease_seconds) <= now
    settlement = record.settlement
    assert settlement
    return settlement.status != "claimed" or row.evidence != settlement.evidence


def catch_up(queue: Queue, record: RowRecord, now: float, lease_seconds: float) -> None:
    row, settlement = record.row, record.settlement
    if record.is_held or not settlement:
        lease_until = int(now + lease_seconds) + 1
        queue.set(
            row.id,
            status="claimed",
            claimed_by=record.tags[-1],
            lease_until=lease_until,
            attempts=row.attempts,
        )
        return
    cells: dict[str, Any] = {} if settlement.status == "claimed" else RELEASED
    queue.set(
        row.id,
        status=settlement.status,
        attempts=row.attempts - settlement.refund,
        evidence=_add_rows(queue, row, settlement),
        **cells,
    )


def _add_rows(queue: Queue, row: Row, settlement: Settlement) -> str:
    """In the same write as the row's own state, so that they are added once. Its evidence."""
    if not settlement.new_rows:
        return settlement.evidence
    present = {other.item: other.id for other in queue.rows}
    follows = row.agent == "project"
    ids = [
        present.get(cells["item"]) or queue.add(cells, after=row.id if follows else "")
        for cells in settlement.new_rows
    ]
    if follows:
        return with_follow_on(settlement.evidence, ids[0])
    return f"{settlement.evidence}; added {', '.join(ids)}"
