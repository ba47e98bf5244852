"""The state of a night, as a fold of its journal."""

from math import inf
from typing import Any

from awayrun.core.claude.answers import read_answer
from awayrun.core.config.places import tag_of
from awayrun.core.config.settings import Settings
from awayrun.core.journal.events import Event
from awayrun.core.journal.records import Check, Launch, Missing, RowRecord, Settlement, Wait
from awayrun.core.journal.stages import MOVES, move
from awayrun.core.queue.row import ASKING_COLUMNS, Row

CLEARS_FAILURES = ("ok", "limit", "max_turns", "context")
# The handlers of the others find or make the row's record first.
_PLAIN_MOVES = MOVES.keys() - {"claimed", "ended"}


class Ledger:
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

    last_check: Check | None = None
    baseline: Check | None = None
    final_suite: Check | None = None
    closeout: Launch | None = None
    closing = ""  # The reason, from the start of the close-out on.
    exit_status = 0
    ended_at: float | None = None

    def __init__(self) -> None:
        self.settings: dict[str, Any] = {}  # As at the latest start.
        self.rows: dict[str, RowRecord] = {}
        self.held: dict[str, RowRecord] = {}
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
            str, Check
        ] = {}  # By what the environment lacks: the check that showed it.
        self.used_lanes: set[int] = set()  # By a launch, since they were made.

    def apply(self, event: Event) -> None:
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

    def _on_watchdog_up(self, event: Event) -> None:
        if self.is_up:
            self.crashes.append((self.updated_at, event["t"]))
        self.is_up = True
        self.started_at = self.started_at or event["t"]
        self.branch = self.branch or event["branch"]
        self.base = self.base or event["base"]
        self.settings = event["settings"]
        self.permissions = event["permissions"]
        self.lane_failed_at = -inf

    def _on_watchdog_exit(self, event: Event) -> None:
        self.is_up = False

    def _on_inherited(self, event: Event) -> None:
        self.iteration = event["iteration"]
        for at, cost in event["spending"]:
            self._spend(at, cost)

    def _on_night_resumed(self, event: Event) -> None:
        self.failures = self.usage_errors = self.exit_status = 0
        self.fatal = self.closing = ""
        self.ended_at = self.closeout = self.final_suite = None
        self.doubts_setup = False
        self.unchanged_rows.clear()

    def _on_waiting(self, event: Event) -> None:
        self.wait = Wait(event["cause"], event["why"], event["t"], event["until"])

    def _on_lane_ready(self, event: Event) -> None:
        self.used_lanes.discard(event["lane"])
        self.set_up_for.pop(event["lane"], None)

    def _on_lane_failed(self, event: Event) -> None:
        if event["retired"]:
            self.retired_lanes.add(event["lane"])
        elif event["others"]:
            self.spare_lanes, self.lane_failed_at = event["others"], event["t"]
        else:
            self.fatal = f"no lane could be made: {event['problem']}"

    def _on_claimed(self, event: Event) -> None:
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

    def _on_launched(self, event: Event) -> None:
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

    def _on_spawned(self, event: Event) -> None:
        launch = self.launches[event["iteration"]]
        launch.identity, launch.elapsed = event["identity"], event.get("elapsed", inf)

    def _on_interrupted(self, event: Event) -> None:
        self.launches[event["iteration"]].cause = event["cause"]

    def _on_ended(self, event: Event) -> None:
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

    def _on_paused(self, event: Event) -> None:
        self.rows[event["row"]].kept = event["kept"]

    def _on_checked(self, event: Event) -> None:
        known = {name: event[name] for name in event.keys() & Check._fields}
        if "missing" in known:
            known["missing"] = Missing(*known["missing"])
        check = self.last_check = Check(**known, ended_at=event["t"])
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

    def _on_review_wanted(self, event: Event) -> None:
        self.rows[event["row"]].candidate = event["commit"], event["base"]

    def _on_reviewed(self, event: Event) -> None:
        record = self.rows[event["row"]]
        record.review, record.review_notes = event["verdict"], event["notes"]

    def _on_sent_back(self, event: Event) -> None:
        record = self.rows[event["row"]]
        record.feedback, record.candidate, record.settlement = event["feedback"], None, None
        if "notes" in event:
            record.review, record.review_notes = "sent back", event["notes"]
        else:
            record.conflict_rounds += 1

    def _on_landing(self, event: Event) -> None:
        self.rows[event["row"]].settlement = _settlement(event)

    def _on_settled(self, event: Event) -> None:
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

    def _on_reported(self, event: Event) -> None:
        record, launch = self._record_of(event), self.launches[event["iteration"]]
        record.settlement = None
        if launch not in record.launches:
            record.launches.append(launch)

    def _on_observed(self, event: Event) -> None:
        self._on_reported(event)
        record = self.rows[event["row"]]
        record.settlement, record.settled_at = _settlement(event), event["t"]
        record.kept = record.settlement.kept

    def _on_orchestrated(self, event: Event) -> None:
        self.unsettled = None
        if event["progress"]:
            self.unchanged_rows.clear()
        elif event["changed_nothing"]:
            self.unchanged_rows.add(event.get("subject") or tag_of(event["iteration"]))
        self._count_failure(event)

    def _on_closing(self, event: Event) -> None:
        self.closing, self.exit_status = event["reason"], event["exit_status"]

    def _on_night_ended(self, event: Event) -> None:
        self.ended_at = self.ended_at or event["t"]

    def _record_of(self, event: Event) -> RowRecord:
        row = Row(event["row"], attempts=event["attempt"], **event["cells"])
        record = self.rows[row.id] = self.rows.get(row.id) or RowRecord(row)
        record.row = row
        return record

    def _count_failure(self, event: Event) -> None:
        if event.get("failure"):
            self.failures += 1
            self.failure_kind, self.failed_at = event["failure"], event["t"]

    def _spend(self, at: float, cost: float) -> None:
        if cost:
            self.spending.append((at, cost))
            self.spent_usd += cost


_HANDLERS = {name[4:]: each for name, each in vars(Ledger).items() if name.startswith("_on_")}


def _take_in(record: RowRecord, launch: Launch) -> None:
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


def _settlement(event: Event) -> Settlement:
    return Settlement(**{name: event[name] for name in event.keys() & Settlement._fields})


def settings_of(ledger: Ledger) -> Settings:
    known = ledger.settings
    return Settings(**{name: known[name] for name in Settings._fields if name in known})


def cells_of(row: Row) -> dict[str, Any]:
    """What a claim records of its row."""
    return {name: value for name in ASKING_COLUMNS if (value := getattr(row, name))}
