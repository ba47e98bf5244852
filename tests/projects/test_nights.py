"""A night on each real project goes from `away add` to a merged commit with no flags."""

import pytest

from projects.night import play, prepared
from projects.table import PROJECTS

pytestmark = pytest.mark.projects


@pytest.mark.parametrize("project", PROJECTS, ids=lambda project: project.name)
def test_a_right_change_is_merged_and_one_that_breaks_the_suite_is_not(project):
    with prepared(project) as user:
        play(user)
