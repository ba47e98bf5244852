"""Asks the real claude short questions, such as whether it is served."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from types import FrameType
from typing import TYPE_CHECKING

from awayrun.account.breaker import PROBE_TIMEOUT_SECONDS
from awayrun.engines.answers import PROBE_PROMPT
from awayrun.engines.claude.invocation import PROBE_ENV, SUPERVISED_VARIABLE, probe_arguments
from awayrun.engines.claude.reader import OutputReader
from awayrun.errors import OperatorError
from awayrun.guard.billing import Billing
from awayrun.guard.child import popen_arguments
from awayrun.guard.program import find_claude
from awayrun.outcomes import Outcome, RunFacts

if TYPE_CHECKING:  # Loading the ports would delay every call of the guard.
    from awayrun.ports import Clock

ANSWER_SECONDS = 20


def run_probe(model: str, env: Mapping[str, str], clock: "Clock") -> tuple[Outcome, RunFacts]:
    """Send claude a minimal prompt, and return how that ended."""
    reader = OutputReader()
    try:
        argv = [find_claude(env), *probe_arguments(model)]
        with Billing(argv, {**env, **PROBE_ENV}, os.path.expanduser("~")) as billing:
            ended = run_briefly(billing.argv, PROBE_PROMPT, billing.env, PROBE_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        return Outcome("transient", f"No answer in {PROBE_TIMEOUT_SECONDS} s"), reader.facts
    except (OperatorError, OSError) as error:
        return Outcome("usage_error", str(error)), reader.facts
    reader.feed(ended.stdout)
    reader.feed_stderr(ended.stderr)
    return reader.finish(ended.returncode, clock.now(), clock.zone), reader.facts


def is_probe_metered(env: Mapping[str, str]) -> bool:
    """Return whether a key would pay for a probe, which then says nothing of the plan's limit."""
    try:
        with Billing([find_claude(env)], env, os.path.expanduser("~")) as billing:
            return bool(billing.key)
    except (OperatorError, OSError):
        return False


def run_briefly(
    argv: list[str], stdin: str, env: Mapping[str, str], seconds: float, cwd: str = ""
) -> subprocess.CompletedProcess[bytes]:
    """Run a command, by default from the home folder so that no project's hooks apply."""
    previous = signal.signal(signal.SIGTERM, _unwind)
    try:
        return subprocess.run(
            popen_arguments(argv),
            input=stdin.encode(),
            capture_output=True,
            cwd=cwd or os.path.expanduser("~"),
            env={**env, SUPERVISED_VARIABLE: "1"},
            timeout=seconds,
        )
    finally:
        signal.signal(signal.SIGTERM, previous)


def _unwind(number: int, _frame: FrameType | None) -> None:
    """Raise on a signal, which makes `subprocess.run` kill its child."""
    raise SystemExit(128 + number)


def ask_briefly(
    argv: Sequence[str],
    changes: Mapping[str, str | None],
    base: Mapping[str, str] = os.environ,
    cwd: str = "",
) -> tuple[int, bytes]:
    """Run a command with these changes to an environment. Return its status and its output."""
    env = {name: text for name, text in {**base, **changes}.items() if text is not None}
    try:
        done = run_briefly(list(argv), "", env, ANSWER_SECONDS, cwd)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise OperatorError(str(error)) from error
    return done.returncode, done.stdout
