"""The life of a claimed row, as a table. Any other move is a bug."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Any, Literal, NamedTuple

from awayrun.config.places import tag_of
from awayrun.config.settings import Settings
from awayrun.engines.answers import Answer, Role, read_answer
from awayrun.night.events import JournalLine
from awayrun.outcomes import Kind
from awayrun.queue.row import ASKING_COLUMNS, Row, Status

Stage = Literal["free", "ready", "working", "worked", "to_review", "reviewing", "seen", "landing"]

# By event: the stages that it may leave, and where each one leads.
MOVES: dict[str, dict[Stage, Stage]] = {
    "claimed": {"free": "ready"},
    "launched": {"ready": "working", "to_review": "reviewing"},
    "ended": {"working": "worked", "reviewing": "seen"},
    "paused": {"worked": "ready", "seen": "to_review"},
    "review_wanted": {"worked": "to_review"},
    "reviewed": {"seen": "worked", "to_review": "worked"},
    "sent_back": {"worked": "ready", "seen": "ready", "landing": "ready"},
    "landing": {"worked": "landing", "landing": "landing"},
    "settled": {
        "ready": "free",
        "worked": "free",
        "to_review": "free",
        "seen": "free",
        "landing": "free",
    },
}
AWAITING_LAUNCH: tuple[Stage, ...] = ("ready", "to_review")


def move(stage: Stage, event: str) -> Stage:
    if stage not in MOVES[event]:
        raise ValueError(f"a row that is {stage} cannot be {event}")
    return MOVES[event][stage]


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


class Checked(NamedTuple):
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


class RowResult(NamedTuple):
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


class RowState:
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
    settlement: RowResult | None = None  # While landing, the one that will follow.
    settled_at = 0.0

    def __init__(self, row: Row) -> None:
        self.row = row  # As it stood at the claim, with that claim counted in `attempts`.
        self.tags: list[str] = []
        self.launches: list[Launch] = []
        self.checks: list[Checked] = []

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
    def check_at_arming(self) -> Checked | None:
        """Its check as run on the night's first commit."""
        return next((each for each in self.checks if each.purpose == "check at arming"), None)

    @property
    def cost_usd(self) -> float:
        return sum(launch.cost_usd for launch in self.launches)


CLEARS_FAILURES = ("ok", "limit", "max_turns", "context")
# The handlers of the others find or make the row's record first.
_PLAIN_MOVES = MOVES.keys() - {"claimed", "ended"}


class NightState:
    started_at = 0.0
    updated_at = 0.0
    branch = ""
    base = ""  # The night's first commit.
    permissions = ""
    is_up = False  # A watchdog has started and not exited cleanly.
    iteration = 0
    spent_usd = 0.0
    wait: Wait | None = None

    failures = 0  # In succession.
    failure_kind = ""
    failed_at = 0.0
    usage_errors = 0  # In succession.
    doubts_setup = False  # A usage error awaits its probe.
    fatal = ""  # Why the night cannot go on.
    lane_failed_at = -inf  # When a lane last could not be made.
    unsettled: Launch | None = None  # An orchestrator's run whose rows are not yet checked.

    last_check: Checked | None = None
    baseline: Checked | None = None
    final_suite: Checked | None = None
    closeout: Launch | None = None
    closing = ""  # The reason, from the start of the close-out on.
    exit_status = 0
    ended_at: float | None = None

    def __init__(self) -> None:
        self.settings: dict[str, Any] = {}  # As at the latest start.
        self.rows: dict[str, RowState] = {}
        self.held: dict[str, RowState] = {}
        self.launches: dict[int, Launch] = {}
        self.running: dict[int, Launch] = {}
        self.spending: list[tuple[float, float]] = []  # When each cost was complete, and the cost.
        self.waits: list[Wait] = []  # Those that are over.
        self.crashes: list[tuple[float, float]] = []  # The last sign of life, and the revival.
        self.unchanged_rows: set[str] = set()  # In succession.
        self.retired_lanes: set[int] = set()  # They hold files that git could not save.
        self.spare_lanes: list[int] = []  # Those that were left when one could not be made.
        self.set_up_for: dict[int, str] = {}  # By lane, unless it is `base`. Empty if that failed.
        self.missing: dict[
            str, Checked
        ] = {}  # By what the environment lacks: the check that showed it.
        self.used_lanes: set[int] = set()  # By a launch, since they were made.

    def apply(self, event: JournalLine) -> None:
        name = event["event"]
        if self.wait:
            self.waits.append(self.wait.cut_at(event["t"]))
            self.wait = None
        if name in _PLAIN_MOVES and "row" in event:
            record = self.rows[event["row"]]
            record.stage = move(record.stage, name)
        if name in _HANDLERS:
            _HANDLERS[name](self, event)
        self.updated_at = event["t"]

    def _on_watchdog_up(self, event: JournalLine) -> None:
        if self.is_up:
            self.crashes.append((self.updated_at, event["t"]))
        self.is_up = True
        self.started_at = self.started_at or event["t"]
        self.branch = self.branch or event["branch"]
        self.base = self.base or event["base"]
        self.settings = event["settings"]
        self.permissions = event["permissions"]
        self.lane_failed_at = -inf

    def _on_watchdog_exit(self, event: JournalLine) -> None:
        self.is_up = False

    def _on_inherited(self, event: JournalLine) -> None:
        self.iteration = event["iteration"]
        for at, cost in event["spending"]:
            self._spend(at, cost)

    def _on_night_resumed(self, event: JournalLine) -> None:
        self.failures = self.usage_errors = self.exit_status = 0
        self.fatal = self.closing = ""
        self.ended_at = self.closeout = self.final_suite = None
        self.doubts_setup = False
        self.unchanged_rows.clear()

    def _on_waiting(self, event: JournalLine) -> None:
        self.wait = Wait(event["cause"], event["why"], event["t"], event["until"])

    def _on_lane_ready(self, event: JournalLine) -> None:
        self.used_lanes.discard(event["lane"])
        self.set_up_for.pop(event["lane"], None)

    def _on_lane_failed(self, event: JournalLine) -> None:
        if event["retired"]:
            self.retired_lanes.add(event["lane"])
        elif event["others"]:
            self.spare_lanes, self.lane_failed_at = event["others"], event["t"]
        else:
            self.fatal = f"no lane could be made: {event['problem']}"

    def _on_claimed(self, event: JournalLine) -> None:
        record = self._record_of(event)
        record.stage = move(record.stage, "claimed")
        record.tags.append(tag_of(event["iteration"]))
        record.gates_none = event["gates_none"]
        record.step = event.get("step", 0)
        record.work = record.work or event.get("work", "")
        record.settlement, record.had_trial = None, False
        if record.lane != event["lane"]:
            # Its session speaks of the other lane's paths.
            record.lane, record.session = event["lane"], ""
        self.held[record.row.id] = record

    def _on_launched(self, event: JournalLine) -> None:
        launch = Launch()
        vars(launch).update(event, started_at=event["t"])
        self.iteration = launch.iteration
        self.used_lanes.add(launch.lane or 1)  # An orchestrator's rows are checked in the first.
        self.launches[launch.iteration] = self.running[launch.iteration] = launch
        if launch.row:
            record = self.rows[launch.row]
            record.launches.append(launch)
            record.tags.append(launch.tag)
        elif launch.role == "orchestrate":
            self.unsettled = launch
        elif launch.role == "closeout":
            self.closeout = launch

    def _on_spawned(self, event: JournalLine) -> None:
        launch = self.launches[event["iteration"]]
        launch.identity, launch.elapsed = event["identity"], event.get("elapsed", inf)

    def _on_interrupted(self, event: JournalLine) -> None:
        self.launches[event["iteration"]].cause = event["cause"]

    def _on_ended(self, event: JournalLine) -> None:
        launch = self.running.pop(event["iteration"])
        vars(launch).update(event, ended_at=event["t"], answer=read_answer(event.get("answer")))
        dated = 0.0
        for at, so_far in (*event.get("cost_by", ()), (event["t"], launch.cost_usd)):
            part = min(so_far, launch.cost_usd) - dated
            self._spend(at, part)
            dated += part
        if launch.api_key_source:
            self.fatal = (
                f"claude used an API key ({launch.api_key_source}) under BILLING=subscription;"
                " remove it from claude's settings, or set BILLING=api and NIGHT_CAP_USD"
            )
        if launch.role == "probe":
            self._judge_setup(launch)
        elif launch.role in ("work", "orchestrate"):
            self._count_run(launch)
        if launch.row:
            record = self.rows[launch.row]
            record.stage = move(record.stage, "ended")
            if launch.role == "work":
                _take_in(record, launch)

    def _count_run(self, launch: Launch) -> None:
        if launch.kind in CLEARS_FAILURES:
            self.failures = 0
        if launch.kind != "usage_error":
            self.usage_errors = 0
        elif not (launch.session_is_gone and launch.resumed):
            self.usage_errors += 1
            self.doubts_setup = True
            if self.usage_errors > 1:
                self._condemn_setup(launch)

    def _judge_setup(self, probe: Launch) -> None:
        if self.doubts_setup and not probe.cause and probe.kind in ("usage_error", "error"):
            self._condemn_setup(probe)
        self.doubts_setup = False

    def _condemn_setup(self, launch: Launch) -> None:
        self.fatal = (
            f"the set-up is wrong: claude said “{launch.reason}”. Mend that (see CLAUDE and"
            " PERMISSIONS in away.env, and the model column), then delete STOP to go on"
        )

    def _on_paused(self, event: JournalLine) -> None:
        self.rows[event["row"]].kept = event["kept"]

    def _on_checked(self, event: JournalLine) -> None:
        known = {name: event[name] for name in event.keys() & Checked._fields}
        if "missing" in known:
            known["missing"] = Missing(*known["missing"])
        check = self.last_check = Checked(**known, ended_at=event["t"])
        if check.purpose == "set-up":
            self.set_up_for[check.lane] = check.commit if check.passed else ""
        if check.missing and check.purpose in ("check", "suite", "baseline suite"):
            self.missing[check.missing.what] = check
        elif check.passed:
            self.missing = {k: v for k, v in self.missing.items() if v.command != check.command}
        if check.row:
            self.rows[check.row].checks.append(check)
            self.rows[check.row].had_trial |= check.purpose == "trial"
        elif check.purpose == "baseline suite":
            self.baseline = check
        elif check.purpose == "final suite":
            self.final_suite = check

    def _on_review_wanted(self, event: JournalLine) -> None:
        self.rows[event["row"]].candidate = event["commit"], event["base"]

    def _on_reviewed(self, event: JournalLine) -> None:
        record = self.rows[event["row"]]
        record.review, record.review_notes = event["verdict"], event["notes"]

    def _on_sent_back(self, event: JournalLine) -> None:
        record = self.rows[event["row"]]
        record.feedback, record.candidate, record.settlement = event["feedback"], None, None
        if "notes" in event:
            record.review, record.review_notes = "sent back", event["notes"]
        else:
            record.conflict_rounds += 1

    def _on_landing(self, event: JournalLine) -> None:
        self.rows[event["row"]].settlement = _settlement(event)

    def _on_settled(self, event: JournalLine) -> None:
        record = self.held.pop(event["row"])
        record.settlement = settlement = _settlement(event)
        record.settled_at = event["t"]
        record.kept = settlement.kept
        record.feedback = settlement.feedback or record.feedback
        record.default_taken |= bool(settlement.question and settlement.status == "pending")
        record.decisions += tuple(settlement.decisions)
        record.candidate = None
        if not settlement.refund:
            record.attempt_usd = record.attempt_turns = record.conflict_rounds = 0
        if settlement.status == "done":
            record.work = record.session = record.feedback = ""
        if settlement.changed_nothing:
            self.unchanged_rows.add(record.row.id)
        elif record.work or settlement.status == "done":
            self.unchanged_rows.clear()
        self._count_failure(event)

    def _on_reported(self, event: JournalLine) -> None:
        record, launch = self._record_of(event), self.launches[event["iteration"]]
        record.settlement = None
        if launch not in record.launches:
            record.launches.append(launch)

    def _on_observed(self, event: JournalLine) -> None:
        self._on_reported(event)
        record = self.rows[event["row"]]
        record.settlement, record.settled_at = _settlement(event), event["t"]
        record.kept = record.settlement.kept

    def _on_orchestrated(self, event: JournalLine) -> None:
        self.unsettled = None
        if event["progress"]:
            self.unchanged_rows.clear()
        elif event["changed_nothing"]:
            self.unchanged_rows.add(event.get("subject") or tag_of(event["iteration"]))
        self._count_failure(event)

    def _on_closing(self, event: JournalLine) -> None:
        self.closing, self.exit_status = event["reason"], event["exit_status"]

    def _on_night_ended(self, event: JournalLine) -> None:
        self.ended_at = self.ended_at or event["t"]

    def _record_of(self, event: JournalLine) -> RowState:
        row = Row(event["row"], attempts=event["attempt"], **event["cells"])
        record = self.rows[row.id] = self.rows.get(row.id) or RowState(row)
        record.row = row
        return record

    def _count_failure(self, event: JournalLine) -> None:
        if event.get("failure"):
            self.failures += 1
            self.failure_kind, self.failed_at = event["failure"], event["t"]

    def _spend(self, at: float, cost: float) -> None:
        if cost:
            self.spending.append((at, cost))
            self.spent_usd += cost


_HANDLERS = {name[4:]: each for name, each in vars(NightState).items() if name.startswith("_on_")}


def _take_in(record: RowState, launch: Launch) -> None:
    record.attempt_usd += launch.cost_usd
    record.attempt_turns += launch.turns
    record.transients += launch.kind == "transient"
    if not launch.problem:
        record.work = launch.work
    if launch.session_is_gone or launch.kind == "context":
        record.session = ""
    elif launch.has_session:
        record.session = launch.session
    if not launch.resumed or launch.session_cost_usd:
        record.session_cost_usd = launch.session_cost_usd


def _settlement(event: JournalLine) -> RowResult:
    return RowResult(**{name: event[name] for name in event.keys() & RowResult._fields})


def settings_of(ledger: NightState) -> Settings:
    known = ledger.settings
    return Settings(**{name: known[name] for name in Settings._fields if name in known})


def cells_of(row: Row) -> dict[str, Any]:
    """What a claim records of its row."""
    return {name: value for name in ASKING_COLUMNS if (value := getattr(row, name))}
