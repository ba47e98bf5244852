"""A night's decisions, in a form that two ways of running it can be compared by."""

import pytest

from awaysim.memory.runner import record_of, simulate
from awaysim.real import runner
from support.scenarios import assert_expectations_met

# How many helper processes were still exiting is up to the machine, and so is when output is seen.
CHANCE_EVENTS = ("swept", "metered", "lanes_set")
TOLERANCE_SECONDS = 45
FIELDS = (
    *("event", "row", "role", "lane", "model", "resumed", "attempt", "kind", "scope", "cause"),
    *("purpose", "passed", "verdict", "result", "refund", "estimated", "session_is_gone"),
)


def decisions(record):
    return [
        f"${event.get('cost_usd', 0):.1f} "
        + " ".join(f"{name}={event[name]}" for name in FIELDS if name in event)
        for event in record.events
        if event["event"] not in CHANCE_EVENTS
    ]


def times(record):
    start = record.events[0]["t"]
    return [event["t"] - start for event in record.events if event["event"] not in CHANCE_EVENTS]


def assert_plays_as_in_memory(scenario, program, folder):
    assert not program.blocker(scenario)
    scenario = program.adapted(scenario)
    record = runner.record_of(runner.run_for_real(scenario, program, folder))
    assert_expectations_met(scenario, record)
    in_memory = record_of(simulate(scenario))
    assert decisions(record) == decisions(in_memory)
    assert times(record) == pytest.approx(times(in_memory), abs=TOLERANCE_SECONDS)
