"""How many lanes are worth using, the forecast, and the cap that holds in each window."""

from math import inf

import pytest

from awayrun.account.breaker import Breaker
from awayrun.night.limits import LaunchGate, window_cap
from awayrun.night.pace import Outlook, Pace, Rates, within_load
from support.breakers import OK, state_after
from support.records import HOUR, T, night_state, settings

ROW_SECONDS = 900


def breaker(used=0.0, resets_in=4 * HOUR, now=T):
    return Breaker(state_after(OK, windows={"five_hour": (used, T + resets_in)}), now)


def outlook(rows, plan_usd, used=0.0, resets_in=2 * HOUR, week_per_row=0.0, checks=0, **changes):
    """A row takes a quarter of an hour and $3, and then `checks` seconds."""
    limits, usd = settings(**changes), 3 / ROW_SECONDS
    gate = LaunchGate(limits, night_state(), breaker(used, resets_in), -inf)
    rates = Rates(usd, usd / plan_usd, week_per_row / ROW_SECONDS)
    pace = Pace(5, ROW_SECONDS, ROW_SECONDS + checks, {"": rates})
    return Outlook(limits, pace, {"": gate}, rows, T)


def lanes(rows, plan_usd, **changes):
    return outlook(rows, plan_usd, **changes).lanes(4)


@pytest.mark.parametrize(("rows", "wanted"), [(0, 1), (30, 1), (40, 2), (80, 3), (500, 4)])
def test_lanes_are_added_only_for_rows_that_would_be_left(rows, wanted):
    assert lanes(rows, plan_usd=500) == wanted


def test_lanes_are_added_only_for_quota_that_would_expire():
    assert lanes(500, plan_usd=15) == 1
    assert lanes(500, plan_usd=15, resets_in=HOUR / 2) == 3
    assert lanes(500, plan_usd=15, resets_in=HOUR / 2, used=0.8) == 1


@pytest.mark.parametrize("limit", [{"night_cap_usd": 60}, {"window_cap_usd": 20}])
def test_no_lane_is_added_for_work_that_a_cap_rules_out(limit):
    assert lanes(500, plan_usd=500, **limit) == 1


@pytest.mark.parametrize(
    ("lane_count", "checks", "begun", "hours"),
    [
        (1, 0, (), 2),
        (2, 0, (), 1),
        (2, ROW_SECONDS, (), 2),
        (1, 0, (450, 450), 1.75),
        (1, 0, (HOUR,), 1.75),  # A row that overruns saves no time for the others.
    ],
)
def test_the_forecast_says_when_a_short_queue_is_done(lane_count, checks, begun, hours):
    ahead = outlook(8, 500, week_per_row=0.01, checks=checks, lanes=lane_count)
    forecast = ahead.forecast(lane_count, begun)
    assert (forecast.rows, forecast.rows_left) == (8, 8)
    assert forecast.until == pytest.approx(T + hours * HOUR, abs=60)


def test_the_forecast_waits_for_a_window_and_gives_the_share_of_the_week():
    # The running window pays for five rows. The other three start at its reset, two hours on.
    forecast = outlook(8, 15, week_per_row=0.01, lanes=1).forecast(1)
    assert forecast.until == pytest.approx(T + 2.75 * HOUR, abs=60)
    assert (forecast.rows, forecast.week_shares) == (8, {"": 0.08})


@pytest.mark.parametrize(
    ("limit", "rows"), [({"night_cap_usd": 31}, 10), ({"week_per_row": 0.02}, 12)]
)
def test_the_forecast_stops_at_a_cap_or_at_the_nights_share(limit, rows):
    forecast = outlook(500, 500, **limit).forecast(4)
    assert (forecast.rows, forecast.rows_left) == (rows, 500)


@pytest.mark.parametrize(
    ("current", "spare_cores", "expected"),
    [(1, 7, 4), (1, 0.6, 2), (1, 0.4, 1), (3, -0.9, 3), (3, -1.1, 2), (1, -9, 1)],
)
def test_the_machines_load_bounds_the_lanes(current, spare_cores, expected):
    assert within_load(4, current, spare_cores) == expected


@pytest.mark.parametrize(
    ("resets_in", "now", "usd", "since"),
    [
        (4 * HOUR, T, inf, T + 4 * HOUR),  # It expires before the hard stop.
        (HOUR, T, 40, T + HOUR),  # A launch may run on into the next window.
        (9 * HOUR, T + 5 * HOUR, 40, T + 4 * HOUR - 1),  # The operator wakes up to it.
        (HOUR, T + 2 * HOUR, 40, T + HOUR),  # The next one has not told when it ends.
        (HOUR, T + 7 * HOUR, 40, T + 2 * HOUR),  # The readings have stopped.
        (30 * HOUR, T, 40, T - 5 * HOUR),  # No 5-hour window ends that late.
    ],
)
def test_the_default_cap_guards_only_the_waking_window(resets_in, now, usd, since):
    assert window_cap(settings(), breaker(0.5, resets_in, now))[:2] == (usd, since)


@pytest.mark.parametrize("own", [{"window_cap_usd": 40}, {"billing": "api"}, {"allow_overage": 1}])
def test_the_cap_holds_in_any_five_hours_if_it_is_set_or_money_is_at_stake(own):
    assert window_cap(settings(**own), breaker())[:2] == (40, T - 5 * HOUR)
