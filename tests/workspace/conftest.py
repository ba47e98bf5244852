import pytest

from support import repos
from support.real_lane import TREE, RealLane


@pytest.fixture
def repo(tmp_path):
    return repos.make_repo(tmp_path, TREE)


@pytest.fixture
def night(repo):
    return RealLane(repo)
