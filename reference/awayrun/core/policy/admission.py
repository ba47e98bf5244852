"""What stands between the night and a launch: the breaker, the caps and the reserves."""

from math import inf
from typing import NamedTuple

from awayrun.core.breaker import Breaker, HoldKind, describe
from awayrun.core.config.settings import Settings
from awayrun.core.journal.ledger import Ledger
from awayrun.core.policy import money

# Ending a run takes this long at most, so it begins this long before a deadline.
ENDING_SECONDS = 4.0
# No launch starts closer than this to the end of the window that it may use.
FRESH_MARGIN_SECONDS = 60.0


class Obstacle(NamedTuple):
    cause: str
    why: str
    until: float  # The soonest that it can be counted on to lift.
    ending: str  # The night's reason for ending, if that is too late.
    look_at: float = inf  # Worth another look before `until`.
    probe_due: bool = False


class Admission:
    """A view at one instant."""

    def __init__(
        self, settings: Settings, ledger: Ledger, breaker: Breaker, fresh_at: float
    ) -> None:
        self._settings = settings
        self._ledger = ledger
        self._breaker = breaker
        self._fresh_at = fresh_at
        self._now = breaker.now
        self.available_usd = money.uncommitted(settings, ledger, self._now)
        self._own = [found for found in (self._cap(), self._reserve(), self._fresh()) if found]
        self._by_model: dict[str, Obstacle | None] = {}

    def obstacle(self, model: str) -> Obstacle | None:
        if model not in self._by_model:
            held = self._held(model)
            if held and any(map(self._forbids_probe, self._own)):
                # A probe spends and opens a window, so the operator's own limits forbid it.
                held = held._replace(probe_due=False, look_at=inf)
            found = [held, *self._own] if held else self._own
            self._by_model[model] = max(found, key=lambda each: each.until, default=None)
        return self._by_model[model]

    def _forbids_probe(self, own: Obstacle) -> bool:
        """Of a week that is all spent no reserve is left, and only a probe can show otherwise."""
        used, _ = self._breaker.window("seven_day") or (0, 0)
        return own.cause != "weekly reserve" or used < 1

    def _held(self, model: str) -> Obstacle | None:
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
        return Obstacle(hold.kind, why, until, f"{what} {ending}", look_at, probe_at <= self._now)

    def _cap(self) -> Obstacle | None:
        settings, ledger = self._settings, self._ledger
        if self.available_usd >= money.LEAST_LAUNCH_USD:
            return None
        if money.night_left(settings, ledger) < money.LEAST_LAUNCH_USD:
            reached = f"night cap reached (${settings.night_cap_usd:g})"
            return Obstacle("night cap", reached, inf, reached)
        spent = f"${settings.window_cap_usd:g} per 5 h"
        # With launches in flight this is only an upper bound: their end brings another look.
        until = money.window_reopens_at(settings, ledger, self._now)
        ending = f"window cap reached ({spent}) until after the hard stop"
        return Obstacle("window cap", f"window cap: {spent} spent", until, ending)

    def _reserve(self) -> Obstacle | None:
        used, resets_at = self._breaker.window("seven_day") or (0, 0)
        reserve = self._settings.weekly_reserve_pct
        if not reserve or round(100 - used * 100, 6) >= reserve:
            return None
        why = f"weekly reserve: {used:.0%} of the week is used, and {reserve:g}% is kept for you"
        return Obstacle("weekly reserve", why, resets_at, why)

    def _fresh(self) -> Obstacle | None:
        used, ends_at = self._breaker.window("five_hour") or (0, 0)
        # Once it is spent, whatever the plan serves opens the next one, even a probe.
        is_spent = used >= 1 and not self._settings.allow_overage
        last = usable_until(self._fresh_at, 0 if is_spent else ends_at, self._now)
        if self._now < last - FRESH_MARGIN_SECONDS:
            return None
        why = f"keeping the 5-hour window fresh for {self._settings.fresh_at}"
        return Obstacle("fresh window", why, self._fresh_at, why)


def usable_until(fresh_at: float, window_ends_at: float, now: float) -> float:
    """Until when a request leaves no 5-hour window running at `fresh_at`."""
    if now >= fresh_at:
        return inf
    if window_ends_at > fresh_at:
        return now
    return max(fresh_at - money.WINDOW_SECONDS, window_ends_at)


def caller_of(settings: Settings) -> str:
    """The night's name to the breaker. Its login is its own, whatever other nights met."""
    return "night " + settings.worktree.rstrip("/").rpartition("/")[2]


def ignored_hold(settings: Settings) -> HoldKind | None:
    return "overage" if settings.allow_overage else None
