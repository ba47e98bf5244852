import os

import pytest

from awaysim.api.isolation import find_cli, leave_network

# Read at collection: each test's environment is emptied.
CLI_PATH = os.environ.get("AWAYSIM_CLAUDE")


@pytest.fixture(autouse=True)
def cli():
    assert CLI_PATH, "set AWAYSIM_CLAUDE to the real CLI's path, or run `tox -e contract`"
    leave_network()
    return find_cli(CLI_PATH)
