"""Asks claude for its version and login, which spends nothing."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from awayrun.engines.claude.events import FIRST_PARTY
from awayrun.engines.claude.invocation import UNATTENDED_ENV
from awayrun.engines.launching import ask_version, is_older
from awayrun.engines.output import epoch, mapping
from awayrun.engines.protocol import Ask, Login

# An older claude would take `auth status` for a prompt, and spend quota on it.
FIRST_WITH_AUTH_STATUS = "2.1.41"
SUBSCRIPTION_METHODS = ("claude.ai", "oauth_token", "none")
EXIT_LOGGED_OUT = 1


def ask_login(claude: str, ask: Ask) -> Login:
    """Return who is logged in. Raise OperatorError if the program does not run."""
    version, trouble = ask_version(claude, ask, UNATTENDED_ENV)
    if is_older(version, FIRST_WITH_AUTH_STATUS):
        return Login(version, trouble=trouble)
    code, printed = ask([claude, "auth", "status"], UNATTENDED_ENV)
    status = _object_in(printed)
    method = str(status.get("authMethod") or "")
    says_no = status.get("loggedIn") is False or b"not logged in" in printed.lower()
    # The exit status counts only if the program has shown that it knows its options.
    is_out = says_no or (code == EXIT_LOGGED_OUT and not trouble)
    return Login(
        version,
        False if is_out else True if status.get("loggedIn") else None,
        method,
        str(status.get("subscriptionType") or ""),
        _payer_in(status),
        trouble,
        _moment(status.get("loginExpiresAt")),
    )


def ask_payer(claude: str, ask: Ask) -> str:
    """Return who would pay for a run, or nothing if it is the subscription or is not known."""
    return _payer_in(_object_in(ask([claude, "auth", "status"], UNATTENDED_ENV)[1]))


def _payer_in(status: Mapping[str, Any]) -> str:
    provider, method = status.get("apiProvider") or FIRST_PARTY, status.get("authMethod")
    if provider != FIRST_PARTY:
        return f"the provider {provider}"
    if (source := status.get("apiKeySource")) and source != "none":
        return str(source)
    return "" if not method or method in SUBSCRIPTION_METHODS else f"the login {method}"


def _moment(value: object) -> float | None:
    """Read an ISO time, or epoch seconds or milliseconds."""
    with suppress(ValueError):
        return epoch(value) or datetime.fromisoformat(str(value)).timestamp()
    return None


def _object_in(output: bytes) -> Mapping[str, Any]:
    with suppress(ValueError):
        return mapping(json.loads(output))
    return {}
