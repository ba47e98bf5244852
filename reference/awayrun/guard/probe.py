"""Short runs of the real claude on the guard's own account."""

import os
import signal
import subprocess
from collections.abc import Mapping
from types import FrameType

from awayrun.core.breaker.state import PROBE_TIMEOUT_SECONDS
from awayrun.core.claude.invocation import (
    PROBE_ENV,
    PROBE_PROMPT,
    SUPERVISED_VARIABLE,
    probe_arguments,
)
from awayrun.core.claude.outcome import Outcome, RunFacts
from awayrun.core.output.reader import OutputReader
from awayrun.errors import OperatorError
from awayrun.guard.launchable import launchable
from awayrun.guard.program import find_claude
from awayrun.ports.machine import Clock


def run_probe(model: str, env: Mapping[str, str], clock: Clock) -> tuple[Outcome, RunFacts]:
    reader = OutputReader()
    try:
        argv = [find_claude(env), *probe_arguments(model)]
        ended = run_briefly(argv, PROBE_PROMPT, {**env, **PROBE_ENV}, PROBE_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        return Outcome("transient", f"No answer in {PROBE_TIMEOUT_SECONDS} s"), reader.facts
    except (OperatorError, OSError) as error:
        return Outcome("usage_error", str(error)), reader.facts
    reader.feed(ended.stdout)
    reader.feed_stderr(ended.stderr)
    return reader.finish(ended.returncode, clock.now(), clock.zone), reader.facts


def run_briefly(
    argv: list[str], stdin: str, env: Mapping[str, str], seconds: float
) -> subprocess.CompletedProcess[bytes]:
    """Run from the home folder, so that no project's hooks or instructions come into it."""
    previous = signal.signal(signal.SIGTERM, _unwind)
    try:
        return subprocess.run(
            launchable(argv),
            input=stdin.encode(),
            capture_output=True,
            cwd=os.path.expanduser("~"),
            env={**env, SUPERVISED_VARIABLE: "1"},
            timeout=seconds,
        )
    finally:
        signal.signal(signal.SIGTERM, previous)


def _unwind(number: int, _frame: FrameType | None) -> None:
    """An exception makes `subprocess.run` end its child."""
    raise SystemExit(128 + number)
