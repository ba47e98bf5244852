"""Turns a recorded night into a scenario, to estimate a night that would have gone another way.

The scenario is built from numbers and from words of our own. Nothing that a person or a model wrote
is copied, so it can be shared.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from math import inf
from statistics import median
from typing import Any, NamedTuple

from awayrun.account.breaker import read_hold
from awayrun.config.settings import Settings
from awayrun.night import events as journal
from awayrun.night.events import Checked
from awayrun.night.state import Launch, NightState
from awayrun.queue.row import Row
from awayrun.text.times import format_moment
from awaysim.claude.stream import MODELS
from awaysim.judging.record import NightRecord
from awaysim.memory.runner import record_of, simulate
from awaysim.replay.decisions import TOLERANCE_SECONDS, loosely
from awaysim.replay.recorded_queue import history
from awaysim.replay.recording import Recording, inputs, named_zone, settings_in, watchdogs_in
from awaysim.replay.steps import Steps
from awaysim.scenario.expect import Expect, RowExpected
from awaysim.scenario.forms import write_duration
from awaysim.scenario.model import Account, Action, Event, QueueRow, Scenario, Trouble
from awaysim.scenario.shell import START_SECONDS, file_stem

SHARED_SETTINGS = (
    *("max_turns", "budget_usd", "reserve_min", "window_cap_usd", "lease_min", "max_attempts"),
    *("no_progress_max", "fail_max", "lanes", "idle_min", "check_min", "night_cap_usd"),
    *("billing", "allow_overage", "weekly_reserve_pct", "fresh_at", "night_share_pct"),
)
KEPT_AGENTS = ("mechanical-worker", "stream-worker", "researcher")
# Limits come where they were recorded, so no window may fill by itself.
BOUNDLESS_USD = 1_000_000.0
HOUR = timedelta(hours=1)
MOMENT_SECONDS = 0.01
SPANS: dict[str, Action] = {
    "disk_full": "fill_disk",
    "queue_locked": "hold_queue_lock",
    "refusal": "switch_branch",
}


class Estimate(NamedTuple):
    record: NightRecord
    state: NightState


class Estimator:
    def __init__(self, recording: Recording, *, anonymous: bool = False) -> None:
        self._recording, self._state = recording, recording.state
        self._start = self._state.started_at // 1
        self._rows, self._edits = history(recording)
        known = [*self._rows, *(row for _, action, row in self._edits if action == "add_row")]
        ids = dict.fromkeys(row.id for row in known)
        self.ids = {id: f"Q-{n:02d}" if anonymous else id for n, id in enumerate(ids, 1)}
        self.steps = Steps(recording)
        self._claude = {
            self._key(role, row): tuple(steps)
            for (role, row), steps in self.steps.by_key().items()
            if steps and (row in self.ids or role == "closeout")
        }

    def scenario(self, changes: Mapping[str, Any]) -> Scenario:
        recording, zone = self._recording, self._zone()
        events = sorted([*_outside_events(recording), *self._row_events()], key=_time_of)
        no_ops = [
            name
            for name, record in self._state.rows.items()
            if record.result and record.result.standing == "no-op"
        ]
        inherited = (spent for event in recording.events for spent in event.get("spending", ()))
        costs = "".join(f"{at:.0f} {usd:.3f}\n" for at, usd in inherited)
        return Scenario(
            why="A recorded night, without its texts.",
            start=format_moment(self._start, named_zone(zone) or recording.zone),
            zone=zone,
            settings=self._settings(settings_in(recording.events[0])._replace(**changes)),
            gates="none" if _gates_are_off(recording) else "on",
            queue=tuple(map(self._row, self._rows)),
            files={self._file(name): "done\n" for name in no_ops},
            scratch={"costs.tsv": costs} if costs else {},
            self_claiming=recording.self_claiming,
            claude=self._claude,
            account=self._account(),
            events=tuple(self._timed(event, anchored=not changes) for event in events),
        )

    def estimate(self, changes: Mapping[str, Any]) -> Estimate:
        record, state = record_of(simulate(self.scenario(changes))), NightState()
        for event in record.events:
            state.apply(event["t"], loosely(event))
        return Estimate(record, state)

    def with_expectations(self, changes: Mapping[str, Any]) -> Scenario:
        """Return the scenario, set to expect what today's code makes of it."""
        scenario, record = self.scenario(changes), self.estimate(changes).record
        rows = {
            row.id: RowExpected(status=row.status, attempts=row.attempts) for row in record.rows
        }
        events = tuple(event for event in scenario.events if event not in record.untriggered)
        return replace(scenario, events=events, expect=Expect(rows=rows))

    def rows_that_end_otherwise(self, state: NightState) -> list[str]:
        """Return the scenario's ids of the rows that end otherwise than they did in the night."""
        return [
            alias
            for name, alias in self.ids.items()
            if _status(self._state, name) != _status(state, alias)
        ]

    def _key(self, role: str, row: str) -> str:
        name = self.ids.get(row, "")
        return {"closeout": "closeout", "review": f"review {name}"}.get(role, name)

    def _zone(self) -> str:
        zone = self._recording.zone
        if named_zone(str(zone)):
            return str(zone)
        hours = (datetime.fromtimestamp(self._start, zone).utcoffset() or timedelta()) / HOUR
        return f"Etc/GMT{-hours:+.0f}" if hours and hours.is_integer() else "UTC"

    def _settings(self, settings: Settings) -> dict[str, str]:
        texts = {"STOP_AT": write_duration(max(round(settings.stop_at - self._start), 1))}
        for name in SHARED_SETTINGS:
            if (value := getattr(settings, name)) != Settings._field_defaults[name]:
                texts[name.upper()] = value if isinstance(value, str) else f"{value:g}"
        if baseline := self._state.baseline:
            texts["SUITE"] = _lasting([baseline], "true" if baseline.passed else "false")
        if not self._state.launches and self._state.fatal:
            texts["BOOTSTRAP"] = "false"
        return texts

    def _row(self, row: Row) -> QueueRow:
        record = self._state.rows.get(row.id)
        checks = [check for check in record.checks if check.purpose == "check"] if record else []
        agent = row.agent if row.agent in KEPT_AGENTS else ""
        usual = f"grep -q done {self._file(row.id)}"
        check = _lasting(checks, usual) if row.check else ""
        family = next((name for name in MODELS if name in row.model.lower()), "unknown")
        is_leased = row.status == "claimed" and row.lease_until > self._start
        return QueueRow(
            id=self.ids[row.id],
            agent=agent,
            check=None if check == ("" if agent == "researcher" else usual) else check,
            after=tuple(self.ids[name] for name in row.after if name in self.ids),
            default="The default." if row.default else "",
            model=family if row.model else "",
            status="" if row.status == "pending" else row.status,
            attempts=str(row.attempts or ""),
            lease_until=f"{datetime.fromtimestamp(row.lease_until, self._recording.zone)}"
            if is_leased
            else "",
        )

    def _file(self, row_id: str) -> str:
        return f"{file_stem(self.ids[row_id])}.txt"

    def _row_events(self) -> Iterator[Event]:
        for at, action, row in self._edits:
            name = self.ids[row.id]
            if action == "add_row":
                yield Event(do="add_row", at=at, row=self._row(row))
            elif action == "remove_row":
                yield Event(do="remove_row", at=at, row=QueueRow(id=name))
            else:
                cells = QueueRow(id=name, status=row.status, attempts=str(row.attempts))
                yield Event(do="edit_row", at=at, row=cells)

    def _timed(self, event: Event, anchored: bool) -> Event:
        """Return the event with its time. A restart is tied to the launch before it."""
        at = _time_of(event)
        earlier = [run for run in self._state.launches.values() if run.started_at <= at]
        if anchored and earlier and event.do in ("kill", "terminate", "reboot", "start"):
            delay = round(at - earlier[-1].started_at, 2)
            line = f"iteration {earlier[-1].iteration} starting"
            return replace(event, at=None, after=line, delay=delay)
        return replace(event, at=max(round(at - self._start, 2), 0.0))

    def _account(self) -> Account:
        """Return an account whose week fills at the rate that the night's readings show."""
        runs = [run for run in self._state.launches.values() if run.role != "probe"]
        overage = tuple(
            Trouble(
                kind="limit", at=max(round(since - self._start - 1), 0), lasts=round(end - since)
            )
            for cause, _, since, end in self._state.waits
            if cause == "overage"
        )
        plan = Account(
            plan={"five_hour": BOUNDLESS_USD, "seven_day": BOUNDLESS_USD},
            overage=bool(overage),
            troubles=overage,
            api_key="settings" if any(run.api_key_source for run in runs) else None,
        )
        read = [run for run in runs if "seven_day" in run.windows and run.kind != "limit"]
        if not read:
            return plan
        (first, resets_at), (last, _) = (run.windows["seven_day"] for run in (read[0], read[-1]))
        size = _spend(read[1:]) / (last - first) if last > first else 0
        size = min(round(size), BOUNDLESS_USD) or BOUNDLESS_USD
        return replace(
            plan,
            plan={**plan.plan, "seven_day": size},
            used={"seven_day": round(min(max(first - read[0].cost_usd / size, 0), 1), 3)},
            resets={"seven_day": float(max(round(resets_at - self._start), 1))},
        )


def _gates_are_off(recording: Recording) -> bool:
    return next((edit["gates_none"] for _, edit in inputs(recording.events, "queue")), False)


def _lasting(checks: list[Checked], command: str) -> str:
    seconds = [check.ended_at - check.started_at for check in checks] or [0]
    extra = round(median(seconds) - START_SECONDS)
    return f"sleep {extra} && {command}" if extra > 0 else command


def _status(state: NightState, row_id: str) -> str:
    record = state.rows.get(row_id)
    status = record.result.status if record and record.result else ""
    return status if status in ("done", "blocked") else ""


def _spend(launches: list[Launch]) -> float:
    return sum(launch.cost_usd for launch in launches)


def _time_of(event: Event) -> float:
    return float(event.at or 0)


def _outside_events(recording: Recording) -> list[Event]:
    """Return what happened to the night from outside, with times in epoch seconds."""
    events = recording.events
    found = [*_restarts(events), *_orders(events), *_holds(recording)]
    for at, by in inputs(events, "clock"):
        jump = Event(do="suspend", lasts=round(by)) if by > 0 else Event(do="step_clock", by=by)
        found.append(replace(jump, at=at - by))
    for what, action in SPANS.items():
        changes = [*inputs(events, what), (inf, False)]
        for (at, is_on), (until, _) in pairwise(changes):
            if is_on:
                lasts = round(max(until - at, 0), 2) if until < inf else None
                found.append(Event(do=action, at=at, lasts=lasts))
    return found


def _restarts(events: Sequence[journal.JournalLine]) -> Iterator[Event]:
    """Yield the kills and starts. A watchdog is taken to have died just after its last event."""
    for earlier, life in pairwise(watchdogs_in(events)):
        at, names = life[0]["t"], {event["event"] for event in life}
        if "revived" in names:
            died_at = min(earlier[-1]["t"] + MOMENT_SECONDS, at)
            yield Event(do="kill", at=died_at, lasts=round(at - died_at + 1))
        if any(event.get("cause") == "lost" for event in life):
            yield Event(do="reboot", at=at)
        if "night_resumed" in names:
            yield Event(do="edit_scratch", at=at, files={"STOP": None})
        yield Event(do="start", at=at + MOMENT_SECONDS)


def _orders(events: Sequence[journal.JournalLine]) -> Iterator[Event]:
    yield from (Event(do="stop", at=at) for at, is_there in inputs(events, "stop") if is_there)
    for at, cause in inputs(events, "halt"):
        if cause in ("operator", "shutdown"):
            yield Event(do="stop_now" if cause == "operator" else "terminate", at=at)


def _holds(recording: Recording) -> Iterator[Event]:
    """Yield an event for each hold that the operator or a job put on the breaker, or lifted."""
    known = [run.ended_at or 0 for run in recording.state.launches.values() if run.kind == "limit"]
    was_open = False
    for at, state in inputs(recording.events, "breaker"):
        holds = [hold for hold in map(read_hold, state.get("holds", ())) if hold]
        for hold in holds:
            is_new = all(abs(hold.opened_at - other) > TOLERANCE_SECONDS for other in known)
            if is_new and hold.stated and hold.scope == "all" and hold.until > at:
                known.append(hold.opened_at)
                yield Event(do="open_breaker", at=at, lasts=round(hold.until - at))
                was_open = True
        if was_open and not holds:
            was_open = False
            yield Event(do="reset_breaker", at=at)
