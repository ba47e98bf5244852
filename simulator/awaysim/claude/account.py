"""The service's side of an account: its quota windows, its outages and its spend."""

from collections.abc import Callable
from math import ceil, inf
from typing import NamedTuple

from awaysim.scenario.model import Account
from awaysim.scenario.steps import ResetAs, TroubleKind, Window

FIVE_HOURS_SECONDS = 5 * 3600
WEEK_SECONDS = 7 * 86400
FIRST_WEEK_LEFT_SECONDS = 4 * 86400
DEFAULT_PLAN_USD: dict[Window, float] = {"five_hour": 100, "seven_day": 1000}
SHARED_WINDOWS: tuple[Window, ...] = ("five_hour", "seven_day")
ROUNDING_USD = 1e-9


class Refusal(NamedTuple):
    kind: TroubleKind
    since: float
    until: float  # This is when the refusal truly ends.
    window: Window = "five_hour"
    reset_as: ResetAs = "epoch"
    reset_off_by: float = 0

    @property
    def stated_reset(self) -> int:
        return ceil(self.until + self.reset_off_by)


class Meter:
    """One window. A five-hour window opens on first use; the others follow one another."""

    def __init__(self, name: Window, size_usd: float, used_usd: float, resets_at: float) -> None:
        self.name = name
        self.size_usd = size_usd
        self.used_usd = used_usd
        self.resets_at = resets_at

    def is_spent(self, now: float) -> bool:
        return (self.used_usd if now < self.resets_at else 0) >= self.size_usd - ROUNDING_USD

    def end(self, now: float) -> float:
        """Return the end of the window that a request at this time would fall in."""
        if now < self.resets_at:
            return self.resets_at
        if self.name == "five_hour":
            return int(now) + FIVE_HOURS_SECONDS
        return self.resets_at + ((now - self.resets_at) // WEEK_SECONDS + 1) * WEEK_SECONDS

    def stated(self, now: float) -> tuple[float, int]:
        """Return the utilization and the reset, as a response's headers state them."""
        used = self.used_usd if now < self.resets_at else 0
        share = int(used * 100 / self.size_usd + ROUNDING_USD) / 100 if self.size_usd else 1
        return min(share, 1), ceil(self.end(now))

    def add(self, now: float, usd: float) -> None:
        if now >= self.resets_at:
            self.used_usd, self.resets_at = 0, self.end(now)
        self.used_usd += usd


class Service:
    """Serves or refuses requests. Times are true epoch seconds, whatever the machine says."""

    def __init__(self, account: Account, moment: Callable[[float | str], float]) -> None:
        self.account = account
        self.meters: dict[Window, Meter] = {}
        plan = dict.fromkeys((*account.used, *account.resets), DEFAULT_PLAN_USD["seven_day"])
        for name, size in {**plan, **DEFAULT_PLAN_USD, **account.plan}.items():
            used = account.used.get(name, 0)
            running = FIVE_HOURS_SECONDS * bool(used)
            left = running if name == "five_hour" else FIRST_WEEK_LEFT_SECONDS
            self.meters[name] = Meter(
                name, size, size * used, moment(account.resets.get(name, left))
            )
        self.troubles: list[Refusal] = []
        for each in account.troubles:
            since = moment(each.at)
            self.impose(each.kind, since, each.lasts, each.window, each.reset_as, each.reset_off_by)

    def impose(
        self,
        kind: TroubleKind,
        since: float,
        seconds: float,
        window: Window,
        reset_as: ResetAs | None,
        reset_off_by: float | None,
    ) -> Refusal:
        off_by = self.account.reset_off_by if reset_off_by is None else reset_off_by
        until = int(since + seconds) if kind == "limit" else since + seconds
        refusal = Refusal(kind, since, until, window, reset_as or self.account.reset_as, off_by)
        self.troubles.append(refusal)
        return refusal

    def blockers(self, now: float, family: str) -> list[Refusal]:
        """Return every reason to refuse a request on the plan, whether or not overage is on."""
        found = [
            each
            for each in self.troubles
            if each.since <= now < each.until
            and (each.window in SHARED_WINDOWS or each.window == family)
        ]
        for name, meter in self.meters.items():
            if meter.is_spent(now) and (name in SHARED_WINDOWS or name == family):
                how = self.account.reset_as, self.account.reset_off_by
                found.append(Refusal("limit", now, meter.end(now), name, *how))
        return found

    def refusal(self, now: float, family: str, by_api_key: bool = False) -> Refusal | None:
        """Return the refusal that a request would meet, without changing anything."""
        found = self.blockers(now, family)
        if not found:
            return None
        others = [each for each in found if each.kind != "limit"]
        if others or by_api_key or self.account.overage:
            return min(others, key=lambda each: each.kind != "transient", default=None)
        # The real service may name the five-hour window although the week is spent too.
        return min(found, key=lambda each: each.until)

    def charge(self, now: float, family: str, usd: float) -> Refusal | None:
        """Serve a request on the subscription. Returns the limit if it went to paid overage."""
        if self.account.overage and (limits := self.blockers(now, family)):
            return limits[0]
        for name, meter in self.meters.items():
            if name in SHARED_WINDOWS or name == family:
                meter.add(now, usd)
        return None

    def windows(self, now: float, limits: list[Refusal]) -> dict[Window, tuple[float, int]]:
        """Return the utilization and reset of each window that all models share."""
        stated = {name: self.meters[name].stated(now) for name in SHARED_WINDOWS}
        for each in limits:
            if each.kind == "limit" and each.window in stated:
                stated[each.window] = 1, each.stated_reset
        return stated

    def running_windows(self, now: float) -> dict[Window, tuple[float, int]]:
        """Return the windows that a reading shows between requests."""
        stated = self.windows(now, [])
        return {name: each for name, each in stated.items() if now < self.meters[name].resets_at}

    def next_change(self, now: float) -> float:
        """Return the next time at which `refusal` may change although nothing is spent."""
        edges = [edge for each in self.troubles for edge in (each.since, each.until)]
        edges += [meter.resets_at for meter in self.meters.values()]
        return min((edge for edge in edges if edge > now), default=inf)
