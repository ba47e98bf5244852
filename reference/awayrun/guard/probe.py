"""Asks the real claude short questions: whether it is served, its version and its login."""

import json
import os
import re
import signal
import subprocess
from collections.abc import Mapping
from types import FrameType
from typing import Any, NamedTuple

from awayrun.account.breaker import PROBE_TIMEOUT_SECONDS
from awayrun.engines.claude.invocation import (
    PROBE_ENV,
    PROBE_PROMPT,
    SUPERVISED_VARIABLE,
    UNATTENDED_ENV,
    probe_arguments,
)
from awayrun.engines.claude.reader import OutputReader
from awayrun.errors import OperatorError
from awayrun.guard.child import popen_arguments
from awayrun.guard.program import find_claude
from awayrun.outcomes import Outcome, RunFacts
from awayrun.ports.machine import Clock

ANSWER_SECONDS = 20
# An older claude would take `auth status` for a prompt, and spend quota on it.
FIRST_WITH_AUTH_STATUS = (2, 1, 41)
EXIT_LOGGED_OUT = 1
EXITS_OF_NO_START = (126, 127)  # A launcher with no interpreter exits with one of these.


def run_probe(model: str, env: Mapping[str, str], clock: Clock) -> tuple[Outcome, RunFacts]:
    """Send claude a minimal prompt, and return how that ended."""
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
    """Run a command from the home folder, so that no project's hooks or instructions apply."""
    previous = signal.signal(signal.SIGTERM, _unwind)
    try:
        return subprocess.run(
            popen_arguments(argv),
            input=stdin.encode(),
            capture_output=True,
            cwd=os.path.expanduser("~"),
            env={**env, SUPERVISED_VARIABLE: "1"},
            timeout=seconds,
        )
    finally:
        signal.signal(signal.SIGTERM, previous)


def _unwind(number: int, _frame: FrameType | None) -> None:
    """Raise on a signal, which makes `subprocess.run` kill its child."""
    raise SystemExit(128 + number)


class Login(NamedTuple):
    version: str
    logged_in: bool | None = None  # It is None if this program cannot be asked.
    method: str = ""
    plan: str = ""
    api_key_source: str = ""  # It is set if an API key would pay.
    trouble: str = ""  # It is set if `--version` failed, as it may for a stub.


def ask_login(claude: str, env: Mapping[str, str]) -> Login:
    """Return claude's version and login at no cost. Raise OperatorError if it does not run."""
    printed = _ask(claude, env, "--version")
    trouble = f"{claude} --version exited with {printed.returncode}" if printed.returncode else ""
    if printed.returncode < 0 or printed.returncode in EXITS_OF_NO_START:
        raise OperatorError(trouble)
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", printed.stdout.decode(errors="replace"))
    version = found[0] if found else ""
    if found and tuple(map(int, found.groups())) < FIRST_WITH_AUTH_STATUS:
        return Login(version, trouble=trouble)
    answer = _ask(claude, env, "auth", "status")
    status = _object_in(answer.stdout)
    method = str(status.get("authMethod") or "")
    return Login(
        version,
        _is_logged_in(answer, status, knows_options=not trouble),
        method,
        str(status.get("subscriptionType") or ""),
        str(status.get("apiKeySource") or "an API key") if method == "api_key" else "",
        trouble,
    )


def _is_logged_in(
    answer: subprocess.CompletedProcess[bytes], status: Mapping[str, Any], knows_options: bool
) -> bool | None:
    if status.get("loggedIn") is False or b"not logged in" in answer.stdout.lower():
        return False
    if knows_options and answer.returncode == EXIT_LOGGED_OUT:
        return False
    return True if status.get("loggedIn") else None


def _ask(claude: str, env: Mapping[str, str], *words: str) -> subprocess.CompletedProcess[bytes]:
    try:
        return run_briefly([claude, *words], "", {**env, **UNATTENDED_ENV}, ANSWER_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise OperatorError(str(error)) from error


def _object_in(output: bytes) -> dict[str, Any]:
    try:
        value = json.loads(output)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
