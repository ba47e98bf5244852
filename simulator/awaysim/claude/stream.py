"""Lines of `--output-format stream-json`, in the CLI's shapes but with few fields."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo
from functools import lru_cache
from typing import Any, NamedTuple

from awaysim.claude.account import Refusal
from awaysim.scenario.steps import Window

CLI_VERSION = "2.1.358"
DAY_SECONDS = 86400
# The stream shows a response's input tokens, but not how many it went on to put out.
INPUT_SHARE_OF_COST = 0.8
OUTPUT_PRICE_FACTOR = 5
# Each model has a full name and a price per million input tokens. Fable's price is made up.
MODELS = {
    "opus": ("claude-opus-5-6", 4),
    "sonnet": ("claude-sonnet-5-6", 2),
    "haiku": ("claude-haiku-4-5", 1),
    "fable": ("claude-fable-5-2", 15),
}
# Each window has a `rateLimitType` and a name that messages use.
CLAIMS: dict[Window, tuple[str, str]] = {
    "five_hour": ("five_hour", "5-hour"),
    "seven_day": ("seven_day", "weekly"),
    "opus": ("seven_day_opus", "Opus"),
    "sonnet": ("seven_day_sonnet", "Sonnet"),
    "fable": ("seven_day_overage_included", "Fable"),
}


class Failure(NamedTuple):
    text: str
    error: str = ""  # Only an API error has a synthetic message, and this is its error.
    status: int | None = None
    api_error: str = ""
    terminal_reason: str = "api_error"
    subtype: str = "success"


def _cap(text: str, terminal_reason: str, subtype: str) -> Failure:
    return Failure(text, terminal_reason=terminal_reason, subtype=subtype)


FAILURES = {
    "limit": Failure("", "rate_limit", 429, "usage_limit_reached"),
    "transient": Failure("API Error: 529 Overloaded.", "server_error", 529),
    "auth": Failure(
        "Failed to authenticate. API Error: 401 OAuth token has expired.",
        "authentication_failed",
        401,
    ),
    "billing": Failure("Credit balance is too low", "billing_error", 400),
    "context": Failure(
        "Prompt is too long", "invalid_request", 400, "prompt_too_long", "prompt_too_long"
    ),
    "usage_error": Failure("There's an issue with the selected model.", "model_not_found", 404),
    "budget": _cap("Reached maximum budget", "budget_exhausted", "error_max_budget_usd"),
    "max_turns": _cap("Reached maximum number of turns", "max_turns", "error_max_turns"),
    "error": _cap("Something unforeseen went wrong", "completed", "error_during_execution"),
    "interrupted": _cap("Execution error", "aborted_tools", "error_during_execution"),
}

_quote = lru_cache(maxsize=1024)(json.dumps)


class Stream:
    """Writes the output lines of one process."""

    def __init__(self, session_id: str, model: str, family: str) -> None:
        name, self._usd_per_million = MODELS.get(family, (model, 1))
        self._model = _quote(name if model == family else model)
        self._id = json.dumps(session_id)

    def init(self, by_api_key: bool) -> str:
        source = "ANTHROPIC_API_KEY" if by_api_key else "none"
        return (
            f'{{"type":"system","subtype":"init","session_id":{self._id},"model":{self._model},'
            f'"apiKeySource":"{source}","claude_code_version":"{CLI_VERSION}"}}\n'
        )

    def response(self, number: int, usd: float) -> str:
        return (
            f'{{"type":"assistant","message":{{"id":"msg_{number}","model":{self._model},'
            '"content":[{"type":"tool_use","name":"Bash","input":{"command":"ls"}}],'
            f'"usage":{{"input_tokens":{self.tokens(usd)[0]},"output_tokens":1}}}},'
            f'"parent_tool_use_id":null,"session_id":{self._id}}}\n'
        )

    def tokens(self, usd: float) -> tuple[int, int]:
        """Return the numbers of input and output tokens that cost this much."""
        as_input = usd * 1e6 / self._usd_per_million
        given = as_input * INPUT_SHARE_OF_COST
        return round(given), round((as_input - given) / OUTPUT_PRICE_FACTOR)

    def retry(self) -> str:
        return (
            '{"type":"system","subtype":"api_retry","attempt":1,"max_retries":10,'
            f'"error_status":529,"error":"overloaded","session_id":{self._id}}}\n'
        )

    def success(self, text: str, answer: Mapping[str, Any] | None) -> str:
        """Return the start of a successful result, which `totals` completes."""
        given = json.dumps(answer) if answer else ""
        structured = f'"structured_output":{given},' if given else ""
        return (
            '{"is_error":false,"subtype":"success","terminal_reason":"completed",'
            f'"result":{json.dumps(text or given or "Done.")},{structured}'
        )

    def failure(self, failure: Failure) -> str:
        """Return any synthetic message and the start of a result, which `totals` completes."""
        text = _quote(failure.text)
        head = (
            f'{{"is_error":true,"subtype":"{failure.subtype}",'
            f'"terminal_reason":"{failure.terminal_reason}",'
        )
        if not failure.error:
            return f'{head}"errors":[{text}],'
        status = f'"api_error_status":{failure.status},'
        status += f'"api_error":"{failure.api_error}",' if failure.api_error else ""
        return (
            '{"type":"assistant","message":{"model":"<synthetic>",'
            f'"content":[{{"type":"text","text":{text}}}]}},"parent_tool_use_id":null,{status}'
            f'"error":"{failure.error}","is_api_error_message":true,"session_id":{self._id}}}\n'
            f'{head}{status}"result":{text},'
        )

    def totals(self, session_usd: float, own_usd: float, turns: int, denied: Sequence[str]) -> str:
        denials = ",".join(
            f'{{"tool_name":"Bash","tool_input":{{"command":{_quote(line)}}}}}' for line in denied
        )
        own = f'{self._model}:{{"costUSD":{own_usd:.6f}}}' if own_usd else ""
        return (
            f'"type":"result","session_id":{self._id},"total_cost_usd":{session_usd:.6f},'
            f'"num_turns":{turns},"permission_denials":[{denials}],'
            f'"model_usage_since_last_result":{{{own}}}}}\n'
        )

    def unknown_session(self, message: str) -> str:
        return (
            f'{{"is_error":true,"subtype":"error_during_execution","errors":[{json.dumps(message)}],'
            f'"startup_failure_reason":"resume_target_not_found",{self.totals(0, 0, 0, ())}'
        )


def rate_limit(
    windows: Mapping[Window, tuple[float, int]],
    limit: Refusal | None,
    on_overage: bool,
    may_bill: bool = False,
) -> str:
    claim = CLAIMS[limit.window if limit else "five_hour"][0]
    status = "rejected" if limit else "allowed"
    timed, overage = "", "true" if on_overage else "false"
    if not limit or limit.reset_as == "epoch":
        listed = ",".join(
            [
                f'"{name}":{{"utilization":{used},"resetsAt":{reset},'
                f'"status":"{status if used >= 1 else "allowed"}"}}'
                for name, (used, reset) in windows.items()
            ]
        )
        reset = limit.stated_reset if limit else windows["five_hour"][1]
        timed = f',"resetsAt":{reset},"unifiedWindows":{{{listed}}}'
    timed += ',"overageStatus":"allowed"' * may_bill
    return (
        f'{{"type":"rate_limit_event","rate_limit_info":{{"status":"{status}",'
        f'"rateLimitType":"{claim}","isUsingOverage":{overage}{timed}}}}}\n'
    )


def limit_message(limit: Refusal, now: float, zone: tzinfo) -> str:
    message = f"You've hit your {CLAIMS[limit.window][1]} limit"
    if limit.reset_as == "none":
        return message
    reset = datetime.fromtimestamp(limit.stated_reset, zone)
    when = f"{reset.hour % 12 or 12}{f':{reset:%M}' if reset.minute else ''}"
    when += "am" if reset.hour < 12 else "pm"
    if limit.stated_reset - now > DAY_SECONDS:
        year = f"{reset.year}, " if reset.year != datetime.fromtimestamp(now, zone).year else ""
        when = f"{reset:%b} {reset.day}, {year}{when}"
    return f"{message} · resets {when} ({zone})"
