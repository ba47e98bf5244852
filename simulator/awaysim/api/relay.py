"""Records a launch, and then replaces itself with the real CLI.

It is run as `python -m awaysim.api.relay CLI ARGUMENT...`. It adds the launch's id to the base URL,
which tells the API whose request it is.
"""

import os
import sys

from awaysim.api.isolation import CLI_ENV
from awaysim.claude.script import read_launch
from awaysim.stub.state import STATE_VARIABLE, CallingNight, SharedState
from awaysim.stub.timing import night_time


def main(argv: list[str]) -> None:
    launch = read_launch(argv, os.environ)
    SharedState(os.environ[STATE_VARIABLE]).note(
        CallingNight().start(launch, argv, night_time().wall)
    )
    url = f"{os.environ['ANTHROPIC_BASE_URL']}/{launch.tag}"
    os.execve(argv[0], argv, {**os.environ, **CLI_ENV, "ANTHROPIC_BASE_URL": url})


if __name__ == "__main__":
    main(sys.argv[1:])
