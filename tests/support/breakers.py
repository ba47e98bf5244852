"""Telling a breaker what came of a call."""

from awayrun.account.breaker import Breaker, BreakerSettings, Call
from awayrun.outcomes import Outcome, RunFacts
from support.records import T, having

OK = Outcome("ok")
DOWN = Outcome("transient", "API Error: 529")
AT_ONCE = BreakerSettings(failure_threshold=1)


def limit(resets_at=None, scope="all"):
    return Outcome("limit", "You've hit your limit", scope, resets_at)


def breaker_after(
    state,
    outcome,
    now=T,
    probe=False,
    model="",
    caller="cron",
    started=None,
    settings=None,
    **facts,
):
    breaker = Breaker(state, now, settings or BreakerSettings())
    breaker.record(Call(model, caller, started or now, probe), outcome, having(RunFacts(), **facts))
    return breaker


def state_after(outcome, **options):
    state = {}
    breaker_after(state, outcome, **options)
    return state
