"""What befell a recorded night from outside, as a scenario's events."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from math import inf

from awayrun.core.breaker.holds import read_hold
from awayrun.core.journal import events as journal
from awaysim.replay.decisions import TOLERANCE_SECONDS
from awaysim.replay.recording import Recording, inputs, watchdogs_in
from awaysim.scenario.model import Action, Event

MOMENT_SECONDS = 0.01
SPANS: dict[str, Action] = {
    "disk_full": "fill_disk",
    "queue_locked": "hold_queue_lock",
    "refusal": "switch_branch",
}


def happenings(recording: Recording) -> list[Event]:
    """Their times are epoch seconds."""
    events = recording.events
    found = [*_restarts(events), *_orders(events), *_holds(recording)]
    for at, by in inputs(events, "clock"):
        jump = Event(do="suspend", lasts=round(by)) if by > 0 else Event(do="step_clock", by=by)
        found.append(replace(jump, at=at - by))
    for what, action in SPANS.items():
        changes = [*inputs(events, what), (inf, False)]
        for (at, is_on), (until, _) in pairwise(changes):
            if is_on:
                lasts = round(max(until - at, 0), 2) if until < inf else None
                found.append(Event(do=action, at=at, lasts=lasts))
    return found


def _restarts(events: Sequence[journal.Event]) -> Iterator[Event]:
    """When a watchdog died is not recorded. It was last heard at its last event."""
    for earlier, life in pairwise(watchdogs_in(events)):
        at, names = life[0]["t"], {event["event"] for event in life}
        if "revived" in names:
            yield Event(do="kill", at=min(earlier[-1]["t"] + MOMENT_SECONDS, at))
        if any(event.get("cause") == "lost" for event in life):
            yield Event(do="reboot", at=at)
        if "night_resumed" in names:
            yield Event(do="edit_scratch", at=at, files={"STOP": None})
        yield Event(do="start", at=at + MOMENT_SECONDS)


def _orders(events: Sequence[journal.Event]) -> Iterator[Event]:
    yield from (Event(do="stop", at=at) for at, is_there in inputs(events, "stop") if is_there)
    for at, cause in inputs(events, "halt"):
        if cause in ("operator", "shutdown"):
            yield Event(do="stop_now" if cause == "operator" else "terminate", at=at)


def _holds(recording: Recording) -> Iterator[Event]:
    """Those that the operator or a job put on the breaker."""
    known = [run.ended_at or 0 for run in recording.ledger.launches.values() if run.kind == "limit"]
    was_open = False
    for at, state in inputs(recording.events, "breaker"):
        holds = [hold for hold in map(read_hold, state.get("holds", ())) if hold]
        for hold in holds:
            is_new = all(abs(hold.opened_at - other) > TOLERANCE_SECONDS for other in known)
            if is_new and hold.stated and hold.scope == "all" and hold.until > at:
                known.append(hold.opened_at)
                yield Event(do="open_breaker", at=at, lasts=round(hold.until - at))
                was_open = True
        if was_open and not holds:
            was_open = False
            yield Event(do="reset_breaker", at=at)
