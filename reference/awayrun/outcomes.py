"""What can be concluded from one run of claude."""

from typing import Any, Literal, NamedTuple

Kind = Literal[
    "ok",
    "limit",
    "transient",
    "auth",
    "billing",
    "budget",
    "max_turns",
    "context",
    "killed",
    "error",
    "usage_error",
]


class Outcome(NamedTuple):
    kind: Kind
    reason: str = ""  # One line for people, in claude's words where it gave any.
    scope: str | None = None  # "all" or a model family, for a limit; a family where one is named.
    resets_at: int | None = None  # Epoch seconds as stated, even if they have passed.


class RunFacts:
    """What a run has said about itself so far. The output reader fills this in."""

    session_id = ""  # Set once the session exists, so that it can be resumed.
    model = ""
    cli_version = ""
    api_key_source = ""  # Empty unless the run said that an API key pays for it.
    has_result = False  # The latest turn has printed its result.
    session_is_gone = False  # `--resume` named a session that the CLI does not have.
    answer: dict[str, Any] | None = None  # The structured output.
    text = ""  # The final message.
    session_cost_usd: float | None = None  # As reported: cumulative over resumes.
    own_cost_usd: float | None = None  # This process alone, where the CLI reports that.
    token_cost_usd = 0.0  # List price of the tokens seen in the stream, which shows only some.
    turns = 0  # Model responses: counted from the stream, or else as reported.
    using_overage = False  # A request was served on paid extra usage.
    overage_ends_at: int | None = None  # The latest reset of the windows that are spent.
    activity = ""  # What the agent did last, such as "Bash: pytest -q".
    awaits_command = False  # A Bash command has started and has not ended.

    def __init__(self) -> None:
        self.refused: list[str] = []  # Connections that its commands could not make.
        self.denials: list[str] = []  # Denied tool calls, worded like `activity`.
        # By name ("five_hour", "seven_day", ...): utilization from 0 to 1, and the reset.
        self.windows: dict[str, tuple[float, int]] = {}
