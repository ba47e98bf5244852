"""Whether claude resolves, is logged in, and is paid for as its owner expects."""

import os

from awayrun.core.claude.invocation import METERED_VARIABLES
from awayrun.errors import OperatorError
from awayrun.guard.login import Login, ask_login
from awayrun.guard.program import REAL_VARIABLE, find_claude
from awayrun.health.findings import Finding

REINSTALL = f"Install Claude Code, or set {REAL_VARIABLE} to one that works."


def check_claude() -> list[Finding]:
    try:
        path = find_claude(os.environ)
        login = ask_login(path, os.environ)
    except OperatorError as error:
        return [Finding("claude", "broken", str(error), REINSTALL), _check_keys("")]
    if login.trouble:
        return [Finding("claude", "broken", login.trouble, REINSTALL), _check_keys("")]
    found = Finding("claude", "fine", f"{path} ({login.version})" if login.version else path)
    return [found, _check_login(login), _check_keys(login.api_key_source)]


def _check_login(login: Login) -> Finding:
    if login.logged_in is None:
        return Finding("login", "fine", "unknown: this claude does not say")
    if not login.logged_in:
        return Finding("login", "broken", "not logged in", "claude auth login")
    return Finding("login", "fine", f"logged in ({login.method})" if login.method else "logged in")


def _check_keys(source: str) -> Finding:
    if names := [name for name in METERED_VARIABLES if os.environ.get(name)]:
        source, fix = " and ".join(names), f"Unless you mean that: unset {' '.join(names)}"
    elif source:
        fix = "Unless you mean that, remove it from claude's settings and run: claude auth login"
    else:
        return Finding("api keys", "fine", "none")
    summary = f"with {source}, calls are billed per token instead of to a subscription"
    return Finding("api keys", "warning", summary, fix)
