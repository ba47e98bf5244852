"""Says whether work is truly possible now. The score and the invariant on draining rest on it."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from awayrun.queue.row import Row, free_at, waits_for
from awayrun.text.times import parse_moment
from awaysim.claude.stream import MODELS
from awaysim.sweep.truth import ACCOUNTS, GOES_TO_CHECK, WINDOW_SECONDS, Truth

LEAST_LAUNCH_USD = 1.0
DEFAULT_CAP_USD = 40.0
MOST_AUTO_LANES = 4
# Utilization is stated in whole percents, and the night's share is a difference of two such.
READING_ERROR = 0.01


class Blocker(NamedTuple):
    """A reason why no work is possible."""

    cause: str
    until: float  # This is true time.


def fresh_moment(truth: Truth) -> float:
    world = truth.world
    typed = world.settings.fresh_at
    return parse_moment(typed, world.calendar.start, world.zone) if typed else -inf


def sliding_cap(truth: Truth) -> float:
    """Return the cap on any five hours, or 0 if none holds."""
    settings = truth.world.settings
    if settings.window_cap_usd is not None:
        return max(settings.window_cap_usd, 0)
    return DEFAULT_CAP_USD if settings.billing == "api" or settings.allow_overage else 0


def waking_window(truth: Truth, now: float) -> float:
    """Return the end of the window that the default cap guards, or 0 if a request is in another."""
    world = truth.world
    if world.settings.window_cap_usd is not None or sliding_cap(truth):
        return 0
    end = world.claude.service.meters["five_hour"].end(now)
    return end if end > world.settings.stop_at else 0


class PossibleWork:
    def __init__(self, truth: Truth) -> None:
        self._truth, self._world = truth, truth.world
        self._settings, self._services = truth.world.settings, truth.world.claude.services
        self.accounts = [ACCOUNTS[name] for name in self._settings.engines]
        self.fresh_at = fresh_moment(truth)

    def open_rows(self) -> Iterator[Row]:
        """Yield the rows that wait for no other, and that have attempts left or are ours."""
        truth, most = self._truth, self._settings.max_attempts
        rows = truth.queue.rows
        for row in rows.values():
            if row.status == "done" or row.status == "blocked":
                continue
            last = truth.last_agent.get(row.id) if row.status == "claimed" else None
            is_ours = last is not None and last.role != "orchestrate"
            if row.attempts < most + is_ours and not (row.after and waits_for(row, rows.get)):
                yield row

    def choices_for(self, row: Row) -> tuple[tuple[str, str], ...]:
        """Return each account and model that a launch for this row may use."""
        accounts = [
            each for each in self.accounts if not row.engine or ACCOUNTS.get(row.engine) == each
        ]
        choices = [("", model) for model in self._models_of(row)] if "" in accounts else []
        is_claudes = bool(choices and row.model and self.family_of("", row.model))
        return (*choices, *[("codex", "")] * ("codex" in accounts and not is_claudes))

    def _models_of(self, row: Row) -> tuple[str, ...]:
        settings = self._settings
        mechanical = ("sonnet",) if row.agent == "mechanical-worker" else ()
        named = settings.models or (settings.model,) * bool(settings.model)
        if self._world.scenario.self_claiming:
            return (*(named[-1:] or ("",)), *mechanical)
        if row.model:
            return (row.model,)
        is_ours = row.status == "claimed" and row.id in self._truth.last_agent
        last = self._truth.last_agent.get(row.id)
        # A row whose agent has finished may be waiting for its review, which the last model does.
        is_done = is_ours and last and (last.role == "review" or last.run.ending in GOES_TO_CHECK)
        tried = len(named) if is_done else row.attempts - is_ours
        return named[min(tried, len(named) - 1) :] or mechanical or ("",)

    def family_of(self, account: str, model: str) -> str:
        name = (model or self._services[account].account.default_model).lower()
        return account or next((each for each in MODELS if each in name), "")

    def foreign_claim(self, row: Row, now: float) -> Blocker | None:
        until = free_at(row) - self._world.agenda.skew
        is_foreign = row.id not in self._truth.last_agent or row.id in self._truth.touched
        return Blocker("a claim", until) if is_foreign and until > now else None

    def service(self, account: str, model: str, now: float) -> Blocker | None:
        service, settings = self._services[account], self._settings
        family = self.family_of(account, model)
        if service.account.api_key == "settings" and settings.billing != "api":
            return Blocker("a key that must not pay", inf)
        pays = settings.billing == "api" and bool(service.account.api_key)
        pays = pays or (settings.allow_overage and service.account.overage and not account)
        ends = [
            each.until for each in service.blockers(now, family) if each.kind != "limit" or not pays
        ]
        return Blocker("the account", max(ends)) if ends else None

    def caps(self, now: float, promised_usd: float = 0) -> Blocker | None:
        settings, least = self._settings, LEAST_LAUNCH_USD + promised_usd
        if settings.night_cap_usd and settings.night_cap_usd - self._truth.spent_usd < least:
            return Blocker("night cap", inf)
        end = waking_window(self._truth, now)
        if end and DEFAULT_CAP_USD - self._truth.spent_since(end - WINDOW_SECONDS - 1) < least:
            return Blocker("window cap", end)
        left = sliding_cap(self._truth)
        if left > 0 and left - self._truth.spent_usd < least:
            for at, usd in reversed(self._truth.spending):
                if at + WINDOW_SECONDS <= now:
                    break
                if (left := left - usd) < least:
                    return Blocker("window cap", at + WINDOW_SECONDS)
        return None

    def usd_left(self, now: float) -> float:
        """Return the least that any cap leaves."""
        truth, left = self._truth, inf
        if cap := self._settings.night_cap_usd:
            left = cap - truth.spent_usd
        if end := waking_window(truth, now):
            left = min(left, DEFAULT_CAP_USD - truth.spent_since(end - WINDOW_SECONDS - 1))
        if cap := sliding_cap(truth):
            left = min(left, cap - truth.spent_since(now - WINDOW_SECONDS))
        return left

    def operator(self, account: str, now: float, unsure_usd: float = 0) -> Blocker | None:
        """Return the operator's cap or reserve that blocks work for longest, if any does."""
        settings, meters = self._settings, self._services[account].meters
        blockers = [cap] if not account and (cap := self.caps(now, unsure_usd)) else []
        if now < (resets_at := self._truth.nearly_full.get(account, 0)):
            blockers.append(Blocker("no paid overage", resets_at))
        week = meters["seven_day"]
        kept_usd = week.size_usd * settings.weekly_reserve_pct / 100
        if kept_usd and now < week.resets_at and week.size_usd - week.used_usd < kept_usd:
            blockers.append(Blocker("weekly reserve", week.resets_at))
        share = settings.night_share_pct / 100
        if share and self._truth.week_taken(account, now) >= share - READING_ERROR:
            blockers.append(Blocker("night share", week.resets_at))
        if now < self.fresh_at < meters["five_hour"].end(now):
            blockers.append(Blocker("fresh window", self.fresh_at))
        return max(blockers, key=lambda blocker: blocker.until, default=None)
