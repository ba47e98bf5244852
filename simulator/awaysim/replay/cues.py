"""One watchdog's part of a journal, as what it saw and what it decided, in order."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from awayrun.core.journal.events import Event
from awaysim.replay.decisions import COMPARED

DECISION = "decision"


class Cue(NamedTuple):
    at: float  # Epoch seconds, less every jump of the clock so far.
    what: str  # A kind of sighting, or DECISION.
    value: Any


def lives_in(events: Sequence[Event]) -> Iterator[tuple[Sequence[Event], Sequence[Event]]]:
    """For each start of a watchdog: the events that it found, and those that it wrote."""
    starts = [index for index, event in enumerate(events) if event["event"] == "watchdog_up"]
    for start, end in zip(starts, [*starts[1:], len(events)], strict=True):
        yield events[:start], events[start:end]


def cues_of(life: Sequence[Event]) -> list[Cue]:
    """They end with its last decision."""
    cues, jumped = [], 0.0
    for event in life:
        for at, what, value in event.get("seen", ()):
            jumped += value if what == "clock" else 0
            cues.append(Cue(at - jumped, what, value))
        if event["event"] in COMPARED:
            cues.append(Cue(event["t"] - jumped, DECISION, event))
    while cues[-1].what != DECISION:
        cues.pop()
    return cues
