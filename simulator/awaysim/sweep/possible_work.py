"""Says whether work is truly possible now. The score and the invariant on draining rest on it."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from awayrun.queue.row import Row, free_at, waits_for
from awayrun.text.times import parse_moment
from awaysim.claude.stream import MODELS
from awaysim.sweep.truth import WINDOW_SECONDS, Truth

LEAST_LAUNCH_USD = 1.0


class Blocker(NamedTuple):
    """A reason why no work is possible."""

    cause: str
    until: float  # This is true time.


def fresh_moment(truth: Truth) -> float:
    world = truth.world
    typed = world.settings.fresh_at
    return parse_moment(typed, world.calendar.start, world.zone) if typed else -inf


class PossibleWork:
    def __init__(self, truth: Truth) -> None:
        self._truth, self._world = truth, truth.world
        self._settings, self._service = truth.world.settings, truth.world.claude.service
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

    def models_of(self, row: Row) -> tuple[str, ...]:
        """Return the models that a launch for this row may ask for."""
        mechanical = ("sonnet",) if row.agent == "mechanical-worker" else ()
        if self._world.scenario.self_claiming:
            return ("", *mechanical)
        return (row.model,) if row.model else mechanical or ("",)

    def family_of(self, model: str) -> str:
        name = (model or self._service.account.default_model).lower()
        return next((each for each in MODELS if each in name), "")

    def foreign_claim(self, row: Row, now: float) -> Blocker | None:
        until = free_at(row) - self._world.agenda.skew
        is_foreign = row.id not in self._truth.last_agent or row.id in self._truth.touched
        return Blocker("a claim", until) if is_foreign and until > now else None

    def account(self, model: str, now: float) -> Blocker | None:
        service, settings = self._service, self._settings
        family = self.family_of(model)
        if service.account.api_key == "settings" and settings.billing != "api":
            return Blocker("a key that must not pay", inf)
        pays = settings.billing == "api" and bool(service.account.api_key)
        pays = pays or (settings.allow_overage and service.account.overage)
        ends = [
            each.until for each in service.blockers(now, family) if each.kind != "limit" or not pays
        ]
        return Blocker("the account", max(ends)) if ends else None

    def caps(self, now: float, promised_usd: float = 0) -> Blocker | None:
        settings, least = self._settings, LEAST_LAUNCH_USD + promised_usd
        if settings.night_cap_usd and settings.night_cap_usd - self._truth.spent_usd < least:
            return Blocker("night cap", inf)
        left = settings.window_cap_usd
        if left > 0 and left - self._truth.spent_usd < least:
            for at, usd in reversed(self._truth.spending):
                if at + WINDOW_SECONDS <= now:
                    break
                if (left := left - usd) < least:
                    return Blocker("window cap", at + WINDOW_SECONDS)
        return None

    def operator(self, now: float, unsure_usd: float = 0) -> Blocker | None:
        """Return the operator's cap or reserve that blocks work for longest, if any does."""
        settings, meters = self._settings, self._service.meters
        blockers = [cap] if (cap := self.caps(now, unsure_usd)) else []
        week = meters["seven_day"]
        kept_usd = week.size_usd * settings.weekly_reserve_pct / 100
        if kept_usd and now < week.resets_at and week.size_usd - week.used_usd < kept_usd:
            blockers.append(Blocker("weekly reserve", week.resets_at))
        if now < self.fresh_at < meters["five_hour"].end(now):
            blockers.append(Blocker("fresh window", self.fresh_at))
        return max(blockers, key=lambda blocker: blocker.until, default=None)
