"""Examines each engine that a night names. Nothing here makes a model request."""

import os
import shutil
from collections.abc import Iterator

from awayrun.config.settings import STUB_NAME, Permissions, Settings
from awayrun.engines.protocol import Engine, Login
from awayrun.engines.registry import LOGIN_COMMANDS, engines_for
from awayrun.errors import OperatorError
from awayrun.guard.probe import ask_briefly
from awayrun.guard.program import is_guard
from awayrun.night.limits import may_use_a_key
from awayrun.system.engine_trial import engine_problem
from awayrun.system.files import SystemFiles
from awayrun.system.processes.port import SystemProcesses


def engines_of(settings: Settings, checkout: str) -> list[Engine]:
    return list(engines_for(settings, SystemFiles(), SystemProcesses(), checkout).values())


def examine(
    settings: Settings, checkout: str, permissions: Permissions | None, in_lane: bool = True
) -> Iterator[tuple[Engine, Login]]:
    """Yield each engine with its login. Raise OperatorError if the night could not use one.

    With no `permissions`, only the logins are checked.
    """
    for engine in engines_of(settings, checkout):
        login = engine.login(ask_briefly)
        problem = _login_problem(settings, engine, login)
        if permissions == "sandbox":
            problem = problem or engine.version_problem(login.version)
        if permissions:
            problem = problem or trial_problem(settings, engine, permissions, in_lane)
        if problem:
            raise OperatorError(problem)
        yield engine, login


def trial_problem(
    settings: Settings, engine: Engine, permissions: Permissions, in_lane: bool = True
) -> str:
    """Return why the engine cannot work here, with the fix. A stub has no sandbox to try."""
    is_stub = settings.away_no_sleep or STUB_NAME in os.path.basename(engine.program)
    if is_stub or not engine.account:  # Claude Code's sandbox is proved with that of the checks.
        return engine.refusal(permissions, in_lane)
    return engine_problem(engine, permissions, in_lane)


def _login_problem(settings: Settings, engine: Engine, login: Login) -> str:
    name, log_in = engine.name, LOGIN_COMMANDS[engine.name]
    takes_keys, may_bill = "budget" in engine.enforces, may_use_a_key(settings, engine)
    if login.logged_in is False:
        api = "; an API key counts only with --billing api" * (takes_keys and not may_bill)
        return f"{name} is not logged in; run `{log_in}`{api}"
    if may_bill or not login.api_key_source:
        return ""
    cause = f"{name} would bill an API key ({login.api_key_source})"
    if takes_keys:
        fix = f"remove it from {name}'s settings, or arm with --billing api and --night-cap-usd"
        return f"{cause}; {fix}"
    return f"{cause}, and no cap in dollars could hold it; run `{log_in}` with a subscription"


def refuse_real_engines(settings: Settings) -> None:
    """A night that skips its waits may run only stubs."""
    for name in settings.engines:
        stub, real, key = shutil.which(getattr(settings, name)), shutil.which(name), name.upper()
        is_real = stub and (is_guard(stub) or (real and os.path.samefile(stub, real)))
        if not os.environ.get(key) or is_real:
            raise OperatorError(
                f"AWAY_NO_SLEEP=1 skips every wait, so it needs a stub: set {key} in the"
                f" environment to something other than the real {name} or the guard, such as"
                f" {key}={STUB_NAME}"
            )
