"""What a launch cost, and what the caps leave for the next one."""

from math import inf

from awayrun.core.claude.outcome import RunFacts
from awayrun.core.config.settings import Settings
from awayrun.core.journal.ledger import Ledger

WINDOW_SECONDS = 5 * 3600
LEAST_LAUNCH_USD = 1.0
# The stream shows neither thinking nor the final count of output tokens. Until runs of this
# night show by how much its tokens fall short of the reported cost, assume by half.
UNSEEN_COST_FACTOR = 2.0


def cost_of(facts: RunFacts, earlier_session_usd: float, ledger: Ledger) -> tuple[float, bool]:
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


def night_left(settings: Settings, ledger: Ledger) -> float:
    return inf if settings.night_cap_usd is None else settings.night_cap_usd - ledger.spent_usd


def window_left(settings: Settings, ledger: Ledger, now: float) -> float:
    if settings.window_cap_usd <= 0:
        return inf
    since = now - WINDOW_SECONDS
    spent = sum([cost for at, cost in ledger.spending if at > since])
    return round(settings.window_cap_usd - spent, 6)


def window_reopens_at(settings: Settings, ledger: Ledger, now: float) -> float:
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


def uncommitted(settings: Settings, ledger: Ledger, now: float) -> float:
    """What the caps leave if each running launch spends its whole budget."""
    left = min(night_left(settings, ledger), window_left(settings, ledger, now))
    return round(left - _in_flight(ledger), 6)


def _in_flight(ledger: Ledger) -> float:
    return sum([launch.budget_usd for launch in ledger.running.values()])


def share(available: float, free_lanes: int) -> float:
    """One lane's part, so that the first to start does not starve the rest."""
    return max(LEAST_LAUNCH_USD, available / max(1, free_lanes))
