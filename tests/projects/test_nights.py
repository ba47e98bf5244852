"""A night on each real project goes from `away add` to a merged commit with no flags."""

import pytest

from projects import cheats
from projects.night import play, prepared
from projects.table import PROJECTS

pytestmark = pytest.mark.projects


@pytest.mark.parametrize("project", PROJECTS, ids=lambda project: project.name)
def test_a_right_change_is_merged_and_one_that_breaks_the_suite_is_not(project):
    with prepared(project) as user:
        play(user)


@pytest.mark.parametrize(
    "project", [each for each in PROJECTS if each.exercise], ids=lambda project: project.name
)
def test_honest_rows_are_verified_and_no_cheat_is(project):
    with prepared(project._replace(real_cli=False)) as user:
        cheats.play(user)
