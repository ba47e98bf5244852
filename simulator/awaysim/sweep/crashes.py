"""Kills the watchdog before each of its port calls in turn."""

from dataclasses import replace

from awaysim.scenario.model import Event, Scenario
from awaysim.sweep.news import Violation
from awaysim.sweep.referee import examine


def crash_everywhere(scenario: Scenario) -> list[Violation]:
    """Those of the first crash that has any.

    Each crash is tried twice: with a restart at once, which finds the children running, and with
    the scheduler's next firing, which may find them ended.
    """
    for operation in range(1, examine(scenario)[0].machine.operations + 1):
        kill, start = Event(do="kill", operation=operation), Event(do="start", operation=operation)
        for events in ((kill, start), (kill,)):
            if violations := examine(replace(scenario, events=scenario.events + events))[1]:
                how = ", ".join(f"{{do: {each.do}, operation: {operation}}}" for each in events)
                return [each._replace(detail=f"with {how}: {each.detail}") for each in violations]
    return []
