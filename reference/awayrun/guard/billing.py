"""Decides who pays for a guarded call: the subscription, wherever there is one.

This module is loaded before claude starts. A call with no key only has its settings files read.
"""

from __future__ import annotations

import os
import sys

from awayrun.engines.claude.invocation import (
    HEADERS_VARIABLE,
    METERED_VARIABLES,
    on_subscription,
    without_key_headers,
)
from awayrun.errors import OperatorError
from awayrun.guard.program import before_separator, option_value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

BILLING_VARIABLE = "CLAUDE_GUARD_BILLING"
KEY_HELPER = "apiKeyHelper"
URL_VARIABLE = "ANTHROPIC_BASE_URL"
# Settings with none of these are not parsed, since loading `json` would delay the call.
TELLING_WORDS = [
    name.encode() for name in (*METERED_VARIABLES, HEADERS_VARIABLE, KEY_HELPER, URL_VARIABLE)
]
# The subscription's login may be sent to these, as to any proxy that is given an Anthropic key.
TRUSTED_HOSTS = (None, "api.anthropic.com", "localhost", "127.0.0.1", "::1")


def may_bill(env: Mapping[str, str]) -> bool:
    return env.get(BILLING_VARIABLE, "").strip().lower() == "api"


class Billing:
    """Holds the command and environment for one call. Leaving its context removes its file."""

    def __init__(self, argv: list[str], env: Mapping[str, str], cwd: str = os.curdir) -> None:
        self.argv, self.env = argv, env
        self.key = ""  # This names the paid logins that the call uses.
        self.withheld = ""  # This names those that it does not get.
        self._file = ""
        self._config = env.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
        own = option_value(argv, "--settings")
        texts = [_read(source) for source in (*_settings_files(self._config, cwd), own)]
        settings = [_parse(text) or {} for text in texts if any(w in text for w in TELLING_WORDS)]
        in_settings = [name for each in settings for name in _paid_logins(each)]
        self.key = " and ".join(dict.fromkeys(_paid_logins({"env": dict(env)}) + in_settings))
        # With `--bare`, claude reads no subscription login.
        if not self.key or may_bill(env) or "--bare" in before_separator(argv):
            return
        if _is_for_another_service(env, settings):
            return
        clean = {name: text for name, text in env.items() if name not in METERED_VARIABLES}
        clean |= without_key_headers(env)
        headers = without_key_headers(*map(_variables_in, settings))
        undoing = ["--settings", self._settings_without_keys(own, headers)] if in_settings else []
        if self._is_subscribed(undoing, clean, cwd):
            end = len(before_separator(argv))  # The last `--settings` is the one that counts.
            self.argv, self.env = [*argv[:end], *undoing, *argv[end:]], clean
            self.key, self.withheld = "", self.key

    def __enter__(self) -> Billing:
        return self

    def __exit__(self, *_error: object) -> None:
        if self._file and os.path.exists(self._file):
            os.remove(self._file)

    def _settings_without_keys(self, own: str, headers: dict[str, str]) -> str:
        """Return a value for `--settings`: the caller's own, with every paid login undone."""
        import json

        settings = _parse(_read(own)) if own else {}
        if settings is None:
            raise OperatorError("its --settings are neither a JSON object nor a file of one")
        variables = _variables_in(settings).items()
        kept = {name: text for name, text in variables if name not in METERED_VARIABLES}
        text = json.dumps(settings | on_subscription(kept | headers), separators=(",", ":"))
        is_file = os.path.isfile(own)
        # Any user can see an argument, and cmd.exe would mangle JSON in one.
        if not (is_file or headers) and sys.platform != "win32":
            return text
        from tempfile import mkstemp

        # The paths in permission rules are relative to the folder of their file.
        folder = os.path.dirname(os.path.abspath(own)) if is_file else None
        descriptor, self._file = mkstemp(".json", ".claude-quota-guard-", folder)
        with open(descriptor, "w", encoding="ascii") as file:
            file.write(text)
        return self._file

    def _is_subscribed(self, undoing: list[str], env: Mapping[str, str], cwd: str) -> bool:
        """Return whether claude would run on a subscription if it had none of the keys."""
        from awayrun.engines.claude.login import ask_login
        from awayrun.guard.probe import ask_briefly

        def ask(argv: Sequence[str], changes: Mapping[str, str | None]) -> tuple[int, bytes]:
            return ask_briefly([argv[0], *undoing, *argv[1:]], changes, env, cwd)

        try:
            login = ask_login(self.argv[0], ask)
        except OperatorError:
            return True  # A call that fails is better than a bill that nobody asked for.
        if login.logged_in is None:
            has_file = os.path.exists(f"{self._config}/.credentials.json")
            return has_file or bool(env.get("CLAUDE_CODE_OAUTH_TOKEN"))
        return login.logged_in and not login.api_key_source


def _settings_files(config: str, cwd: str) -> list[str]:
    """Return the user's settings file, and those of this folder and of its repository."""
    root = cwd = os.path.abspath(cwd)
    while not os.path.exists(f"{root}/.git") and root != os.path.dirname(root):
        root = os.path.dirname(root)
    names = ("settings.json", "settings.local.json")
    return [f"{config}/settings.json", *(f"{at}/.claude/{n}" for at in (root, cwd) for n in names)]


def _read(source: str) -> bytes:
    """Return the settings that a path or JSON gives, either of which `--settings` takes."""
    if source.lstrip().startswith("{"):
        return os.fsencode(source)
    if not os.path.isfile(source):  # Reading a pipe would leave nothing for claude.
        return b""
    try:
        with open(source, "rb") as file:
            return file.read()
    except OSError:
        return b""


def _parse(text: bytes) -> dict[str, Any] | None:
    import json

    try:
        settings = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return settings if isinstance(settings, dict) else None


def _variables_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    return variables if isinstance(variables := settings.get("env"), dict) else {}


def _paid_logins(settings: Mapping[str, Any]) -> list[str]:
    values = _variables_in(settings) | {KEY_HELPER: settings.get(KEY_HELPER)}
    names = (*METERED_VARIABLES, KEY_HELPER)
    paid = [name for name in names if str(values.get(name) or "") not in ("", "0", "false")]
    return paid + [f"a key in {name}" for name in without_key_headers(values)]


def _is_for_another_service(env: Mapping[str, str], settings: list[dict[str, Any]]) -> bool:
    """Return whether the key belongs to someone else's API, which must not get the login."""
    from urllib.parse import urlsplit

    variables = dict(env)
    for each in settings:
        variables |= {name: str(value) for name, value in _variables_in(each).items()}
    if any("sk-ant-" in variables.get(name, "") for name in (*METERED_VARIABLES, HEADERS_VARIABLE)):
        return False
    try:
        return urlsplit(variables.get(URL_VARIABLE, "")).hostname not in TRUSTED_HOSTS
    except ValueError:
        return False
