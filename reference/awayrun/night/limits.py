"""What a launch cost, and what the caps leave for the next one."""

from math import inf
from typing import NamedTuple

from awayrun.account.breaker import Breaker, HoldKind, describe
from awayrun.config.settings import Settings
from awayrun.night.state import NightState
from awayrun.outcomes import RunFacts

WINDOW_SECONDS = 5 * 3600
LEAST_LAUNCH_USD = 1.0
# The stream shows neither thinking nor the final count of output tokens. Until runs of this
# night show by how much its tokens fall short of the reported cost, assume by half.
UNSEEN_COST_FACTOR = 2.0


def cost_of(facts: RunFacts, earlier_session_usd: float, ledger: NightState) -> tuple[float, bool]:
    """What one process spent, and whether that is an estimate."""
    if facts.own_cost_usd is not None:
        return facts.own_cost_usd, False
    total = facts.session_cost_usd
    if total is not None:
        return (total - earlier_session_usd if total >= earlier_session_usd else total), False
    if not facts.token_cost_usd:
        return 0.0, False
    known = [run for run in ledger.launches.values() if run.token_cost_usd and not run.estimated]
    seen = sum(run.token_cost_usd for run in known)
    factor = max(1.0, sum(run.cost_usd for run in known) / seen) if seen else UNSEEN_COST_FACTOR
    return facts.token_cost_usd * factor, True


def night_left(settings: Settings, ledger: NightState) -> float:
    return inf if settings.night_cap_usd is None else settings.night_cap_usd - ledger.spent_usd


def window_left(settings: Settings, ledger: NightState, now: float) -> float:
    if settings.window_cap_usd <= 0:
        return inf
    since = now - WINDOW_SECONDS
    spent = sum([cost for at, cost in ledger.spending if at > since])
    return round(settings.window_cap_usd - spent, 6)


def window_reopens_at(settings: Settings, ledger: NightState, now: float) -> float:
    """When enough of what was spent is five hours old for a launch to fit.

    Never, if only the end of a running launch can make room.
    """
    left = round(window_left(settings, ledger, now) - _in_flight(ledger), 6)
    if left >= LEAST_LAUNCH_USD:
        return inf
    for at, cost in sorted(ledger.spending):
        if at > now - WINDOW_SECONDS:
            left += cost
            if round(left, 6) >= LEAST_LAUNCH_USD:
                return at + WINDOW_SECONDS
    return inf


def uncommitted(settings: Settings, ledger: NightState, now: float) -> float:
    """What the caps leave if each running launch spends its whole budget."""
    left = min(night_left(settings, ledger), window_left(settings, ledger, now))
    return round(left - _in_flight(ledger), 6)


def _in_flight(ledger: NightState) -> float:
    return sum([launch.budget_usd for launch in ledger.running.values()])


def share(available: float, free_lanes: int) -> float:
    """One lane's part, so that the first to start does not starve the rest."""
    return max(LEAST_LAUNCH_USD, available / max(1, free_lanes))


# Ending a run takes this long at most, so it begins this long before a deadline.
ENDING_SECONDS = 4.0
# No launch starts closer than this to the end of the window that it may use.
FRESH_MARGIN_SECONDS = 60.0


class Blocker(NamedTuple):
    cause: str
    why: str
    until: float  # The soonest that it can be counted on to lift.
    ending: str  # The night's reason for ending, if that is too late.
    look_at: float = inf  # Worth another look before `until`.
    probe_due: bool = False


class LaunchGate:
    """A view at one instant."""

    def __init__(
        self, settings: Settings, ledger: NightState, breaker: Breaker, fresh_at: float
    ) -> None:
        self._settings = settings
        self._ledger = ledger
        self._breaker = breaker
        self._fresh_at = fresh_at
        self._now = breaker.now
        self.available_usd = uncommitted(settings, ledger, self._now)
        self._own = [found for found in (self._cap(), self._reserve(), self._fresh()) if found]
        self._by_model: dict[str, Blocker | None] = {}

    def blocker(self, model: str) -> Blocker | None:
        if model not in self._by_model:
            held = self._held(model)
            if held and any(map(self._forbids_probe, self._own)):
                # A probe spends and opens a window, so the operator's own limits forbid it.
                held = held._replace(probe_due=False, look_at=inf)
            found = [held, *self._own] if held else self._own
            self._by_model[model] = max(found, key=lambda each: each.until, default=None)
        return self._by_model[model]

    def _forbids_probe(self, own: Blocker) -> bool:
        """Of a week that is all spent no reserve is left, and only a probe can show otherwise."""
        used, _ = self._breaker.window("seven_day") or (0, 0)
        return own.cause != "weekly reserve" or used < 1

    def _held(self, model: str) -> Blocker | None:
        settings = self._settings
        gate = self._breaker.gate(model, caller_of(settings), ignored_hold(settings))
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
        settings, ledger = self._settings, self._ledger
        if self.available_usd >= LEAST_LAUNCH_USD:
            return None
        if night_left(settings, ledger) < LEAST_LAUNCH_USD:
            reached = f"night cap reached (${settings.night_cap_usd:g})"
            return Blocker("night cap", reached, inf, reached)
        spent = f"${settings.window_cap_usd:g} per 5 h"
        # With launches in flight this is only an upper bound: their end brings another look.
        until = window_reopens_at(settings, ledger, self._now)
        ending = f"window cap reached ({spent}) until after the hard stop"
        return Blocker("window cap", f"window cap: {spent} spent", until, ending)

    def _reserve(self) -> Blocker | None:
        used, resets_at = self._breaker.window("seven_day") or (0, 0)
        reserve = self._settings.weekly_reserve_pct
        if not reserve or round(100 - used * 100, 6) >= reserve:
            return None
        why = f"weekly reserve: {used:.0%} of the week is used, and {reserve:g}% is kept for you"
        return Blocker("weekly reserve", why, resets_at, why)

    def _fresh(self) -> Blocker | None:
        used, ends_at = self._breaker.window("five_hour") or (0, 0)
        # Once it is spent, whatever the plan serves opens the next one, even a probe.
        is_spent = used >= 1 and not self._settings.allow_overage
        last = usable_until(self._fresh_at, 0 if is_spent else ends_at, self._now)
        if self._now < last - FRESH_MARGIN_SECONDS:
            return None
        why = f"keeping the 5-hour window fresh for {self._settings.fresh_at}"
        return Blocker("fresh window", why, self._fresh_at, why)


def usable_until(fresh_at: float, window_ends_at: float, now: float) -> float:
    """Until when a request leaves no 5-hour window running at `fresh_at`."""
    if now >= fresh_at:
        return inf
    if window_ends_at > fresh_at:
        return now
    return max(fresh_at - WINDOW_SECONDS, window_ends_at)


def caller_of(settings: Settings) -> str:
    """The night's name to the breaker. Its login is its own, whatever other nights met."""
    return "night " + settings.worktree.rstrip("/").rpartition("/")[2]


def ignored_hold(settings: Settings) -> HoldKind | None:
    return "overage" if settings.allow_overage else None
