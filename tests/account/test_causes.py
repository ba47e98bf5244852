"""A hold covers what its cause covers, is probed in good time, and comes with fitting advice."""

import pytest

from awayrun.account.breaker import Breaker, Call, advice, describe
from awayrun.outcomes import UNNAMED_MODEL, Outcome, RunFacts
from support.breakers import AT_ONCE, DOWN, breaker_after, limit, state_after
from support.records import T, having


@pytest.mark.parametrize(
    ("outcome", "longest"),
    [(DOWN, 60), (Outcome("billing"), 240), (Outcome("auth"), 120), (limit(), 600)],
)
def test_the_longest_gap_between_probes(outcome, longest):
    state, times = state_after(outcome, settings=AT_ONCE), [T]
    for _ in range(8):
        times.append(Breaker(state, times[-1]).gate("", "cron").probe_at)
        breaker_after(state, outcome, times[-1], probe=True)
    assert times[-1] - times[-2] == longest


@pytest.mark.parametrize(
    ("said", "remedy"),
    [
        ("API Error: 400 Our Consumer Terms have changed", "Accept the terms"),
        ("Your apiKeyHelper script is failing", "Mend the apiKeyHelper"),
        ("Invalid API key · Fix external API key", "Mend or remove that key"),
        ("Could not load Google Cloud credentials", "cloud provider"),
        ("This organization has been disabled", "administrator"),
    ],
)
def test_logging_in_is_not_advised_where_it_would_not_help(said, remedy):
    (hold,) = breaker_after({}, Outcome("auth", said)).holds
    assert remedy in advice(hold) and "auth login" not in advice(hold)


def test_one_cause_is_announced_once_although_each_request_has_its_own_id():
    state = state_after(Outcome("auth", 'Accept the terms "request_id":"req_01A"'), caller="a")
    again = Outcome("auth", 'Accept the terms "request_id":"req_02B"')
    assert breaker_after(state, again, caller="b").transitions == []


def test_a_spoilt_session_is_no_outage():
    assert not breaker_after({}, Outcome("error"), settings=AT_ONCE, session_is_spoilt=True).holds


@pytest.mark.parametrize(("asked", "scope"), [("Fable", "fable"), ("", "default")])
def test_spent_credits_hold_the_model_that_was_asked_for(asked, scope):
    breaker = breaker_after({}, Outcome("billing", "no credits", UNNAMED_MODEL), model=asked)
    assert not breaker.gate("sonnet", "cron")
    hold = breaker.gate(asked, "cron").hold
    assert hold.scope == scope and "another model" in advice(hold)


def test_a_model_on_credits_is_held_alone_with_the_true_cause():
    breaker = Breaker({}, T)
    facts = having(RunFacts(), using_overage=True, model_on_credits="fable")
    breaker.stop_paying(Call("", "cron", T), facts)
    assert not breaker.gate("sonnet", "cron")
    assert breaker.gate("", "cron").hold == (hold := breaker.gate("claude-fable-5", "").hold)
    assert "fable" in describe(hold) and "is paid from usage credits" in hold.detail


def test_overage_that_ended_during_the_call_holds_nothing():
    breaker = Breaker({}, T)
    facts = having(RunFacts(), using_overage=True, overage_ends_at=T - 1)
    breaker.stop_paying(Call("", "cron", T - 60), facts)
    assert not breaker.holds
