"""Reads one run of `codex exec` as it arrives, in constant memory, and judges how it ended.

Answers and commands can quote an error, and `error` events are mostly notices of a retry. So with
`--json` only `turn.failed` is a failure, and without it only the error that ends stderr.
"""

import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from datetime import tzinfo
from typing import Any

from awayrun.engines.answers import validated
from awayrun.engines.codex.rollout import Rollout
from awayrun.engines.codex.wording import read_error
from awayrun.engines.framing import Framer
from awayrun.engines.output import (
    MAX_RESULT_CHARS,
    MAX_RUNNING,
    OK,
    SIGNAL_EXITS,
    Event,
    Excerpt,
    decoding,
    mapping,
    number,
    parse_answer,
    sequence,
    short_line,
    string,
)
from awayrun.outcomes import Outcome, RunFacts
from awayrun.text.connections import MAX_CONNECTIONS, refused_connections
from awayrun.text.shell import only_reads_files

USAGE_EXIT = 2
# After this many steps with no reading of its windows, a run is taken to be spending credits.
MAX_UNSEEN_STEPS = 5
SESSION_IS_GONE = "no rollout found"
BANNER = "OpenAI Codex v"

_SESSION = re.compile(r"[\da-f-]{36}")
_NOISE = re.compile(
    r"\x1b\[[\d;]*m|\r|\ufeff|^(?:\d{4}-\S+Z +[A-Z]+ |WARNING: |Reading \w+ .*stdin).*\n?"
    r"|^tokens used[:\s]+[\d,. ]+$\n?",
    re.MULTILINE,
)
# The proxy's own wording. It is put into one that `refused_connections` knows.
_BLOCKED = re.compile(r'Network access to "([^"\s]+)" was blocked')
_ERROR = re.compile(r"^(?:\[[\d:T-]+\] )?ERROR: ", re.MULTILINE)
_LATER_OUTPUT = re.compile(r"\n(?:\n|codex\n|exec\n|turn interrupted)")
_NO_START = re.compile(r"^(?:[Ee]rror\b|No prompt|Not inside|Failed to read).*", re.MULTILINE)


class OutputReader:
    def __init__(
        self, schema: Mapping[str, Any] | None = None, rollout: Rollout | None = None
    ) -> None:
        self.facts = RunFacts()
        self._schema, self._rollout = schema, rollout
        self._text, self._stderr = Excerpt(), Excerpt()
        self._framer = Framer(self._take, self._text.add, self._text.add)
        self._feed, self._feed_stderr = decoding(self._framer.feed), decoding(self._stderr.add)
        self._has_events = False
        self._failure: str | None = None
        self._running: set[str] = set()
        self._steps = 0

    @property
    def side_file(self) -> str | None:
        return (self._rollout.path or None) if self._rollout and self.facts.session_id else ""

    def feed(self, chunk: bytes) -> None:
        self._feed(chunk)
        self._catch_up()

    def feed_stderr(self, chunk: bytes) -> None:
        self._feed_stderr(chunk)

    def finish(self, exit_code: int | None, now: float, zone: tzinfo) -> Outcome:
        self._framer.close()
        self._catch_up()
        facts = self.facts
        if self._failure is not None:
            outcome = read_error(self._failure, now, zone)
        elif facts.has_result:
            outcome = OK
        elif self._has_events:
            outcome = _cut_short(exit_code)
        else:
            facts.text = self._text.text().strip()
            outcome = _judge_text(facts.text, self._stderr.text(), exit_code, now, zone)
        if outcome.kind == "ok":
            with suppress(ValueError):
                given = parse_answer(facts.text)
                facts.answer = validated(given, self._schema) if self._schema else given
        facts.session_is_gone = SESSION_IS_GONE in outcome.reason
        if outcome.kind != "limit":
            return outcome
        facts.nears_overage = False  # The service refuses only if it has nothing to charge.
        # The message names one reset, to the minute, even if both windows are full.
        spent = [reset for used, reset in facts.windows.values() if used >= 1 and reset > now]
        if spent and outcome.scope == "all":
            return outcome._replace(resets_at=max(spent))
        return outcome

    def _catch_up(self) -> None:
        facts, rollout = self.facts, self._rollout
        facts.turns = self._steps
        if not rollout or not facts.session_id:
            return
        rollout.catch_up(facts.session_id)
        rollout.quota.fill(facts)
        facts.turns = rollout.responses or self._steps
        facts.tokens = max(facts.tokens, rollout.tokens - rollout.start.tokens)
        if rollout.has_credits and not facts.windows and self._steps >= MAX_UNSEEN_STEPS:
            facts.nears_overage = True

    def _take(self, event: Event, _dropped_chars: int) -> bool:
        facts = self.facts
        match event.get("type"):
            case "thread.started":
                session = string(event.get("thread_id"))
                facts.session_id = session if _SESSION.fullmatch(session) else ""
            case "turn.started":
                facts.has_result, self._failure = False, None
            case "item.started" | "item.completed":
                self._take_item(mapping(event.get("item")), event["type"] == "item.completed")
            case "turn.completed":
                usage = mapping(event.get("usage"))
                total = sum(number(usage.get(f"{way}_tokens")) or 0 for way in ("input", "output"))
                earlier = self._rollout.start.tokens if self._rollout else 0
                facts.tokens = max(facts.tokens, int(total) - earlier)
                facts.has_result, facts.awaits_command, self._failure = True, False, None
            case "turn.failed":
                self._failure = string(mapping(event.get("error")).get("message"))
                facts.has_result, facts.awaits_command, facts.text = True, False, ""
            case _:
                return self._has_events
        self._has_events = True
        return True

    def _take_item(self, item: Event, is_over: bool) -> None:
        facts = self.facts
        match item.get("type"):
            case "agent_message":
                facts.text = string(item.get("text"))
                self._steps += is_over and item.get("phase") != "commentary"
                return
            case "command_execution":
                self._take_command(item, is_over)
            case "file_change":
                changes = map(mapping, sequence(item.get("changes")))
                paths = (string(each.get("path")) for each in changes)
                facts.activity = short_line(f"Edit: {' '.join(paths)}")
            case "web_search":
                facts.activity = short_line(f"WebSearch: {string(item.get('query'))}")
            case _:
                return
        self._steps += is_over

    def _take_command(self, item: Event, is_over: bool) -> None:
        facts, line = self.facts, string(item.get("command"))[:MAX_RESULT_CHARS]
        with suppress(ValueError):
            _shell, _option, line = shlex.split(line)
        facts.activity = short_line(f"Bash: {line}")
        if is_over:
            self._running.discard(string(item.get("id")))
            output = string(item.get("aggregated_output"))[-MAX_RESULT_CHARS:]
            found = refused_connections(_BLOCKED.sub(r"could not resolve host: \1", output))
            if found and not only_reads_files(line):
                facts.refused = list(dict.fromkeys(facts.refused + found))[:MAX_CONNECTIONS]
        elif len(self._running) < MAX_RUNNING:
            self._running.add(string(item.get("id")))
        facts.awaits_command = bool(self._running)


def _judge_text(text: str, stderr: str, code: int | None, now: float, zone: tzinfo) -> Outcome:
    """Judge a run that printed no events. Its stderr may have been sent to its stdout."""
    if code == 0:
        return OK
    if not stderr and (code is not None or BANNER in text or _ERROR.match(text)):
        text, stderr = "", text
    has_totals = "\ntokens used" in stderr
    log = _NOISE.sub("", stderr)
    if code is None and text:  # It is an answer, or a limit message that someone has pasted.
        pasted = read_error(text, now, zone)
        return pasted if not stderr and pasted.kind == "limit" and text.startswith("You") else OK
    if message := _final_error(log):
        return read_error(message, now, zone)
    if code is None and (has_totals or log.startswith(("Logged in", "API key configured"))):
        return OK
    if BANNER in log or not log.strip() or (code or 0) < 0 or code in SIGNAL_EXITS:
        return _cut_short(code)
    if found := _NO_START.search(log):
        return read_error(log[found.start() :].partition("\n\n")[0], now, zone, "usage_error")
    return read_error(log, now, zone, "usage_error" if code == USAGE_EXIT else "error")


def _final_error(log: str) -> str:
    """Return the error that ends a log. Codex prints it twice, which tells it from a command's."""
    *before, last = _ERROR.split(log)
    message = last.strip()
    if not before or message.startswith("Reconnecting") or _LATER_OUTPUT.search(message):
        return ""
    may_be_quoted = "\nexec\n" in log and last.endswith("\n\n")
    return "" if may_be_quoted and before[-1].strip() != message else message


def _cut_short(exit_code: int | None) -> Outcome:
    """SIGINT and SIGTERM give exit 1, so only the missing verdict shows them."""
    return Outcome("killed", "Ended without a result" + f" (exit {exit_code})" * bool(exit_code))
