"""The user's deny rules from `.claude/settings.local.json`, which git does not bring to a lane."""

import json
import posixpath
import re
from collections.abc import Iterable

from awayrun.core.text.characters import decode
from awayrun.errors import OperatorError

LOCAL_SETTINGS = ".claude/settings.local.json"

_RULE = re.compile(r"(?P<tool>[^\s()]+)(?:\((?P<about>.*)\))?", re.DOTALL)
_FILE_TOOLS = ("Read", "Edit", "Write", "MultiEdit", "NotebookEdit", "Glob", "Grep")


def parse_rules(data: bytes, path: str) -> tuple[str, ...]:
    """Return the file's `deny` rules, and its `ask` rules since nobody is there to be asked."""
    try:
        settings = json.loads(decode(data, path)) if data.strip() else {}
    except json.JSONDecodeError as error:
        cause = f"is not valid JSON ({error.msg}), so its deny rules cannot hold; mend it"
        raise OperatorError(cause, path, error.lineno) from None
    permissions = settings.get("permissions", {}) if isinstance(settings, dict) else None
    if not isinstance(permissions, dict):
        raise OperatorError('must be a JSON object, and so must its "permissions"', path)
    rules: list[str] = []
    for key in ("deny", "ask"):
        listed = permissions.get(key, [])
        if not isinstance(listed, list):
            raise OperatorError(f"permissions.{key} must be a list of rules", path)
        for rule in listed:
            if not isinstance(rule, str) or not _RULE.fullmatch(rule.strip()):
                cause = (
                    f'permissions.{key} holds {rule!r}, which is no rule such as "Edit(docs/**)"'
                )
                raise OperatorError(cause, path)
            rules.append(rule.strip())
    return tuple(rules)


def rules_for_lane(rules: Iterable[str], checkout: str, lane: str, home: str) -> list[str]:
    """Return rules that deny in the lane what the given ones deny in the checkout.

    They go on denying it in the checkout too, since the agent can name that by its path.
    """
    checkout, lane, home = map(_as_pattern, (checkout, lane, home))
    moved = []
    for rule in rules:
        found = _RULE.fullmatch(rule)
        if not found or not (about := found["about"]):
            moved.append(rule)
        elif found["tool"] in _FILE_TOOLS:
            moved += (f"{found['tool']}({path})" for path in _paths(about, checkout, lane, home))
        else:
            moved += rule, rule.replace(f"{checkout}/", f"{lane}/")
    return list(dict.fromkeys(moved))


def _paths(path: str, checkout: str, lane: str, home: str) -> list[str]:
    """In a rule, `//` is the root of the file system, and `/` that of the project."""
    if path.startswith("!"):
        return [path]
    is_absolute = path.startswith(("//", "~/"))
    if is_absolute:
        whole = path[1:] if path.startswith("/") else home + path[1:]
    else:
        whole = posixpath.normpath(f"{checkout}/{path.removeprefix('/')}")
    inner = whole.removeprefix(f"{checkout}/")
    # A rule that names the whole checkout by its path protects it from agents that work elsewhere.
    if inner == whole or (is_absolute and inner in ("", "**")):
        return [path if is_absolute else f"/{whole}"]
    if is_absolute:
        return [path, f"/{lane}/{inner}"]
    return [f"/{lane}/{inner}" if path.startswith("/") else path, f"/{whole}"]


def _as_pattern(folder: str) -> str:
    """A rule writes `C:/Users` as `/c/Users`, and reads brackets and stars as a pattern."""
    folder = re.sub(r"^([A-Za-z]):", lambda drive: f"/{drive[1].lower()}", folder)
    return re.sub(r"[\[\]*?]", r"\\\g<0>", folder.rstrip("/"))
