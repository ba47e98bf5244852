"""Follows the agent's Bash commands: which still run, and which connections they were refused."""

import re

from awayrun.core.claude.outcome import RunFacts
from awayrun.core.text.connections import MAX_CONNECTIONS, refused_connections
from awayrun.core.text.shell import only_reads_files

MAX_RUNNING = 256
MAX_RESULT_CHARS = 128 * 1024  # The CLI shows the model much less of a command's output.

# Quotes within a string are escaped, so a command's output cannot imitate this.
_CALL_ID = re.compile(r'"tool_use_id":"([^"\\]{1,200})"')
_ESCAPE = re.compile(r"\\(u001b\[[\d;]{0,20}m|.)")
_UNESCAPED = {"n": "\n", "r": "\n", "t": " ", '"': '"'}


class Commands:
    def __init__(self, facts: RunFacts) -> None:
        self._facts = facts
        self._running: dict[str, str] = {}  # Each command line, by the id of its call.
        self._result = ""

    def start(self, call_id: str, line: str) -> None:
        if call_id and len(self._running) < MAX_RUNNING:
            self._running[call_id] = line[:MAX_RESULT_CHARS]
            self._facts.awaits_command = True

    def take_result(self, part: str) -> None:
        """Take the next part of a tool result's line of JSON. The last part ends in a newline."""
        if self._running:
            self._result += part[: MAX_RESULT_CHARS - len(self._result)]
        if not self._result or not part.endswith("\n"):
            return
        result, self._result = self._result, ""
        lines = [self._running.pop(id_) for id_ in _CALL_ID.findall(result) if id_ in self._running]
        self._facts.awaits_command = bool(self._running)
        if not lines:
            return
        found = refused_connections(_ESCAPE.sub(lambda mark: _UNESCAPED.get(mark[1], ""), result))
        if found and not all(map(only_reads_files, lines)):
            self._facts.refused = list(dict.fromkeys(self._facts.refused + found))[:MAX_CONNECTIONS]
