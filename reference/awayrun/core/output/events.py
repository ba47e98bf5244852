"""Turn events into facts, and keep the few that judging needs."""

import json

from awayrun.core.claude.outcome import RunFacts
from awayrun.core.output import quota
from awayrun.core.output.commands import Commands
from awayrun.core.output.fields import (
    Event,
    encodable,
    mapping,
    number,
    sequence,
    short_line,
    string,
)
from awayrun.core.output.prices import message_usd

MAX_DENIALS = 50
MAX_REMEMBERED = 256
SESSION_IS_GONE = "No conversation found with session ID"
# Of a tool's inputs, the first of these that it has says best what it does.
TELLING_INPUTS = ("command", "file_path", "pattern", "url", "query", "description", "skill", "path")


class EventLog:
    def __init__(self, facts: RunFacts) -> None:
        self.facts = facts
        self.commands = Commands(facts)
        self.has_started = False
        self.result: Event | None = None  # The latest, unless work has gone on since.
        self.api_error: Event = {}  # The main loop's latest message, if it reports an error.
        self.quota: Event = {}  # The latest `rate_limit_info`.
        self._reported_turns = 0
        self._shows_messages = False
        self._messages: dict[str, tuple[int, float]] = {}  # By id: characters, dollars.
        self._tool_calls: dict[str, str] = {}
        self._denied: set[str] = set()

    def take(self, event: Event, dropped_chars: int) -> bool:
        """False if the object is not one of the CLI's events, but perhaps an answer."""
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
        elif subtype == "model_fallback":
            facts.model = short_line(event.get("fallback_model")) or facts.model
        elif subtype == "permission_denied":
            self._take_denial(event)

    def _take_quota(self, info: Event) -> None:
        facts = self.facts
        self.quota = info
        for name, window in quota.utilizations(info).items():
            if name in facts.windows or len(facts.windows) < quota.MAX_WINDOWS:
                facts.windows[name] = window
        if info.get("isUsingOverage") is True or info.get("overageInUse") is True:
            facts.using_overage = True
            facts.overage_ends_at = quota.latest_spent_reset(info) or facts.overage_ends_at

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
        """Returns how many characters the model wrote."""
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
        """A denial is reported as it happens, and again in the result."""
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
        total = number(event.get("total_cost_usd", event.get("cost_usd")))
        if total is not None:
            facts.session_cost_usd = max(total, facts.session_cost_usd or 0.0)
        if isinstance(by_model := event.get("model_usage_since_last_result"), dict):
            costs = (number(mapping(usage).get("costUSD")) or 0.0 for usage in by_model.values())
            facts.own_cost_usd = (facts.own_cost_usd or 0.0) + sum(costs)


def is_failure(result: Event) -> bool:
    """Older releases report a cap by its subtype alone."""
    flagged = result.get("is_error") in (True, "true")
    return flagged or string(result.get("subtype")).startswith("error")


def is_aborted(result: Event) -> bool:
    return string(result.get("terminal_reason")).startswith("aborted")


def error_text(event: Event) -> str:
    """The words of a failed result, or of the message that reported an API error."""
    if errors := sequence(event.get("errors")):
        return "\n".join(map(string, errors))
    if blocks := sequence(mapping(event.get("message")).get("content")):
        return "\n".join(string(mapping(block).get("text")) for block in blocks)
    return string(event.get("result")) if is_failure(event) else ""


def parse_answer(text: str) -> Event | None:
    if not text.lstrip().startswith("{"):
        return None
    try:
        return encodable(json.loads(text), text)
    except (ValueError, RecursionError):
        return None


def _is_bare_result(event: Event) -> bool:
    return "total_cost_usd" in event or ("is_error" in event and "result" in event)


def _describe_call(name: object, inputs: object) -> str:
    fields = mapping(inputs)
    for key in TELLING_INPUTS:
        if detail := string(fields.get(key)):
            return short_line(f"{string(name)}: {detail}")
    return short_line(name)


def _count_chars(inputs: object) -> int:
    values = mapping(inputs).values()
    return sum(len(value if isinstance(value, str) else repr(value)) for value in values)


def _forget_oldest(recent: Event) -> None:
    if len(recent) > MAX_REMEMBERED:
        del recent[next(iter(recent))]
