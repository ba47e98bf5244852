"""Asks claude for its version and login, which spends nothing."""

import json
import re
from collections.abc import Mapping
from typing import Any

from awayrun.engines.claude.invocation import UNATTENDED_ENV
from awayrun.engines.protocol import Ask, Login
from awayrun.errors import OperatorError

# An older claude would take `auth status` for a prompt, and spend quota on it.
FIRST_WITH_AUTH_STATUS = (2, 1, 41)
EXIT_LOGGED_OUT = 1
EXITS_OF_NO_START = (126, 127)  # A launcher with no interpreter exits with one of these.


def ask_login(claude: str, ask: Ask) -> Login:
    """Return who is logged in. Raise OperatorError if the program does not run."""
    code, printed = ask([claude, "--version"], UNATTENDED_ENV)
    trouble = f"{claude} --version exited with {code}" if code else ""
    if code < 0 or code in EXITS_OF_NO_START:
        raise OperatorError(trouble)
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", printed.decode(errors="replace"))
    version = found[0] if found else ""
    if found and tuple(map(int, found.groups())) < FIRST_WITH_AUTH_STATUS:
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
        str(status.get("apiKeySource") or "an API key") if method == "api_key" else "",
        trouble,
    )


def _object_in(output: bytes) -> Mapping[str, Any]:
    try:
        value = json.loads(output)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
