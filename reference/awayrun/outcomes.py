"""How a run of an agent can end, and what each ending costs.

An engine reads a run's output and names its ending with one `Kind`. The table `OUTCOMES` then says
what follows from that kind: for the row's attempts, for the night's streak of failures, for the
agent's session and for the account's breaker. The night and the guard both read it.

A run that the watchdog itself cut short, such as at the hard stop, is refunded whatever its kind.
`Launch.pause_reason` in `night/state.py` lists those cases.
"""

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
# Why the watchdog ended a run. "lost" is for one that died with the watchdog.
Cause = Literal[
    "lease",
    "idle",
    "linger",
    "hard stop",
    "operator",
    "shutdown",
    "lost",
    "overage",
    "fresh window",
    "api key",
    "withdrawn",
    "runaway",
    "night share",
    "turns",
]
# A run that ended by itself, or for one of these causes, is the row's doing. Any other is refunded.
ROWS_OWN_CAUSES: tuple[Cause | None, ...] = (None, "lease", "idle", "linger", "runaway", "turns")
# After this many transient errors a row lets the other rows go first.
MAX_TRANSIENTS_IN_TURN = 3
# A failed check is journalled with the names of at most this many tests.
MAX_FAILING_TESTS = 20
# The names of an account's two quota windows, as the breaker's file stores them.
SHORT_WINDOW, WEEKLY_WINDOW = "five_hour", "seven_day"
# This is the scope of a failure that concerns the run's own model, where the output names none.
UNNAMED_MODEL = "model"
NEARLY_FULL = 0.95
LINGER_SECONDS = 20  # An agent gets this long to exit after its result.


class Effect(NamedTuple):
    """What one kind of ending costs."""

    attempt: Literal["spent", "refunded"]
    # What happens to the row: its work is checked, it resumes when the account is free, it is
    # tried again at once or after its lease, or it is parked for the operator.
    row: Literal["check", "pause", "retry", "retry later", "park"]
    streak: Literal["cleared", "grows", "stays"]  # Of the failures that count toward FAIL_MAX.
    session: Literal["kept", "dropped"]
    # "served" shows the breaker that the account works. The others name the hold that opens.
    breaker: Literal["served", "limit", "outage", "auth", "billing", ""]
    wait: Literal["backoff", "breaker", ""]  # What the next launch waits for.


# fmt: off
OUTCOMES: dict[Kind, Effect] = {
    #                      attempt     row            streak     session    breaker    wait
    "ok":          Effect("spent",    "check",       "cleared", "kept",    "served",  ""),
    "max_turns":   Effect("spent",    "check",       "cleared", "kept",    "served",  ""),
    "context":     Effect("spent",    "check",       "cleared", "dropped", "",        ""),
    "limit":       Effect("refunded", "pause",       "cleared", "kept",    "limit",   "breaker"),
    "transient":   Effect("refunded", "pause",       "stays",   "kept",    "outage",  "breaker"),
    "auth":        Effect("refunded", "pause",       "stays",   "kept",    "auth",    "breaker"),
    "billing":     Effect("refunded", "pause",       "stays",   "kept",    "billing", "breaker"),
    "budget":      Effect("spent",    "retry later", "grows",   "kept",    "served",  ""),
    "killed":      Effect("spent",    "retry",       "grows",   "kept",    "",        "backoff"),
    "error":       Effect("spent",    "retry",       "grows",   "kept",    "outage",  "backoff"),
    "usage_error": Effect("refunded", "park",        "stays",   "kept",    "",        ""),
}
# fmt: on


class Outcome(NamedTuple):
    """An engine's reading of how one run ended."""

    kind: Kind
    reason: str = ""  # One line for people, in the agent's words where it gave any.
    scope: str | None = None  # "all" or a model family, for a limit; a family where one is named.
    resets_at: int | None = None  # Epoch seconds as stated, even if they have passed.


class Missing(NamedTuple):
    """Something that a command needed and that its lane did not have."""

    what: str  # Such as "the program jq". Two failures with the same text have the same cause.
    advice: str  # What the user can do, as a clause.
    option: str = ""  # The option that mends it, where one does.

    def __str__(self) -> str:
        return f"{self.what} is missing; {self.advice}"


def is_nearly_full(used: float, largest_rise: float) -> bool:
    """Return whether the next responses could take a window past its end.

    One may be under way before the last one's reading is seen, and the next may be larger.
    """
    return used >= NEARLY_FULL or used + 2 * largest_rise >= 1


class RunFacts:
    """What a run has said about itself so far. The output reader fills this in."""

    session_id = ""  # Set once the session exists, so that it can be resumed.
    model = ""
    cli_version = ""
    api_key_source = ""  # Empty unless the run said that an API key pays for it.
    has_result = False  # The latest turn has printed its result.
    session_is_gone = False  # `--resume` named a session that the CLI does not have.
    session_is_spoilt = False  # The API refuses its conversation, so resuming would fail again.
    cli_is_too_old = False  # Every run with this model fails until the CLI is updated.
    answer: dict[str, Any] | None = None  # The structured output.
    text = ""  # The final message.
    session_cost_usd: float | None = None  # As reported: cumulative over resumes.
    own_cost_usd: float | None = None  # This process alone, where the CLI reports that.
    token_cost_usd = 0.0  # List price of the tokens seen in the stream, which shows only some.
    turns = 0  # Model responses: counted from the stream, or else as reported.
    tokens = 0  # Input and output of this run, from an engine that states no price.
    using_overage = False  # A request was served on paid extra usage.
    nears_overage = False  # The next ones may be.
    overage_ends_at: int | None = None  # The latest reset of the windows that are spent.
    model_on_credits = ""  # The model's family, if credits paid although the plan has room.
    activity = ""  # What the agent did last, such as "Bash: pytest -q".
    awaits_command = False  # A Bash command has started and has not ended.

    def __init__(self) -> None:
        self.refused: list[str] = []  # Connections that its commands could not make.
        self.denials: list[str] = []  # Denied tool calls, worded like `activity`.
        # By name ("five_hour", "seven_day", ...): utilization from 0 to 1, and the reset.
        self.windows: dict[str, tuple[float, int]] = {}
