"""Turns claude's JSON events into facts, and keeps the few events that judging needs.

List prices serve to estimate the cost of a run that was killed before it reported one.
"""

import re
from functools import lru_cache

from awayrun.engines.output import (
    MAX_RESULT_CHARS,
    MAX_RUNNING,
    Event,
    epoch,
    mapping,
    number,
    parse_answer,
    sequence,
    short_line,
    string,
)
from awayrun.outcomes import SHORT_WINDOW, RunFacts, is_nearly_full
from awayrun.text.connections import MAX_CONNECTIONS, refused_connections
from awayrun.text.shell import only_reads_files

MODEL_FAMILIES = ("opus", "sonnet", "haiku", "fable")
SHARED_WINDOWS = ("five_hour", "seven_day")
MAX_WINDOWS = 16
MAX_NAME_CHARS = 64
# Dollars for a million input tokens. The first name found in the model's id counts.
INPUT_USD = {
    "opus-5-5": 4.0,
    "opus-5-6": 4.0,
    "opus-4-1": 15.0,
    "opus-4-2025": 15.0,
    "opus": 5.0,
    "sonnet-5": 2.0,
    "sonnet": 3.0,
    "haiku-5": 0.1,
    "3-5-haiku": 0.8,
    "haiku": 1.0,
    "fable-5-2": 8.0,
    "fable": 10.0,
    "mythos": 10.0,
}
UNKNOWN_INPUT_USD = 5.0
FIRST_PARTY = "firstParty"
# Other tokens cost a multiple of an input token.
OUTPUT_FACTOR = 5.0
CACHE_READ_FACTOR = 0.1
CACHE_WRITE_FACTOR = 1.25
HOUR_CACHE_WRITE_FACTOR = 2.0
CHARS_PER_TOKEN = 3.5
# Quotes within a string are escaped, so a command's output cannot imitate this.
_CALL_ID = re.compile(r'"tool_use_id":"([^"\\]{1,200})"')
_ESCAPE = re.compile(r"\\(u001b\[[\d;]{0,20}m|.)")
_UNESCAPED = {"n": "\n", "r": "\n", "t": " ", '"': '"'}
MAX_DENIALS = 50
MAX_REMEMBERED = 256
SESSION_IS_GONE = "No conversation found with session ID"
# A tool call is described by the first of these inputs that it has.
DESCRIPTIVE_INPUTS = (
    "command",
    "file_path",
    "pattern",
    "url",
    "query",
    "description",
    "skill",
    "path",
)


def _windows_in(info: Event) -> dict[str, Event]:
    """Return the windows in a `rate_limit_info`. Older releases give one, at the top level."""
    listed = list(mapping(info.get("unifiedWindows")).items())[:MAX_WINDOWS]
    claim = string(info.get("rateLimitType"))
    return ({claim: info} if claim else {}) | {name: mapping(each) for name, each in listed}


def utilizations(info: Event) -> dict[str, tuple[float, int]]:
    found = {}
    for name, window in _windows_in(info).items():
        used, resets_at = number(window.get("utilization")), epoch(window.get("resetsAt"))
        if used is not None and resets_at:
            found[name[:MAX_NAME_CHARS]] = (min(used, 1.0), resets_at)
    return found


def latest_spent_reset(info: Event, names: tuple[str, ...] | None = None) -> int | None:
    resets = [
        epoch(window.get("resetsAt")) or 0
        for name, window in _windows_in(info).items()
        if (names is None or name in names)
        and (window.get("status") == "rejected" or (number(window.get("utilization")) or 0) >= 1)
    ]
    return max(resets, default=0) or None


def is_refusal(info: Event) -> bool:
    """Return whether a limit refused the call, as opposed to paid overage or a passing 429."""
    return (
        info.get("status") == "rejected"
        and info.get("isUsingOverage") is not True
        and bool(string(info.get("rateLimitType")) or epoch(info.get("resetsAt")))
    )


def refusal_scope(info: Event) -> str | None:
    """Return "all" or the limited model family, or None if the window's name does not tell."""
    claim = string(info.get("rateLimitType"))
    if claim in SHARED_WINDOWS:
        return "all"
    return next((family for family in MODEL_FAMILIES if family in claim), None)


@lru_cache(maxsize=32)
def _token_usd(model: str) -> float:
    known = (usd for name, usd in INPUT_USD.items() if name in model)
    return next(known, UNKNOWN_INPUT_USD) / 1e6


def message_usd(model: str, usage: Event, content_chars: int) -> float:
    """Estimate a message's cost. Its usage predates the reply, so output is counted by length."""
    output = max(number(usage.get("output_tokens")) or 0, content_chars / CHARS_PER_TOKEN)
    tokens = (number(usage.get("input_tokens")) or 0) + output * OUTPUT_FACTOR
    if read := usage.get("cache_read_input_tokens"):
        tokens += (number(read) or 0) * CACHE_READ_FACTOR
    if written := usage.get("cache_creation_input_tokens"):
        for_an_hour = number(mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens"))
        tokens += (number(written) or 0) * CACHE_WRITE_FACTOR
        tokens += (for_an_hour or 0) * (HOUR_CACHE_WRITE_FACTOR - CACHE_WRITE_FACTOR)
    return tokens * _token_usd(model)


class BashCommands:
    """Follows the agent's Bash commands: which still run, and which connections were refused."""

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


class EventLog:
    def __init__(self, facts: RunFacts) -> None:
        self.facts = facts
        self.commands = BashCommands(facts)
        self.has_started = False
        self.result: Event | None = None  # The latest, unless work has gone on since.
        self.api_error: Event = {}  # The main loop's latest message, if it reports an error.
        self.quota: Event = {}  # The latest `rate_limit_info`.
        self._largest_rise = 0.0  # The 5-hour window has risen by this much between two readings.
        self._reported_turns = 0
        self._shows_messages = False
        self._messages: dict[str, tuple[int, float]] = {}  # An id maps to characters and dollars.
        self._tool_calls: dict[str, str] = {}
        self._denied: set[str] = set()

    def take(self, event: Event, dropped_chars: int) -> bool:
        """Record an event. Return False if the object is none, as it may be the model's answer."""
        kind = event.get("type")
        if kind == "assistant":
            self._take_message(event, dropped_chars)
        elif kind == "result" or (kind is None and _is_bare_result(event)):
            self._take_result(event)
        elif kind == "system":
            self._take_system(event)
        elif kind == "rate_limit_event":
            self._take_quota(mapping(event.get("rate_limit_info")))
        else:
            return kind == "user" or self.has_started or bool(kind and "session_id" in event)
        return True

    def _take_system(self, event: Event) -> None:
        facts = self.facts
        subtype = event.get("subtype")
        if subtype == "init":
            self.has_started = True
            facts.has_result = False
            facts.session_id = short_line(event.get("session_id")) or facts.session_id
            facts.model = short_line(event.get("model"))
            facts.cli_version = short_line(event.get("claude_code_version"))
            source = short_line(event.get("apiKeySource"))
            facts.api_key_source = "" if source == "none" else source
            # This is the only sign at the start that a cloud provider serves the run.
            if event.get("fast_mode_disabled_reason") == "not_first_party":
                facts.api_key_source = "another provider"
        elif subtype == "model_fallback":
            facts.model = short_line(event.get("fallback_model")) or facts.model
        elif subtype == "permission_denied":
            self._take_denial(event)

    def _take_quota(self, info: Event) -> None:
        facts = self.facts
        self.quota = info
        before = facts.windows.get(SHORT_WINDOW)
        for name, window in utilizations(info).items():
            if name in facts.windows or len(facts.windows) < MAX_WINDOWS:
                facts.windows[name] = window
        if info.get("isUsingOverage") is True or info.get("overageInUse") is True:
            facts.using_overage = True
            facts.overage_ends_at = latest_spent_reset(info) or facts.overage_ends_at
        elif SHORT_WINDOW in facts.windows:
            window = facts.windows[SHORT_WINDOW]
            self._largest_rise = max(self._largest_rise, window[0] - (before or window)[0])
            may_bill = info.get("overageStatus") in ("allowed", "allowed_warning")
            facts.nears_overage = may_bill and is_nearly_full(window[0], self._largest_rise)
            if facts.nears_overage:
                facts.overage_ends_at = max(window[1], facts.overage_ends_at or 0)

    def _take_message(self, event: Event, dropped_chars: int) -> None:
        message = mapping(event.get("message"))
        is_main = not event.get("parent_tool_use_id")
        is_error = event.get("is_api_error_message") is True or bool(event.get("error"))
        if is_main:
            self._shows_messages = True
            self.api_error = event if is_error else {}
            self.result = None
            self.facts.has_result = False
        if is_error or message.get("model") == "<synthetic>":
            return
        chars = dropped_chars
        for block in sequence(message.get("content")):
            chars += self._take_block(mapping(block))
        # Each block of a message is an event of its own that repeats the message's usage.
        message_id = short_line(message.get("id"))
        if is_main and message_id not in self._messages:
            self.facts.turns += 1
        earlier_chars, charged = self._messages.get(message_id, (0, 0.0))
        chars += earlier_chars
        model = short_line(message.get("model")) or self.facts.model
        usd = max(charged, message_usd(model, mapping(message.get("usage")), chars))
        self.facts.token_cost_usd += usd - charged
        if message_id:
            self._messages[message_id] = (chars, usd)
            _forget_oldest(self._messages)

    def _take_block(self, block: Event) -> int:
        """Record a content block, and return how many characters the model wrote in it."""
        if block.get("type") == "tool_use":
            self.facts.activity = _describe_call(block.get("name"), block.get("input"))
            self._tool_calls[short_line(block.get("id"))] = self.facts.activity
            _forget_oldest(self._tool_calls)
            if block.get("name") == "Bash":
                line = string(mapping(block.get("input")).get("command"))
                self.commands.start(short_line(block.get("id")), line)
            return _count_chars(block.get("input"))
        text = string(block.get("text"))
        self.facts.activity = short_line(text) or self.facts.activity
        return len(text) + len(string(block.get("thinking")))

    def _take_denial(self, denial: Event) -> None:
        """Record a denial once, though it is reported as it happens and again in the result."""
        call_id = short_line(denial.get("tool_use_id"))
        if len(self.facts.denials) >= MAX_DENIALS or call_id in self._denied:
            return
        if call_id:
            self._denied.add(call_id)
        call = self._tool_calls.get(call_id) if call_id else None
        call = call or _describe_call(denial.get("tool_name"), denial.get("tool_input"))
        self.facts.denials.append(call)

    def _take_result(self, event: Event) -> None:
        facts = self.facts
        facts.has_result = True
        self._take_costs(event)
        for denial in sequence(event.get("permission_denials")):
            self._take_denial(mapping(denial))
        if self.result is not None and is_aborted(event):
            return  # A process that lingered after its result was interrupted.
        self.result = event
        if SESSION_IS_GONE in error_text(event):
            facts.session_is_gone = True
        elif not event.get("startup_failure_reason"):
            facts.session_id = short_line(event.get("session_id")) or facts.session_id
        turns = number(event.get("num_turns"))
        # `--max-turns` counts responses. Until that is reached, `num_turns` counts tool results.
        is_counted = self._shows_messages and event.get("subtype") != "error_max_turns"
        if turns is not None and not is_counted:
            facts.turns = self._reported_turns + int(turns)
        self._reported_turns = facts.turns
        facts.text = string(event.get("result"))
        if isinstance(structured := event.get("structured_output"), dict):
            facts.answer = structured
        elif facts.answer is None and not is_failure(event):
            facts.answer = parse_answer(facts.text)

    def _take_costs(self, event: Event) -> None:
        facts = self.facts
        for usage in mapping(event.get("modelUsage")).values():
            if (provider := short_line(mapping(usage).get("provider"))) not in ("", FIRST_PARTY):
                facts.api_key_source = f"the provider {provider}"
        total = number(event.get("total_cost_usd", event.get("cost_usd")))
        if total is not None:
            facts.session_cost_usd = max(total, facts.session_cost_usd or 0.0)
        if isinstance(by_model := event.get("model_usage_since_last_result"), dict):
            costs = (number(mapping(usage).get("costUSD")) or 0.0 for usage in by_model.values())
            facts.own_cost_usd = (facts.own_cost_usd or 0.0) + sum(costs)


def is_failure(result: Event) -> bool:
    """Return whether a result is a failure. Older releases report a cap by its subtype alone."""
    flagged = result.get("is_error") in (True, "true")
    return flagged or string(result.get("subtype")).startswith("error")


def is_aborted(result: Event) -> bool:
    return string(result.get("terminal_reason")).startswith("aborted")


def error_text(event: Event) -> str:
    """Return the words of a failed result, or of the message that reported an API error."""
    if errors := sequence(event.get("errors")):
        return "\n".join(map(string, errors))
    if blocks := sequence(mapping(event.get("message")).get("content")):
        return "\n".join(string(mapping(block).get("text")) for block in blocks)
    return string(event.get("result")) if is_failure(event) else ""


def _is_bare_result(event: Event) -> bool:
    return "total_cost_usd" in event or ("is_error" in event and "result" in event)


def _describe_call(name: object, inputs: object) -> str:
    fields = mapping(inputs)
    for key in DESCRIPTIVE_INPUTS:
        if detail := string(fields.get(key)):
            return short_line(f"{string(name)}: {detail}")
    return short_line(name)


def _count_chars(inputs: object) -> int:
    values = mapping(inputs).values()
    return sum(len(value if isinstance(value, str) else repr(value)) for value in values)


def _forget_oldest(recent: Event) -> None:
    if len(recent) > MAX_REMEMBERED:
        del recent[next(iter(recent))]
