"""Forecasts how much of the queue a night can work, and so how many lanes are worth using.

Everything is measured in *agent seconds*: the time for which agents run. A `Pace` says how many of
them a row takes, and how fast they use up each account's quota. Each limit is then a `Schedule` of
periods, and the work that some lanes can do is what the tightest schedule allows.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from math import ceil, inf
from typing import NamedTuple

from awayrun.account.spending import WINDOW_SECONDS
from awayrun.config.settings import DEFAULT_WINDOW_CAP_USD, Settings
from awayrun.night.limits import LaunchGate, is_same_window
from awayrun.night.state import NightState
from awayrun.outcomes import SHORT_WINDOW, WEEKLY_WINDOW
from awayrun.queue.row import Row, is_open

# Utilization comes in whole percents, so a smaller rise says little about its rate.
LEAST_RISE = 0.02
# The machine must have this much of a core to spare for a new lane, and loses one beyond the other.
LEAST_SPARE_CORES, MOST_MISSING_CORES = 0.5, 1.0
FORECAST_STEP_SECONDS = 60

# Each period has its length in seconds, and the agent seconds that it allows.
Schedule = Sequence[tuple[float, float]]


class Rates(NamedTuple):
    """What one agent second uses of an account. A rate is 0 if it is not known."""

    usd: float = 0
    window: float = 0  # This is a share of the 5-hour window.
    week: float = 0


class Pace(NamedTuple):
    rows: int  # This many rows were measured to their end.
    agent_seconds: float  # For one row, with its retries and reviews.
    lane_seconds: float  # The same, with its checks.
    rates: Mapping[str, Rates]  # By account.


class Forecast(NamedTuple):
    rows: int  # This many rows are likely to finish,
    rows_left: int  # of this many.
    until: float
    week_shares: Mapping[str, float]  # What that takes of each account whose rate is known.
    lacks_reading: bool = False  # A 5-hour window that nothing has read is taken to be unused.


def rows_left(settings: Settings, rows: Sequence[Row]) -> int:
    """Return how many rows are being worked or may yet be."""
    return sum(row.status == "claimed" or is_open(row, settings.max_attempts) for row in rows)


def pace_of(state: NightState, now: float) -> Pace:
    """Return the night's pace. Rows that are under way count with the time that they have had."""
    results = (row.result for row in state.rows.values() if row.launches and not row.is_held)
    finished = sum(result.status in ("done", "blocked") for result in results if result)
    begun = max(1, finished + len(state.held))
    seconds = {account: state.agent_seconds(account, now) for account in state.accounts}
    total = sum(seconds.values())
    rates = {account: _rates(state, account) for account in seconds}
    return Pace(finished, total / begun, (total + state.check_seconds) / begun, rates)


def _rates(state: NightState, account: str) -> Rates:
    use = state.accounts[account]
    rates = []
    for name in (SHORT_WINDOW, WEEKLY_WINDOW):
        read = [(seconds, *windows[name]) for seconds, windows in use.readings if name in windows]
        steps = [(a, b) for a, b in pairwise(read) if is_same_window(a[2], b[2])]
        rise, seconds = (sum(b[part] - a[part] for a, b in steps) for part in (1, 0))
        rates.append(rise / seconds if seconds > 0 and round(rise, 6) >= LEAST_RISE else 0)
    return Rates(use.usd / use.seconds if use.seconds else 0, *rates)


def mean_pace(paces: Sequence[Pace]) -> Pace | None:
    """Return the pace over several nights, or None if none of them has finished a row."""
    if not (paces := [pace for pace in paces if pace.rows and pace.agent_seconds]):
        return None

    def mean(values: Sequence[tuple[int, float]]) -> float:
        known = [(rows, value) for rows, value in values if value]
        return sum(rows * value for rows, value in known) / (sum(rows for rows, _ in known) or 1)

    def rates(account: str) -> Rates:
        each = [(pace.rows, pace.rates[account]) for pace in paces if account in pace.rates]
        return Rates(*(mean([(rows, it[part]) for rows, it in each]) for part in range(3)))

    return Pace(
        sum(pace.rows for pace in paces),
        mean([(pace.rows, pace.agent_seconds) for pace in paces]),
        mean([(pace.rows, pace.lane_seconds) for pace in paces]),
        {account: rates(account) for pace in paces for account in pace.rates},
    )


class Outlook:
    """The work that is left, against the time and the quota that are."""

    def __init__(
        self, settings: Settings, pace: Pace, gates: Mapping[str, LaunchGate], rows: int, now: float
    ) -> None:
        self._settings, self._pace, self._gates, self._now = settings, pace, gates, now
        self._rows, self._need = rows, rows * pace.agent_seconds
        self._duty = pace.agent_seconds / pace.lane_seconds if pace.lane_seconds else 1
        # A row that starts at the last moment runs on into the time that is kept for closing out.
        self._until = settings.last_launch_at + min(
            pace.lane_seconds / 2, settings.reserve_min * 60
        )
        self._seconds = (self._until - now) * (now < settings.last_launch_at)
        self._limits = [list(self._schedules(account)) for account in gates]

    def lanes(self, most: int) -> int:
        """Return the fewest lanes that do as much of the queue as `most` would."""
        row, seconds = self._pace.agent_seconds, self._seconds
        if not (row and seconds):
            return 1
        best = self._work(most, seconds)
        enough = next(n for n in range(1, most + 1) if self._work(n, seconds) >= best - row / 2)
        # More lanes than spend the running window would only wait for its reset.
        first = [windows[0] for windows, *_ in self._limits]
        to_spend = sum(allowed / length for length, allowed in first) / self._duty
        # The last of the quota goes to finishing a few rows, and not to starting many.
        affordable = min(self._quota(inf, seconds) / row, most)
        return max(1, min(enough, ceil(min(to_spend, most)), int(affordable)))

    def forecast(self, lanes: float, begun: Sequence[float] = ()) -> Forecast:
        """Return what at most so many lanes will do. `begun` has each held row's agent seconds."""
        row, seconds = self._pace.agent_seconds, self._seconds
        head_start = sum(min(each, row) for each in begun)
        needed = max(self._need - head_start, 0)
        work = min(self._work(lanes, seconds), needed)
        rows = self._rows if work == needed else int((work + head_start) / row)
        if not self._settings.lanes:  # `auto` goes up and down, and so averages a fraction.
            tenths = (n / 10 for n in range(10, int(lanes * 10)))
            lanes = next((n for n in tenths if self._work(n, seconds) >= work - row / 2), lanes)
            work = min(work, self._work(lanes, seconds))
        low, high = 0.0, seconds
        while high - low > FORECAST_STEP_SECONDS:
            middle = (low + high) / 2
            low, high = (low, middle) if self._work(lanes, middle) >= work else (middle, high)
        shares = {}
        for account, limits in zip(self._gates, self._limits, strict=True):
            part = min(work, *(_allowed(each, lanes * self._duty, high) for each in limits))
            work -= part
            if part > 0 and (rate := self._pace.rates.get(account, Rates()).week):
                shares[account] = round(part * rate, 4)
        return Forecast(rows, self._rows, self._now + high, shares)

    def _work(self, lanes: float, seconds: float) -> float:
        speed = lanes * self._duty
        return min(self._need, speed * seconds, self._quota(speed, seconds))

    def _quota(self, speed: float, seconds: float) -> float:
        return sum(min(_allowed(each, speed, seconds) for each in it) for it in self._limits)

    def _schedules(self, account: str) -> Iterator[Schedule]:
        """Yield an account's limits, its 5-hour windows first. Other nights get equal parts."""
        settings, gate, seconds = self._settings, self._gates[account], self._seconds
        rates, parts = self._pace.rates.get(account, Rates()), 1 + gate.others.at_work
        if not rates.window:  # Until an account has shown its size, it is taken to be like another.
            rates = rates._replace(
                window=max([0, *(it.window for it in self._pace.rates.values())])
            )
        # The readings also rise with what the other nights spend.
        per_window, per_week = (rate * gate.own_part * parts for rate in rates[1:])
        yield list(self._windows(gate, per_window, rates.usd * parts))
        week_left, resets_at = gate.week_left()
        until_reset = min(resets_at - self._now, seconds)
        fresh_week = min(settings.night_share_pct or 100, 100 - settings.weekly_reserve_pct) / 100
        yield [(until_reset, _buys(week_left, per_week)), (inf, _buys(fresh_week, per_week))]
        yield [(inf, _buys(gate.night_left, rates.usd))]
        if gate.cap.is_sliding:
            cap, (whole, rest) = gate.cap.usd, divmod(seconds, WINDOW_SECONDS)
            left = cap - gate.spent_since(self._now + rest - WINDOW_SECONDS)
            periods = [(rest, left), *[(WINDOW_SECONDS, cap)] * int(whole)]
            yield [(length, _buys(usd, rates.usd * parts)) for length, usd in periods]

    def _windows(self, gate: LaunchGate, rate: float, usd: float) -> Iterator[tuple[float, float]]:
        settings, start = self._settings, self._now
        used, end = gate.window(SHORT_WINDOW) or (0, start + WINDOW_SECONDS)
        while start == self._now or start < settings.last_launch_at:
            allowed = _buys(1 - used, 0 if gate.may_pay_overage else rate)
            is_default_cap = settings.window_cap_usd is None and not gate.cap.is_sliding
            if end > settings.stop_at and is_default_cap:
                left = DEFAULT_WINDOW_CAP_USD - gate.spent_since(end - WINDOW_SECONDS)
                allowed = min(allowed, _buys(left, usd))
            is_barred = start < gate.fresh_at < end
            yield max(min(end, self._until) - start, 1), 0 if is_barred else allowed
            start, end, used = end, end + WINDOW_SECONDS, 0


def _buys(amount: float, rate: float) -> float:
    return 0 if amount <= 0 else amount / rate if rate else inf


def _allowed(schedule: Schedule, speed: float, seconds: float) -> float:
    """Return the agent seconds that fit into the first `seconds` of a schedule at this speed."""
    total = 0.0
    for length, allowed in schedule:
        if (length := min(length, seconds)) > 0:
            total += min(allowed, speed * length)
        seconds -= length
    return total


def within_load(wanted: int, current: int, spare_cores: float) -> int:
    """Return the number of lanes to use next, given the cores that the machine has to spare."""
    if spare_cores < -MOST_MISSING_CORES:
        return max(1, min(wanted, current - 1))
    return min(wanted, current + max(0, int(spare_cores + 1 - LEAST_SPARE_CORES)))
