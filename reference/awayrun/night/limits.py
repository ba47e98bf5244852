"""What stands between the night and a launch: the account's breaker, the caps and the reserves.

`LaunchGate` looks at all of them at one instant, and names the `Blocker` that lasts longest. The
functions below it work out what a launch cost, and tell the breaker how the launch ended.
"""

from bisect import bisect_left
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from awayrun.account.breaker import (
    JUST_PASSED_SECONDS,
    Breaker,
    BreakerSettings,
    Call,
    HoldKind,
    describe,
    without_ids,
)
from awayrun.account.spending import WINDOW_SECONDS, Cost, OtherNights
from awayrun.config.settings import DEFAULT_WINDOW_CAP_USD, Settings
from awayrun.engines.protocol import Engine
from awayrun.night.state import Launch, NightState
from awayrun.outcomes import MAX_TRANSIENTS_IN_TURN, SHORT_WINDOW, WEEKLY_WINDOW, Outcome, RunFacts

LEAST_LAUNCH_USD = 1.0
NEAR_A_CAP = 0.25
ROW_COST_MARGIN = 1.25
# The stream shows neither thinking nor the final count of output tokens. Until this night's runs
# show by how much its tokens fall short of the reported cost, they are taken to be half of it.
UNSEEN_COST_FACTOR = 2.0
# Ending a run takes this long at most, so it begins this long before a deadline.
ENDING_SECONDS = 4.0
# No launch starts closer than this to the end of the window that it may use.
FRESH_MARGIN_SECONDS = 60.0
# An agent has retried for minutes before it reports an outage, so the night believes the first.
BREAKER_SETTINGS = BreakerSettings(failure_threshold=1)
# A window's stated reset may move by this much between two readings.
RESET_DRIFT_SECONDS = 600
# A night that leaves part of a cap to another looks this often whether that one is still at work.
OTHERS_LOOK_SECONDS = 300


class Blocker(NamedTuple):
    cause: str
    why: str
    until: float  # The soonest that it can be counted on to lift.
    ending: str  # The night's reason for ending, if that is too late.
    look_at: float = inf  # It is worth another look then, if that is before `until`.
    probe_due: bool = False
    is_sure: bool = True  # Otherwise `until` is only the next probe, or the end of a cooldown.


class WindowCap(NamedTuple):
    """The dollar cap that holds now, for all the nights on an account."""

    usd: float
    since: float  # Costs that are dated later than this count.
    is_sliding: bool = False  # It holds for any five hours, and not for one window.
    lifts_at: float = inf


class LaunchGate:
    """The limits of one account. `has_dollars` is False if its engine reports no cost."""

    def __init__(
        self,
        settings: Settings,
        state: NightState,
        breaker: Breaker,
        fresh_at: float,
        account: str = "",
        others: OtherNights = OtherNights(),  # noqa: B008 - It is immutable.
        has_dollars: bool = True,
    ) -> None:
        self._settings, self._state, self._breaker = settings, state, breaker
        self._account, self._now = account, breaker.now
        self.window, self.fresh_at, self.others = breaker.window, fresh_at, others
        self._has_dollars, self.may_pay_overage = has_dollars, may_pay_overage(settings, account)
        self._costs = costs_of(settings, state, account, self._now)
        self.cap = window_cap(settings, breaker) if has_dollars else WindowCap(inf, inf)
        self.night_left = night_left(settings, state) if has_dollars else inf
        in_flight = sum([r.budget_usd for r in state.running.values() if r.account == account])
        # This is what the caps leave if each running launch spends its whole budget.
        left = min(self.night_left - in_flight, self._window_left(self.cap.since))
        self.available_usd = round(left, 6)
        found = self._fatal(), self._cap(), self._reserve(), self._share(), self._fresh()
        self._own = [blocker for blocker in found if blocker]
        self._by_model: dict[str, Blocker | None] = {}

    def grant(self, usd: float, parts: int = 1) -> float:
        """Return a launch's budget. It gets one of `parts` equal parts of what the caps leave.

        It gets more if a row takes more, since a run that is cut short loses its last response.
        """
        state, available = self._state, self.available_usd
        row_usd = state.done_usd / state.done_rows if state.done_rows else 0
        least = max(LEAST_LAUNCH_USD, min(row_usd * ROW_COST_MARGIN, available))
        return min(usd, max(least, available / parts)) if self._has_dollars else 0.0

    def spent_since(self, moment: float) -> float:
        """Return what all the nights are known to have spent on the account since then."""
        return sum(
            [usd for at, usd in (*self._costs, *self.others.costs) if moment < at <= self._now]
        )

    @property
    def is_near_a_cap(self) -> bool:
        """Whether so much of a cap is spent that the rest may not last."""
        night_cap = self._settings.night_cap_usd or inf
        shares = self.spent_since(self.cap.since) / self.cap.usd, self._state.spent_usd / night_cap
        return max(shares) >= NEAR_A_CAP

    @property
    def own_part(self) -> float:
        """This night's part of what all the nights have spent lately."""
        own = sum([usd for at, usd in self._costs if at <= self._now])
        return own / self.spent_since(self._now - WINDOW_SECONDS) if own else 1

    def week_left(self) -> tuple[float, float]:
        """Return the share of the running week that the night may still use, and its reset."""
        used, resets_at = self.window(WEEKLY_WINDOW) or (0, inf)
        share = share_left(self._settings, self._state, self._account, (used, resets_at))
        return min(share, 1 - used - self._settings.weekly_reserve_pct / 100), resets_at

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
        ignored = ignored_hold(self._settings, self._account)
        gate = self._breaker.gate(model, caller_of(self._settings), ignored)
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
        is_due = probe_at <= self._now
        return Blocker(hold.kind, why, until, f"{what} {ending}", look_at, is_due, hold.stated)

    def _fatal(self) -> Blocker | None:
        use = self._state.accounts.get(self._account)
        return Blocker("set-up", use.fatal, inf, use.fatal) if use and use.fatal else None

    def _cap(self) -> Blocker | None:
        if self.available_usd >= LEAST_LAUNCH_USD:
            return None
        if self.night_left < LEAST_LAUNCH_USD:
            reached = f"night cap reached (${self._settings.night_cap_usd:g})"
            return Blocker("night cap", reached, inf, reached)
        cap = self.cap
        spent = f"${cap.usd:g} " + ("per 5 h" if cap.lifts_at == inf else "in your waking window")
        why = f"window cap: {spent} spent" + " with other nights" * bool(self.others.costs)
        ending = f"window cap reached ({spent}) until after the hard stop"
        # The other nights may give back some of what they hold, or finish, at any time.
        until, soonest = self._reopens_at(), self._reopens_if_others_stop()
        if soonest < until:
            until = min(until, max(soonest, self._now + OTHERS_LOOK_SECONDS))
            return Blocker("other nights", why, until, ending, is_sure=False)
        return Blocker("window cap", why, until, ending)

    def _window_left(self, since: float, until: float = inf) -> float:
        """Return what the cap leaves, within this night's equal part of it."""
        if (cap := self.cap.usd) == inf:
            return inf
        own = sum([usd for at, usd in self._costs if at > since])
        theirs = sum([usd for at, usd in self.others.costs if since < at <= until])
        parts = 1 + self.others.at_work
        # What is too little for a launch each goes to the first night that asks.
        if until < inf or cap - theirs - own < parts * LEAST_LAUNCH_USD:
            parts = 1
        return round(min(cap - theirs, max(cap / parts, LEAST_LAUNCH_USD)) - own, 6)

    def _reopens_if_others_stop(self) -> float:
        """Return when a launch would fit if the other nights spent no more."""
        if not (self.others.at_work or self.others.costs):
            return inf
        fits = self._window_left(self.cap.since, self._now) >= LEAST_LAUNCH_USD
        return self._now if fits else self._reopens_at(self._now)

    def _reopens_at(self, until: float = inf) -> float:
        """Return when the window ends, or enough spending is five hours old for a launch to fit.

        The end of a running launch may make room sooner, and that brings a new look.
        """

        def fits(since: float) -> bool:
            return self._window_left(since, until) >= LEAST_LAUNCH_USD

        if fits(self.cap.since):
            return inf
        if self.cap.lifts_at < inf:
            return self.cap.lifts_at
        dates = sorted(at for at, _ in (*self._costs, *self.others.costs) if at > self.cap.since)
        first = bisect_left(dates, True, key=fits)
        return dates[first] + WINDOW_SECONDS if first < len(dates) else inf

    def _share(self) -> Blocker | None:
        settings, week = self._settings, self.window(WEEKLY_WINDOW)
        if not week or share_left(settings, self._state, self._account, week) > 0:
            return None
        why = f"night's share: {settings.night_share_pct:g}% of the week has been used tonight"
        return Blocker("night share", why, week[1], why)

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
        is_spent = used >= 1 and not self.may_pay_overage
        last = usable_until(self.fresh_at, 0 if is_spent else ends_at, self._now)
        if self._now < last - FRESH_MARGIN_SECONDS:
            return None
        why = f"keeping the 5-hour window fresh for {self._settings.fresh_at}"
        return Blocker("fresh window", why, self.fresh_at, why)


def night_left(settings: Settings, state: NightState) -> float:
    return inf if settings.night_cap_usd is None else settings.night_cap_usd - state.spent_usd


def window_cap(settings: Settings, breaker: Breaker) -> WindowCap:
    """Return the cap for a launch that starts now.

    A cap that the operator has set holds for any five hours. So does the default one, unless the
    subscription's windows are known: then it guards only the window that outlasts the night.
    """
    now, usd = breaker.now, settings.window_cap_usd
    sliding = now - WINDOW_SECONDS
    if usd is not None:
        return WindowCap(usd, sliding, True) if usd > 0 else WindowCap(inf, inf)
    usd, ends_at = DEFAULT_WINDOW_CAP_USD, breaker.last_reset(SHORT_WINDOW)
    is_known = sliding < ends_at <= now + WINDOW_SECONDS + RESET_DRIFT_SECONDS
    if settings.billing == "api" or settings.allow_overage or not is_known:
        return WindowCap(usd, sliding, True)
    if ends_at <= now:  # The next response opens a window, and tells when it ends.
        return WindowCap(usd, ends_at)
    if ends_at > settings.stop_at:
        # A cost may be dated in the very second in which the window opened.
        return WindowCap(usd, ends_at - WINDOW_SECONDS - 1, lifts_at=ends_at)
    # This window would expire unused. Only a launch that may run on into the next one is capped.
    may_outlast = now + settings.lease_min * 60 > ends_at
    return WindowCap(usd if may_outlast else inf, ends_at, lifts_at=ends_at)


def costs_of(settings: Settings, state: NightState, account: str, now: float) -> list[Cost]:
    """Return the last five hours' costs. A running launch has its budget, at its lease's end."""
    since = now - WINDOW_SECONDS
    costs = [(at, usd) for at, usd, name in state.spending if at > since and name == account]
    for launch in state.running.values():
        if launch.account == account and launch.budget_usd:
            lease_ends = launch.started_at + settings.lease_min * 60
            costs.append((max(lease_ends, now + 1), launch.budget_usd))
    return costs


def share_left(settings: Settings, state: NightState, account: str, week: Sequence[float]) -> float:
    """Return what is left of the night's share of a week, given its utilization and reset.

    All that the account has used since the night's first reading counts, whoever used it.
    """
    use, (used, resets_at) = state.accounts.get(account), week
    if not settings.night_share_pct or used >= 1:  # A spent week is the breaker's matter.
        return inf
    read = (each[WEEKLY_WINDOW] for _, each in use.readings if WEEKLY_WINDOW in each) if use else ()
    first = next((was for was, reset in read if is_same_window(reset, resets_at)), used)
    return round(settings.night_share_pct / 100 - (used - first), 6)


def is_same_window(resets_at: float, other: float) -> bool:
    return abs(resets_at - other) <= RESET_DRIFT_SECONDS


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
    earliest = launch.started_at - JUST_PASSED_SECONDS
    if outcome.kind == "limit" and earliest < (outcome.resets_at or 0) < breaker.now:
        # It is read late, as after a crash, so the account is likely to be back.
        outcome = outcome._replace(resets_at=int(breaker.now))
    call = call_of(settings, launch)
    breaker.record(call, outcome, facts)
    if pays_overage(settings, launch.account, facts):
        breaker.stop_paying(call, facts)


def whose_error(launch: Launch, outcome: Outcome, facts: RunFacts, state: NightState) -> Outcome:
    """Take an unknown error for the account's if another row has just met the very same one."""
    if outcome.kind != "error" or not launch.row or facts.session_is_spoilt:
        return outcome
    said = without_ids(outcome.reason)
    errors = state.accounts[launch.account].errors
    is_shared = any(row != launch.row and without_ids(words) == said for row, words in errors)
    return outcome._replace(kind="transient") if is_shared else outcome


def call_of(settings: Settings, launch: Launch) -> Call:
    return Call(launch.model, caller_of(settings), launch.started_at, launch.role == "probe")


def may_use_a_key(settings: Settings, engine: Engine) -> bool:
    """A key may pay only where the night's cap in dollars can hold."""
    return settings.billing == "api" and "budget" in engine.enforces


def may_pay_overage(settings: Settings, account: str) -> bool:
    """Overage too is paid only where the caps in dollars can hold."""
    if not settings.allow_overage:
        return False
    from awayrun.engines.registry import BY_ACCOUNT  # Most runs of `away status` do not need it.

    return "budget" in BY_ACCOUNT[account].enforces


def pays_overage(settings: Settings, account: str, facts: RunFacts) -> bool:
    return (facts.using_overage or facts.nears_overage) and not may_pay_overage(settings, account)


def caller_of(settings: Settings) -> str:
    """Return the night's name to the breaker, which keeps each caller's login trouble apart."""
    return f"night {settings.worktree}"


def ignored_hold(settings: Settings, account: str) -> HoldKind | None:
    return "overage" if may_pay_overage(settings, account) else None
