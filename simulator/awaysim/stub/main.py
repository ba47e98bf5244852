"""`awaysim-claude`, which stands in for claude or codex, and calls no model."""

import json
import os
import sys

from awayrun.errors import OperatorError

SCENARIO_VARIABLE = "AWAYSIM_SCENARIO"
USAGE = f"""\
awaysim-claude is a stub for claude and codex. It calls no model and costs nothing.

    CLAUDE=awaysim-claude AWAY_NO_SLEEP=1 away watchdog away.env

Each row gets one placeholder file. Set {SCENARIO_VARIABLE} to the absolute path of a scenario to
play its `claude` and `account` instead."""


def main() -> int:
    argv, words = sys.argv, sys.argv[1:]
    if words[:1] in (["--version"], ["-v"]):
        from awaysim.claude.stream import CLI_VERSION

        print(f"{CLI_VERSION} (awaysim-claude, a stub for Claude Code)")
    elif words[:2] == ["auth", "status"]:
        print(json.dumps({"loggedIn": True, "authMethod": "claude.ai", "stub": True}))
    elif words[:2] == ["login", "status"]:
        print("Logged in using ChatGPT (a stub)", file=sys.stderr)
    elif words[:1] == ["app-server"]:
        from awaysim.stub.process import codex_quota

        print(codex_quota(), end="")
    elif words[:1] != ["exec"] and "-p" not in words and "--print" not in words:
        print(USAGE)
        return int(words[:1] not in (["--help"], ["-h"]))
    elif scenario_path := os.environ.get(SCENARIO_VARIABLE):
        from awaysim.stub.process import StubProcess

        try:
            return StubProcess(scenario_path, argv).run()
        except (OperatorError, OSError, ValueError) as error:
            # The CLI reports a failed start like this, so the watchdog stops and shows why.
            failure = {"type": "result", "is_error": True, "startup_failure_reason": "scenario"}
            print(json.dumps(failure | {"errors": [f"awaysim-claude: {error}"]}))
            return 1
    else:
        from awaysim.stub.placeholder import answer

        print(answer(argv, os.environ))
    return 0
