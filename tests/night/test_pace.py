"""How many lanes are worth using, and the cap that holds in each window."""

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


def lanes(rows, plan_usd, used=0.0, resets_in=2 * HOUR, **changes):
    """A row takes a quarter of an hour and $3."""
    limits, usd = settings(**changes), 3 / ROW_SECONDS
    gate = LaunchGate(limits, night_state(), breaker(used, resets_in), -inf)
    pace = Pace(5, ROW_SECONDS, ROW_SECONDS, {"": Rates(usd, usd / plan_usd)})
    return Outlook(limits, pace, {"": gate}, rows, T).lanes(4)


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
        (9 * HOUR, T + 5 * HOUR, 40, T + 4 * HOUR),  # The operator wakes up to it.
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
