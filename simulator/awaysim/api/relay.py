"""Stands at CLAUDE, notes the launch, and becomes the real CLI.

`python -m awaysim.api.relay CLI ARGUMENT...`. The base URL then tells the API whose request it is.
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
