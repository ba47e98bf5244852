"""What the journal knows of each launch, check, wait and row."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Any, Literal, NamedTuple

from awayrun.core.claude.answers import Answer, Role
from awayrun.core.claude.outcome import Kind
from awayrun.core.config.places import tag_of
from awayrun.core.journal.stages import Stage
from awayrun.core.queue.row import Row, Status

Result = Literal[
    "verified",  # Its check passed and its change landed.
    "unverified",  # It has no check.
    "no-op",  # Its check passed, and the agent said that nothing needed changing.
    "checkpoint",  # A step of a project wave, kept for the follow-on row.
    "blocked",
    "retry",
    "unfinished",  # The night ended first.
    "withdrawn",  # The operator took the row away.
]
Purpose = Literal[
    "check",
    "suite",
    "baseline suite",
    "final suite",
    "check at arming",
    "set-up",  # It ran again, because a manifest had changed.
    "trial",  # A check or the suite, before a launch, to see whether the environment lets it run.
]
# Why the watchdog ended a process. "lost" is for one that died with the watchdog.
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
]


class Launch:
    """One run of claude. Its `launched`, `spawned` and `ended` events set the fields named so."""

    iteration: int
    role: Role
    started_at: float
    row = ""
    lane = 0
    session = ""
    resumed = False
    model = ""
    budget_usd = 0.0
    capped = False  # The budget was cut to fit a cap other than the row's own.
    conflicts: Sequence[str] = ()  # Paths that the agent was handed with markers.
    tip = ""  # The branch at the start, for an orchestrator or where there are conflicts.
    open_rows: Mapping[str, Sequence[Any]] = {}  # An orchestrator's: status, check and expect.
    done_rows: Sequence[str] = ()
    attempts_before: Mapping[str, int] = {}
    identity = ""
    elapsed = inf  # The machine's elapsed time when it was spawned.
    cause: Cause | None = None

    ended_at: float | None = None
    kind: Kind = "killed"
    scope: str | None = None
    resets_at: int | None = None
    reason = ""
    exit_code: int | None = None
    seconds = 0.0
    cost_usd = 0.0
    estimated = False
    token_cost_usd = 0.0
    session_cost_usd = 0.0
    turns = 0
    has_session = False
    session_is_gone = False
    api_key_source = ""
    answer = Answer()
    text = ""  # The final message, where there was no answer.
    denials: Sequence[str] = ()
    refused: Sequence[str] = ()  # Connections that the sandbox denied to its commands.
    windows: Mapping[str, Sequence[float]] = {}
    work = ""
    problem = ""  # Why the lane's files could not be saved.

    @property
    def tag(self) -> str:
        return tag_of(self.iteration)

    @property
    def summary(self) -> str:
        return self.answer.summary or self.text


class Missing(NamedTuple):
    """Something that a command needed and that its lane did not have."""

    what: str  # Such as "the program jq". Two failures with the same text have the same cause.
    advice: str  # What the user can do, as a clause.
    option: str = ""  # The option that mends it, where one does.

    def __str__(self) -> str:
        return f"{self.what} is missing; {self.advice}"


class Check(NamedTuple):
    row: str
    purpose: Purpose
    command: str
    commit: str
    passed: bool
    problem: str
    output: str  # Its end. The whole is in `log`, a file in the scratch folder.
    log: str
    lane: int
    started_at: float
    ended_at: float
    refused: Sequence[str] = ()  # The connections that its output says were refused.
    missing: Missing | None = None  # Set if the failure is the environment's.


# Waits that are renewed every few seconds, and journalled once.
POLLED_CAUSES = ("queue lock", "disk")


class Wait(NamedTuple):
    cause: str
    why: str
    started_at: float
    until: float  # As planned while it lasts, then as it turned out.

    def cut_at(self, moment: float) -> "Wait":
        return self._replace(
            until=moment if self.cause in POLLED_CAUSES else min(self.until, moment)
        )


class Settlement(NamedTuple):
    """How a claim ends."""

    status: Status
    result: Result
    evidence: str
    refund: bool = False
    commit: str = ""
    commits: Sequence[str] = ()  # An orchestrator may make several; `commit` is the last.
    kept: str = ""
    feedback: str = ""  # For the next attempt's prompt.
    question: str = ""
    failure: str = ""  # The kind of outcome, if it counts toward FAIL_MAX.
    changed_nothing: bool = False  # Counts toward NO_PROGRESS_MAX.
    yields: bool = False  # The other rows go first.
    missing: Sequence[str] = ()  # The fields of Missing, if the environment stopped the row.
    flags: Sequence[str] = ()  # What the operator should look at, such as deleted tests.
    decisions: Sequence[Sequence[str]] = ()  # What, and how to undo it.
    proposals: Sequence[Sequence[str]] = ()  # Title and body.
    new_rows: Sequence[Mapping[str, str]] = ()  # Cells.

    @property
    def landed(self) -> Sequence[str]:
        return self.commits or ((self.commit,) if self.commit else ())


class RowRecord:
    """One row across all its claims."""

    stage: Stage = "free"
    gates_none = False
    step = 0  # Where a project row's wave stood at the claim.
    lane = 0
    session = ""  # Resumable in `lane`.
    session_cost_usd = 0.0
    work = ""
    kept = ""
    feedback = ""
    transients = 0
    default_taken = False
    had_trial = False  # Since its claim.
    decisions: tuple[Sequence[str], ...] = ()  # Of every settlement so far.
    attempt_usd = 0.0
    attempt_turns = 0
    conflict_rounds = 0
    review = ""  # The verdict; one review is all that a row gets.
    review_notes = ""
    candidate: tuple[str, str] | None = None  # A commit that has passed, and its base.
    settlement: Settlement | None = None  # While landing, the one that will follow.
    settled_at = 0.0

    def __init__(self, row: Row) -> None:
        self.row = row  # As it stood at the claim, with that claim counted in `attempts`.
        self.tags: list[str] = []
        self.launches: list[Launch] = []
        self.checks: list[Check] = []

    @property
    def is_held(self) -> bool:
        return self.stage != "free"

    @property
    def last_work(self) -> Launch:
        for launch in reversed(self.launches):
            if launch.role != "review":
                return launch
        raise LookupError(f"{self.row.id} has had no launch")

    @property
    def check_at_arming(self) -> Check | None:
        """Its check as run on the night's first commit."""
        return next((each for each in self.checks if each.purpose == "check at arming"), None)

    @property
    def cost_usd(self) -> float:
        return sum(launch.cost_usd for launch in self.launches)
