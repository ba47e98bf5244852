"""Lays a night out against time: its lanes, waits and crashes, with spend and utilization."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, tzinfo
from itertools import accumulate
from math import ceil
from typing import Literal, NamedTuple

from awayrun.night.events import SECOND_LANE, Checked
from awayrun.night.state import Launch, NightState, RowState, Wait, settings_of
from awayrun.outcomes import SHORT_WINDOW, WEEKLY_WINDOW
from awayrun.report.accounts import AccountSummary, accounts_of, by_engine
from awayrun.report.checks import deciding_run, describe_run
from awayrun.report.contents import describe_launch, has_crashed, has_estimates, waits_of
from awayrun.report.wording import dollars, plain, time_of_day, window_name
from awayrun.text.times import duration

BarKind = Literal["done", "work", "failed", "parked", "check", "limit", "wait", "silent"]
MarkKind = Literal["limit hit", "crash"]
Point = tuple[float, float]  # A time and a value.

LEGEND: dict[BarKind | MarkKind, str] = {
    "done": "row done",
    "work": "work in hand",
    "failed": "failed attempt",
    "parked": "parked",
    "check": "check or review",
    "limit hit": "limit hit",
    "limit": "limit wait",
    "wait": "other wait",
    "crash": "crash",
    "silent": "watchdog not heard",
}

LONGEST_PROBE_GAP_SECONDS = 60  # A probe does not break a wait in two.
MAX_LABEL_CHARS = 24
MAX_DETAIL_CHARS = 200
SHOWN_WINDOWS = (SHORT_WINDOW, WEEKLY_WINDOW)
DAY_SECONDS = 86_400
SHORTEST_AXIS_SECONDS = 5
TICK_STEPS_SECONDS = (
    *(1, 5, 15, 30),
    *(minutes * 60 for minutes in (1, 2, 5, 10, 15, 30)),
    *(hours * 3600 for hours in (1, 2, 3, 6, 12)),
)


class Bar(NamedTuple):
    kind: BarKind
    start: float
    end: float
    label: str  # Like every text here, it is one printable line.
    detail: str
    is_beside: bool = False  # It ran in the lane's second folder, while the agent worked.


class Mark(NamedTuple):
    kind: MarkKind
    at: float
    detail: str


class Track(NamedTuple):
    name: str
    bars: Sequence[Bar]
    marks: Sequence[Mark] = ()
    curves: Sequence["Curve"] = ()  # An account's windows are drawn below its track.


class Curve(NamedTuple):
    name: str
    points: Sequence[Point]  # Each value holds until the next.
    is_money: bool = False  # Other values are shares, from 0 to 1.
    is_estimated: bool = False

    @property
    def last(self) -> str:
        value = self.points[-1][1]
        return "~" * self.is_estimated + (dollars(value) if self.is_money else f"{value:.0%}")


class Timeline(NamedTuple):
    title: str
    start: float
    end: float
    zone: tzinfo
    tracks: Sequence[Track]
    curves: Sequence[Curve]
    notes: Sequence[str] = ()


def timeline_of(state: NightState, zone: tzinfo, title: str = "", now: float = 0) -> Timeline:
    """Return the night's timeline, which reaches up to `now` if the night is under way."""
    end = state.ended_at or max(now, state.updated_at)
    tracks = [*_lanes(state, end), _waits(state, end), _crashes(state, zone)]
    curves, notes, accounts = [_spend(state)], [], accounts_of(state, ())
    if any(each.account for each in accounts):
        tracks += [_account(each, end) for each in accounts]
        notes = by_engine((each, each.share(settings_of(state))) for each in accounts)
    else:
        curves += _windows([*state.launches.values()], end)
    return Timeline(
        plain(title),
        state.started_at,
        end,
        zone,
        [track for track in tracks if track.bars],
        [curve for curve in curves if curve.points],
        notes,
    )


def _account(account: AccountSummary, end: float) -> Track:
    """Return when an account worked, and when its breaker held it after a launch."""
    bars, runs = [], account.launches
    served = [run.started_at for run in runs if run.effect.breaker == "served"]
    for run in runs:
        until = run.ended_at or end
        if run.role != "probe":
            bars.append(
                _bar("work", run.started_at, until, "", f"{run.row} {describe_launch(run)}")
            )
        if run.role != "probe" and run.effect.breaker not in ("", None, "served"):
            back = min([end, run.resets_at or end, *(at for at in served if at >= until)])
            kind: BarKind = "limit" if run.kind == "limit" else "wait"
            bars.append(_bar(kind, until, back, "", f"its breaker was open: {run.reason}"))
    return Track(account.engine, bars, (), _windows(runs, end))


def _lanes(state: NightState, end: float) -> list[Track]:
    bars: dict[int, list[Bar]] = defaultdict(list)
    marks: dict[int, list[Mark]] = defaultdict(list)
    # An orchestrator's launch names no row, but the row that it finished names the launch.
    records = {run.iteration: record for record in state.rows.values() for run in record.launches}
    for launch in state.launches.values():
        if launch.role == "probe":
            continue
        lane, until = launch.lane or 1, launch.ended_at or end
        record = records.get(launch.iteration)
        name = record.id if record else launch.tag
        label = name if launch.role in ("work", "orchestrate") else launch.role
        detail = f"{launch.row} {describe_launch(launch)}"
        bars[lane].append(_bar(_kind_of(record, launch), launch.started_at, until, label, detail))
        if launch.kind == "limit" or has_crashed(launch):
            kind: MarkKind = "limit hit" if launch.kind == "limit" else "crash"
            marks[lane].append(Mark(kind, until, bars[lane][-1].detail))
    checks = [check for record in state.rows.values() for check in record.checks]
    for check in filter(None, (state.baseline, *checks, state.final_suite)):
        bars[check.lane % SECOND_LANE].append(_check_bar(check))
    return [Track(f"lane {lane}", bars[lane], marks[lane]) for lane in sorted(bars)]


def _kind_of(record: RowState | None, launch: Launch) -> BarKind:
    if launch.role in ("review", "closeout"):
        return "check"
    if has_crashed(launch) or (launch.kind == "budget" and not launch.capped):
        return "failed"
    if not record or launch.ended_at is None:
        return "work"
    result = None if record.is_held else record.result
    has_landed = bool(result and result.landed) and launch is record.last_work
    if (run := deciding_run(launch, record.id, has_landed)) and not run.passed:
        return "failed"
    if has_landed and result and result.standing == "broken":
        return "failed"
    status = result.status if result else ""
    if launch is not record.last_work:
        return "work"
    return "done" if status == "done" else "parked" if status == "blocked" else "work"


def _check_bar(check: Checked) -> Bar:
    bar = _bar("check", check.started_at, check.ended_at, "", f"{check.row} {describe_run(check)}")
    return bar._replace(is_beside=check.lane > SECOND_LANE)


def _waits(state: NightState, end: float) -> Track:
    joined: list[Wait] = []
    for wait in waits_of(state, end):
        goes_on = joined and wait.started_at - joined[-1].until <= LONGEST_PROBE_GAP_SECONDS
        if goes_on and joined[-1].cause == wait.cause:
            joined[-1] = joined[-1]._replace(until=wait.until)
        else:
            joined.append(wait)
    bars = []
    for cause, why, start, until in joined:
        kind: BarKind = "limit" if cause == "limit" else "wait"
        lasted = duration(until - start)
        bars.append(_bar(kind, start, until, f"{cause}, {lasted}", f"{why}: {lasted}"))
    return Track("waits", bars)


def _crashes(state: NightState, zone: tzinfo) -> Track:
    bars, marks = [], []
    for heard, revived in state.crashes:
        times = f"last heard {time_of_day(heard, zone)}, revived {time_of_day(revived, zone)}"
        bars.append(_bar("silent", heard, revived, "", f"the watchdog died: {times}"))
        marks.append(Mark("crash", revived, bars[-1].detail))
    return Track("crashes", bars, marks)


def _bar(kind: BarKind, start: float, end: float, label: str, detail: str) -> Bar:
    # The wall clock may have been set back in between.
    end = max(start, end)
    return Bar(kind, start, end, plain(label, MAX_LABEL_CHARS), plain(detail, MAX_DETAIL_CHARS))


def _spend(state: NightState) -> Curve:
    spending = sorted(state.spending)
    totals = accumulate(each.usd for each in spending)
    points = list(zip((each.at for each in spending), totals, strict=True))
    from_zero = [(points[0][0], 0), *points] if points else []
    return Curve("spend", from_zero, is_money=True, is_estimated=has_estimates(state))


def _windows(launches: Sequence[Launch], end: float) -> list[Curve]:
    curves = (_utilization(launches, name, end) for name in SHOWN_WINDOWS)
    return [curve for curve in curves if curve.points]


def _utilization(launches: Sequence[Launch], name: str, end: float) -> Curve:
    readings = sorted(
        (launch.ended_at, *launch.windows[name])
        for launch in launches
        if launch.ended_at and name in launch.windows
    )
    points: list[Point] = []
    for index, (at, used, resets_at) in enumerate(readings, 1):
        points.append((at, used))
        if at < resets_at < (readings[index][0] if index < len(readings) else end):
            points.append((resets_at, 0))
    return Curve(window_name(name), points)


def legend_of(nights: Sequence[Timeline]) -> dict[BarKind | MarkKind, str]:
    tracks = [track for night in nights for track in night.tracks]
    used = {bar.kind for track in tracks for bar in track.bars}
    marked = {mark.kind for track in tracks for mark in track.marks}
    return {kind: words for kind, words in LEGEND.items() if kind in used or kind in marked}


class Axis:
    """An axis is one scale for several nights. Different days line up by their time of day."""

    def __init__(self, nights: Sequence[Timeline]) -> None:
        self._first = nights[0]
        self._start = min(night.start - self._shift(night) for night in nights)
        end = max(night.end - self._shift(night) for night in nights)
        self._seconds = max(end - self._start, SHORTEST_AXIS_SECONDS)
        spends = (curve for night in nights for curve in night.curves if curve.is_money)
        self._most_usd = max((curve.points[-1][1] for curve in spends), default=0) or 1

    def across(self, night: Timeline, at: float) -> float:
        """Return how far along the time axis `at` lies, from 0 to 1."""
        return min(1, max(0, (at - self._shift(night) - self._start) / self._seconds))

    def height(self, curve: Curve, value: float) -> float:
        """Return how high the value lies, from 0 to 1."""
        return min(1, max(0, value / self._most_usd if curve.is_money else value))

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Return how far across each round local time lies, with its label."""
        least = self._seconds / most
        days = ceil(least / DAY_SECONDS) * DAY_SECONDS
        step = next((step for step in TICK_STEPS_SECONDS if step >= least), days)
        form = "%H:%M:%S" if step < 60 else "%H:%M" if step < DAY_SECONDS else "%m-%d"
        zone = self._first.zone
        offset = datetime.fromtimestamp(self._start, zone).utcoffset()
        first = self._start + -(self._start + (offset.total_seconds() if offset else 0)) % step
        times = range(round(first), int(self._start + self._seconds) + 1, step)
        return [
            (self.across(self._first, at), datetime.fromtimestamp(at, zone).strftime(form))
            for at in times
        ]

    def _shift(self, night: Timeline) -> float:
        return round((night.start - self._first.start) / DAY_SECONDS) * DAY_SECONDS
