"""What the API answers in each recording that `awaysim record` can make again."""

from collections.abc import Sequence
from typing import NamedTuple

from awaysim.api.replies import (
    Message,
    Reply,
    Windows,
    error,
    limit_error,
    quota_headers,
    text,
    tool,
)
from awaysim.claude.account import Refusal
from awaysim.scenario.steps import Window

HOUR_SECONDS = 3600


class Case(NamedTuple):
    replies: Sequence[Reply]  # The last goes on for ever. At a None, the CLI is interrupted.
    resets_at: int | None = None  # What a reader should conclude.


def cases(now: float, project: str) -> dict[str, Case]:
    """By the name of the fixture, which holds the command line."""
    hour = int(now // HOUR_SECONDS * HOUR_SECONDS)
    soon, later = hour + 3 * HOUR_SECONDS, hour + 96 * HOUR_SECONDS
    usual: Windows = {"five_hour": (0.42, soon), "seven_day": (0.17, later)}
    spent: Windows = {**usual, "five_hour": (1, soon)}

    def limit(window: Window, until: int) -> Refusal:
        return Refusal("limit", now, until, window)

    def served(*blocks: dict[str, object]) -> Message:
        return Message(blocks, headers=quota_headers(usual))

    five_hour, done = limit("five_hour", soon), served(text("Done."))
    limited = Case([limit_error(five_hour, spent)], soon)
    busy = Case([served(tool("Bash", command="echo working"))])
    write = served(tool("Write", file_path=f"{project}/hello.txt", content="hello\n"))
    commit = served(tool("Bash", command="git add -A && git commit -qm hello"))
    return {
        "cap-budget-on-final-answer-json": Case([done]),
        "cap-budget-stream": busy,
        "cap-budget-text": busy,
        "cap-max-turns-json": busy,
        "cap-max-turns-text": busy,
        "err-400-credit-stream": Case([error("billing")]),
        "err-400-prompt-too-long-text": Case([error("context")]),
        "err-401-oauth-stream": Case([error("auth")]),
        "err-404-model-text": Case([error("usage_error")]),
        "err-529-stream": Case([error("transient")]),
        "err-not-logged-in-stream": Case([done]),
        "limit-5h-json": limited,
        "limit-5h-stream": limited,
        "limit-5h-text": limited,
        "limit-7d-opus-stream": Case([limit_error(limit("opus", later), usual)], later),
        "limit-both-windows-stream": Case(
            [limit_error(five_hour, {**spent, "seven_day": (1, later)})], later
        ),
        "limit-no-reset-stream": Case([limit_error(five_hour._replace(reset_as="none"), spent)]),
        "ok-apikey-stream": Case([Message([text("Done.")])]),
        "ok-tools-commit-stream": Case([write, commit, done]),
        "ok-using-overage-stream": Case(
            [done._replace(headers=quota_headers(spent, five_hour, on_overage=True))]
        ),
        "resume-unknown-session-stream": Case([done]),
        "schema-ok-text": Case([served(tool("StructuredOutput", status="done", summary="Done."))]),
        "signal-int-during-request-stream": Case([None]),
        "usage-unknown-flag-text": Case([done]),
    }
