"""Which events of a journal are decisions, and when two of them are the same."""

from typing import NamedTuple

from awayrun.core.journal.events import Event
from awayrun.core.journal.records import POLLED_CAUSES

# Real git and real processes take time that a replay does not.
TOLERANCE_SECONDS = 10.0
TOLERANCE_USD = 0.01

_SETTLEMENT = ("row", "status", "result", "refund")
# Wording, ids and paths are left out: they may change while the decision stands.
COMPARED: dict[str, tuple[str, ...]] = {
    "watchdog_up": (),
    "night_resumed": (),
    "lane_ready": ("lane",),
    "lane_failed": ("lane", "retired"),
    "waiting": ("cause", "until"),
    "claimed": ("row", "attempt", "lane"),
    "launched": ("iteration", "role", "row", "lane", "model", "resumed", "budget_usd"),
    "interrupted": ("iteration", "cause"),
    "ended": ("iteration", "kind", "scope", "resets_at", "cost_usd"),
    "paused": ("row",),
    "checked": ("row", "purpose", "passed"),
    "review_wanted": ("row",),
    "reviewed": ("row", "verdict"),
    "sent_back": ("row",),
    "landing": ("row", "result"),
    "settled": _SETTLEMENT,
    "reported": ("row",),
    "observed": _SETTLEMENT,
    "orchestrated": ("iteration", "released", "progress", "failure"),
    "closing": ("exit_status",),
    "night_ended": ("iterations",),
}
_TOLERANCES = {
    "until": TOLERANCE_SECONDS,
    "resets_at": TOLERANCE_SECONDS,
    "budget_usd": TOLERANCE_USD,
    "cost_usd": TOLERANCE_USD,
}


class Difference(NamedTuple):
    recorded: Event
    today: Event | None  # None: today's code does nothing at that point.


def differing_fields(one: Event, other: Event) -> list[str]:
    if one["event"] != other["event"]:
        return ["event"]
    return [name for name in COMPARED[one["event"]] if not _agree(name, one, other)]


def is_slight(event: Event) -> bool:
    """A wait that comes or goes with the speed of the machine."""
    return event["event"] == "waiting" and (
        event["cause"] in POLLED_CAUSES or event["until"] - event["t"] < TOLERANCE_SECONDS
    )


def _agree(name: str, one: Event, other: Event) -> bool:
    first, second = one.get(name) or 0, other.get(name) or 0
    return bool(
        first == second or (name in _TOLERANCES and abs(first - second) <= _TOLERANCES[name])
    )
