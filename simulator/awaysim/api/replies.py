"""What the Messages API answers, in the shapes that the CLI reads."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from awaysim.claude.account import Refusal
from awaysim.claude.stream import CLAIMS
from awaysim.scenario.steps import Window

Block = dict[str, Any]
Windows = Mapping[Window, tuple[float, int]]

UNIFIED = "anthropic-ratelimit-unified-"
WINDOW_PREFIXES: dict[Window, str] = {"five_hour": "5h", "seven_day": "7d"}
# Each kind of outcome is caused by this status, error type and wording.
ERRORS = {
    "limit": (429, "rate_limit_error", "This request would exceed your account's rate limit."),
    "transient": (529, "overloaded_error", "Overloaded"),
    "auth": (
        401,
        "authentication_error",
        "OAuth token has expired. Please obtain a new token or refresh your existing token.",
    ),
    "billing": (400, "invalid_request_error", "Your credit balance is too low to access the API."),
    "context": (
        400,
        "invalid_request_error",
        "prompt is too long: 1200000 tokens > 1000000 maximum",
    ),
    "usage_error": (404, "not_found_error", "model: not found"),
}


class Message(NamedTuple):
    blocks: Sequence[Block]
    tokens: tuple[int, int] = (1000, 200)  # These are the input and output tokens.
    headers: Mapping[str, str] = MappingProxyType({})


class Error(NamedTuple):
    status: int
    type: str
    message: str
    headers: Mapping[str, str] = MappingProxyType({})


# A reply of None means that the request is never answered.
Reply = Message | Error | None


def text(words: str) -> Block:
    return {"type": "text", "text": words}


def tool(name: str, /, **arguments: object) -> Block:
    return {"type": "tool_use", "name": name, "input": arguments}


def error(kind: str, says: str = "") -> Error:
    status, name, usual = ERRORS[kind]
    return Error(status, name, says or usual)


def limit_error(limit: Refusal, windows: Windows) -> Error:
    return error("limit")._replace(headers=quota_headers(windows, limit))


def quota_headers(
    windows: Windows, limit: Refusal | None = None, on_overage: bool = False
) -> dict[str, str]:
    status = "rejected" if limit else "allowed"
    fields: dict[str, object] = {
        "status": status,
        "representative-claim": CLAIMS[limit.window if limit else "five_hour"][0],
    }
    if on_overage:
        fields |= {"overage-status": "allowed", "overage-in-use": "true"}
        fields["overage-reset"] = windows["seven_day"][1]
    else:
        fields |= {"overage-status": "rejected", "overage-disabled-reason": "org_level_disabled"}
    unstated = limit.window if limit and limit.reset_as == "none" else None
    if not unstated:
        fields["reset"] = limit.stated_reset if limit else windows["five_hour"][1]
    for name, (used, reset) in windows.items():
        if name != unstated:
            stated = {
                "utilization": used,
                "reset": reset,
                "status": status if used >= 1 else "allowed",
            }
            fields |= {f"{WINDOW_PREFIXES[name]}-{key}": value for key, value in stated.items()}
    return {UNIFIED + name: str(value) for name, value in fields.items()}
