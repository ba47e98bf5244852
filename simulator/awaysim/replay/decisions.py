"""Which events of a journal are decisions, and what today's rules decide about a claimed row.

Each function here returns a decision in the shape of the event that would record it.
"""

from typing import Any

from awayrun.night import verdict
from awayrun.night.events import (
    BY_NAME,
    Event,
    JournalLine,
    Landing,
    RowResult,
    Settled,
    from_line,
    to_line,
)
from awayrun.night.proofs import RunCheck
from awayrun.night.state import POLLED_CAUSES

# Time passes between a decision and its event, so times and sums need not match exactly.
TOLERANCE_SECONDS = 10.0
TOLERANCE_USD = 0.01

_SETTLEMENT = ("row", "status", "result", "refund")
# Wording, ids and paths are left out, because they may change while the decision stands.
COMPARED: dict[str, tuple[str, ...]] = {
    "waiting": ("cause", "until"),
    "claimed": ("row", "attempt", "lane"),
    "launched": (
        "role",
        "row",
        "lane",
        "account",
        "model",
        "resumed",
        "budget_usd",
        "attempts_before",
    ),
    "interrupted": ("iteration", "cause"),
    "ended": ("iteration", "kind", "scope", "resets_at", "cost_usd", "api_key_source"),
    "paused": ("row",),
    "checked": ("row", "purpose", "passed"),
    "review_wanted": ("row",),
    "reviewed": ("row", "verdict"),
    "sent_back": ("row", "refusal"),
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


def settled(result: RowResult) -> JournalLine:
    return _line(Settled("", result))


def as_decision(step: verdict.Step) -> JournalLine | None:
    """Return the event that would record a step of the verdict. Staging has none."""
    match step:
        case RunCheck():
            return decision("checked", purpose=step.purpose)
        case verdict.Review():
            return decision("review_wanted")
        case verdict.TakeReview():
            return decision("reviewed", verdict=step.verdict)
        case verdict.SendBack():
            return decision("sent_back", why=step.why, refusal=step.refusal)
        case verdict.Pause():
            return decision("paused", why=step.why)
        case verdict.Land():
            return _line(Landing("", step.result))
        case verdict.Finish():
            return settled(step.result)
    return None


def _line(event: Landing | Settled) -> JournalLine:
    return {name: value for name, value in to_line(0, event).items() if name not in ("t", "row")}


def present(**fields: Any) -> JournalLine:
    """Return the fields that hold something, as an event would store them."""
    return {name: value for name, value in fields.items() if value}


def loosely(line: JournalLine) -> Event:
    """Return the event for a line that lacks some fields, such as a decision that was not made."""
    kind = BY_NAME[line["event"]]
    return from_line({name: 0 for name in kind._fields if name not in kind._field_defaults} | line)
