"""The health of the engines besides Claude Code, which only nights use."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from tempfile import TemporaryDirectory

from awayrun.account.breaker import PROBE_TIMEOUT_SECONDS
from awayrun.account.circuit import Circuit, circuit_file
from awayrun.config.env_file import combine, environment_layer, make_settings, user_layer
from awayrun.config.setting_table import PLACE_KEYS
from awayrun.config.settings import ENGINE_NAMES, Places, Settings, account_of
from awayrun.engines.protocol import Engine, RunSpec
from awayrun.engines.registry import BY_NAME, LOGIN_COMMANDS
from awayrun.errors import OperatorError
from awayrun.guard.machine import Machine
from awayrun.guard.probe import ask_briefly, run_briefly
from awayrun.health.checks import Finding
from awayrun.layout import USER_SETTINGS_FILE
from awayrun.nights import ArmedNights, read_settings
from awayrun.outcomes import Outcome, RunFacts
from awayrun.system.engine_trial import engine_problem, prepare
from awayrun.system.processes.port import SystemProcesses


def settings_in_use(machine: Machine) -> list[Settings]:
    """Return the settings of each night that is not over, and last the user's own."""
    files, clock, found = machine.files, machine.clock, []
    with suppress(OSError):  # The nights' own check tells of any trouble.
        for path in ArmedNights(machine.home, files).list():
            with suppress(OperatorError):
                settings = read_settings(files, clock, path, os.environ)
                found += [settings] * (files.modified_at(Places(settings).stop) is None)
    path, own = f"{machine.home}/{USER_SETTINGS_FILE}", Settings("", "", "", 0)
    with suppress(OperatorError, OSError):  # Arming tells of that.
        layers = environment_layer(os.environ), user_layer(files.read(path) or b"", path, {})
        values = {key: given.text for key, given in combine(layers).items()}
        values |= dict.fromkeys(PLACE_KEYS, machine.home) | {"STOP_AT": "1h"}
        own = make_settings(values, os.environ, clock.now(), clock.zone)
    return [*found, own]


def other_accounts(machine: Machine) -> Iterator[tuple[str, Circuit, Settings]]:
    """Yield the name, breaker and settings of each such engine that is named, or has been used."""
    in_use = settings_in_use(machine)
    for name in filter(account_of, ENGINE_NAMES):
        path = circuit_file(machine.circuit.path, account_of(name))
        settings = next((each for each in in_use if name in each.engines), in_use[-1])
        if name in settings.engines or os.path.exists(path):
            ports = machine.files, machine.locks, machine.clock, machine.notifier
            yield name, Circuit(path, *ports), settings


def check_engine(machine: Machine, name: str, settings: Settings) -> list[Finding]:
    """Try the program, its login and its sandbox, as arming does."""
    try:
        engine = _engine(machine, name, settings)
        login = engine.login(ask_briefly)
        permissions = settings.permissions or "sandbox"
        problem = engine.version_problem(login.version) or engine_problem(engine, permissions)
    except OperatorError as error:
        return [Finding(name, "broken", str(error), f"Mend that, or take {name} out of ENGINES.")]
    summary, _, fix = problem.partition("; ")
    program = Finding(name, "fine", f"{engine.program} ({login.version})")
    logged_in = Finding(f"{name} login", "fine", f"logged in ({login.method})")
    if login.logged_in is None:
        logged_in = logged_in._replace(summary=f"unknown: this {name} does not say")
    elif login.api_key_source or not login.logged_in:
        lack = "an API key, which no night uses" if login.logged_in else "not logged in"
        logged_in = Finding(logged_in.name, "broken", lack, LOGIN_COMMANDS[name])
    return [Finding(name, "broken", summary, fix) if problem else program, logged_in]


def probe_engine(
    machine: Machine, name: str, settings: Settings, model: str
) -> tuple[Outcome, RunFacts]:
    """Send the engine a minimal prompt, unless a key or purchased credits would pay for it."""
    try:
        engine = _engine(machine, name, settings)
        if payer := engine.payer(ask_briefly):
            return Outcome("usage_error", f"it would be paid by {payer}"), RunFacts()
        if (facts := engine.readings(ask_briefly)).nears_overage:
            why = "the quota is nearly spent, so credits might pay"
            return Outcome("limit", why, resets_at=facts.overage_ends_at), facts
        with TemporaryDirectory(prefix="away-") as folder:
            run = engine.command(
                RunSpec("probe", cwd=folder, model=model, file_prefix=f"{folder}/")
            )
            env = prepare(run, os.environ)
            ended = run_briefly([*run.argv], run.stdin, env, PROBE_TIMEOUT_SECONDS, folder)
    except subprocess.TimeoutExpired:
        return Outcome("transient", f"No answer in {PROBE_TIMEOUT_SECONDS} s"), RunFacts()
    except (OperatorError, OSError) as error:
        return Outcome("usage_error", str(error)), RunFacts()
    reader = engine.reader()
    reader.feed(ended.stdout)
    reader.feed_stderr(ended.stderr)
    return reader.finish(ended.returncode, machine.clock.now(), machine.clock.zone), reader.facts


def _engine(machine: Machine, name: str, settings: Settings) -> Engine:
    return BY_NAME[name](settings, machine.files, SystemProcesses(), machine.home)
