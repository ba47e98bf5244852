"""Running a scenario that a test spells out."""

from textwrap import dedent

from awayrun.outcomes import OUTCOMES
from awaysim.judging.judge import explain, judge
from awaysim.memory.runner import record_of, simulate
from awaysim.scenario.load import parse
from awaysim.scenario.setup import Calendar


def scenario_of(text):
    return parse(f"why: a test\n{dedent(text).strip()}\n".encode(), "night.yaml")


def play(text, observer=None):
    return play_scenario(scenario_of(text), observer)


def assert_expectations_met(scenario, record):
    calendar = Calendar.of(scenario)
    unmet = explain(judge(scenario.expect, record, calendar), calendar.zone)
    assert not unmet, "\n".join([*unmet, *record.timeline])


def play_scenario(scenario, observer=None):
    """The record of a night that has met its expectations."""
    record = record_of(simulate(scenario, observer))
    assert_expectations_met(scenario, record)
    return record


# With this in the table of outcomes, a usage limit costs the row an attempt.
COSTLY_LIMIT = OUTCOMES["limit"]._replace(attempt="spent", row="retry")
