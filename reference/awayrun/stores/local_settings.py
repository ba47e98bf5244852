"""Reads the deny rules of a checkout's own Claude Code settings."""

import os

from awayrun.core.claude.deny_rules import LOCAL_SETTINGS, parse_rules, rules_for_lane
from awayrun.ports.machine import Files


class DenyRules:
    def __init__(self, files: Files, checkout: str) -> None:
        """Raises OperatorError if the file is there and its rules cannot be read."""
        path = f"{checkout}/{LOCAL_SETTINGS}"
        self._checkout = checkout
        self._rules = parse_rules(files.read(path) or b"", path)

    def for_lane(self, lane: str) -> tuple[str, ...]:
        if not self._rules:
            return ()
        home = os.path.realpath(os.path.expanduser("~")).replace(os.sep, "/")
        return tuple(rules_for_lane(self._rules, self._checkout, lane, home))
