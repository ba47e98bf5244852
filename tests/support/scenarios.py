"""Running a scenario that a test spells out."""

from textwrap import dedent

from awaysim.memory.runner import record_of, simulate
from awaysim.scenario.failure import explain
from awaysim.scenario.judge import judge
from awaysim.scenario.load import parse


def scenario_of(text):
    return parse(f"why: a test\n{dedent(text).strip()}\n".encode(), "night.yaml")


def play(text, observer=None):
    """The record of a night that has met its expectations."""
    scenario = scenario_of(text)
    world = simulate(scenario, observer)
    record = record_of(world)
    failure = explain(judge(scenario.expect, record, world.calendar), world.zone)
    assert not failure, "\n".join([*failure, *record.timeline])
    return record
