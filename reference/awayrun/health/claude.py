"""Whether claude resolves, is logged in, and is paid for as its owner expects."""

import json
import os
import re
import subprocess
from typing import Any

from awayrun.core.invocation import METERED_VARIABLES, UNATTENDED_ENV
from awayrun.errors import OperatorError
from awayrun.guard.probe import run_briefly
from awayrun.guard.program import REAL_VARIABLE, find_claude
from awayrun.health.findings import Finding

ANSWER_SECONDS = 20
# An older claude would take `auth status` for a prompt, and spend quota on it.
FIRST_WITH_AUTH_STATUS = (2, 1, 41)
REINSTALL = f"Install Claude Code, or set {REAL_VARIABLE} to one that works."


def check_claude() -> list[Finding]:
    status: dict[str, Any] = {}
    try:
        path = find_claude(os.environ)
        version = _ask(path, "--version")
        if version.returncode:
            raise OperatorError(f"{path} --version exited with {version.returncode}")
        found = re.search(r"(\d+)\.(\d+)\.(\d+)", version.stdout.decode(errors="replace"))
        findings = [Finding("claude", "fine", f"{path} ({found[0]})" if found else path)]
        if found and tuple(map(int, found.groups())) < FIRST_WITH_AUTH_STATUS:
            findings.append(Finding("login", "fine", "unknown: this release cannot be asked"))
        else:
            answer = _ask(path, "auth", "status")
            status = _object_in(answer.stdout)
            findings.append(_check_login(answer.returncode, status))
    except (OperatorError, OSError, subprocess.TimeoutExpired) as error:
        findings = [Finding("claude", "broken", str(error), REINSTALL)]
    return [*findings, _check_keys(status)]


def _ask(path: str, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return run_briefly([path, *arguments], "", os.environ | UNATTENDED_ENV, ANSWER_SECONDS)


def _object_in(output: bytes) -> dict[str, Any]:
    try:
        value = json.loads(output)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _check_login(exit_code: int, status: dict[str, Any]) -> Finding:
    if exit_code or status.get("loggedIn") is False:
        return Finding("login", "broken", "not logged in", "claude auth login")
    method = status.get("authMethod")
    return Finding("login", "fine", f"logged in ({method})" if method else "logged in")


def _check_keys(status: dict[str, Any]) -> Finding:
    if names := [name for name in METERED_VARIABLES if os.environ.get(name)]:
        source, fix = " and ".join(names), f"Unless you mean that: unset {' '.join(names)}"
    elif status.get("authMethod") == "api_key":
        source = str(status.get("apiKeySource") or "an API key")
        fix = "Unless you mean that, remove it from claude's settings and run: claude auth login"
    else:
        return Finding("api keys", "fine", "none")
    summary = f"with {source}, calls are billed per token instead of to a subscription"
    return Finding("api keys", "warning", summary, fix)
