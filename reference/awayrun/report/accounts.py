"""Sums up what a night has used of each engine's account."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from awayrun.config.settings import Settings, account_of, engine_of
from awayrun.night.state import Launch, NightState
from awayrun.outcomes import WEEKLY_WINDOW
from awayrun.report.wording import dollars, window_name

Windows = Mapping[str, Sequence[float]]  # Each window's utilization and reset, by its name.

DAY_SECONDS = 86_400


class Usage(NamedTuple):
    """What some launches have used. An engine that states no price is counted in tokens."""

    usd: float = 0
    is_estimated: bool = False
    tokens: int | None = None  # It is None if all of them have a price.

    def __str__(self) -> str:
        parts = [dollars(self.usd, self.is_estimated)] * (self.tokens is None or self.usd >= 0.005)
        return " and ".join(parts if self.tokens is None else [*parts, f"{self.tokens:,} tokens"])

    @property
    def brief(self) -> str:
        return "~" * self.is_estimated + str(self._replace(is_estimated=False))


def is_priced(account: str) -> bool:
    if not account:
        return True
    from awayrun.engines.registry import has_prices  # `away status` seldom needs it.

    return has_prices(engine_of(account))


def usage_of(launches: Sequence[Launch]) -> Usage:
    tokens = [launch.tokens for launch in launches if not is_priced(launch.account)]
    return Usage(
        sum(launch.cost_usd for launch in launches),
        any(launch.estimated for launch in launches),
        sum(tokens) if tokens else None,
    )


class AccountSummary(NamedTuple):
    account: str
    launches: Sequence[Launch]
    readings: Sequence[Windows]  # The oldest is first.

    @property
    def engine(self) -> str:
        return engine_of(self.account)

    @property
    def last_launch(self) -> Launch | None:
        """Return the latest launch that has ended."""
        return next((run for run in reversed(self.launches) if run.ended_at is not None), None)

    @property
    def windows(self) -> dict[str, Sequence[float]]:
        return {name: seen for reading in self.readings for name, seen in reading.items()}

    @property
    def week_used(self) -> float | None:
        """Return by how much the week's utilization has risen tonight, if there are readings."""
        read = [each[WEEKLY_WINDOW] for each in self.readings if WEEKLY_WINDOW in each]
        weeks: dict[bool, list[float]] = {}  # The week may have been reset in the night.
        for used, resets_at in read:
            weeks.setdefault(resets_at > read[-1][1] - DAY_SECONDS, []).append(used)
        return round(sum(max(each) - each[0] for each in weeks.values()), 6) if read else None

    def share(self, settings: Settings) -> str:
        """Say how much of the week the night has used, beside its share and the reserve."""
        if self.week_used is None:
            return ""
        share, reserve = settings.night_share_pct, settings.weekly_reserve_pct
        most, kept = f", of at most {share:g}%" * bool(share), f"; {reserve:g}% is kept for you"
        return f"{self.week_used:.0%} of the week{most}{kept * bool(reserve)}"


def accounts_of(state: NightState, engines: Sequence[str]) -> list[AccountSummary]:
    """Return the accounts of these engines, and any other that the night has used."""
    return [
        AccountSummary(
            account,
            [launch for launch in state.launches.values() if launch.account == account],
            [each for _, each in use.readings] if (use := state.accounts.get(account)) else [],
        )
        for account in dict.fromkeys([*map(account_of, engines), *state.accounts])
    ]


def by_engine(texts: Iterable[tuple[AccountSummary, str]]) -> list[str]:
    """Return each text after its engine's name, which is left out if there is only one."""
    pairs = list(texts)
    return [f"{each.engine}: " * (len(pairs) > 1) + text for each, text in pairs if text]


def utilization(windows: Windows) -> str:
    return ", ".join(f"{window_name(name)} {used:.0%}" for name, (used, _) in windows.items())
