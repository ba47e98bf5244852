import os

import pytest

from awaysim.api.isolation import find_cli, leave_network

# Read at collection: each test's environment is emptied.
CLI_PATH = os.environ.get("AWAYSIM_CLAUDE")
CODEX_PATH = os.environ.get("AWAYSIM_CODEX")


@pytest.fixture(autouse=True)
def no_network():
    leave_network()


@pytest.fixture
def cli():
    assert CLI_PATH, "set AWAYSIM_CLAUDE to the real CLI's path, or run `tox -e contract`"
    return find_cli(CLI_PATH)


@pytest.fixture
def codex():
    assert CODEX_PATH, "set AWAYSIM_CODEX to the real Codex CLI's path, or run `tox -e contract`"
    return find_cli(CODEX_PATH, "@openai/codex", "codex")
