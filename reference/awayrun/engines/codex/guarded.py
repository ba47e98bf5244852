"""The paths in a lane that Codex may not write or read.

They are Claude Code's configuration, and what the user's deny rules for Claude Code name. Codex
guards `.git`, `.codex` and `.agents` itself. It does not start if it is to guard a link, and fails
now and then on a path that is missing, so only plain files and folders are listed.
"""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from awayrun.engines.claude.engine import ClaudeEngine
from awayrun.engines.claude.permissions import as_pattern
from awayrun.ports import Files

_RULE = re.compile(r"(Read|Edit|Write)\((.+)\)", re.DOTALL)


def placeholders(files: Files, lane: str) -> dict[str, str]:
    """Return the empty files to write, so that each of Claude Code's paths can be guarded."""
    present = files.names(lane)
    return {f"{lane}/{name}": "" for name in ClaudeEngine.config_paths if name not in present}


def guarded(files: Files, lane: str, deny_rules: Iterable[str]) -> dict[str, str]:
    """Return the access to each path, which is "read" or "deny"."""
    missing = placeholders(files, lane)
    access = dict.fromkeys(missing, "read")
    for name in ClaudeEngine.config_paths:
        if f"{lane}/{name}" not in missing:
            access |= dict.fromkeys(_matching(files, lane, name), "read")
    for rule in filter(None, map(_RULE.fullmatch, deny_rules)):
        for path in _matching(files, lane, _glob(rule[2], lane)):
            access[path] = "deny" if rule[1] == "Read" else access.get(path, "read")
    return access


def _glob(pattern: str, lane: str) -> str:
    """Return a rule's pattern, which is like gitignore's, as a glob below the lane, or nothing."""
    if pattern.startswith("//**/"):
        pattern = pattern[2:]
    elif pattern.startswith(top := f"/{as_pattern(lane)}/"):
        pattern = pattern.removeprefix(top)
    elif pattern.startswith(("/", "~", "!")):
        return ""
    elif "/" not in pattern.removeprefix("./").removesuffix("/**").rstrip("/"):
        pattern = f"**/{pattern}"
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    while parts[-1:] == ["**"]:
        parts.pop()
    return "/".join(part if part == "**" else re.sub(r"\*+", "*", part) for part in parts)


def _matching(files: Files, lane: str, glob: str) -> list[str]:
    """Return the files that match, and the folders that match and hold a file."""
    if not glob:
        return []
    found = set(files.matching(lane, glob))
    named = [part for part in glob.split("/") if part != "**"]
    for path in files.matching(lane, f"{glob}/**/*"):
        parts = path.removeprefix(f"{lane}/").split("/")
        ends = range(len(named), len(parts))
        end = next((end for end in ends if fnmatchcase(parts[end - 1], named[-1])), len(parts))
        found.add("/".join([lane, *parts[:end]]))
    return sorted(found)
