from math import inf

import pytest

from awayrun.account.breaker import Breaker
from awayrun.night.events import RowResult
from awayrun.night.limits import LaunchGate
from awayrun.night.plan import (
    End,
    PrepareLane,
    Probe,
    RunBaseline,
    Situation,
    Sleep,
    Start,
    next_action,
    reason_to_end,
)
from support.breakers import limit, state_after
from support.records import HOUR, T, launch, night_state, record, row, settings

FIRST, SECOND = row(), row("Q-02")
YIELDED = RowResult("pending", "retry", "", yields=True)
LAST_LAUNCH = settings().last_launch_at


def planned(*rows, night=None, now=T, state=None, limits=None, **changes):
    night, limits = night or night_state(), limits or settings()
    situation = Situation(
        now,
        limits,
        night,
        rows,
        {each.id: each for each in rows}.get,
        {"": LaunchGate(limits, night, Breaker(state or {}, now), inf)},
        free_lanes=1,
        busy_lanes=(),
        has_lane=bool,
        has_suite=False,
        self_claiming=False,
    )
    return next_action(situation._replace(**changes))


def knowing(*records, **fields):
    rows = {each.id: each for each in records}
    return night_state(rows=rows, held={key: r for key, r in rows.items() if r.is_held}, **fields)


@pytest.mark.parametrize(
    ("night", "now", "reason"),
    [
        (night_state(failures=4, unchanged_rows={"a", "b"}), LAST_LAUNCH - 1, ""),
        (night_state(), LAST_LAUNCH, "inside the 30-minute close-out reserve"),
        (night_state(), T + 8 * HOUR - 4, "hard stop"),
        (night_state(failures=5, failure_kind="error"), T, "5 failed iterations in a row (error)"),
        (night_state(fatal="no lane"), T + 9 * HOUR, "no lane"),
    ],
)
def test_reasons_to_end(night, now, reason):
    assert reason_to_end(settings(), night, now) == reason


def test_rows_that_cannot_be_claimed_are_passed_over():
    unclaimable = (
        row("A", status="done"),
        row("B", status="blocked"),
        row("C", attempts=3),
        row("D", after=("B",)),
        row("E", status="claimed", lease_until=T + 1),
    )
    assert planned(*unclaimable, FIRST) == Start("work", FIRST, 1, "", 25, False, 150)


def test_the_end_of_the_queue_is_counted_once_nothing_runs():
    rows = row("A", status="done"), row("B", status="blocked"), row(after=("B",))
    assert planned(*rows) == End(
        "queue empty (done 1, blocked 1, claimed 0, waiting 1)", ran_dry=True
    )
    assert planned(*rows, busy_lanes=[1]) == Sleep(inf)


def test_a_foreign_claim_is_waited_for_if_it_lapses_in_time():
    soon, late = (row(status="claimed", lease_until=at) for at in (T + 60, LAST_LAUNCH))
    why = "no claimable row; a live claim lapses then"
    assert planned(late, soon) == Sleep(T + 60, "lease", why)
    assert planned(soon, now=T + 60).row == soon
    assert planned(late) == End("Q-01's claim outlasts the night")
    assert planned(late, busy_lanes=[1]).until == LAST_LAUNCH


@pytest.mark.parametrize(("usd", "turns", "left"), [(10, 50, (15, 100)), (26, 150, (0.01, 1))])
def test_a_paused_row_goes_first_with_what_its_attempt_has_left(usd, turns, left):
    paused = record(SECOND, stage="ready", lane=3, attempt_usd=usd, attempt_turns=turns)
    start = planned(FIRST, SECOND, night=knowing(paused))
    assert (start.row, start.lane, (start.budget_usd, start.turns)) == (SECOND, 3, left)


@pytest.mark.parametrize(("own", "given"), [((25, 150), (5, 40)), ((2, 9), (2, 9))])
def test_a_review_has_a_small_budget_within_the_operators(own, given):
    night = knowing(record(FIRST, stage="to_review", lane=1, attempt_usd=1))
    start = planned(FIRST, night=night, limits=settings(budget_usd=own[0], max_turns=own[1]))
    assert (start.role, (start.budget_usd, start.turns)) == ("review", given)


@pytest.mark.parametrize(("cap", "budget", "capped"), [(50, 25, False), (40, 20, True)])
def test_a_budget_is_cut_to_the_lanes_share_of_a_cap(cap, budget, capped):
    start = planned(FIRST, limits=settings(window_cap_usd=cap), free_lanes=2)
    assert (start.budget_usd, start.capped) == (budget, capped)


@pytest.mark.parametrize(("lanes", "budget"), [(0, 6), (1, 6), (3, 2), (12, 1)])
def test_free_lanes_share_what_is_left_but_each_gets_a_dollar(lanes, budget):
    assert planned(FIRST, limits=settings(window_cap_usd=6), free_lanes=lanes).budget_usd == budget


def test_a_retry_returns_to_its_lane_if_that_is_free():
    night = knowing(record(FIRST, lane=3))
    assert planned(FIRST, night=night).lane == 3
    assert planned(FIRST, night=night, busy_lanes=[1, 3]).lane == 2


def test_each_lane_has_three_spares_and_a_retired_one_is_replaced():
    assert planned(FIRST, busy_lanes=[1, 2, 3]).lane == 4
    assert planned(FIRST, busy_lanes=[1, 2, 3, 4], limits=settings(lanes=1)) == Sleep(inf)
    assert planned(FIRST, busy_lanes=range(1, 8), limits=settings(lanes=2)).lane == 8
    assert planned(FIRST, busy_lanes=[1, 2, 3], night=night_state(retired_lanes={4})).lane == 5


def test_a_lane_that_could_not_be_made_is_tried_again_after_half_an_hour():
    for seconds, lane in ((1799, 2), (1800, 1)):
        night = night_state(spare_lanes=[2], lane_failed_at=T - seconds)
        assert planned(FIRST, night=night).lane == lane


def test_the_lane_and_then_the_baseline_come_before_the_first_launch():
    assert planned(FIRST, has_suite=True, has_lane=lambda lane: lane != 1) == PrepareLane(1)
    assert planned(FIRST, has_suite=True) == RunBaseline(1)
    assert planned(FIRST, has_suite=True, busy_lanes=[1]) == Sleep(inf)


def test_a_row_on_another_model_works_through_one_models_limit():
    opus, mechanical = row(model="opus"), row("Q-02", agent="mechanical-worker")
    state = state_after(limit(T + HOUR, "opus"))
    assert planned(opus, mechanical, state=state)[1:4] == (mechanical, 1, "sonnet")
    assert planned(opus, state=state) == Sleep(
        T + HOUR, "limit", "opus limit, stated reset", T + 1800
    )
    assert planned(opus, state=state, now=T + 1800) == Probe("opus")


def test_an_orchestrator_falls_back_to_the_cheap_model_for_mechanical_rows_only():
    mechanical, state = row(agent="mechanical-worker"), state_after(limit(T + HOUR, "opus"))
    assert planned(mechanical, self_claiming=True)[:4] == ("orchestrate", mechanical, 1, "")
    assert planned(mechanical, self_claiming=True, state=state).model == "sonnet"
    assert planned(FIRST, self_claiming=True, state=state).until == T + HOUR


def test_a_doubted_setup_is_probed_once_and_not_during_a_limit():
    night = night_state(awaits_cli_probe="")
    assert planned(FIRST, night=night) == Probe("", for_breaker=False)
    assert planned(FIRST, night=night, busy_lanes=[0]) == Sleep(inf)
    assert planned(FIRST, night=night, state=state_after(limit(T + 60, "all"))).until == T + 60
    assert planned(FIRST, night=night, state=state_after(limit(T + 60, "opus"))).until == T + 60


@pytest.mark.parametrize(("failures", "seconds"), [(1, 2), (2, 4), (4, 16), (9999, 300)])
def test_failures_back_off_up_to_five_minutes(failures, seconds):
    night = night_state(failures=failures, failed_at=T, failure_kind="error")
    assert planned(FIRST, night=night) == Sleep(T + seconds, "backoff", "error, backoff")
    assert planned(FIRST, night=night, now=T + seconds).row == FIRST


def test_neither_a_budget_overrun_nor_a_clock_set_back_delays_a_launch():
    assert (
        planned(FIRST, night=night_state(failures=1, failed_at=T, failure_kind="budget")).row
        == FIRST
    )
    assert planned(FIRST, night=night_state(failures=1, failed_at=T + 1.5)).row == FIRST
    assert planned(FIRST, night=night_state(failures=1, failed_at=T + 1)).until == T + 3


def test_starts_are_a_second_apart():
    night = night_state(running={1: launch(started_at=T - 9), 2: launch()})
    assert planned(FIRST, night=night) == Sleep(T + 1, "stagger", "staggering starts")
    assert planned(FIRST, night=night, now=T + 1).row == FIRST


def test_a_row_that_keeps_meeting_errors_goes_last_and_backs_off():
    night = knowing(record(FIRST, result=YIELDED, settled_at=T, transients=3))
    why = "Q-01 keeps meeting errors of the service"
    assert planned(FIRST, SECOND, night=night, now=T + 99).row == SECOND
    assert planned(FIRST, night=night) == Sleep(T + 16, "backoff", f"{why}, backoff")
    assert planned(FIRST, night=night, now=T + 16).row == FIRST
    assert planned(FIRST, night=night, limits=settings(stop_at=T + 1810)) == End(why)
