"""Whether work is possible now, by the books: the ground of the score and of draining."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from awayrun.core.queue.row import Row, free_at, waits_for
from awaysim.claude.stream import MODELS
from awaysim.sweep.books import WINDOW_SECONDS, Books
from awaysim.sweep.invariants.account import fresh_moment

LEAST_LAUNCH_USD = 1.0


class Bar(NamedTuple):
    """Why no work is possible."""

    cause: str
    until: float  # True time.


class Openings:
    def __init__(self, books: Books) -> None:
        self._books, self._world = books, books.world
        self._settings, self._service = books.world.settings, books.world.claude.service
        self.fresh_at = fresh_moment(books)

    def open_rows(self) -> Iterator[Row]:
        """With attempts left or a claim of this night, and with nothing to wait for."""
        books, most = self._books, self._settings.max_attempts
        rows = books.queue.rows
        for row in rows.values():
            if row.status == "done" or row.status == "blocked":
                continue
            last = books.last_agent.get(row.id) if row.status == "claimed" else None
            is_ours = last is not None and last.role != "orchestrate"
            if row.attempts < most + is_ours and not (row.after and waits_for(row, rows.get)):
                yield row

    def models_of(self, row: Row) -> tuple[str, ...]:
        """Those that a launch for it may ask for."""
        mechanical = ("sonnet",) if row.agent == "mechanical-worker" else ()
        if self._world.scenario.self_claiming:
            return ("", *mechanical)
        return (row.model,) if row.model else mechanical or ("",)

    def foreign_claim(self, row: Row, now: float) -> Bar | None:
        until = free_at(row) - self._world.agenda.skew
        is_foreign = row.id not in self._books.last_agent or row.id in self._books.touched
        return Bar("a claim", until) if is_foreign and until > now else None

    def account(self, model: str, now: float) -> Bar | None:
        service, settings = self._service, self._settings
        name = (model or service.account.default_model).lower()
        family = next((each for each in MODELS if each in name), "")
        pays = settings.billing == "api" and bool(service.account.api_key)
        pays = pays or (settings.allow_overage and service.account.overage)
        ends = [
            each.until
            for each in service.obstacles(now, family)
            if each.kind != "limit" or not pays
        ]
        return Bar("the account", max(ends)) if ends else None

    def caps(self, now: float, promised_usd: float = 0) -> Bar | None:
        settings, least = self._settings, LEAST_LAUNCH_USD + promised_usd
        if settings.night_cap_usd and settings.night_cap_usd - self._books.spent_usd < least:
            return Bar("night cap", inf)
        left = settings.window_cap_usd
        if left > 0 and left - self._books.spent_usd < least:
            for at, usd in reversed(self._books.spending):
                if at + WINDOW_SECONDS <= now:
                    break
                if (left := left - usd) < least:
                    return Bar("window cap", at + WINDOW_SECONDS)
        return None

    def operator(self, now: float, unsure_usd: float = 0) -> Bar | None:
        """The operator's caps and reserves. Of several, the one that lasts longest."""
        settings, meters = self._settings, self._service.meters
        bars = [cap] if (cap := self.caps(now, unsure_usd)) else []
        week = meters["seven_day"]
        kept_usd = week.size_usd * settings.weekly_reserve_pct / 100
        if kept_usd and now < week.resets_at and week.size_usd - week.used_usd < kept_usd:
            bars.append(Bar("weekly reserve", week.resets_at))
        if now < self.fresh_at < meters["five_hour"].end(now):
            bars.append(Bar("fresh window", self.fresh_at))
        return max(bars, key=lambda bar: bar.until, default=None)
