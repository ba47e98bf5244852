"""Says how many rows a night is likely to finish, from earlier nights' pace and its own."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from datetime import tzinfo
from graphlib import CycleError, TopologicalSorter
from math import inf
from typing import Any

from awayrun.account.breaker import Breaker, Call
from awayrun.account.circuit import circuit_file, read_breaker
from awayrun.account.spending import (
    WINDOW_SECONDS,
    OtherNights,
    SpendingRecord,
    night_name,
    spending_file,
)
from awayrun.config.settings import Places, Settings, account_of, engine_of
from awayrun.night.limits import LaunchGate, ignored_hold
from awayrun.night.pace import Forecast, Outlook, Pace, Rates, mean_pace, pace_of
from awayrun.night.state import NightState, Spend
from awayrun.outcomes import SHORT_WINDOW
from awayrun.ports import Clock, Files, Locks
from awayrun.queue.row import Row, is_open
from awayrun.report.accounts import is_priced
from awayrun.report.wording import counted, short_time
from awayrun.text.times import parse_moment

# History counts as this many rows at most, so that tonight's own soon outweigh it.
HISTORY_ROWS = 10
NO_FORECAST = "none yet, since no earlier row of this repository has been timed"


def read_pace(stored: Any) -> Pace | None:
    """Return the pace that JSON has stored as a list, or None if this is anything else."""
    with suppress(TypeError, ValueError, AttributeError):
        rows, agent_seconds, lane_seconds, by_account = stored
        rates = {name: Rates(*map(float, each)) for name, each in by_account.items()}
        return Pace(int(rows), float(agent_seconds), float(lane_seconds), rates)
    return None


def saved_pace(files: Files, places: Places) -> Pace | None:
    """Return the pace of the earlier nights, as arming saved it."""
    with suppress(ValueError):
        return read_pace(json.loads(files.read(places.pace) or b""))
    return None


def read_accounts(
    settings: Settings,
    state: NightState,
    circuit_path: str,
    files: Files,
    locks: Locks,
    clock: Clock,
    now: float,
) -> dict[str, tuple[Breaker, OtherNights]]:
    """Return each account's breaker as it stands at `now`, and what other nights spend of it."""
    accounts, night = {}, night_name(settings.scratch, state.started_at)
    for account in map(account_of, settings.engines):
        path = circuit_file(circuit_path, account)
        others = SpendingRecord(spending_file(path), files, locks, clock).others(night)
        accounts[account] = read_breaker(files, path, now), others
    return accounts


def forecast_of(
    settings: Settings,
    state: NightState,
    rows: Sequence[Row],
    history: Pace | None,
    accounts: Mapping[str, tuple[Breaker, OtherNights]],
    zone: tzinfo,
) -> Forecast | None:
    """Return the forecast from the breakers' time on, or None if no row has been timed."""
    now = next(iter(accounts.values()))[0].now
    earlier = [history._replace(rows=min(history.rows, HISTORY_ROWS))] if history else []
    begun = [
        sum(run.seconds if run.ended_at else now - run.started_at for run in row.launches)
        for row in state.held.values()
    ]
    if not (pace := mean_pace([*earlier, _pace_tonight(state, now, begun)])):
        return None
    fresh_at = -inf
    if settings.fresh_at:
        fresh_at = parse_moment(settings.fresh_at, state.started_at or now, zone)
    state, lacks_reading = _with_running_costs(state, pace, now), False
    gates: dict[str, LaunchGate] = {}
    for name, (breaker, others) in accounts.items():
        shut = breaker.gate(settings.model, "", ignored_hold(settings))
        if shut and shut.hold.stated:
            breaker = _with_window(breaker, 1, shut.hold.until)
        elif pace.rates.get(name, Rates()).window and not breaker.window(SHORT_WINDOW):
            # The account has reported its windows before, so the first launch will tell of one.
            lacks_reading |= not (gates or state.launches)
            breaker = _with_window(breaker, 0, now + WINDOW_SECONDS)
        gate = LaunchGate(settings, state, breaker, fresh_at, name, others, is_priced(name))
        held = gate.blocker(settings.model)
        is_lost = held and held.is_sure and settings.last_launch_at <= held.until
        # A cap that running launches have reserved opens again when they end.
        if not is_lost or (held and held.cause == "window cap"):
            gates[name] = gate
    # An account that has never been measured would count as boundless.
    gates = {name: gate for name, gate in gates.items() if name in pace.rates} or gates
    left, chain = _workable(rows, settings.max_attempts)
    if not (gates and left):
        return Forecast(0, left, now, {})
    lanes = settings.most_lanes if settings.lanes or state.permissions in ("", "sandbox") else 1
    outlook = Outlook(settings, pace, gates, left, now)
    return outlook.forecast(min(lanes, left / chain), begun)._replace(lacks_reading=lacks_reading)


def _with_running_costs(state: NightState, pace: Pace, now: float) -> NightState:
    """Return a copy of the state in which each running launch has been charged for its time."""
    charged = copy(state)
    costs = [
        Spend(now, (now - run.started_at) * pace.rates.get(run.account, Rates()).usd, run.account)
        for run in state.running.values()
    ]
    charged.spending = [*state.spending, *costs]
    charged.spent_usd += sum(cost.usd for cost in costs)
    return charged


def _with_window(breaker: Breaker, used: float, resets_at: float) -> Breaker:
    """Return a copy of the breaker that has this reading of the 5-hour window."""
    changed = Breaker(dict(breaker.state), breaker.now)
    changed.note_windows(Call("", "", breaker.now + 1), {SHORT_WINDOW: (used, resets_at)})
    return changed


def _pace_tonight(state: NightState, now: float, begun: Sequence[float]) -> Pace:
    """Return the night's pace. Rows that are under way count only if they have run long."""
    pace = pace_of(state, now)
    if not (pace.rows and pace.agent_seconds):
        return pace
    of_finished = pace.agent_seconds * (pace.rows + len(begun)) - sum(begun)
    scale = max(1, of_finished / pace.rows / pace.agent_seconds)
    return pace._replace(
        agent_seconds=pace.agent_seconds * scale, lane_seconds=pace.lane_seconds * scale
    )


def _workable(rows: Sequence[Row], max_attempts: int) -> tuple[int, int]:
    """Return how many rows can still be worked, and how many of them the longest chain has."""
    done = {row.id for row in rows if row.status == "done"}
    left = {row.id: row for row in rows if row.status == "claimed" or is_open(row, max_attempts)}
    order = TopologicalSorter({name: {*row.after} - done for name, row in left.items()})
    with suppress(CycleError):  # The rows outside a cycle can still be worked.
        order.prepare()
    count = chain = 0
    while ready := [name for name in order.get_ready() if name in left]:
        order.done(*ready)
        count, chain = count + len(ready), chain + 1
    return count, chain


def describe_forecast(
    forecast: Forecast | None, settings: Settings, now: float, zone: tzinfo
) -> str:
    if not forecast:
        return NO_FORECAST
    rows, left, until, shares, lacks_reading = forecast
    if not rows:
        return f"none of the {counted(left, 'row')} left is likely to finish" if left else ""
    count = f"about {rows} of {left} rows" if rows < left else f"all {left} rows"
    used = [
        (f"{share:.0%}" if share >= 0.01 else "under 1%")
        + (f" of {engine_of(account)}'s week" if len(settings.engines) > 1 else " of the week")
        for account, share in shares.items()
    ]
    text = f"{count if left > 1 else 'the one row'}, by about {short_time(until, now, zone)}"
    text += f", using {' and '.join(used)}" * bool(used)
    return text + ", if your 5-hour window is unused" * lacks_reading
