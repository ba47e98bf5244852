"""Decides what to do next with a free lane.

`next_action` is a pure function of the `Situation`. It goes through the rows in the order in which
they should be worked, and returns the first thing that can be done: a launch, or the lane, baseline
or probe that must come before it. Failing that, it returns a sleep, or why the night ends.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from math import inf
from typing import NamedTuple

from awayrun.config.settings import Settings
from awayrun.engines.answers import Role
from awayrun.night.choices import Choice, choices_for, orchestrators_for, reviewers_for
from awayrun.night.events import Launched
from awayrun.night.limits import ENDING_SECONDS, Blocker, LaunchGate
from awayrun.night.state import AWAITING_LAUNCH, NightState, RowState
from awayrun.outcomes import OUTCOMES
from awayrun.queue.row import Lookup, Row, free_at, is_open, waits_for

REVIEW_BUDGET_USD = 5.0
REVIEW_TURNS = 40
FIRST_BACKOFF_SECONDS = 2
LONGEST_BACKOFF_SECONDS = 300
# Runs that start together race to refresh the login.
STAGGER_SECONDS = 1.0
# Paused rows keep their lanes, so rows on other models need further ones.
SPARE_LANES_PER_LANE = 3
# After a lane could not be made, the night makes do with the others for this long.
LANE_RETRY_SECONDS = 1800
# A paused row waits this long for its own account, since resuming costs less than a hand-over.
NEAR_RESET_SECONDS = 600


class Start(NamedTuple):
    role: Role
    row: Row
    lane: int
    model: str
    budget_usd: float
    capped: bool
    turns: int
    account: str = ""

    def as_event(self, iteration: int) -> Launched:
        launched = Launched(iteration, self.role, account=self.account, model=self.model)
        return launched._replace(budget_usd=self.budget_usd, capped=self.capped)


class Probe(NamedTuple):
    model: str
    for_breaker: bool = True  # Otherwise it tests the set-up after a usage error.
    account: str = ""


class PrepareLane(NamedTuple):
    lane: int


class RunBaseline(NamedTuple):
    lane: int


class Sleep(NamedTuple):
    until: float
    cause: str = ""  # It is empty when only the end of a running task can change anything.
    why: str = ""
    look_at: float = inf  # When to plan again, if that is sooner.


class End(NamedTuple):
    reason: str
    ran_dry: bool = False  # No row is left to work.


Action = Start | Probe | PrepareLane | RunBaseline | Sleep | End


class Situation(NamedTuple):
    now: float
    settings: Settings
    state: NightState
    rows: Sequence[Row]
    lookup: Lookup
    gates: Mapping[str, LaunchGate]  # By account.
    free_lanes: int
    busy_lanes: Collection[int]  # One entry for each running task; 0 if it has no lane.
    has_lane: Callable[[int], bool]
    has_suite: bool
    self_claiming: bool


def reason_to_end(settings: Settings, state: NightState, now: float) -> str:
    """Return why the night must end, among the reasons that need no look at the queue."""
    if state.fatal:
        return state.fatal
    if now >= settings.stop_at - ENDING_SECONDS:
        return "hard stop"
    if state.failures >= settings.fail_max:
        return f"{state.failures} failed iterations in a row ({state.failure_kind})"
    if len(state.unchanged_rows) >= settings.no_progress_max:
        return f"no progress: the agent changed nothing {len(state.unchanged_rows)} times in a row"
    if now >= settings.last_launch_at:
        return f"inside the {settings.reserve_min:g}-minute close-out reserve"
    return ""


def next_action(at: Situation) -> Action:
    account = at.state.awaits_cli_probe
    if account is not None and account in at.gates and not at.gates[account].blocker(""):
        probe = Probe("", for_breaker=False, account=account)
        return Sleep(inf) if 0 in at.busy_lanes else _paced(at, probe)
    blockers: list[Blocker] = []
    for row in _candidates(at, blockers):
        if not (choices := _choices(at, row)):
            why = f"{row.id} is pinned to {row.engine}, which ENGINES does not name"
            blockers.append(Blocker("engine", why, inf, why))
        for choice in choices:
            blocker = at.gates[choice.account].blocker(choice.model)
            if not blocker:
                if action := _toward_start(at, row, choice):
                    return action
            elif blocker.probe_due:
                return _paced(at, Probe(choice.model, account=choice.account))
            else:
                blockers.append(blocker)
                if _is_worth_waiting(at, row, choice, blocker):
                    break
    return _idle(at, blockers)


def _candidates(at: Situation, blockers: list[Blocker]) -> Iterator[Row]:
    """Yield paused rows, then claimable ones in order, then those that let the others go first."""
    state = at.state
    for record in state.held.values():
        if record.stage in AWAITING_LAUNCH and record.lane not in at.busy_lanes:
            yield record.queued
    yielding = []
    for row in at.rows:
        if row.status == "done" or not is_open(row, at.settings.max_attempts):
            continue
        if row.id in state.held or (row.after and waits_for(row, at.lookup)):
            continue
        known = state.rows.get(row.id)
        if free_at(row) > at.now:
            why, ending = "a live claim lapses then", f"{row.id}'s claim outlasts the night"
            blockers.append(Blocker("lease", f"no claimable row; {why}", row.lease_until, ending))
        elif known and known.result and known.result.yields:
            yielding.append((known.settled_at, known.transients, row))
        else:
            yield row
    for settled_at, transients, row in sorted(yielding):
        until = _after(settled_at, _backoff(transients + 1), at.now)
        if until <= at.now:
            yield row
        else:
            why = f"{row.id} keeps meeting errors of the service"
            blockers.append(Blocker("backoff", f"{why}, backoff", until, why))


def _choices(at: Situation, row: Row) -> list[Choice]:
    """Return who may work or review the row. One whose session can be resumed comes first."""
    if at.self_claiming:
        return orchestrators_for(at.settings, row.kind.is_mechanical)
    if not (record := at.state.held.get(row.id)):
        return choices_for(at.settings, row, row.attempts + 1)
    if record.stage == "to_review":
        return reviewers_for(at.settings, row, record.last_work.account)
    choices = choices_for(at.settings, row, row.attempts)
    return sorted(choices, key=lambda choice: not _resumes(record, choice))


def _resumes(record: RowState, choice: Choice) -> bool:
    return bool(record.session) and record.stage == "ready" and choice == record.session_on


def _is_worth_waiting(at: Situation, row: Row, choice: Choice, blocker: Blocker) -> bool:
    soon = min(at.now + NEAR_RESET_SECONDS, at.settings.last_launch_at)
    if not (blocker.is_sure and blocker.until < soon and (record := at.state.held.get(row.id))):
        return False
    return bool(record.attempt_turns) and _resumes(record, choice)


def _toward_start(at: Situation, row: Row, choice: Choice) -> Action | None:
    """Return the launch or what must come before it, or None if there is no lane for it."""
    record = at.state.rows.get(row.id)
    lane = record.lane if record and record.is_held else _free_lane(at, record)
    if not lane:
        return None
    if not at.has_lane(lane):
        return PrepareLane(lane)
    if at.has_suite and not at.state.baseline:
        return Sleep(inf) if at.busy_lanes else RunBaseline(lane)
    settings = at.settings
    role: Role = "orchestrate" if at.self_claiming else "work"
    budget, turns = settings.budget_usd, settings.max_turns
    if record and record.stage == "to_review":
        role, budget, turns = "review", min(budget, REVIEW_BUDGET_USD), min(turns, REVIEW_TURNS)
    elif record:
        budget, turns = max(budget - record.attempt_usd, 0.01), max(turns - record.attempt_turns, 1)
    # The money is shared out, so that the first lane to start does not starve the rest.
    gate = at.gates[choice.account]
    # Near a cap it leaves some for the busy lanes too, whose next rows would otherwise wait.
    granted = gate.grant(budget, max(1, at.free_lanes) + len(at.busy_lanes) * gate.is_near_a_cap)
    capped = 0 < granted < budget
    start = Start(role, row, lane, choice.model, granted, capped, turns, choice.account)
    return _paced(at, start)


def _free_lane(at: Situation, record: RowState | None) -> int:
    state = at.state
    taken = {*at.busy_lanes, *state.retired_lanes, *[held.lane for held in state.held.values()]}
    lanes: Sequence[int] = range(1, most_lanes(at.settings, state) + 1)
    if at.now < state.lane_failed_at + LANE_RETRY_SECONDS:
        lanes = state.spare_lanes
    if record and record.lane in lanes and record.lane not in taken:
        return record.lane
    return next((lane for lane in lanes if lane not in taken), 0)


def session_for(settings: Settings, record: RowState, start: Start) -> str:
    """Return the session to resume. A later model of MODELS does better in a fresh one."""
    account, model = record.session_on
    is_same = account == start.account and (model == start.model or not settings.models)
    return record.session if start.role == "work" and is_same else ""


def most_lanes(settings: Settings, state: NightState) -> int:
    return settings.most_lanes * (1 + SPARE_LANES_PER_LANE) + len(state.retired_lanes)


def _paced(at: Situation, action: Action) -> Action:
    """Return the action, or a short sleep if the last launch failed or has only just started."""
    state = at.state
    if state.failures:
        until = _after(state.failed_at, _backoff(state.failures), at.now)
        if until > at.now and OUTCOMES[state.failure_kind].wait == "backoff":
            return Sleep(until, "backoff", f"{state.failure_kind}, backoff")
    if state.running:
        latest = max([launch.started_at for launch in state.running.values()])
        if (until := _after(latest, STAGGER_SECONDS, at.now)) > at.now:
            return Sleep(until, "stagger", "staggering starts")
    return action


def _backoff(count: int) -> float:
    return float(min(FIRST_BACKOFF_SECONDS * 2 ** min(count - 1, 16), LONGEST_BACKOFF_SECONDS))


def _after(moment: float, seconds: float, now: float) -> float:
    """Return the end of a short delay. A clock that was set back does not stretch it."""
    return moment + seconds if moment <= now + 1 else now


def _idle(at: Situation, blockers: list[Blocker]) -> Action:
    if not blockers:
        return Sleep(inf) if at.busy_lanes else End(_nothing_left(at.rows), ran_dry=True)
    first = min(blockers, key=lambda blocker: blocker.until)
    if first.until >= at.settings.last_launch_at and not at.busy_lanes:
        return End(first.ending)
    look_at = min(blocker.look_at for blocker in blockers)
    return Sleep(first.until, first.cause, first.why, look_at)


def _nothing_left(rows: Sequence[Row]) -> str:
    count = Counter([row.status for row in rows])
    waiting = f", waiting {count['pending']}" if count["pending"] else ""
    tally = f"done {count['done']}, blocked {count['blocked']}, claimed {count['claimed']}"
    return f"queue empty ({tally}{waiting})"
