"""Walks a journal and asks today's rules what they would have decided at each point.

The state is folded from what was recorded: the night from the events, and the queue, the breaker
and git's answers from the inputs in each event's `seen`. Before a recorded decision is applied,
the pure functions that the watchdog calls are asked for theirs. The first mismatch ends the walk.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import inf
from typing import Any, NamedTuple

from awayrun.account.breaker import PROBE_TIMEOUT_SECONDS, Breaker
from awayrun.account.spending import OtherNights
from awayrun.engines.answers import bounded
from awayrun.engines.protocol import Reader
from awayrun.engines.registry import BY_ACCOUNT, BY_NAME
from awayrun.night import limits, plan, verdict
from awayrun.night.events import JUDGING, SECOND_LANE, Checked, JournalLine, RowResult, from_line
from awayrun.night.limits import (
    BREAKER_SETTINGS,
    ENDING_SECONDS,
    LaunchGate,
    caller_of,
    ignored_hold,
    usable_until,
)
from awayrun.night.plan import Action, End, PrepareLane, Probe, RunBaseline, Sleep, Start
from awayrun.night.run import STDERR_TAIL_BYTES
from awayrun.night.state import AWAITING_LAUNCH, Launch, NightState, RowState
from awayrun.orchestrated import waves
from awayrun.outcomes import NEARLY_FULL, SHORT_WINDOW, Cause, Outcome, RunFacts
from awayrun.text.times import parse_moment
from awaysim.replay.decisions import (
    TOLERANCE_SECONDS,
    TOLERANCE_USD,
    as_decision,
    decision,
    differing_fields,
    is_decision,
    present,
    settled,
)
from awaysim.replay.recorded_queue import RecordedQueue
from awaysim.replay.recording import Recording, inputs, is_self_claiming, settings_in, watchdogs_in
from awaysim.replay.staged import StagedRows

# While one of these inputs is on, the watchdog starts nothing new.
HOLD_UPS = ("stop", "halt", "refusal", "queue_broken", "queue_locked", "disk_full")
# These events come only after the watchdog has waited for a process.
AFTER_A_WAIT = ("ended", "interrupted", "checked", "swept", "metered")


class Difference(NamedTuple):
    recorded: JournalLine
    today: JournalLine | None  # It is None if today's code does nothing at that point.


class Comparison(NamedTuple):
    agreed: int  # The number of decisions before the first difference.
    difference: Difference | None


def compare(recording: Recording, changes: Mapping[str, Any]) -> Comparison:
    """Compare each recorded decision with today's. `changes` replaces fields of the settings."""
    agreed, state, lanes = 0, NightState(), _Lanes(recording.events)
    for events in watchdogs_in(recording.events):
        fold = _Fold(recording, events[0], changes, state, lanes)
        for index, event in enumerate(events):
            if missed := fold.advance_to(event):
                following = next(filter(is_decision, events[index:]), event)
                return Comparison(agreed, Difference(following, missed))
            if is_decision(event):
                today = fold.decide(event)
                if not _is_same(event, today):
                    return Comparison(
                        agreed, Difference(event, today and {"t": event["t"]} | today)
                    )
                agreed += 1
            fold.apply(event)
    return Comparison(agreed, None)


def _is_same(recorded: JournalLine, today: JournalLine | None) -> bool:
    return today is not None and not differing_fields(recorded, today)


class _Lanes:
    """Says whether a lane is ready, which the journal shows by what happens to the lane next."""

    def __init__(self, events: Sequence[JournalLine]) -> None:
        self._made: set[int] = set()
        self._to_come: dict[int, deque[JournalLine]] = defaultdict(deque)
        for event in events:
            if lane := _lane_of(event):
                self._to_come[lane].append(event)

    def apply(self, event: JournalLine) -> None:
        if lane := _lane_of(event):
            self._to_come[lane].popleft()
            if event["event"] == "lane_failed":
                self._made.discard(lane)
            else:
                self._made.add(lane)

    def is_ready(self, lane: int) -> bool:
        to_come = self._to_come[lane]
        return not _is_preparation(to_come[0]) if to_come else lane in self._made

    def is_used_later(self, lane: int) -> bool:
        return bool(self._to_come[lane])


def _lane_of(event: JournalLine) -> int:
    lane = 1 if event.get("role") == "orchestrate" else int(event.get("lane", 0))
    return lane if lane < SECOND_LANE else 0  # The planner never uses a row's second lane.


def _is_preparation(event: JournalLine) -> bool:
    """Return whether the event ends a step that prepares a lane for a launch."""
    if not _lane_of(event):
        return False
    if event["event"] == "checked":
        return bool(
            event["purpose"] == "trial" or (event["purpose"] == "set-up" and not event["row"])
        )
    return event["event"] in ("lane_ready", "lane_failed") and not event.get("retired")


class _Fold:
    """What one watchdog knew, from its start up to the event that was applied last."""

    def __init__(
        self,
        recording: Recording,
        start: JournalLine,
        changes: Mapping[str, Any],
        state: NightState,
        lanes: _Lanes,
    ) -> None:
        self._recording, self._state, self._lanes = recording, state, lanes
        self._recorded_settings = settings_in(start)
        self._settings = settings = self._recorded_settings._replace(**changes)
        # Release 0.1.0 did not run a failed baseline again.
        purposes = [event.get("purpose") for event in recording.events]
        self._repeats_baseline = purposes.count("baseline suite") > 1
        self._accounts = [BY_NAME[name].account for name in settings.engines]
        self._self_claiming = is_self_claiming(start)
        self._fresh_at = -inf
        if settings.fresh_at:
            began = state.started_at or start["t"]
            self._fresh_at = parse_moment(settings.fresh_at, began, recording.zone)
        self._queue = RecordedQueue(state, recording.zone, settings.lease_min * 60)
        self._breakers: dict[str, dict[str, Any]] = defaultdict(dict)  # The keys are accounts.
        self._others: dict[str, OtherNights] = defaultdict(OtherNights)
        self._hold_ups: dict[str, Any] = {}
        self._staged = StagedRows(state)
        self._checks: list[Checked] = []  # Those of the orchestrator's row that is being judged,
        self._changed: list[str] = []  # and the paths that it changed.
        self._setting_up: set[int] = set()  # These lanes are being made, or run the baseline.
        self._action: Action | None = None  # The planner's answer for the latest decision.
        self._facts = RunFacts()  # What the output said of the launch that has just ended.
        self._outcome = Outcome("killed")
        self._lease_starts: dict[int, float] = {}
        self._fresh_deadlines: dict[int, float] = {}
        self._last: JournalLine = start
        self._now: float = start["t"]
        self._awake_since = self._now

    # Folding

    def advance_to(self, event: JournalLine) -> JournalLine | None:
        """Take in the inputs before an event. Return a decision that today's code makes sooner."""
        for at, what, value in event.get("seen", ()):
            if missed := self._wait_until(at - value if what == "clock" else at, event):
                return missed
            self._take_input(at, what, value)
        return self._wait_until(event["t"], event)

    def _take_input(self, at: float, what: str, value: Any) -> None:
        if what == "queue":
            self._queue.take_edit(value)
        elif what == "breaker":
            self._breakers[value.get("account", "")] = dict(value)
            if "account" in value and isinstance(self._action, Start):
                self._action = None  # A reading before the launch may have changed the plan.
        elif what == "other nights":
            account, gone, come, at_work = value
            costs = Counter(self._others[account].costs) - Counter(map(tuple, gone))
            self._others[account] = OtherNights((*costs.elements(), *map(tuple, come)), at_work)
        elif what == "candidate" and self._self_claiming:
            self._changed = [path for _, path in value[2]]
        elif what in StagedRows.INPUTS and not self._self_claiming:
            self._staged.take_input(what, value)
        elif what == "clock":
            self._now = self._awake_since = at
            self._lease_starts = {n: since + value for n, since in self._lease_starts.items()}
        elif what in HOLD_UPS and value != "hard stop":  # Today's settings decide the hard stop.
            self._hold_ups[what] = value

    def apply(self, event: JournalLine) -> None:
        """Fold a recorded event into the state."""
        name, state = event["event"], self._state
        if name == "ended":
            self._tell_breaker(state.launches[event["iteration"]], event["t"])
            facts = self._facts  # What follows is decided from today's reading of the output.
            event = event | {"answer": bounded(facts.answer), "denials": facts.denials}
            event |= {"turns": facts.turns, "session_is_gone": facts.session_is_gone}
        elif name == "launched" and isinstance(self._action, Probe) and self._action.for_breaker:
            ignored = ignored_hold(self._settings, self._action.account)
            who = self._action.model, caller_of(self._settings), ignored
            self._breaker(self._action.account, max(self._now, event["t"])).take_probe(*who)
        elif name == "metered":
            launch = state.launches[event["iteration"]]
            call = limits.call_of(self._settings, launch)
            self._breaker(launch.account, event["t"]).note_windows(call, event["windows"])
        state.apply(event["t"], from_line(event))
        self._lanes.apply(event)
        self._queue.take_event(event)
        if name == "claimed" or _is_preparation(event) or event.get("purpose") == "baseline suite":
            self._setting_up.discard(event["lane"])
            if name != "lane_failed" and not self._lanes.is_ready(event["lane"]):
                self._setting_up.add(event["lane"])
        if name == "claimed":
            self._queue.catch_up(event["t"])
        elif name == "spawned":
            self._note_spawn(event["iteration"], event["t"])
        elif (
            name == "checked" and state.last_check and event["purpose"] in JUDGING and event["row"]
        ):
            self._checks.append(state.last_check)
            self._staged.take_check(state.last_check)
        elif name in ("reported", "observed"):
            self._checks, self._changed = [], []
        if name != "lanes_set":  # It comes in the middle of other steps.
            self._last = event
        self._now = event["t"]

    def _note_spawn(self, iteration: int, now: float) -> None:
        self._lease_starts[iteration] = now
        if now < self._fresh_at:
            stored = self._breakers[self._state.launches[iteration].account]
            known = Breaker(dict(stored), now).window("five_hour") or (0, 0)
            told = self._read_output(iteration).facts.windows.get("five_hour", (0, 0))
            ends_at = max((at for _, at in (known, told) if at <= self._fresh_at), default=0)
            self._fresh_deadlines[iteration] = usable_until(self._fresh_at, ends_at, now)

    def _breaker(self, account: str, now: float) -> Breaker:
        return Breaker(self._breakers[account], now, BREAKER_SETTINGS)

    def _tell_breaker(self, launch: Launch, now: float) -> None:
        breaker = self._breaker(launch.account, now)
        limits.tell_breaker(
            breaker, self._settings, self._state, launch, self._outcome, self._facts
        )

    # The time between two events

    def _wait_until(self, end: float, upcoming: JournalLine) -> JournalLine | None:
        """Let time pass. Return what today's code would do while the recorded watchdog waited."""
        now, name = self._now, self._last["event"]
        self._now = max(now, end)
        is_launching = name == "launched" or (name == "claimed" and not self._setting_up)
        if is_launching or upcoming["event"] == "watchdog_up":
            return None
        has_waited = upcoming["event"] in AFTER_A_WAIT
        overdue = end - TOLERANCE_SECONDS
        for launch in self._state.running.values() if has_waited else ():
            at, cause = self._deadline(launch)
            if not launch.cause and launch.identity and max(at, self._awake_since) < overdue:
                return decision("interrupted", t=at, iteration=launch.iteration, cause=cause)
        wait = self._state.wait
        asleep_until = end if has_waited else min(wait.until, end) if wait else -inf
        # In any other gap the watchdog may have been busy with git, and not asked the planner.
        is_idle = now < overdue or has_waited or name == "spawned" or _is_preparation(upcoming)
        while is_idle and now < end:
            self._catch_up(now)
            look_at = end
            if not self._state.closing and not any(self._hold_ups.values()):
                action = self._plan(now)
                if isinstance(action, Sleep):
                    look_at = min(action.until, action.look_at)
                elif isinstance(action, PrepareLane) or (
                    now < asleep_until - TOLERANCE_SECONDS and not isinstance(action, End)
                ):
                    return {"t": now, **(self._as_decision(action) or {})}
            now = min(at for at in (look_at, self._queue.renew_at, end) if at > now)
        return None

    def _catch_up(self, now: float) -> None:
        if not (self._hold_ups.get("queue_locked") or self._hold_ups.get("queue_broken")):
            self._queue.catch_up(now)

    def _deadline(self, launch: Launch) -> tuple[float, Cause]:
        """Return when a launch must be interrupted whatever it prints, and why."""
        settings = self._settings
        allowed = PROBE_TIMEOUT_SECONDS if launch.role == "probe" else settings.lease_min * 60
        # An adopted launch's lease began under an earlier watchdog, whose clock is not known.
        lease_ends = self._lease_starts.get(launch.iteration, inf) + allowed
        deadlines: list[tuple[float, Cause]] = [
            (lease_ends, "lease"),
            (settings.stop_at - ENDING_SECONDS, "hard stop"),
            (self._fresh_deadlines.get(launch.iteration, inf) - ENDING_SECONDS, "fresh window"),
        ]
        return min(deadlines)

    # Recorded decisions

    def decide(self, event: JournalLine) -> JournalLine | None:
        """Return what today's code decides where the recorded watchdog wrote this event."""
        name = event["event"]
        if name == "ended":
            return self._judge_output(event)
        if name == "interrupted":
            return self._judge_interruption(event)
        if name == "observed":
            return self._judge_orchestrated_row(event)
        gate = partial(self._gate, event.get("account", ""), event["t"])
        if event.get("role") == "closeout":
            self._action = None
            is_broken = self._state.fatal or self._state.failures >= self._settings.fail_max
            is_barred = gate().blocker(event.get("model", ""))
            return None if is_broken or is_barred else event
        if event.get("role") == "review" and self._self_claiming:
            return None if gate().blocker(event.get("model", "")) else event
        if name in ("waiting", "claimed", "launched", "closing"):
            return self._ask_planner(event)
        today = event
        if record := self._state.held.get(event["row"]):
            today = {"row": event["row"], **self._next_for_row(record, event)}
        return self._timed(today, event) if today["event"] == "checked" else today

    def _ask_planner(self, event: JournalLine) -> JournalLine | None:
        is_just_claimed = self._last["event"] == "claimed" and self._last["row"] == event.get("row")
        if is_just_claimed and isinstance(self._action, Start):
            return self._as_decision(self._action)
        if event.get("cause") == "broken queue" and self._hold_ups.get("queue_broken"):
            return event | {"until": self._settings.last_launch_at}
        if event["event"] == "claimed":  # A claim is made under the queue's lock.
            self._hold_ups["queue_locked"] = False
        self._catch_up(event["t"])
        now, under_way = event["t"], self._setting_up
        # The journal leaves two things open. Lanes with no bootstrap are made one after another,
        # so none may have been under way. A suspend may have come before, after or in mid-decision.
        readings = [(now, 0.0, under_way), (now, 0.0, set())]
        for jump in (by for at, by in inputs([event], "clock") if at == now):
            readings += [(now - jump, 0.0, under_way), (now, jump, under_way)]
        for at, jump, lanes in readings:
            self._setting_up = set(lanes)
            today = self._plan_near(at, event, jump)
            if today and _is_same(event, today) and self._fits_launch(today, event):
                return today
        self._setting_up = under_way
        return self._plan_near(now, event)

    def _fits_launch(self, today: JournalLine, event: JournalLine) -> bool:
        """Return whether a claim has the budget of the launch that was recorded after it."""
        if event["event"] != "claimed":
            return True
        launch = self._recording.state.launches.get(event["iteration"])
        if not launch or launch.row != event["row"]:
            return True
        return bool(abs(launch.budget_usd - today["budget_usd"]) <= TOLERANCE_USD)

    def _plan_near(self, now: float, event: JournalLine, jump: float = 0) -> JournalLine | None:
        """Return the planner's decision, after any wait that is within the tolerance."""
        latest = now + TOLERANCE_SECONDS
        while True:
            action = self._action = self._plan(now, jump)
            today = self._as_decision(action)
            look_at = min(action.until, action.look_at) if isinstance(action, Sleep) else inf
            if _is_same(event, today) or not now < look_at <= latest:
                return today
            now = self._now = look_at

    def _plan(self, now: float, jump: float = 0) -> Action:
        """Return the planner's next action, after starting any that no event announces.

        `jump` is how far the clock moved after the watchdog had looked for a reason to end.
        """
        settings, state, queue = self._settings, self._state, self._queue.current
        is_stopped = any(map(self._hold_ups.get, ("stop", "halt", "refusal")))
        if reason := "stopped" if is_stopped else plan.reason_to_end(settings, state, now - jump):
            return End(reason)
        while True:
            busy = list(self._busy_lanes())
            free = (1 if self._self_claiming else settings.lanes or state.lanes) - len(busy)
            if free <= 0:
                return Sleep(inf)
            action = plan.next_action(
                plan.Situation(
                    now,
                    settings,
                    state,
                    queue.rows,
                    queue.get,
                    {name: self._gate(name, now) for name in self._accounts},
                    free,
                    busy,
                    self._lanes.is_ready,
                    bool(settings.suite) and (not state.baseline or self._repeats_baseline),
                    self._self_claiming,
                )
            )
            if not isinstance(action, PrepareLane | RunBaseline):
                return action
            has_more_lanes = settings.lanes > (self._recorded_settings.lanes or state.lanes)
            if has_more_lanes and not self._lanes.is_used_later(action.lane):
                return action
            self._setting_up.add(action.lane)

    def _gate(self, account: str, now: float) -> LaunchGate:
        breaker = Breaker(dict(self._breakers[account]), now, BREAKER_SETTINGS)
        others, has_dollars = self._others[account], "budget" in BY_ACCOUNT[account].enforces
        return LaunchGate(
            self._settings, self._state, breaker, self._fresh_at, account, others, has_dollars
        )

    def _busy_lanes(self) -> Iterator[int]:
        state = self._state
        yield from self._setting_up
        yield from (row.lane for row in state.held.values() if row.stage not in AWAITING_LAUNCH)
        yield from (0 for launch in state.running.values() if launch.role == "probe")
        if state.unsettled:
            yield 1

    def _as_decision(self, action: Action) -> JournalLine | None:
        state = self._state
        if isinstance(action, Sleep):
            if not action.cause or any(True for _ in self._busy_lanes()):
                return None
            return decision("waiting", cause=action.cause, why=action.why, until=action.until)
        if isinstance(action, End):
            is_wrong = bool(self._hold_ups.get("refusal") or state.fatal)
            return decision("closing", reason=action.reason, exit_status=int(is_wrong))
        if isinstance(action, PrepareLane | RunBaseline):
            return decision("lane_ready", lane=action.lane)
        launched = decision("launched", iteration=state.iteration + 1, role="probe")
        launched |= present(model=action.model, account=action.account)
        if isinstance(action, Probe):
            return launched
        row = action.row
        launched |= {"role": action.role, "budget_usd": action.budget_usd}
        if action.role == "orchestrate":
            attempts = {
                each.id: each.attempts for each in self._queue.current.rows if each.attempts
            }
            return launched | {"attempts_before": attempts}
        launched |= {"row": row.id, "lane": action.lane}
        if row.id not in state.held:
            return launched | {"event": "claimed", "attempt": row.attempts + 1}
        session = plan.session_for(self._settings, state.held[row.id], action)
        return launched | present(resumed=bool(session))

    def _read_output(self, iteration: int) -> Reader:
        stdout, stderr = self._recording.outputs(iteration)
        reader = BY_ACCOUNT[self._state.launches[iteration].account].reader()
        reader.feed(stdout)
        reader.feed_stderr(stderr[-STDERR_TAIL_BYTES:])
        return reader

    def _judge_output(self, event: JournalLine) -> JournalLine:
        launch, settings = self._state.launches[event["iteration"]], self._settings
        reader = self._read_output(launch.iteration)
        outcome = reader.finish(event.get("exit_code"), event["t"], self._recording.zone)
        facts = reader.facts
        if BY_ACCOUNT[launch.account].names_sessions:
            # These come from a file of the engine's own, which a recording does not hold.
            facts.windows, facts.turns = event.get("windows", {}), event.get("turns", 0)
            outcome = outcome._replace(resets_at=event.get("resets_at"))
            if event.get("cause") == "overage":
                ends = [at for used, at in facts.windows.values() if used >= NEARLY_FULL]
                facts.nears_overage = True
                facts.overage_ends_at = max(
                    ends, default=facts.windows.get(SHORT_WINDOW, (0, 0))[1]
                )
        if not facts.has_result and event.get("cause") == "turns":
            outcome = Outcome("max_turns")
        elif not facts.has_result and "cause" in event:
            outcome = Outcome("killed", f"ended by the watchdog ({event['cause']})")
        elif not facts.has_result and not launch.identity:
            outcome = Outcome("transient", "it could not be started")
        outcome = limits.whose_error(launch, outcome, facts, self._state)
        self._outcome, self._facts = outcome, facts
        if facts.using_overage and self._recorded_settings.allow_overage > settings.allow_overage:
            return decision("interrupted", iteration=launch.iteration, cause="overage")
        return event | {
            **outcome._asdict(),
            "cost_usd": round(limits.cost_of(launch, facts, self._state)[0], 6),
            "api_key_source": facts.api_key_source if settings.billing == "subscription" else "",
        }

    def _judge_interruption(self, event: JournalLine) -> JournalLine | None:
        """Return the interruption if its cause holds today as well."""
        launch, cause, now = self._state.launches[event["iteration"]], event["cause"], event["t"]
        settings, recorded = self._settings, self._recorded_settings
        soon = now + TOLERANCE_SECONDS
        facts = self._read_output(launch.iteration).facts
        if cause == "idle" and settings.idle_min < recorded.idle_min:
            return None if soon < now + (recorded.idle_min - settings.idle_min) * 60 else event
        window_ends_at = facts.windows.get("five_hour", (0, 0))[1]
        is_adopted = launch.iteration not in self._lease_starts
        holds = {
            "lease": self._deadline(launch)[0] <= soon
            or (is_adopted and settings.lease_min <= recorded.lease_min),
            "hard stop": settings.stop_at - ENDING_SECONDS <= soon,
            "idle": settings.idle_min == recorded.idle_min,
            "linger": facts.has_result,
            "api key": launch.account
            or (facts.api_key_source and settings.billing == "subscription"),
            "overage": limits.pays_overage(settings, launch.account, facts) or launch.account,
            "fresh window": usable_until(self._fresh_at, window_ends_at, now) - ENDING_SECONDS
            <= soon,
            "withdrawn": launch.row and self._queue.is_lost(self._state.rows[launch.row]),
        }
        return event if holds.get(cause, True) else None

    def _next_for_row(self, record: RowState, event: JournalLine) -> JournalLine:
        """Return the next decision about a claimed row."""
        stage, is_closing = record.stage, bool(self._state.closing)
        step = as_decision(verdict.next_step(record, verdict.Evidence(self._settings)))
        if step and stage == "review_done":
            return step
        if stage == "to_review" and is_closing:
            return decision("reviewed", verdict="no verdict")
        if is_closing and (stage == "ready" or event.get("result") == "unfinished"):
            return settled(verdict.unfinished(record))
        # The watchdog looks for a withdrawal only at some steps, so it may finish a check first.
        if event.get("result") == "withdrawn" and self._queue.is_lost(record):
            return settled(verdict.withdrawn())
        if step:
            return step
        # Every further step needs git, and a row that git fails is parked with its attempt back.
        if event.get("status") == "blocked" and event.get("refund") and "missing" not in event:
            return settled(verdict.parked("git failed"))
        return (
            self._before_launch(record) if stage in AWAITING_LAUNCH else self._verify(record, event)
        )

    def _before_launch(self, record: RowState) -> JournalLine:
        if record.had_trial and (missing := record.checks[-1].missing):
            return settled(verdict.lacking(missing))
        if self._last["event"] == "lane_failed":
            return settled(RowResult("pending", "retry", "its lane is unusable", refund=True))
        role = "work" if record.stage == "ready" else "review"
        return decision("launched", iteration=self._state.iteration + 1, role=role)

    def _verify(self, record: RowState, event: JournalLine) -> JournalLine:
        baseline = self._state.baseline
        known = verdict.Evidence(
            self._settings,
            (self._settings.suite or "") if baseline and baseline.passed else "",
            flaky=self._state.flaky,
            follow_on=event.get("new_rows", ()) if waves.wave_of(record.queued) else (),
        )
        if step := self._staged.next_step(record, known):
            today = as_decision(step)
            assert today, "a staged candidate always leads to a decision"
            return today
        is_landed = record.stage == "landing" and record.result
        return settled(is_landed) if is_landed else decision("checked", purpose="check")

    def _timed(self, today: JournalLine, event: JournalLine) -> JournalLine | None:
        """Give a check its recorded result, unless today's CHECK_MIN ends it at another time."""
        if event["event"] != "checked":
            return today
        seconds = event["t"] - event["started_at"]
        allowed, was_allowed = self._settings.check_min, self._recorded_settings.check_min
        if was_allowed < allowed and was_allowed * 60 <= seconds and not event["passed"]:
            return None
        if allowed < was_allowed and allowed * 60 < seconds:
            return today | {"passed": False, "problem": f"still running after {allowed:g} min"}
        return today | {"passed": event["passed"], "problem": event["problem"]}

    def _judge_orchestrated_row(self, event: JournalLine) -> JournalLine:
        """Return how a row ends that a self-claiming orchestrator has reported on."""
        runs = {check.purpose: check.passed for check in self._checks}
        is_suite_ok = runs.get("suite", True) or not runs.get("suite before", True)
        is_in_scope = not verdict.outside_scope(self._changed, event["cells"].get("scope", ()))
        if runs.get("set-up", True) and runs.get("check", True) and is_suite_ok and is_in_scope:
            if self._last["event"] in ("sent_back", "ended"):  # Its reviewer has objected.
                return event
            return event if event["status"] != "pending" else event | {"status": "done"}
        attempt = event["attempt"]
        # Below the cap, a row is parked only if git failed or the agent rewrote its check.
        is_parked = event["status"] == "blocked" and attempt < self._recorded_settings.max_attempts
        if is_parked or attempt >= self._settings.max_attempts:
            return event | {"status": "blocked", "result": "blocked"}
        return event | {"status": "pending", "result": "retry"}
