from math import inf

import pytest

from awayrun.account.breaker import Breaker
from awayrun.night.limits import Blocker, LaunchGate, caller_of, tell_breaker, usable_until
from awayrun.night.state import Spend
from awayrun.outcomes import Outcome, RunFacts
from support.breakers import OK, limit, state_after
from support.records import HOUR, T, launch, night_state, settings


def blocker(state=None, now=T, spent=0, fresh=inf, model="", **changes):
    night = night_state(spending=[Spend(T, spent)], spent_usd=spent)
    return LaunchGate(settings(**changes), night, Breaker(state or {}, now), fresh).blocker(model)


def test_the_last_dollar_under_the_night_cap_may_be_spent():
    reached = "night cap reached ($10)"
    assert blocker(spent=9, night_cap_usd=10) is None
    assert blocker(spent=9.01, night_cap_usd=10) == Blocker("night cap", reached, inf, reached)


def test_the_window_cap_is_waited_out_while_the_night_cap_has_room():
    assert blocker(spent=40, night_cap_usd=41) == Blocker(
        "window cap",
        "window cap: $40 per 5 h spent",
        T + 5 * HOUR,
        "window cap reached ($40 per 5 h) until after the hard stop",
    )


@pytest.mark.parametrize(
    ("used", "reserve", "stops"),
    [(0.9, 10, False), (0.901, 10, True), (0.93, 7, False), (1.2, 0, False)],
)
def test_the_weekly_reserve_is_kept(used, reserve, stops):
    state = state_after(OK, windows={"seven_day": (used, T + 99)})
    why = "weekly reserve: 90% of the week is used, and 10% is kept for you"
    expected = Blocker("weekly reserve", why, T + 99, why) if stops else None
    assert blocker(state, weekly_reserve_pct=reserve) == expected
    assert blocker(state, now=T + 99, weekly_reserve_pct=100) is None


def test_a_stated_reset_is_the_end_of_the_wait_and_is_probed_on_the_way():
    state = state_after(limit(T + 2 * HOUR))
    assert blocker(state) == Blocker(
        "limit",
        "usage limit, stated reset",
        T + 2 * HOUR,
        "usage limit resets after the hard stop",
        look_at=T + 1800,
    )
    assert [blocker(state, T + wait).probe_due for wait in (1799, 1800)] == [False, True]


def test_without_a_stated_reset_the_wait_is_for_the_next_probe():
    assert blocker(state_after(limit())) == Blocker(
        "limit",
        "usage limit, next probe",
        T + 300,
        "usage limit lasted to the end of the night",
        look_at=T + 300,
        is_sure=False,
    )


def test_no_probe_is_sent_while_the_operators_own_cap_is_reached():
    found = blocker(state_after(limit(T + 6 * HOUR)), T + HOUR, spent=40)
    assert (found.cause, found.probe_due, found.look_at) == ("limit", False, inf)


def test_overage_stops_the_night_unless_it_is_allowed():
    state = {}
    Breaker(state, T).hold_for_overage(None)
    assert (blocker(state).cause, blocker(state).until) == ("overage", T + 6 * HOUR)
    assert blocker(state).why == "paid overage, no reset stated"
    assert blocker(state, allow_overage=True) is None


def test_only_this_nights_own_login_failure_stops_it():
    own, other = (caller_of(settings(worktree=f"/{repo}-worktrees/away-1")) for repo in "ab")
    worktree = "/a-worktrees/away-1"
    assert blocker(state_after(Outcome("auth"), caller=own), worktree=worktree).cause == "auth"
    assert blocker(state_after(Outcome("auth"), caller=other), worktree=worktree) is None


@pytest.mark.parametrize(
    ("window_ends", "now", "last"),
    [(0, 1, 5), (7, 3, 7), (10, 6, 10), (11, 6, 6), (11, 10, inf)],
)
def test_no_request_may_leave_a_window_running_at_the_fresh_time(window_ends, now, last):
    assert usable_until(10 * HOUR, window_ends * HOUR, now * HOUR) == last * HOUR


def test_launches_stop_a_minute_before_the_last_usable_window_ends():
    state, fresh = state_after(OK, windows={"five_hour": (0.1, T + HOUR)}), T + 3 * HOUR
    why = "keeping the 5-hour window fresh for 09:00"
    assert blocker(state, T + HOUR - 61, fresh=fresh) is None
    assert blocker(state, T + HOUR - 60, fresh=fresh, fresh_at="09:00") == Blocker(
        "fresh window", why, fresh, why
    )


@pytest.mark.parametrize(("started", "probe_in"), [(T - 60, 10), (T + 30, 10), (T + 100, 300)])
def test_a_limit_that_is_read_after_its_reset_is_probed_soon(started, probe_in):
    """A message drops the seconds of its reset, so a run may be refused just after it."""
    breaker, run = Breaker({}, T + 600), launch(started_at=started)
    tell_breaker(breaker, settings(), night_state(), run, limit(T), RunFacts())
    assert breaker.gate("", "").probe_at == T + 600 + probe_in
