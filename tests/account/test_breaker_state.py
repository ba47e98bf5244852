"""What the breaker remembers, and what it makes of holds that overlap."""

from functools import partial

import pytest

from awayrun.account.breaker import Breaker, Hold, read_hold, stored_time
from awayrun.outcomes import Outcome
from support.breakers import AT_ONCE, DOWN, OK, breaker_after, limit
from support.records import HOUR, T

DAY = 24 * HOUR
meet = partial(breaker_after, settings=AT_ONCE)


@pytest.fixture
def state():
    return {}


def kinds(breaker):
    return sorted(hold.kind for hold in breaker.holds)


def test_the_documented_keys_describe_the_hold_that_ends_last(state):
    Breaker(state, T).open_by_hand(900.5, "maintenance")
    breaker = meet(state, limit(T + 60), T + 1)
    keys = ("version", "open_until", "opened_at", "reason")
    assert [state[key] for key in keys] == [1, T + 901, T, "maintenance"]
    manual = Hold("manual", "all", "maintenance", "maintenance", T, T + 900.5, stated=True)
    assert breaker.gate("", "") == (manual, None, T + 60)
    state["consecutive_failures"] = [T]
    breaker.reset()
    assert [state[key] for key in (*keys, "consecutive_failures")] == [1, 0, None, None, []]


@pytest.mark.parametrize(
    ("reason", "kind", "probe_at"),
    [("quota-message", "limit", T + 300), ("mine", "manual", None), ("", "manual", None)],
)
def test_a_hold_written_by_another_program_replaces_only_the_general_ones(
    state, reason, kind, probe_at
):
    meet(state, limit(T + 600, "opus"), model="opus")
    meet(state, Outcome("billing"))
    state.update(open_until=T + 50, reason=reason, opened_at=T - 9)
    own, written = Breaker(state, T).holds
    assert own.scope == "opus"
    assert written[:8] == (kind, "all", reason, reason, T - 9, T + 50, kind == "manual", probe_at)


@pytest.mark.parametrize(
    ("first", "second", "probe", "until"),
    [
        (T + 600, T + 900, False, T + 900),
        (T + 600, T + 300, False, T + 600),
        (T + 600, T + 300, True, T + 300),
        (T + 600, None, False, T + 600),
        (T + 600, None, True, T + 9 + 6 * HOUR),
        (None, T + 300, False, T + 300),
        (None, T + 300, True, T + 300),
        (None, None, True, T + 6 * HOUR),
    ],
)
def test_only_a_probe_brings_a_stated_reset_forward(state, first, second, probe, until):
    meet(state, limit(first))
    breaker = meet(state, limit(second), T + 9, probe)
    assert (state["open_until"], state["opened_at"], breaker.transitions) == (until, T, [])


@pytest.mark.parametrize(
    ("first", "answer", "left"),
    [
        (DOWN, limit(T + 600), ["limit"]),
        (Outcome("auth"), Outcome("billing"), ["billing"]),
        (DOWN, Outcome("auth"), ["auth", "outage"]),
        (limit(T + 600), Outcome("billing"), ["billing", "limit"]),
        (limit(T + 600), DOWN, ["limit"]),
    ],
)
def test_a_failed_probe_closes_only_what_its_answer_disproves(state, first, answer, left):
    meet(state, first)
    assert kinds(meet(state, answer, T + 20, probe=True)) == left


def test_a_probe_that_fails_otherwise_is_not_repeated_at_once(state):
    meet(state, limit())
    assert meet(state, DOWN, T + 300, probe=True).gate("", "").probe_at == T + 900


def test_a_probe_that_never_reports_is_taken_over(state):
    meet(state, DOWN)
    taken = [Breaker(state, T + wait).take_probe("", "") for wait in (14, 15, 119, 120)]
    assert taken == [False, True, False, True]


def test_an_ignored_hold_does_not_keep_another_from_being_probed(state):
    meet(state, DOWN).hold_for_overage(T + HOUR)
    assert not Breaker(state, T + 15).take_probe("", "")
    assert Breaker(state, T + 15).take_probe("", "", "overage")


@pytest.mark.parametrize(
    ("ends_at", "until"),
    [(T + 9, T + 9), (T, T + 90), (T - 90, T + 6 * HOUR), (None, T + 6 * HOUR)],
)
def test_overage_holds_until_its_stated_end_or_the_cooldown(state, ends_at, until):
    breaker = Breaker(state, T)
    breaker.hold_for_overage(ends_at)
    (hold,) = breaker.holds
    assert (hold.reason, hold.until, hold.stated) == ("paid-overage", until, until == ends_at)


def test_a_success_in_the_second_of_the_opening_proves_nothing_unless_it_is_a_probe(state):
    meet(state, DOWN)
    assert kinds(meet(state, OK)) == ["outage"]
    assert kinds(meet(state, OK, probe=True)) == []


def test_a_success_restarts_the_count_of_failures(state):
    for outcome in (DOWN, DOWN, OK, DOWN, DOWN):
        breaker_after(state, outcome)
    assert state["consecutive_failures"] == [T, T]


def test_skips_are_counted_by_job_and_told_when_the_last_hold_ends(state):
    breaker = meet(state, limit(T + 60))
    breaker.open_by_hand(90, "maintenance")
    for label in [*map(str, range(101)), "0"]:
        breaker.note_skip(label)
    (first,), (last,) = (Breaker(state, T + wait).transitions for wait in (60, 90))
    assert (first.skipped, state["skipped"]) == ({}, {})
    assert (len(last.skipped), last.skipped["0"], last.skipped["99"]) == (100, 2, 1)


def test_a_day_without_success_is_noticed_once_and_probes_do_not_count(state):
    def silent_since(now):
        breaker = Breaker(state, now)
        breaker.check_silence()
        return breaker.silent_since

    assert [silent_since(T + wait) for wait in (0, DAY, DAY + 1, DAY + 2)] == [None, None, T, None]
    meet(state, OK, T + 2 * DAY)
    meet(state, OK, T + 3 * DAY, probe=True)
    meet(state, Outcome("budget"), T + 3 * DAY)
    assert silent_since(T + 3 * DAY + 1) == T + 2 * DAY


def test_quota_windows_are_known_until_they_reset(state):
    meet(state, OK, windows={"five_hour": (0.5, T + 60)})
    both = meet(state, OK, windows={"seven_day": (0.25, T + DAY)}).running_windows()
    assert both == {"five_hour": (0.5, T + 60), "seven_day": (0.25, T + DAY)}
    assert list(Breaker(state, T + 60).running_windows()) == ["seven_day"]
    assert state["windows"]["five_hour"] == {"utilization": 0.5, "resets_at": T + 60, "seen_at": T}


@pytest.mark.parametrize("stored", [None, "soon", -5, T * 1000, float("nan")])
def test_an_implausible_time_is_no_time(stored):
    assert stored_time(stored) == 0


@pytest.mark.parametrize("stored", [None, {}, {"kind": "limit"}])
def test_a_damaged_hold_is_dropped(stored):
    assert read_hold(stored) is None


def test_a_second_overage_report_does_not_shorten_the_hold(state):
    for ends_at in (T + HOUR, T + 60):
        Breaker(state, T).hold_for_overage(ends_at)
    assert state["open_until"] == T + HOUR


def test_a_call_that_is_no_probe_does_not_put_off_the_next_probe(state):
    meet(state, limit())
    assert meet(state, Outcome("killed"), T + 9).gate("", "").probe_at == T + 300
