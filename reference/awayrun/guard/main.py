"""The `claude-quota-guard` command.

Every call pays for what is imported before claude starts, so that is as little as can tell that
the breaker is closed. The rest is loaded while claude runs.
"""

import json
import os
import sys
import time

from awayrun.core.claude.invocation import SUPERVISED_VARIABLE
from awayrun.errors import OperatorError
from awayrun.guard.arguments import is_interactive, needs_model
from awayrun.guard.child import Child, hand_over, is_terminal, leave, open_standard_streams
from awayrun.guard.program import EXIT_CANNOT_RUN, NAME, descend, find_claude
from awayrun.stores.layout import STATE_FILE
from awayrun.system.stderr import say

CONTROLS = ("--status", "--reset", "--open")
EXIT_INTERRUPTED = 130


def main() -> None:
    open_standard_streams()
    try:
        leave(_run(sys.argv[1:]))
    except KeyboardInterrupt:  # In a wait or a probe. A running child gets its own.
        leave(EXIT_INTERRUPTED)


def _run(arguments: list[str]) -> int:
    first = arguments[0] if arguments else ""
    option, is_joined, label = first.partition("=")
    if option == "--job":
        from awayrun.guard.job import run_job

        # `--job=LABEL` is refused like any other wrong form, and never left for claude to meet.
        return run_job([label] if is_joined else arguments[1:])
    if first in CONTROLS:
        from awayrun.guard.controls import run_control

        return run_control(first, arguments[1:])
    if first in ("-h", "--help") and is_terminal(1) and NAME in os.path.basename(sys.argv[0]):
        from awayrun.guard.controls import USAGE

        say(USAGE)
    supervised = os.environ.pop(SUPERVISED_VARIABLE, "")
    if supervised or not needs_model(arguments) or is_interactive(arguments, is_terminal(1)):
        try:
            return hand_over(_command(arguments))
        except (OperatorError, OSError) as error:
            say(f"{NAME}: {error}")
            return EXIT_CANNOT_RUN
    return _call(arguments)


def _call(arguments: list[str]) -> int:
    started_at = time.time()
    try:
        argv = _command(arguments)
        child = Child(argv, capture=True) if _is_plainly_closed() else None
    except (OperatorError, OSError) as error:
        from awayrun.guard.call import report_unstartable

        return report_unstartable(error)
    from awayrun.guard.call import admit_call, follow_call

    return follow_call(child, arguments, started_at) if child else admit_call(argv)


def _command(arguments: list[str]) -> list[str]:
    descend()
    return [find_claude(os.environ), *arguments]


def _is_plainly_closed() -> bool:
    try:
        with open(f"{os.path.expanduser('~')}/{STATE_FILE}", "rb") as file:
            state = json.loads(file.read())
    except FileNotFoundError:
        return True
    except (OSError, ValueError, RecursionError):
        return False
    return isinstance(state, dict) and not state.get("open_until") and not state.get("holds")
