import pytest
from hypothesis import given
from hypothesis import strategies as st

from awayrun.account.breaker import Breaker, BreakerSettings
from awayrun.outcomes import Outcome
from support.breakers import AT_ONCE, DOWN, OK, breaker_after, limit
from support.records import T


def meet(*call, **options):
    """The holds that opened or closed."""
    breaker = breaker_after(*call, **options)
    return [(change.opened, change.hold.kind) for change in breaker.transitions]


def gate(state, at, model="", caller="cron"):
    return Breaker(state, at).gate(model, caller)


def probe_delays(state, outcome, count):
    now, delays = T, []
    for _ in range(count):
        due = gate(state, now).probe_at
        delays.append(due - now)
        now = due
        assert Breaker(state, now).take_probe("", "cron")
        meet(state, outcome, now, probe=True)
    return delays


def test_a_stated_reset_closes_it_by_itself():
    state = {}
    assert meet(state, limit(T + 600)) == [(True, "limit")]
    assert (state["open_until"], state["reason"]) == (T + 600, "quota-message")
    assert gate(state, T + 599).hold.kind == "limit"
    later = Breaker(state, T + 600)
    assert later.gate("", "cron") is None
    assert [change.opened for change in later.transitions] == [False]
    assert state["open_until"] == 0


def test_calls_in_flight_open_it_once():
    state = {}
    changes = [meet(state, limit(T + 600), T + n, started=T - 1) for n in range(15)]
    assert sum(map(len, changes)) == 1


def test_a_result_from_before_the_opening_cannot_close_it():
    state = {}
    meet(state, limit(T + 600))
    assert meet(state, OK, T + 5, started=T - 5) == []
    assert meet(state, OK, T + 9, started=T + 6) == [(False, "limit")]


def test_a_failure_from_before_a_success_does_not_reopen_it():
    state = {}
    meet(state, OK, T + 10, started=T + 9)
    assert meet(state, limit(T + 5), T + 11, started=T) == []
    assert gate(state, T + 11) is None


def test_a_manual_hold_is_never_probed_or_shortened():
    state = {}
    Breaker(state, T).open_by_hand(9000, "maintenance")
    meet(state, limit(T + 60), T + 1)
    meet(state, OK, T + 100)
    assert (state["open_until"], state["reason"]) == (T + 9000, "maintenance")
    assert not Breaker(state, T + 8000).take_probe("", "cron")


def test_a_models_limit_blocks_that_model_and_the_calls_that_met_it():
    state = {}
    meet(state, limit(T + 600, "opus"), model="claude-opus-5-6")
    assert gate(state, T, "opus")
    assert not gate(state, T, "sonnet")
    assert not gate(state, T, "")
    assert state["open_until"] == 0
    meet(state, limit(T + 600, "opus"), model="")
    assert gate(state, T, "")
    assert state["open_until"] == T + 600


def test_an_expired_login_pauses_only_its_caller():
    state = {}
    meet(state, Outcome("auth", "Not logged in"), caller="launchd")
    assert gate(state, T, caller="launchd").probe_at == T + 120
    assert not gate(state, T, caller="cron")
    assert state["open_until"] == 0


def test_one_expired_login_is_announced_once_for_all_jobs():
    state, expired = {}, Outcome("auth", "Not logged in")
    changes = [meet(state, expired, T + n, caller=f"job {n}") for n in range(15)]
    assert sum(map(len, changes)) == 1
    assert gate(state, T + 15, caller="job 14")
    assert meet(state, Outcome("auth", "Revoked"), T + 20) == [(True, "auth")]


def test_an_outage_is_probed_after_15_s_doubling_to_1_min():
    state = {}
    meet(state, DOWN, settings=AT_ONCE)
    assert probe_delays(state, DOWN, 4) == [15, 30, 60, 60]


def test_a_long_wait_is_probed_every_30_min_by_one_caller():
    state = {}
    meet(state, limit(T + 20_000))
    assert probe_delays(state, limit(T + 20_000), 2) == [1800, 1800]
    assert Breaker(state, T + 5400).take_probe("", "cron")
    assert not Breaker(state, T + 5400).take_probe("", "other")
    assert meet(state, OK, T + 5401, started=T + 5400, probe=True) == [(False, "limit")]


def test_a_reset_that_has_only_just_passed_is_retried_within_15_s_in_silence():
    state = {}
    assert meet(state, limit(T - 5)) == []
    assert probe_delays(state, limit(T - 5), 5) == [10] * 5


def test_a_reset_long_past_is_no_relaunch_loop():
    state = {}
    meet(state, limit(T - 90_000))
    assert probe_delays(state, limit(T - 90_000), 3) == [300, 600, 600]


def test_a_probe_served_on_overage_fails_and_is_not_repeated():
    state = {}
    meet(state, limit(T + 20_000))
    meet(state, OK, T + 1800, probe=True, using_overage=True, overage_ends_at=T + 20_000)
    assert gate(state, T + 19_999).probe_at is None
    assert gate(state, T + 20_000) is None


def test_only_repeated_failures_of_the_service_count():
    state = {}
    for kind in ("usage_error", "budget", "max_turns", "context", "killed") * 3:
        assert meet(state, Outcome(kind)) == []
    assert meet(state, DOWN, T) + meet(state, DOWN, T + 601) + meet(state, DOWN, T + 602) == []
    assert meet(state, Outcome("error"), T + 1201) == [(True, "outage")]
    assert (state["reason"], state["consecutive_failures"]) == ("repeated-exit-1", [])


def test_the_keys_that_others_edit_win():
    state = {"open_until": T + 50, "reason": "quota-message", "opened_at": T - 9, "mine": 1}
    assert gate(state, T).hold.until == T + 50
    state["open_until"] = 0
    assert gate(state, T) is None
    assert state["mine"] == 1


JUNK = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)
KEYS = ["open_until", "opened_at", "holds", "consecutive_failures", "windows", "last_success"]


@given(st.dictionaries(st.sampled_from([*KEYS, "skipped", "reason"]), JUNK))
def test_a_mangled_state_still_takes_a_limit(state):
    meet(state, DOWN)
    meet(state, limit(T + 60))
    assert gate(state, T + 59)


@pytest.mark.parametrize("outcome", [limit(), Outcome("billing"), Outcome("auth")])
def test_without_a_stated_reset_the_cooldown_is_the_longest_wait(outcome):
    state = {}
    meet(state, outcome, settings=BreakerSettings(cooldown_seconds=100))
    assert gate(state, T + 99)
    assert not gate(state, T + 100)


def test_a_short_hold_that_bars_an_outages_probe_is_the_one_to_wait_for():
    state = {}
    meet(state, DOWN, settings=AT_ONCE)
    Breaker(state, T).hold_for_overage(T - 1)
    found = gate(state, T + 1)
    assert (found.hold.kind, found.hold.until, found.probe_at) == ("overage", T + 90, None)
    assert gate(state, T + 90).probe_at == T + 15


def test_of_two_stated_holds_the_later_is_the_one_to_wait_for():
    state = {}
    meet(state, limit(T + 600))
    Breaker(state, T).open_by_hand(60, "by hand")
    assert gate(state, T + 1).hold.until == T + 600
