from math import inf

import pytest

from awayrun.account.breaker import Breaker
from awayrun.night import limits
from awayrun.night.events import Ended, Launched
from awayrun.night.state import Spend
from awayrun.outcomes import RunFacts
from support.records import HOUR, T, having, launch, night_state, record, settings


def cost(earlier=0, runs=(), **facts):
    night = night_state(
        launches=dict(enumerate(runs)), rows={"Q-01": record(session_cost_usd=earlier)}
    )
    return limits.cost_of(launch(row="Q-01", resumed=True), having(RunFacts(), **facts), night)


def gate(night, now=T, account="", **changes):
    return limits.LaunchGate(settings(**changes), night, Breaker({}, now), inf, account)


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
    spending = [Spend(T - 5 * HOUR, 30), Spend(T - 5 * HOUR + 1, 0.25)]
    night = night_state(spending=spending)
    gate = limits.LaunchGate(settings(window_cap_usd=cap), night, Breaker({}, T), inf)
    assert gate.available_usd == left


@pytest.mark.parametrize(
    ("in_flight", "now", "reopens"),
    [
        (0, T, T + 3 * HOUR),
        (4, T, T + 3 * HOUR),
        (4.5, T, T + 4 * HOUR),
        (9, T, T + 4 * HOUR),
        (9.5, T, T + 6.5 * HOUR),
        (0, T + 3 * HOUR, None),
    ],
)
def test_the_window_reopens_when_a_dollar_fits_again(in_flight, now, reopens):
    night = night_state(
        spending=[Spend(T - 2 * HOUR, 5), Spend(T - HOUR, 5)],
        running={1: launch(budget_usd=in_flight)},
    )
    blocker = gate(night, now, window_cap_usd=10).blocker("")
    assert (blocker and blocker.until) == reopens


@pytest.mark.parametrize(("night_cap", "left"), [(None, 31), (20, 11)])
def test_running_launches_count_in_full_against_the_tighter_cap(night_cap, left):
    night = night_state(spending=[Spend(T, 4)], spent_usd=4, running={1: launch(budget_usd=5)})
    assert gate(night, night_cap_usd=night_cap).available_usd == left


def test_one_accounts_spending_leaves_anothers_window_open_but_counts_for_the_night():
    night = night_state()
    night.apply(T, Launched(1, "closeout", account="other"))
    night.apply(T, Ended(1, "ok", 1, cost_usd=40))
    assert night.spending == [Spend(T, 40, "other")]
    assert gate(night, account="other").blocker("").cause == "window cap"
    assert gate(night).available_usd == 40
    assert gate(night, night_cap_usd=40).blocker("").cause == "night cap"
