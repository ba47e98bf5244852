"""Asks a claude for its version and login, which spends nothing."""

import json
import re
import subprocess
from collections.abc import Mapping
from typing import Any, NamedTuple

from awayrun.core.claude.invocation import UNATTENDED_ENV
from awayrun.errors import OperatorError
from awayrun.guard.probe import run_briefly

ANSWER_SECONDS = 20
# An older claude would take `auth status` for a prompt, and spend quota on it.
FIRST_WITH_AUTH_STATUS = (2, 1, 41)
EXIT_LOGGED_OUT = 1
EXITS_OF_NO_START = (126, 127)  # As from a launcher that cannot find its interpreter.


class Login(NamedTuple):
    version: str
    logged_in: bool | None = None  # None: this program cannot be asked.
    method: str = ""
    plan: str = ""
    api_key_source: str = ""  # Set if an API key would pay.
    trouble: str = ""  # Set if `--version` failed, as it may for a stub that only knows `-p`.


def ask_login(claude: str, env: Mapping[str, str]) -> Login:
    """OperatorError if the program does not run."""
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
