from math import inf

import pytest

from awayrun.night import limits
from awayrun.outcomes import RunFacts
from support.records import HOUR, T, having, launch, ledger, settings


def cost(earlier=0, runs=(), **facts):
    night = ledger(launches=dict(enumerate(runs)))
    return limits.cost_of(having(RunFacts(), **facts), earlier, night)


@pytest.mark.parametrize(("total", "spent"), [(5, 2), (3, 0), (1, 1)])
def test_a_resumed_session_is_charged_its_growth_or_all_if_it_restarted(total, spent):
    assert cost(earlier=3, session_cost_usd=total) == (spent, False)


def test_a_cost_reported_for_the_process_itself_wins():
    assert cost(earlier=3, own_cost_usd=0, session_cost_usd=9) == (0, False)


def test_a_run_that_used_no_token_is_free():
    assert cost() == (0, False)


def test_an_unreported_cost_is_estimated_from_the_runs_that_reported_theirs():
    reported = launch(token_cost_usd=2, cost_usd=6)
    guessed = launch(token_cost_usd=1, cost_usd=50, estimated=True)
    assert cost(token_cost_usd=4) == (8, True)
    assert cost(runs=[reported, guessed, launch(cost_usd=9)], token_cost_usd=4) == (12, True)
    assert cost(runs=[launch(token_cost_usd=2, cost_usd=1)], token_cost_usd=4) == (4, True)


@pytest.mark.parametrize(("cap", "left"), [(0, inf), (-1, inf), (0.5, 0.25)])
def test_spending_leaves_the_window_after_exactly_five_hours(cap, left):
    night = ledger(spending=[(T - 5 * HOUR, 30), (T - 5 * HOUR + 1, 0.25)])
    assert limits.window_left(settings(window_cap_usd=cap), night, T) == left


@pytest.mark.parametrize(
    ("in_flight", "now", "reopens"),
    [
        (0, T, T + 3 * HOUR),
        (4, T, T + 3 * HOUR),
        (4.5, T, T + 4 * HOUR),
        (9, T, T + 4 * HOUR),
        (9.5, T, inf),
        (0, T + 3 * HOUR, inf),
    ],
)
def test_the_window_reopens_when_a_dollar_fits_again(in_flight, now, reopens):
    night = ledger(
        spending=[(T - 2 * HOUR, 5), (T - HOUR, 5)], running={1: launch(budget_usd=in_flight)}
    )
    assert limits.window_reopens_at(settings(window_cap_usd=10), night, now) == reopens


@pytest.mark.parametrize(("night_cap", "left"), [(None, 31), (20, 11)])
def test_running_launches_count_in_full_against_the_tighter_cap(night_cap, left):
    night = ledger(spending=[(T, 4)], spent_usd=4, running={1: launch(budget_usd=5)})
    assert limits.uncommitted(settings(night_cap_usd=night_cap), night, T) == left


def test_free_lanes_share_what_is_left_but_each_gets_a_dollar():
    assert [limits.share(6, lanes) for lanes in (0, 1, 3, 12)] == [6, 6, 2, 1]
