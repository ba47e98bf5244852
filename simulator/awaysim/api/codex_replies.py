"""What Codex's backend answers, in the shapes that its CLI reads."""

import json
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from awaysim.codex.stream import SLOTS, Windows

Item = dict[str, Any]


class Quota(NamedTuple):
    """What the backend says of the account, with each response and when it is asked."""

    windows: Windows = MappingProxyType({})
    has_credits: bool = False

    def headers(self) -> dict[str, str]:
        fields: dict[str, object] = {
            "credits-has-credits": str(self.has_credits).lower(),
            "credits-unlimited": "false",
            "credits-balance": 250 * self.has_credits,
        }
        for name, (used, reset) in self.windows.items():
            slot, minutes = SLOTS[name]
            stated = {"used-percent": used * 100, "window-minutes": minutes, "reset-at": reset}
            fields |= {f"{slot}-{key}": value for key, value in stated.items()}
        return {f"x-codex-{name}": str(value) for name, value in fields.items()}

    def usage(self) -> dict[str, Any]:
        is_spent = any(used >= 1 for used, _ in self.windows.values())
        limit: dict[str, Any] = {"allowed": not is_spent, "limit_reached": is_spent}
        for name, (used, reset) in self.windows.items():
            slot, minutes = SLOTS[name]
            limit[f"{slot}_window"] = {
                "used_percent": round(used * 100),
                "limit_window_seconds": minutes * 60,
                "reset_after_seconds": 0,
                "reset_at": reset,
            }
        balance = {"has_credits": self.has_credits, "unlimited": False}
        return {"plan_type": "plus", "rate_limit": limit, "credits": balance}


class Response(NamedTuple):
    items: Sequence[Item]
    tokens: tuple[int, int] = (1000, 200)  # These are the input and output tokens.


class Error(NamedTuple):
    status: int
    fields: Mapping[str, object]


# A reply of None means that the request is never answered.
Reply = Response | Error | None


def text(words: str) -> Item:
    content = [{"type": "output_text", "text": words}]
    return {"type": "message", "role": "assistant", "phase": "final_answer", "content": content}


def script(source: str) -> Item:
    """Return a call of the JavaScript tool, through which current models reach all the others."""
    return {"type": "custom_tool_call", "name": "exec", "input": source}


def command(line: str) -> Item:
    return script(f"text(await tools.exec_command({json.dumps({'cmd': line})}))")


def new_file(path: str, content: str) -> Item:
    added = "".join(f"+{line}\n" for line in content.splitlines())
    patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch"
    return script(f"text(await tools.apply_patch({json.dumps(patch)}))")


def limit_error(resets_at: int) -> Error:
    return Error(429, {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": resets_at})
