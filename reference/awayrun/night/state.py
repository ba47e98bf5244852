"""The state of a night, folded from its journal.

`NightState.apply` takes the events in order. The watchdog, `away status`, the report and a replay
all get their picture of the night this way, so a restarted watchdog knows what the last one knew.
A claimed row moves through the stages of `MOVES`, and any other move is a bug that raises.
"""

from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import Any, Literal, NamedTuple

from awayrun.config.settings import Settings, tag_of
from awayrun.engines.answers import Answer, Role, read_answer
from awayrun.night import events
from awayrun.night.events import (
    JUDGING,
    NAMES,
    Checked,
    Event,
    Request,
    RowResult,
    SendBackReason,
    Standing,
)
from awayrun.outcomes import OUTCOMES, ROWS_OWN_CAUSES, Cause, Effect, Kind
from awayrun.queue.row import ANSWERED, ASKING_COLUMNS, Row

Stage = Literal[
    "free", "ready", "working", "agent_done", "to_review", "reviewing", "review_done", "landing"
]
# For each event, the stages that it may leave and where each one leads.
MOVES: dict[str, dict[Stage, Stage]] = {
    "claimed": {"free": "ready"},
    "resubmitted": {"ready": "agent_done"},
    "launched": {"ready": "working", "to_review": "reviewing"},
    "ended": {"working": "agent_done", "reviewing": "review_done"},
    "paused": {"agent_done": "ready", "review_done": "to_review"},
    "review_wanted": {"agent_done": "to_review", "landing": "to_review"},
    "reviewed": {"review_done": "agent_done", "to_review": "agent_done"},
    "sent_back": {"agent_done": "ready", "review_done": "ready", "landing": "ready"},
    "landing": {"agent_done": "landing", "landing": "landing"},
    "settled": dict.fromkeys(
        ("ready", "agent_done", "to_review", "review_done", "landing"), "free"
    ),
}
AWAITING_LAUNCH: tuple[Stage, ...] = ("ready", "to_review")
# Waits for these causes are renewed often, and journalled once.
POLLED_CAUSES = ("queue lock", "disk", "other nights")


class Launch:
    """One run of an agent. Its `Launched` and `Ended` events set the fields of the same names."""

    iteration: int
    role: Role
    started_at: float
    row = ""
    lane = 0
    session = ""
    resumed = False
    account = ""
    model = ""
    budget_usd = 0.0
    max_turns = 0
    takes_over = False
    capped = False
    tip = ""
    open_rows: Mapping[str, Sequence[Any]] = {}
    done_rows: Sequence[str] = ()
    attempts_before: Mapping[str, int] = {}

    identity = ""
    elapsed = inf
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
    named_session = ""
    session_is_gone = False
    session_is_spoilt = False
    blames_setup = False
    api_key_source = ""
    answer = Answer()
    text = ""
    activity = ""
    tokens = 0
    denials: Sequence[str] = ()
    refused: Sequence[str] = ()
    windows: Mapping[str, Sequence[float]] = {}
    work = ""
    problem = ""
    checks: tuple[Checked, ...] = ()  # Those that judged its work.

    @property
    def tag(self) -> str:
        return tag_of(self.iteration)

    @property
    def summary(self) -> str:
        return self.answer.summary or self.text

    @property
    def effect(self) -> Effect:
        return OUTCOMES[self.kind]

    @property
    def pause_reason(self) -> str:
        """Return why the launch was cut short through no fault of its row, or nothing."""
        if self.effect.row == "check":
            return ""
        if self.effect.row == "pause":
            return self.reason or self.kind
        if self.cause not in ROWS_OWN_CAUSES:
            return f"interrupted ({self.cause})"
        if self.kind == "budget" and self.capped and self.cost_usd:
            return "cut short to stay within a cap"
        if self.session_is_gone and self.resumed:
            return "its session is gone, so it starts a fresh one"
        # A new session that is spoilt before it has cost anything would be so every time.
        if self.session_is_spoilt and (self.resumed or self.cost_usd or self.tokens):
            return f"its session is spoilt, so it starts a fresh one: {self.reason}"
        return self.reason if self.blames_setup else ""


class Wait(NamedTuple):
    cause: str
    why: str
    started_at: float
    until: float  # This is the planned end while the wait lasts, and the real one afterwards.

    def cut_at(self, moment: float) -> "Wait":
        return self._replace(
            until=moment if self.cause in POLLED_CAUSES else min(self.until, moment)
        )


class Spend(NamedTuple):
    at: float  # When the cost was complete.
    usd: float
    account: str = ""


class AccountUse:
    """What the night has used of one account."""

    seconds = 0.0  # Its finished launches ran for this long,
    usd = 0.0  # and cost this much.
    read_at = -inf  # When the latest reading came.
    fatal = ""  # Why it cannot be used any more.

    def __init__(self) -> None:
        # These are the rows and words of the unknown errors since it last served a launch.
        self.errors: list[tuple[str, str]] = []
        # Each has the seconds that its agents had run by then, and the account's windows.
        self.readings: list[tuple[float, Mapping[str, Sequence[float]]]] = []


class RowState:
    """What the journal knows of one row, across all its claims."""

    stage: Stage = "free"
    gates_none = False
    step = 0  # Where a project's wave stood at the claim.
    lane = 0
    session = ""  # It can be resumed only in `lane`,
    session_on = "", ""  # and it belongs to this account and model.
    session_cost_usd = 0.0
    work = ""  # The commit that holds all that the row has changed so far.
    kept = ""
    feedback = ""
    transients = 0
    default_taken = False
    had_trial = False  # Its check has been tried since its claim.
    decisions: tuple[Sequence[str], ...] = ()
    attempts = 0  # A claim for the operator's request is not one.
    attempt_usd = 0.0
    attempt_turns = 0
    conflict_rounds = 0
    refusals: tuple[SendBackReason, ...] = ()  # Why it has gone back since it was last parked.
    request: Request = ""  # What the operator has asked for with this claim.
    is_check_named = False  # The check in `queued` is its agent's, since the queue gave none.
    review = ""  # The latest verdict. New work voids it, unless it was an objection.
    objections = 0
    doubts: Sequence[str] = ()  # What its latest reviewer was told could not be proved.
    settled_as: Standing = "unfinished"  # Its standing before any demotion.
    demotion = ""  # Why it lost that standing after it had landed,
    broken_by: Sequence[str] = ()  # and what is to blame.
    confirmed_at = ""  # The tip on which its check last ran after it had landed.
    review_notes = ""
    candidate: tuple[str, str] | None = None  # A commit that has passed, and its base.
    result: RowResult | None = None  # While the row is landing, this is the one that will follow.
    settled_at = 0.0

    def __init__(self, queued: Row) -> None:
        self.queued = queued  # As the queue had it at the claim, with that claim counted.
        self.tags: list[str] = []
        self.launches: list[Launch] = []
        self.checks: list[Checked] = []
        self._no_launch = Launch()
        self._no_launch.iteration, self._no_launch.kind = 0, "ok"

    @property
    def id(self) -> str:
        return self.queued.id

    @property
    def is_held(self) -> bool:
        return self.stage != "free"

    @property
    def is_proved(self) -> bool:
        """Return whether it has landed with a standing that rests on its check."""
        is_settled = bool(self.result and not self.is_held and self.queued.check)
        return is_settled and self.settled_as in ("verified", "reviewed")

    @property
    def last_work(self) -> Launch:
        """Return the latest launch that was not a review.

        Work that an earlier night kept has had none tonight, and gets a blank one.
        """
        for launch in reversed(self.launches):
            if launch.role != "review":
                return launch
        return self._no_launch

    @property
    def check_at_arming(self) -> Checked | None:
        """Return the row's check as it ran on the night's first commit."""
        return next((each for each in self.checks if each.purpose == "check at arming"), None)

    @property
    def cost_usd(self) -> float:
        return sum(launch.cost_usd for launch in self.launches)

    def move(self, event: str) -> None:
        if self.stage not in MOVES[event]:
            raise ValueError(f"a row that is {self.stage} cannot be {event}")
        self.stage = MOVES[event][self.stage]

    def void_review(self) -> None:
        """Forget a verdict on earlier work, since an approval covers only the diff it read."""
        if self.review != "sent back":
            self.review = self.review_notes = ""

    def take_in(self, launch: Launch) -> None:
        """Take over what a finished launch of work spent, and the work and session that it left."""
        self.attempt_usd += launch.cost_usd
        self.attempt_turns += launch.turns
        self.transients += launch.kind == "transient"
        self.void_review()
        if not launch.problem:
            self.work = launch.work
        is_unusable = launch.session_is_gone or launch.session_is_spoilt
        if is_unusable or launch.effect.session == "dropped":
            self.session = ""
        elif launch.has_session:
            self.session, self.session_on = launch.session, (launch.account, launch.model)
        is_new = not launch.resumed and launch.account == self.session_on[0]
        if is_new or launch.session_cost_usd:
            self.session_cost_usd = launch.session_cost_usd


class NightState:
    started_at = 0.0
    updated_at = 0.0
    branch = ""
    base = ""  # The night's first commit.
    permissions = ""
    is_up = False  # A watchdog has started and has not exited cleanly.
    iteration = 0  # The number of the latest launch.
    spent_usd = 0.0
    done_rows = 0  # This many rows have been done at a cost in dollars,
    done_usd = 0.0  # and this is their cost.
    wait: Wait | None = None
    failures = 0  # The streak of failed launches.
    failure_kind: Kind = "error"
    failed_at = 0.0
    usage_errors = 0  # The streak of launches whose command line the agent refused.
    awaits_cli_probe: str | None = None  # The account on which a usage error awaits its probe.
    fatal = ""  # Why the night cannot go on.
    lanes = 1  # With LANES=auto, this many are in use.
    check_seconds = 0.0  # The rows' checks have taken this long in all.
    lane_failed_at = -inf  # When a lane last could not be made.
    unsettled: Launch | None = None  # An orchestrator's launch whose rows are not yet judged.
    last_check: Checked | None = None
    baseline: Checked | None = None
    is_baseline_due = True  # It has not run, or has failed only once.
    final_suite: Checked | None = None
    closeout: Launch | None = None
    closing = ""  # Why the night ends. It is set when the close-out starts.
    ran_dry = False
    exit_status = 0
    ended_at: float | None = None

    def __init__(self) -> None:
        self.settings: dict[str, Any] = {}  # As they were at the latest start.
        self.rows: dict[str, RowState] = {}
        self.held: dict[str, RowState] = {}  # The rows that are claimed now.
        self.launches: dict[int, Launch] = {}
        self.running: dict[int, Launch] = {}
        self.spending: list[Spend] = []
        self.accounts: dict[str, AccountUse] = {}
        self.waits: list[Wait] = []  # Those that are over.
        self.crashes: list[tuple[float, float]] = []  # Each is the last event, and the revival.
        self.unchanged_rows: set[str] = set()  # The streak of rows that changed nothing.
        self.retired_lanes: set[int] = set()
        self.spare_lanes: list[int] = []  # Those that were left when one could not be made.
        self.used_lanes: set[int] = set()  # A launch has had these since they were made.
        # The commit that each lane was last set up for, unless `base`. It is empty after a failure.
        self.set_up_for: dict[int, str] = {}
        self.missing: dict[str, Checked] = {}  # Each thing that is lacking, and what showed it.
        # Each command that both failed and passed on one commit, with the tests that failed.
        self.flaky: dict[str, Sequence[str]] = {}
        self.longest_check = 0.0  # In seconds.
        self._last_runs: dict[tuple[str, str, str], Checked] = {}

    def apply(self, at: float, event: Event) -> None:
        """Fold in one event. The method `_on_<name>` handles the event of that name."""
        if self.wait:
            self.waits.append(self.wait.cut_at(at))
            self.wait = None
        if handler := _HANDLERS.get(NAMES[type(event)]):
            handler(self, at, event)
        self.updated_at = at

    def agent_seconds(self, account: str, now: float) -> float:
        """Return for how long the night's agents have run on an account."""
        running = [each for each in self.running.values() if each.account == account]
        return self.accounts[account].seconds + sum(max(0, now - r.started_at) for r in running)

    def _on_watchdog_up(self, at: float, event: events.WatchdogUp) -> None:
        if self.is_up:
            self.crashes.append((self.updated_at, at))
        self.is_up = True
        self.started_at = self.started_at or at
        self.branch, self.base = self.branch or event.branch, self.base or event.base
        self.settings, self.permissions = event.settings, event.permissions
        self.lane_failed_at = -inf

    def _on_watchdog_exit(self, at: float, event: events.WatchdogExit) -> None:
        self.is_up = False

    def _on_inherited(self, at: float, event: events.Inherited) -> None:
        self.iteration = event.iteration
        for when, usd in event.spending:
            self._spend(Spend(when, usd))

    def _on_night_resumed(self, at: float, event: events.NightResumed) -> None:
        self.failures = self.usage_errors = self.exit_status = 0
        self.fatal = self.closing = ""
        self.ended_at = self.closeout = self.final_suite = None
        self.awaits_cli_probe, self.ran_dry = None, False
        self.unchanged_rows.clear()
        for use in self.accounts.values():
            use.fatal = ""

    def _on_waiting(self, at: float, event: events.Waiting) -> None:
        self.wait = Wait(event.cause, event.why, at, event.until)

    def _on_closing(self, at: float, event: events.Closing) -> None:
        self.closing, self.exit_status = event.reason, event.exit_status
        self.ran_dry = bool(event.ran_dry)

    def _on_night_ended(self, at: float, event: events.NightEnded) -> None:
        self.ended_at = self.ended_at or at

    def _on_lane_ready(self, at: float, event: events.LaneReady) -> None:
        self.used_lanes.discard(event.lane)
        self.set_up_for.pop(event.lane, None)

    def _on_lanes_set(self, at: float, event: events.LanesSet) -> None:
        self.lanes = event.lanes

    def _on_lane_failed(self, at: float, event: events.LaneFailed) -> None:
        if event.retired:
            self.retired_lanes.add(event.lane)
        elif event.others:
            self.spare_lanes, self.lane_failed_at = event.others, at
        else:
            self.fatal = f"no lane could be made: {event.problem}"

    def _on_launched(self, at: float, event: events.Launched) -> None:
        launch = Launch()
        vars(launch).update(event._asdict(), started_at=at)
        if launch.row:
            row = self._move(launch.row, event)
            row.launches.append(launch)
            row.tags += [launch.tag] * row.is_held
        elif launch.role == "orchestrate":
            self.unsettled = launch
        elif launch.role == "closeout":
            self.closeout = launch
        self.iteration = launch.iteration
        if launch.account not in self.accounts:
            self.accounts[launch.account] = AccountUse()
        self.used_lanes.add(launch.lane or 1)  # An orchestrator's rows are checked in the first.
        self.launches[launch.iteration] = self.running[launch.iteration] = launch

    def _on_spawned(self, at: float, event: events.Spawned) -> None:
        launch = self.launches[event.iteration]
        launch.identity = event.identity
        launch.elapsed = inf if event.elapsed is None else event.elapsed

    def _on_interrupted(self, at: float, event: events.Interrupted) -> None:
        self.launches[event.iteration].cause = event.cause

    def _on_metered(self, at: float, event: events.Metered | events.Ended) -> None:
        account = self.launches[event.iteration].account
        use = self.accounts[account]
        use.readings.append((self.agent_seconds(account, at), event.windows))
        use.read_at = at

    def _on_ended(self, at: float, event: events.Ended) -> None:
        if event.windows:
            self._on_metered(at, event)
        launch = self.running.pop(event.iteration)
        read = {"answer": read_answer(event.answer), "cause": event.cause or launch.cause}
        vars(launch).update(event._asdict(), ended_at=at, **read)
        launch.session = launch.named_session or launch.session
        self._charge_account(at, launch, event.cost_by)
        if launch.role == "probe":
            if self.awaits_cli_probe == launch.account:
                if not launch.cause and launch.kind in ("usage_error", "error"):
                    self._blame_setup(launch)
                self.awaits_cli_probe = None
        elif launch.role in ("work", "orchestrate"):
            self._count_ending(launch)
        if launch.row:
            row = self._move(launch.row, event)
            if launch.role == "work":
                row.take_in(launch)

    def _on_claimed(self, at: float, event: events.Claimed) -> None:
        row = self.held[event.row] = self._row_of(event)
        row.move("claimed")
        row.tags.append(tag_of(event.iteration))
        row.gates_none, row.step, row.work = event.gates_none, event.step, row.work or event.work
        row.result, row.had_trial, row.confirmed_at, row.demotion = None, False, "", ""
        row.request, row.is_check_named = event.request, False
        if row.lane != event.lane:
            row.lane, row.session = event.lane, ""  # Its session speaks of the other lane's paths.

    def _on_resubmitted(self, at: float, event: events.Resubmitted) -> None:
        row = self._move(event.row, event)
        row.request, row.last_work.checks = event.request, ()

    def _on_check_named(self, at: float, event: events.CheckNamed) -> None:
        row = self.rows[event.row]
        row.queued, row.is_check_named = row.queued._replace(check=event.command), True

    def _on_paused(self, at: float, event: events.Paused) -> None:
        self._move(event.row, event).kept = event.kept

    def _on_checked(self, at: float, event: Checked) -> None:
        check = self.last_check = event._replace(ended_at=at)
        if check.purpose == "set-up":
            self.set_up_for[check.lane] = check.commit if check.passed else ""
        elif not check.missing and check.purpose != "hook":
            self._look_for_flake(check)
        if check.purpose == "check":
            self.longest_check = max(self.longest_check, at - check.started_at)
        if check.missing and check.purpose in ("check", "suite", "baseline suite"):
            self.missing[check.missing.what] = check
        elif check.passed and self.missing:
            self.missing = {k: v for k, v in self.missing.items() if v.command != check.command}
        if check.row:
            row = self.rows[check.row]
            row.checks.append(check)
            self.check_seconds += max(0, at - check.started_at) * (check.purpose in JUDGING)
            row.had_trial |= check.purpose == "trial"
            if check.purpose in JUDGING:
                row.last_work.checks += (check,)
        elif check.purpose == "baseline suite":
            self.is_baseline_due = not (check.passed or check.missing or self.baseline)
            self.baseline = check
        elif check.purpose == "final suite":
            self.final_suite = check

    def _on_review_wanted(self, at: float, event: events.ReviewWanted) -> None:
        row = self._move(event.row, event)
        row.candidate, row.doubts, row.result = (event.commit, event.base), event.doubts, None

    def _on_reviewed(self, at: float, event: events.Reviewed) -> None:
        row = self._move(event.row, event)
        row.review, row.review_notes = event.verdict, event.notes

    def _on_sent_back(self, at: float, event: events.SentBack) -> None:
        row = self._move(event.row, event)
        row.feedback, row.candidate, row.result = event.feedback, None, None
        if event.refusal:
            row.refusals += (event.refusal,)
        elif event.notes is None:
            row.conflict_rounds += 1
        else:
            row.review, row.review_notes = "sent back", event.notes
            row.objections += 1

    def _on_landing(self, at: float, event: events.Landing) -> None:
        self._move(event.row, event).result = event.result

    def _on_settled(self, at: float, event: events.Settled) -> None:
        row, result = self._move(event.row, event), event.result
        del self.held[event.row]
        row.result, row.settled_at, row.kept, row.candidate = result, at, result.kept, None
        row.settled_as = result.standing
        row.feedback = result.feedback or row.feedback
        row.default_taken |= bool(result.question and result.status == "pending")
        row.decisions += tuple(result.decisions)
        if not result.refund:
            row.attempt_usd = row.attempt_turns = row.conflict_rounds = 0
        if result.status == "blocked":
            row.objections, row.refusals = 0, ()  # The operator's answer gives it a fresh start.
        if result.status == "done":
            row.work = row.session = row.feedback = ""
            usd = row.cost_usd
            self.done_rows, self.done_usd = self.done_rows + bool(usd), self.done_usd + usd
        if result.changed_nothing:
            self.unchanged_rows.add(row.id)
        elif row.work or result.status == "done":
            self.unchanged_rows.clear()
        self._count_failure(at, result.failure)

    def _on_confirmed(self, at: float, event: events.Confirmed) -> None:
        standing = self.rows[event.row].settled_as
        self._on_demoted(at, events.Demoted(event.row, standing, "", event.commit))

    def _on_demoted(self, at: float, event: events.Demoted) -> None:
        row = self.rows[event.row]
        assert row.result
        row.result, row.confirmed_at = row.result._replace(standing=event.standing), event.commit
        row.demotion, row.broken_by = event.why, event.by

    def _on_reported(self, at: float, event: events.Reported | events.Observed) -> None:
        row, launch = self._row_of(event), self.launches[event.iteration]
        row.result = None
        if launch not in row.launches:
            row.void_review()
            row.launches.append(launch)

    def _on_observed(self, at: float, event: events.Observed) -> None:
        self._on_reported(at, event)
        row = self.rows[event.row]
        row.result, row.settled_at, row.kept = event.result, at, event.result.kept
        row.settled_as = event.result.standing

    def _on_orchestrated(self, at: float, event: events.Orchestrated) -> None:
        self.unsettled = None
        if event.progress:
            self.unchanged_rows.clear()
        elif event.changed_nothing:
            self.unchanged_rows.add(event.subject)
        self._count_failure(at, event.failure)

    def _move(self, row_id: str, event: Event) -> RowState:
        row = self.rows[row_id]
        # An orchestrator's rows are reviewed without being claimed, so they have no stages.
        if row.is_held or not self.unsettled:
            row.move(NAMES[type(event)])
        return row

    def _look_for_flake(self, check: Checked) -> None:
        row = self.rows.get(check.row) if "suite" not in check.purpose else None
        key = check.command, row.queued.expect if row else "", check.content or check.commit
        earlier, self._last_runs[key] = self._last_runs.get(key), check
        if earlier and earlier.passed != check.passed:
            names = (*self.flaky.get(check.command, ()), *earlier.failing, *check.failing)
            self.flaky[check.command] = tuple(dict.fromkeys(names))

    def _row_of(self, event: events.Claimed | events.Reported | events.Observed) -> RowState:
        queued = Row(event.row, attempts=event.attempt, **event.cells)
        row = self.rows[event.row] = self.rows.get(event.row) or RowState(queued)
        row.queued = queued
        if not (isinstance(event, events.Claimed) and event.request):
            row.attempts = event.attempt
        return row

    def _charge_account(
        self, at: float, launch: Launch, cost_by: Sequence[tuple[float, float]]
    ) -> None:
        """Add a launch to its account's use, and note what it has shown to be wrong there."""
        use, dated = self.accounts[launch.account], 0.0
        use.seconds, use.usd = use.seconds + launch.seconds, use.usd + launch.cost_usd
        for when, so_far in (*cost_by, (at, launch.cost_usd)):
            part = min(so_far, launch.cost_usd) - dated
            self._spend(Spend(when, part, launch.account))
            dated += part
        if launch.effect.breaker == "served":
            use.errors.clear()
        elif launch.kind == "error" and launch.row and not launch.pause_reason:
            use.errors.append((launch.row, launch.reason))
        if launch.api_key_source and not launch.account:
            self._give_up(
                launch,
                f"claude used an API key ({launch.api_key_source}) under BILLING=subscription;"
                " remove it from claude's settings, or set BILLING=api and NIGHT_CAP_USD",
            )
        elif launch.api_key_source:
            cause = f"{launch.account} would be paid by {launch.api_key_source}"
            self._give_up(launch, f"{cause}; log it in with a subscription")
        elif launch.blames_setup:
            self._blame_setup(launch)

    def _count_ending(self, launch: Launch) -> None:
        if launch.effect.streak == "cleared":
            self.failures = 0
        if launch.kind != "usage_error":
            self.usage_errors = 0
        elif not launch.pause_reason:
            self.usage_errors += 1
            self.awaits_cli_probe = launch.account
            if self.usage_errors > 1:
                self._blame_setup(launch)

    def _blame_setup(self, launch: Launch) -> None:
        name = launch.account or "claude"
        self._give_up(
            launch,
            f"the set-up is wrong: {name} said “{launch.reason}”. Mend that (see {name.upper()} and"
            " PERMISSIONS in away.env, and the model column), then delete STOP to go on",
        )

    def _give_up(self, launch: Launch, why: str) -> None:
        """Launch nothing more on this account, and end the night if it was the last one."""
        self.accounts[launch.account].fatal = why
        if sum(bool(use.fatal) for use in self.accounts.values()) >= self._engine_count:
            self.fatal = why

    @property
    def _engine_count(self) -> int:
        return len(self.settings.get("engines", ())) or 1

    def _count_failure(self, at: float, kind: Kind | Literal[""]) -> None:
        if kind:
            self.failures, self.failure_kind, self.failed_at = self.failures + 1, kind, at

    def _spend(self, spend: Spend) -> None:
        if spend.usd:
            self.spending.append(spend)
            self.spent_usd += spend.usd


_HANDLERS = {name[4:]: each for name, each in vars(NightState).items() if name.startswith("_on_")}


def settings_of(state: NightState) -> Settings:
    """Return the settings with which the latest watchdog started."""
    known = state.settings
    return Settings(**{name: known[name] for name in Settings._fields if name in known})


def unconfirmed(rows: Sequence[RowState], has_moved: Callable[[str], object]) -> list[RowState]:
    """Return the rows whose check has not run on a commit that the branch still stands at."""
    tips = {row.confirmed_at for row in rows} - {""}
    current = {tip for tip in tips if not has_moved(tip)}
    return [row for row in rows if row.confirmed_at not in current]


def cells_of(row: Row) -> dict[str, Any]:
    """Return the cells that say what a row asks for, as a claim records them."""
    return {name: value for name in ASKING_COLUMNS if (value := getattr(row, name))}


def is_ours(row: Row | None, record: RowState) -> bool:
    """Return whether the queue's row is the watchdog's to write, and not the operator's."""
    if row is None:
        return False
    if row.status == "claimed" and row.claimed_by in record.tags:
        return True
    if row.item != record.queued.item:
        return False
    # A claim was journalled and not written, or an editor has saved an old copy of the queue.
    outdated = row.status in ("pending", "claimed") and row.attempts < record.queued.attempts
    if record.is_held:
        return outdated or row.status == "pending"
    landed = record.result is not None and record.result.status == "done"
    # Writing `done` clears the tag, so whoever reopened this row had not seen it done.
    outdated |= row.status == "pending" and row.claimed_by in record.tags
    return landed and outdated and not row.evidence.startswith(ANSWERED)
