import os

import pytest

from support.mornings import Morning


@pytest.fixture(scope="session")
def built():
    return []


@pytest.fixture
def night(built, tmp_path_factory, home):
    """The morning after `mornings.ROWS`: four rows have landed, one is parked and one waits."""
    if os.name != "posix":
        pytest.skip("its commands are forked, and its checks need a POSIX shell")
    if not built:
        built.append(Morning(tmp_path_factory.mktemp("morning").resolve(), home))
    return built[0].restore(home)
