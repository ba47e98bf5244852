import os

import pytest

from support.mornings import Morning
from support.operator import use_allowlist_if_no_sandbox


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("morning").resolve()


@pytest.fixture(scope="session")
def built():
    return []


@pytest.fixture
def night(root, built, home, monkeypatch):
    """The morning after `mornings.ROWS`: four rows have landed, one is parked and one waits."""
    if os.name != "posix":
        pytest.skip("its commands are forked, and its checks need a POSIX shell")
    monkeypatch.setenv("HOME", str(root / "home"))
    use_allowlist_if_no_sandbox(monkeypatch)
    if not built:
        built.append(Morning(root))
    return built[0].restore()
