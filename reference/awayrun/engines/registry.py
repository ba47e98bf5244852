"""The engines that there are, and what must hold for all of them at once."""

import re
from functools import lru_cache

from awayrun.config.settings import Settings
from awayrun.engines.claude.engine import ClaudeEngine
from awayrun.engines.codex.engine import CodexEngine
from awayrun.engines.protocol import Engine
from awayrun.ports import Files, Processes

ENGINES = (ClaudeEngine, CodexEngine)
BY_NAME = {engine.name: engine for engine in ENGINES}
BY_ACCOUNT = {engine.account: engine for engine in ENGINES}
CONFIG_PATHS = tuple(path for engine in ENGINES for path in engine.config_paths)
LOGIN_VARIABLES = tuple(name for engine in ENGINES for name in engine.login_variables)


def engine_for(settings: Settings, files: Files, processes: Processes, checkout: str) -> Engine:
    return ENGINES[0](settings, files, processes, checkout)


def engines_for(
    settings: Settings, files: Files, processes: Processes, checkout: str
) -> dict[str, Engine]:
    """Return the night's engines by account, in order of preference."""
    chosen = (BY_NAME[name] for name in settings.engines)
    return {engine.account: engine(settings, files, processes, checkout) for engine in chosen}


@lru_cache
def owner_of(model: str) -> str:
    """Return the name of the engine whose vendor has this model, or nothing if none is known to."""
    return next((each.name for each in ENGINES if re.search(each.model_names, model, re.I)), "")


def is_litter(path: str, mode: int, size: int) -> bool:
    return any(engine.is_litter(path, mode, size) for engine in ENGINES)


def shell_environment(settings: Settings) -> dict[str, str | None]:
    """Return the variables for checks. No test that an agent wrote may bill a key."""
    billing = [name for engine in ENGINES for name in engine.billing_variables]
    return {
        **settings.exported,
        **dict.fromkeys(billing if settings.billing == "subscription" else ()),
    }
