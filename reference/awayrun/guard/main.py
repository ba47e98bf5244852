"""Starts the `claude-quota-guard` command.

Imports delay every call, so this module loads only enough to see that the breaker is closed and to
start claude. The rest is loaded while claude runs.
"""

import os
import sys
import time

from awayrun.engines.claude.invocation import SUPERVISED_VARIABLE
from awayrun.errors import OperatorError, say
from awayrun.guard.billing import Billing
from awayrun.guard.child import (
    exit_like_child,
    is_terminal,
    open_standard_streams,
    replace_with,
    start_call,
)
from awayrun.guard.program import (
    EXIT_CANNOT_RUN,
    NAME,
    count_nesting,
    find_claude,
    is_interactive,
    needs_model,
)
from awayrun.layout import STATE_FILE

CONTROLS = ("--status", "--reset", "--open")
EXIT_INTERRUPTED = 130


def main() -> None:
    open_standard_streams()
    try:
        exit_like_child(_run(sys.argv[1:]))
    except KeyboardInterrupt:  # We were waiting or probing. A running child gets Ctrl-C itself.
        exit_like_child(EXIT_INTERRUPTED)


def _run(arguments: list[str]) -> int:
    first = arguments[0] if arguments else ""
    option, is_joined, label = first.partition("=")
    if option == "--job":
        from awayrun.guard.commands import run_job

        # `--job=LABEL` is refused like any other wrong form, and never passed on to claude.
        return run_job([label] if is_joined else arguments[1:])
    if first == "--job-skipped":
        from awayrun.guard.commands import log_overlap

        return log_overlap(arguments[1:])
    if first in CONTROLS:
        from awayrun.guard.commands import run_control

        return run_control(first, arguments[1:])
    if first in ("-h", "--help") and is_terminal(1) and NAME in os.path.basename(sys.argv[0]):
        from awayrun.guard.commands import USAGE

        say(USAGE)
    supervised = os.environ.pop(SUPERVISED_VARIABLE, "")
    if supervised or not needs_model(arguments) or is_interactive(arguments, is_terminal(1)):
        try:
            return replace_with(_command(arguments))
        except (OperatorError, OSError) as error:
            say(f"{NAME}: {error}")
            return EXIT_CANNOT_RUN
    return _call(arguments)


def _call(arguments: list[str]) -> int:
    started_at = time.time()
    try:
        billing = Billing(_command(arguments), os.environ)
    except (OperatorError, OSError) as error:
        return _report_unstartable(error)
    with billing:
        try:
            started = start_call(billing.argv, billing.env) if _has_no_holds() else None
        except OSError as error:
            return _report_unstartable(error)
        from awayrun.guard.call import admit_call, follow_call

        return follow_call(*started, billing, started_at) if started else admit_call(billing)


def _report_unstartable(error: Exception) -> int:
    from awayrun.guard.call import report_unstartable

    return report_unstartable(error)


def _command(arguments: list[str]) -> list[str]:
    count_nesting()
    return [find_claude(os.environ), *arguments]


def _has_no_holds() -> bool:
    """Return True if the state plainly has no holds. Loading `json` would delay every call."""
    try:
        with open(f"{os.path.expanduser('~')}/{STATE_FILE}", "rb") as file:
            state = file.read()
    except FileNotFoundError:
        return True
    except OSError:
        return False
    rest = state.replace(b'"holds": []', b"").replace(b'"open_until": 0,', b"")
    return state.endswith(b"}\n") and b'"holds"' not in rest and b'"open_until"' not in rest
