"""What the operator should know before arming, though the night can run."""

from collections.abc import Iterator, Sequence

from awayrun.arming.blueprint import Blueprint
from awayrun.core.breaker.notices import advice, describe, resumption
from awayrun.core.config.settings import Settings
from awayrun.guard.machine import Machine
from awayrun.stores.nights import ArmedNight, is_under_way
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles


def cautions(blueprint: Blueprint, others: Sequence[ArmedNight]) -> Iterator[str]:
    branches, seed = blueprint.branches, blueprint.seed
    yield from seed.notes
    for night in others:
        if is_under_way(SystemFiles(), SystemClock(), night.settings):
            yield f"{night.name} is still armed too; end it with `away disarm --date {night.name}`"
    edits = branches.uncommitted(branches.checkout)
    if unseen := [path for path in edits if not seed.source.endswith(path)]:
        yield f"the night will not see your {len(unseen)} uncommitted path(s)"
    if not blueprint.settings.away_no_sleep:
        yield from _of_breaker(blueprint.settings)


def _of_breaker(settings: Settings) -> Iterator[str]:
    machine = Machine()
    for hold in machine.circuit.peek().holds:
        if not hold.caller and not (hold.kind == "overage" and settings.allow_overage):
            late = ", too late for this night" if hold.until >= settings.last_launch_at else ""
            when = resumption(hold, machine.clock.zone)
            yield f"the breaker is open ({describe(hold)}), and closes {when}{late}. {advice(hold)}"
