"""Asks codex about itself, its login and its quota. None of this makes a model request."""

import json
import re
import sys
from collections.abc import Sequence

from awayrun.engines.codex.quota import Quota
from awayrun.engines.launching import ask_version
from awayrun.engines.output import mapping, parse_answer
from awayrun.engines.protocol import Ask, Login

QUOTA_QUESTION = (
    {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "away", "version": "1"}}},
    {"method": "initialized"},
    {"id": 2, "method": "account/rateLimits/read"},
)


def ask_login(codex: str, ask: Ask) -> Login:
    version, trouble = ask_version(codex, ask, {})
    return ask_status(codex, ask)._replace(version=version, trouble=trouble)


def ask_status(codex: str, ask: Ask) -> Login:
    """Return the stored login. Its line may show a part of a key, so it is never passed on."""
    said = _converse(ask, [codex, "login", "status"])
    if "Logged in using ChatGPT" in said:
        return Login("", True, "ChatGPT")
    if re.search(r"(?m)^(?:Logged in|API key)", said):
        return Login("", True, "API key", api_key_source="the key that `codex login` stored")
    return Login("", False if "Not logged in" in said else None)


def ask_quota(argv: Sequence[str], ask: Ask) -> Quota | None:
    """Return the app server's reading, or None if it has none, as when it is offline."""
    question = "".join(f"{json.dumps(line)}\n" for line in QUOTA_QUESTION)
    for line in _converse(ask, argv, question, r'"id": ?2\b').splitlines():
        if limits := mapping(mapping(parse_answer(line)).get("result")).get("rateLimits"):
            quota = Quota()
            quota.take(mapping(limits))
            return quota
    return None


def ask_executable(argv: Sequence[str], ask: Ask) -> str:
    """Return the program behind any wrappers, if it is missing from the sandbox that `argv` starts.

    Codex runs itself inside its sandbox before each command, but does not make itself readable.
    """
    found = re.search(r"execvp (/.+): No such file", _converse(ask, argv))
    return found[1] if found else ""


def _converse(ask: Ask, argv: Sequence[str], text: str = "", until: str = "") -> str:
    dialogue = [sys.executable, "-P", "-m", "awayrun.system.dialogue", text, until]
    return ask([*dialogue, *argv], {})[1].decode(errors="replace")
