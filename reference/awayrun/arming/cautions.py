"""What the operator should know before arming, though the night can run."""

import shlex
from collections.abc import Iterator, Sequence

from awayrun.arming.blueprint import Blueprint
from awayrun.core.breaker.notices import advice, describe, resumption
from awayrun.core.config.layers import ENVIRONMENT, PORT_DEFAULT, Given
from awayrun.core.config.project import SETTINGS_FILE
from awayrun.core.config.setting_table import LIST_KEYS
from awayrun.core.config.settings import Settings
from awayrun.core.text.one_line import one_line
from awayrun.guard.machine import Machine
from awayrun.stores.nights import ArmedNight, is_under_way
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles

MAX_VALUE_CHARS = 200
MAX_NOTE_CHARS = 400
OPENINGS = {
    "WRITABLE": "lets the sandbox write to {} more path(s)",
    "ALLOW_PORT": "lets the sandbox reach {} local port(s)",
    "ALLOW_HOST": "lets the sandbox reach the network",
    "COPY": "copies {} ignored path(s) of yours into the lanes",
}


def cautions(blueprint: Blueprint, others: Sequence[ArmedNight]) -> Iterator[str]:
    branches, seed = blueprint.branches, blueprint.seed
    yield from seed.notes
    yield from setting_notes(blueprint)
    for night in others:
        if is_under_way(SystemFiles(), SystemClock(), night.settings):
            yield f"{night.name} is still armed too; end it with `away disarm --date {night.name}`"
    edits = branches.uncommitted(blueprint.top)
    if unseen := [path for path in edits if not seed.source.endswith(path)]:
        yield f"the night will not see your {len(unseen)} uncommitted path(s)"
    if not blueprint.settings.away_no_sleep:
        yield from _of_breaker(blueprint.settings)


def setting_notes(blueprint: Blueprint) -> Iterator[str]:
    """Yield the notes on the base branch, and on the settings that were not typed just now."""
    yield from blueprint.notes
    by_source: dict[str, list[str]] = {}
    for key, given in blueprint.given.items():
        if given.source == PORT_DEFAULT:
            yield "one lane, since lanes would share the service on ALLOW_PORT; --lanes gives more"
        elif given.source and (key, given.source) != ("CLAUDE", ENVIRONMENT):
            text = given.text if key == "STOP_AT" else str(blueprint.env.get(key, given.text))
            shown = text if key in LIST_KEYS else one_line(text, MAX_VALUE_CHARS)
            by_source.setdefault(given.source, []).append(f"{key}={shlex.quote(shown)}")
    for source, assignments in by_source.items():
        name = source.removeprefix(f"{blueprint.top}/")
        # One long value must not push another out of sight.
        is_short = sum(map(len, assignments)) <= MAX_NOTE_CHARS
        for part in [", ".join(assignments)] if is_short else assignments:
            yield f"from {name}: {part}"
    for key, effect in _risks(blueprint.settings):
        given = blueprint.given.get(key, Given(""))
        if given.source.endswith(SETTINGS_FILE):
            option = f"--{key.lower().replace('_', '-')}"
            yield f"THE REPOSITORY {effect} ({SETTINGS_FILE}:{given.line}); {option} overrides it"


def _risks(settings: Settings) -> Iterator[tuple[str, str]]:
    """Yield each setting that spends money or opens the sandbox, and what it does."""
    if settings.billing == "api":
        yield "BILLING", "bills the night to your API account"
    if settings.allow_overage:
        yield "ALLOW_OVERAGE", "allows paid extra usage"
    if settings.permissions in ("allowlist", "bypass"):
        yield "PERMISSIONS", "turns the sandbox off"
    for key in LIST_KEYS:
        if count := len(getattr(settings, key.lower())):
            yield key, OPENINGS[key].format(count)


def _of_breaker(settings: Settings) -> Iterator[str]:
    machine = Machine()
    for hold in machine.circuit.peek().holds:
        if not hold.caller and not (hold.kind == "overage" and settings.allow_overage):
            late = ", too late for this night" if hold.until >= settings.last_launch_at else ""
            when = resumption(hold, machine.clock.zone)
            yield f"the breaker is open ({describe(hold)}), and closes {when}{late}. {advice(hold)}"
