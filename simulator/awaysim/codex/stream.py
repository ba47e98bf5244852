"""Lines of `codex exec --json`, of its rollout file and of its app server, with few fields.

The names are those of `awaysim.claude.stream`, so that one fake run can print either.
"""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo
from typing import Any

from awaysim.claude.account import Refusal
from awaysim.claude.stream import Failure
from awaysim.scenario.steps import Window

Windows = Mapping[Window, tuple[float, int]]

CLI_VERSION = "0.177.4"
# A scenario measures work in dollars, which Codex never states. This rate is made up.
TOKENS_PER_USD = 250_000
INPUT_SHARE_OF_TOKENS = 0.8
# Each window has a slot and a length in minutes.
SLOTS: dict[Window, tuple[str, int]] = {
    "five_hour": ("primary", 300),
    "seven_day": ("secondary", 10080),
}
# Codex has no cap on turns. A signal ends it with exit 1 and no last event.
FAILURES = {
    "limit": Failure(""),
    "transient": Failure(
        "We\u2019re currently experiencing high demand, which may cause temporary errors."
    ),
    "auth": Failure(
        "Your access token could not be refreshed because your refresh token has expired."
        " Please log out and sign in again."
    ),
    "billing": Failure("Quota exceeded. Check your plan and billing details."),
    "context": Failure(
        "Codex ran out of room in the model's context window. Start a new thread or clear earlier"
        " history before retrying."
    ),
    "usage_error": Failure(
        """{"detail": "The 'nope' model is not supported when using Codex with a ChatGPT"""
        ' account."}'
    ),
    "budget": Failure("budget reached"),
    "max_turns": Failure(""),
    "error": Failure("Something unforeseen went wrong"),
    "interrupted": Failure(""),
}


class Stream:
    """Writes the output lines of one process."""

    def __init__(self, session_id: str, model: str, family: str, earlier_usd: float = 0) -> None:
        """`earlier_usd` is what a resumed session has used, since its token counts go on."""
        self._id = session_id
        self._usd = earlier_usd
        self._has_succeeded = False

    def init(self, by_api_key: bool) -> str:
        return _line(type="thread.started", thread_id=self._id) + _line(type="turn.started")

    def response(self, number: int, usd: float) -> str:
        self._usd += usd
        item = {"id": f"item_{number}", "type": "command_execution", "command": "/bin/bash -c ls"}
        ended = {"aggregated_output": "", "exit_code": 0, "status": "completed"}
        return _line(type="item.completed", item=item | ended)

    def tokens(self, usd: float) -> tuple[int, int]:
        """Return the numbers of input and output tokens that stand for this much."""
        total = round(usd * TOKENS_PER_USD)
        given = round(total * INPUT_SHARE_OF_TOKENS)
        return given, total - given

    def retry(self) -> str:
        return _line(type="error", message=f"Reconnecting... 2/5 ({FAILURES['transient'].text})")

    def success(self, text: str, answer: Mapping[str, Any] | None) -> str:
        """Return the last message, which `totals` must follow."""
        self._has_succeeded = True
        said = json.dumps(answer) if answer else text or "Done."
        item = {"id": "item_0", "type": "agent_message", "text": said, "phase": "final_answer"}
        return _line(type="item.completed", item=item)

    def failure(self, failure: Failure) -> str:
        if not failure.text:
            return ""
        notice = _line(type="error", message=failure.text)
        return notice + _line(type="turn.failed", error={"message": failure.text})

    def totals(self, session_usd: float, own_usd: float, turns: int, denied: Sequence[str]) -> str:
        return _line(type="turn.completed", usage=self._usage()) if self._has_succeeded else ""

    def unknown_session(self, message: str) -> str:
        """Return nothing, since only stderr has `session_is_gone`."""
        return ""

    def token_count(self, windows: Windows, has_credits: bool) -> str:
        """Return the line that the rollout file gets after each response and each limit."""
        usage = self._usage()
        info = {"total_token_usage": usage | {"total_tokens": sum(usage.values())}}
        limits = {
            "limit_id": "codex",
            **_slots(windows, "used_percent", "window_minutes", "resets_at"),
            "credits": {"has_credits": has_credits, "unlimited": False},
        }
        payload = {"type": "token_count", "info": info, "rate_limits": limits}
        return _line(type="event_msg", payload=payload)

    def _usage(self) -> dict[str, int]:
        return dict(zip(("input_tokens", "output_tokens"), self.tokens(self._usd), strict=True))


def limit_message(limit: Refusal, now: float, zone: tzinfo) -> str:
    when = "later"
    if limit.reset_as != "none":
        reset = datetime.fromtimestamp(limit.stated_reset, zone)
        day = ""
        if reset.date() != datetime.fromtimestamp(now, zone).date():
            ending = {1: "st", 2: "nd", 3: "rd"}.get(reset.day % 10 * (reset.day // 10 != 1), "th")
            day = f"{reset:%b} {reset.day}{ending}, {reset.year} "
        half = "AM" if reset.hour < 12 else "PM"
        when = f"at {day}{reset.hour % 12 or 12}:{reset:%M} {half}"
    return f"You\u2019ve hit your usage limit. Try again {when}."


def session_is_gone(session_id: str) -> str:
    return (
        "Error: thread/resume: thread/resume failed: no rollout found for thread id"
        f" {session_id} (code -32600)\n"
    )


def rollout_path(home: str, session_id: str) -> str:
    """Return a session's file. The date is fixed, since the file is found by the id."""
    return f"{home}/.codex/sessions/2027/01/02/rollout-2027-01-02T18-22-23-{session_id}.jsonl"


def quota_answer(windows: Windows, has_credits: bool) -> str:
    """Return the app server's answer to `account/rateLimits/read`."""
    limits = {
        "limitId": "codex",
        **_slots(windows, "usedPercent", "windowDurationMins", "resetsAt"),
        "credits": {"hasCredits": has_credits, "unlimited": False},
    }
    return _line(id=2, result={"rateLimits": limits})


def _slots(windows: Windows, percent: str, length: str, end: str) -> dict[str, object]:
    return {
        SLOTS[name][0]: {percent: round(used * 100), length: SLOTS[name][1], end: reset}
        for name, (used, reset) in windows.items()
    }


def _line(**fields: object) -> str:
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":")) + "\n"
