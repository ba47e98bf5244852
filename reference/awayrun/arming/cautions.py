"""What the operator should know before arming, though the night can run."""

import os
import posixpath
import shlex
from collections.abc import Iterator, Sequence

from awayrun.account.breaker import advice, describe, resumption
from awayrun.arming.blueprint import Blueprint
from awayrun.arming.setting_sources import user_file
from awayrun.config.layers import ENVIRONMENT, PORT_DEFAULT, Given
from awayrun.config.project import SETTINGS_FILE
from awayrun.config.setting_table import LIST_KEYS
from awayrun.config.settings import Settings
from awayrun.git.command import Git
from awayrun.guard.machine import Machine
from awayrun.layout import USER_SETTINGS_FILE
from awayrun.nights import ArmedNight, is_under_way, name_of
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from awayrun.text.characters import one_line

MAX_VALUE_CHARS = 200
MAX_NOTE_CHARS = 400
OPENINGS = {
    "WRITABLE": "lets the sandbox write to {} more path(s)",
    "ALLOW_PORT": "lets the sandbox reach {} local port(s)",
    "ALLOW_HOST": "lets the sandbox reach the network",
    "COPY": "copies {} ignored path(s) of yours into the lanes",
}


def cautions(blueprint: Blueprint, others: Sequence[ArmedNight]) -> Iterator[str]:
    yield from blueprint.seed.notes
    yield from setting_notes(blueprint)
    for night in others:
        if is_under_way(SystemFiles(), SystemClock(), night.settings):
            yield f"{night.name} is still armed too; end it with `away disarm --date {night.name}`"
    if unseen := _unseen_edits(blueprint):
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
        # One long value must not push another out of sight.
        is_short = sum(map(len, assignments)) <= MAX_NOTE_CHARS
        for part in [", ".join(assignments)] if is_short else assignments:
            yield f"from {_name_of_source(source, blueprint.top)}: {part}"
    for key, effect in _risks(blueprint.settings):
        given = blueprint.given.get(key, Given(""))
        # What `away init` has just saved is the operator's own, until it is committed.
        if given.source.endswith(SETTINGS_FILE) and (
            key not in OPENINGS or _is_tracked(given.source)
        ):
            option = f"--{key.lower().replace('_', '-')}"
            yield f"THE REPOSITORY {effect} ({SETTINGS_FILE}:{given.line}); {option} overrides it"


def _is_tracked(path: str) -> bool:
    folder, name = os.path.split(os.path.realpath(path))
    return bool(Git(folder).attempt("ls-files", "--", f":(literal,icase){name}").output)


def _name_of_source(source: str, top: str) -> str:
    if source == user_file():
        return f"~/{USER_SETTINGS_FILE}"
    if source.endswith("/away.env"):
        return f"night {name_of(source)}"
    return source.removeprefix(f"{top}/")


def _unseen_edits(blueprint: Blueprint) -> list[str]:
    """Return the uncommitted paths, without the queue and the settings, which arming has read."""
    read = {SETTINGS_FILE}
    folder, name = posixpath.split(SETTINGS_FILE)
    if SystemFiles().names(f"{blueprint.top}/{folder}") == [name]:
        read.add(f"{folder}/")  # Git names an untracked folder, and not the files in it.
    edits = blueprint.branches.uncommitted(blueprint.top)
    return [path for path in edits if path not in read and not blueprint.seed.source.endswith(path)]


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
