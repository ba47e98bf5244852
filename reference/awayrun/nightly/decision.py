"""Decides what one firing of a nightly does. It does no I/O.

A firing asks `due` for its slot, gathers `Facts`, and carries out what `decide` returns. It then
stores the result of `remember`, and notifies the operator if that `is_news`.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import tzinfo
from hashlib import sha256
from types import MappingProxyType
from typing import Literal, NamedTuple

from awayrun.nightly.schedule import Schedule, Slot
from awayrun.queue.row import Row, identity_of, is_dropped, waits_for

Action = Literal["arm", "idle", "wait", "close", "skip", "missed", "refuse", "end"]
# An abandoned night is past its stop, and its watchdog died before it could write a report.
Phase = Literal["live", "abandoned", "over"]

FIRING_MINUTES = 15
EARLY_SECONDS = 5  # Task Scheduler may fire a moment before the minute.
MAX_REFUSALS = 3
MAX_GONE_SECONDS = 7 * 86_400
FINAL: tuple[Action, ...] = ("arm", "skip", "missed", "end")
NOTIFIED: tuple[Action, ...] = ("missed", "refuse", "end")


class PastNight(NamedTuple):
    """A night that has not been cleaned. A row that has no attempt left is given as blocked."""

    name: str
    base: str
    rows: Sequence[Row] = ()
    phase: Phase = "over"
    has_unmerged: bool = False
    builds_on: Sequence[str] = ()  # The unmerged nights whose work it started from.
    moved: Collection[str] = ()  # The ids of its rows that a later night has taken.
    is_nightly: bool = False
    stopped_at: float = 0  # It is set if it was stopped with both rows and time left.


class Facts(NamedTuple):
    base: str
    queue: Sequence[Row]
    nights: Sequence[PastNight]  # The oldest is first.
    queue_stays: bool = False  # Arming copies the queue's file, and does not move it.


class Memory(NamedTuple):
    """What a nightly keeps between firings."""

    slot_start: float = 0
    outcome: Action = "idle"
    why: str = ""
    refusals: int = 0  # In that slot.
    taken: Sequence[str] = ()  # The keys of the rows in the queue's file that a night has had.
    gone_since: float = 0


class Decision(NamedTuple):
    action: Action
    why: str
    rows: Sequence[Row] = ()  # The rows of the queue's file that are new.
    carry: Mapping[str, Sequence[str]] = MappingProxyType({})  # The ids of old rows, by night.
    builds_on: Sequence[str] = ()  # The night starts from its base with these nights' work on top.
    close: Sequence[str] = ()  # Once these are closed, the firing decides again.
    clean: Sequence[str] = ()  # These go after the arming, and only if that succeeds.
    taken: Sequence[str] = ()  # What `Memory.taken` is to be.
    gone_since: float = 0


def due(schedule: Schedule, memory: Memory, now: float, zone: tzinfo) -> Slot | None:
    """Return the slot that this firing must decide about, or None if it has nothing to do."""
    slot = schedule.latest(now + EARLY_SECONDS, zone)
    if slot.start != memory.slot_start:
        return slot
    is_settled = memory.outcome in FINAL or memory.refusals >= MAX_REFUSALS
    return None if is_settled or now >= slot.last_start else slot


def decide(slot: Slot, now: float, memory: Memory, facts: Facts | None) -> Decision:
    """Return what to do. `facts` is None if the repository is not there."""
    if facts is None:
        since, why = memory.gone_since or slot.start, "the repository is gone or has moved"
        if slot.start - since >= MAX_GONE_SECONDS:
            return Decision("end", f"{why}, so the nightly has turned itself off")
        return refusal(memory, why)._replace(gone_since=since)
    taken = _taken(memory, facts)
    if names := tuple(night.name for night in facts.nights if night.phase == "abandoned"):
        return Decision("close", f"night {names[0]} was never closed", close=names, taken=taken)
    if live := [night.name for night in facts.nights if night.phase == "live"]:
        return Decision("wait", f"night {live[0]} is not over", taken=taken)

    old = {row.id for row in facts.queue if key_of(row) in taken}
    new, carry = _workable(facts.queue, old), _rows_to_carry(facts)
    count = len(new) + sum(map(len, rows_to_work(facts).values()))
    stopped = [night.name for night in facts.nights if night.stopped_at >= slot.start]
    unmerged = _unmerged(facts.nights)
    merged = [night for night in facts.nights if night.name not in unmerged]
    clean = tuple(night.name for night in merged if not _rows_left(night))
    if not count:
        return Decision("idle", "no row is waiting", clean=clean, taken=taken)
    if stopped:
        return Decision("skip", f"night {stopped[0]} was stopped tonight", clean=clean, taken=taken)
    if now >= slot.last_start:
        why = f"the machine was off or asleep until it was too late, and {count} row(s) wait"
        return Decision("missed", why, clean=clean, taken=taken)
    own = (night.name for night in facts.nights if night.base == facts.base)
    return Decision(
        "arm",
        f"{count} row(s)",
        new,
        carry,
        builds_on=tuple(name for name in own if name in unmerged),
        clean=tuple(night.name for night in merged if night.name in (*clean, *carry)),
        taken=sorted({*taken, *map(key_of, new if facts.queue_stays else ())}),
    )


def refusal(memory: Memory, why: str) -> Decision:
    """Return the decision to remember when facts cannot be gathered, or the arming fails."""
    return Decision("refuse", why, taken=memory.taken)


def remember(memory: Memory, slot: Slot, decision: Decision) -> Memory:
    refusals = memory.refusals * (slot.start == memory.slot_start) + (decision.action == "refuse")
    return Memory(slot.start, *decision[:2], refusals, decision.taken, decision.gone_since)


def is_news(before: Memory, after: Memory) -> bool:
    """Return whether the operator is to be notified. One cause is told once in a slot."""
    return after.outcome in NOTIFIED and before[:3] != after[:3]


def key_of(row: Row) -> str:
    """Return what tells a row of a file from the file's other rows, on any night."""
    text = row.source or f"{row.id} {identity_of(row)}"
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def _rows_left(night: PastNight) -> list[Row]:
    left = (row for row in night.rows if row.status != "done" and not is_dropped(row))
    return [row for row in left if row.id not in night.moved]


def rows_to_work(facts: Facts) -> dict[str, list[str]]:
    """Return the ids of the old rows that need nothing from the operator, by night."""
    carry = _rows_to_carry(facts)
    nights = (night for night in facts.nights if night.name in carry)
    return {night.name: [row.id for row in _workable(night.rows, night.moved)] for night in nights}


def _workable(rows: Sequence[Row], gone: Collection[str]) -> tuple[Row, ...]:
    """Return the rows that are not parked or gone, and do not wait for a parked one."""
    by_id = {row.id: row._replace(status="done") if row.id in gone else row for row in rows}
    found: list[Row] = []
    while ready := [
        row
        for row in by_id.values()
        if row.status in ("pending", "claimed") and not waits_for(row, by_id.get)
    ]:
        found += ready
        by_id |= {row.id: row._replace(status="done") for row in ready}
    return tuple(found)


def _rows_to_carry(facts: Facts) -> dict[str, tuple[str, ...]]:
    """Return the rows left by the newest night and by the nightly's own, not by others."""
    return {
        night.name: ids
        for night in facts.nights
        if night.base == facts.base
        and (night.is_nightly or night.moved or night is facts.nights[-1])
        if (ids := tuple(row.id for row in _rows_left(night)))
    }


def _unmerged(nights: Sequence[PastNight]) -> set[str]:
    """Return the unmerged nights. One that undoes an earlier one's work only looks merged."""
    names: set[str] = set()
    for night in nights:
        if night.has_unmerged or names.intersection(night.builds_on):
            names.add(night.name)
    return names


def _taken(memory: Memory, facts: Facts) -> list[str]:
    """Return the keys of the file's rows that must not be armed again."""
    present = set(map(key_of, facts.queue))
    if not facts.queue_stays:
        return sorted(present.intersection(memory.taken))
    # A key is never forgotten, since its row may be missing only while another branch is out.
    had = (key_of(row) for night in facts.nights for row in night.rows)
    return sorted({*memory.taken, *present.intersection(had)})
