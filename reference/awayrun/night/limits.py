"""What stands between the night and a launch: the account's breaker, the caps and the reserves.

`LaunchGate` looks at all of them at one instant, and names the `Blocker` that lasts longest. The
functions below it work out what a launch cost, and tell the breaker how the launch ended.
"""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from awayrun.account.breaker import Breaker, BreakerSettings, Call, HoldKind, describe
from awayrun.config.settings import Settings
from awayrun.night.state import Launch, NightState, Spend
from awayrun.outcomes import MAX_TRANSIENTS_IN_TURN, SHORT_WINDOW, WEEKLY_WINDOW, Outcome, RunFacts

WINDOW_SECONDS = 5 * 3600
LEAST_LAUNCH_USD = 1.0
# The stream shows neither thinking nor the final count of output tokens. Until this night's runs
# show by how much its tokens fall short of the reported cost, they are taken to be half of it.
UNSEEN_COST_FACTOR = 2.0
# Ending a run takes this long at most, so it begins this long before a deadline.
ENDING_SECONDS = 4.0
# No launch starts closer than this to the end of the window that it may use.
FRESH_MARGIN_SECONDS = 60.0
# An agent has retried for minutes before it reports an outage, so the night believes the first.
BREAKER_SETTINGS = BreakerSettings(failure_threshold=1)


class Blocker(NamedTuple):
    cause: str
    why: str
    until: float  # The soonest that it can be counted on to lift.
    ending: str  # The night's reason for ending, if that is too late.
    look_at: float = inf  # It is worth another look then, if that is before `until`.
    probe_due: bool = False


class LaunchGate:
    def __init__(
        self,
        settings: Settings,
        state: NightState,
        breaker: Breaker,
        fresh_at: float,
        account: str = "",
    ) -> None:
        self._settings, self._breaker, self._fresh_at = settings, breaker, fresh_at
        self._now = breaker.now
        self._spending = [each for each in state.spending if each.account == account]
        self._in_flight = sum([launch.budget_usd for launch in state.running.values()])
        self._night_left = night_left(settings, state)
        self._window_left = window_left(settings, self._spending, self._now)
        # This is what the caps leave if each running launch spends its whole budget.
        self.available_usd = round(min(self._night_left, self._window_left) - self._in_flight, 6)
        self._own = [found for found in (self._cap(), self._reserve(), self._fresh()) if found]
        self._by_model: dict[str, Blocker | None] = {}

    def blocker(self, model: str) -> Blocker | None:
        """Return what keeps a launch on this model from starting, or None if nothing does."""
        if model not in self._by_model:
            held = self._hold(model)
            if held and any(map(self._forbids_probe, self._own)):
                # A probe spends and opens a window, so the operator's own limits forbid it.
                held = held._replace(probe_due=False, look_at=inf)
            found = [held, *self._own] if held else self._own
            self._by_model[model] = max(found, key=lambda each: each.until, default=None)
        return self._by_model[model]

    def _forbids_probe(self, own: Blocker) -> bool:
        # A week that is all spent has no reserve left to protect, so a probe may test it.
        used, _ = self._breaker.window(WEEKLY_WINDOW) or (0, 0)
        return own.cause != "weekly reserve" or used < 1

    def _hold(self, model: str) -> Blocker | None:
        gate = self._breaker.gate(model, caller_of(self._settings), ignored_hold(self._settings))
        if not gate:
            return None
        hold, what = gate.hold, describe(gate.hold)
        probe_at = inf if gate.probe_at is None else gate.probe_at
        if hold.stated or probe_at == inf:
            why = f"{what}, {'stated reset' if hold.stated else 'no reset stated'}"
            until, ending = hold.until, "resets after the hard stop"
        else:
            why, until, ending = f"{what}, next probe", probe_at, "lasted to the end of the night"
            if hold.until < probe_at:
                why, until = f"{what}, end of the cooldown", hold.until
        look_at = min(probe_at, gate.changes_at)
        return Blocker(hold.kind, why, until, f"{what} {ending}", look_at, probe_at <= self._now)

    def _cap(self) -> Blocker | None:
        if self.available_usd >= LEAST_LAUNCH_USD:
            return None
        if self._night_left < LEAST_LAUNCH_USD:
            reached = f"night cap reached (${self._settings.night_cap_usd:g})"
            return Blocker("night cap", reached, inf, reached)
        spent = f"${self._settings.window_cap_usd:g} per 5 h"
        ending = f"window cap reached ({spent}) until after the hard stop"
        return Blocker("window cap", f"window cap: {spent} spent", self._reopens_at(), ending)

    def _reopens_at(self) -> float:
        """Return when enough spending is five hours old for a launch to fit under the cap.

        That is never if only the end of a running launch can make room, which brings a new look.
        """
        left = round(self._window_left - self._in_flight, 6)
        for at, usd, _ in sorted(self._spending) if left < LEAST_LAUNCH_USD else ():
            if at > self._now - WINDOW_SECONDS:
                left += usd
                if round(left, 6) >= LEAST_LAUNCH_USD:
                    return at + WINDOW_SECONDS
        return inf

    def _reserve(self) -> Blocker | None:
        used, resets_at = self._breaker.window(WEEKLY_WINDOW) or (0, 0)
        reserve = self._settings.weekly_reserve_pct
        if not reserve or round(100 - used * 100, 6) >= reserve:
            return None
        why = f"weekly reserve: {used:.0%} of the week is used, and {reserve:g}% is kept for you"
        return Blocker("weekly reserve", why, resets_at, why)

    def _fresh(self) -> Blocker | None:
        used, ends_at = self._breaker.window(SHORT_WINDOW) or (0, 0)
        # Once a window is spent, whatever the plan serves opens the next one, even a probe.
        is_spent = used >= 1 and not self._settings.allow_overage
        last = usable_until(self._fresh_at, 0 if is_spent else ends_at, self._now)
        if self._now < last - FRESH_MARGIN_SECONDS:
            return None
        why = f"keeping the 5-hour window fresh for {self._settings.fresh_at}"
        return Blocker("fresh window", why, self._fresh_at, why)


def night_left(settings: Settings, state: NightState) -> float:
    return inf if settings.night_cap_usd is None else settings.night_cap_usd - state.spent_usd


def window_left(settings: Settings, spending: Iterable[Spend], now: float) -> float:
    if settings.window_cap_usd <= 0:
        return inf
    spent = sum([usd for at, usd, _ in spending if at > now - WINDOW_SECONDS])
    return round(settings.window_cap_usd - spent, 6)


def usable_until(fresh_at: float, window_ends_at: float, now: float) -> float:
    """Return the last moment at which a request leaves no 5-hour window running at `fresh_at`."""
    if now >= fresh_at:
        return inf
    if window_ends_at > fresh_at:
        return now
    return max(fresh_at - WINDOW_SECONDS, window_ends_at)


def cost_of(launch: Launch, facts: RunFacts, state: NightState) -> tuple[float, bool]:
    """Return what one launch spent, and whether that is an estimate."""
    if facts.own_cost_usd is not None:
        return facts.own_cost_usd, False
    if (total := facts.session_cost_usd) is not None:
        earlier = state.rows[launch.row].session_cost_usd if launch.resumed else 0
        return (total - earlier if total >= earlier else total), False
    if not facts.token_cost_usd:
        return 0.0, False
    known = [run for run in state.launches.values() if run.token_cost_usd and not run.estimated]
    seen = sum(run.token_cost_usd for run in known)
    factor = max(1.0, sum(run.cost_usd for run in known) / seen) if seen else UNSEEN_COST_FACTOR
    return facts.token_cost_usd * factor, True


def tell_breaker(
    breaker: Breaker,
    settings: Settings,
    state: NightState,
    launch: Launch,
    outcome: Outcome,
    facts: RunFacts,
) -> None:
    """Record how a launch ended. One row's own trouble must not hold up the whole account."""
    row, is_probe = state.rows.get(launch.row), launch.role == "probe"
    keeps_failing = row and row.transients >= MAX_TRANSIENTS_IN_TURN - 1
    if not is_probe and (
        outcome.kind == "error" or (outcome.kind == "transient" and keeps_failing)
    ):
        outcome = Outcome("killed")
    call = Call(launch.model, caller_of(settings), launch.started_at, is_probe)
    breaker.record(call, outcome, facts)
    # Only a reset during the run shows that the paying is over.
    has_reset = launch.started_at < (facts.overage_ends_at or 0) <= breaker.now
    if pays_overage(settings, facts) and not has_reset:
        breaker.hold_for_overage(facts.overage_ends_at)


def forbidden_key(settings: Settings, facts: RunFacts) -> str:
    """Return the source of an API key that pays for a run although the subscription should."""
    return facts.api_key_source if settings.billing == "subscription" else ""


def pays_overage(settings: Settings, facts: RunFacts) -> bool:
    return facts.using_overage and not settings.allow_overage


def caller_of(settings: Settings) -> str:
    """Return the night's name to the breaker, which keeps each caller's login trouble apart."""
    return "night " + settings.worktree.rstrip("/").rpartition("/")[2]


def ignored_hold(settings: Settings) -> HoldKind | None:
    return "overage" if settings.allow_overage else None
