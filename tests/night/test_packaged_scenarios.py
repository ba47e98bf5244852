"""Each packaged scenario as a case of its own, so that a mutant meets only those that reach it."""

from functools import cache

import pytest

from awaysim.scenario import library
from awaysim.scenario.load import load
from support.scenarios import play_scenario

PACKAGED = library.find([])
load_once = cache(load)


@pytest.mark.parametrize("path", PACKAGED, ids=PACKAGED.get)
def test_scenario_meets_its_expectations_and_golden_timeline(path):
    record = play_scenario(load_once(path))
    assert library.golden_difference(path, library.trimmed(record.timeline)) == []
