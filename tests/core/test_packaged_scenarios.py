"""Each packaged scenario as a case of its own, so that a mutant meets only those that reach it."""

from functools import cache

import pytest

from awaysim.memory.runner import record_of, simulate
from awaysim.scenario import library
from awaysim.scenario.failure import explain
from awaysim.scenario.judge import judge
from awaysim.scenario.load import load

PACKAGED = library.find([])
load_once = cache(load)


@pytest.mark.parametrize("path", PACKAGED, ids=PACKAGED.get)
def test_scenario_meets_its_expectations_and_golden_timeline(path):
    scenario = load_once(path)
    world = simulate(scenario)
    record = record_of(world)
    assert explain(judge(scenario.expect, record, world.calendar), world.zone) == []
    assert library.golden_difference(path, library.trimmed(record.timeline)) == []
