"""The engines that there are, and what must hold for all of them at once."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from awayrun.config.settings import Settings
from awayrun.engines.claude.engine import ClaudeEngine
from awayrun.engines.claude.invocation import without_key_headers
from awayrun.engines.codex.engine import CodexEngine
from awayrun.engines.protocol import Engine
from awayrun.ports import Files, Processes

ENGINES = (ClaudeEngine, CodexEngine)
BY_NAME = {engine.name: engine for engine in ENGINES}
BY_ACCOUNT = {engine.account: engine for engine in ENGINES}
CONFIG_PATHS = tuple(path for engine in ENGINES for path in engine.config_paths)
LOGIN_VARIABLES = tuple(name for engine in ENGINES for name in engine.login_variables)
LOGIN_COMMANDS = {"claude": "claude auth login", "codex": "codex login"}
PRODUCTS = {"claude": "Claude Code", "codex": "Codex"}
# Each of these variables moves an engine's folder, and so its login's file, out of the home folder.
LOGIN_FILES = {"CLAUDE_CONFIG_DIR": ".credentials.json", "CODEX_HOME": "auth.json"}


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


def has_prices(name: str) -> bool:
    """Return whether an engine states dollars, so that caps in dollars can hold it."""
    return "budget" in BY_NAME[name].enforces


def row_problem(engine: str, model: str, engines: Sequence[str]) -> str:
    """Like `choice_problem`, but a row may name any model that a gateway serves to claude."""
    return choice_problem(engine, model, engines) if engine or "claude" not in engines else ""


def choice_problem(engine: str, model: str, engines: Sequence[str]) -> str:
    """Return why `engines` cannot serve this engine and model, as the rest of a sentence."""
    owner = owner_of(model)
    if engine and engine not in BY_NAME:
        return f"has the unknown engine {engine!r}; use {', '.join(BY_NAME)} or nothing"
    if engine and owner not in ("", engine):
        return f"is pinned to {engine}, but {model} is a model of {owner}; change one of the two"
    if (needed := engine or owner) in ("", *engines):
        return ""
    what = f"is pinned to {engine}" if engine else f"names {model}, a model of {owner}"
    option = f"--engines {','.join([*engines, needed])}"
    return f"{what}, which ENGINES does not name; change that, or arm with {option}"


def is_litter(path: str, mode: int, size: int) -> bool:
    return any(engine.is_litter(path, mode, size) for engine in ENGINES)


def shell_environment(settings: Settings, inherited: Mapping[str, str]) -> dict[str, str | None]:
    """Return the variables for checks. No test that an agent wrote may bill a key."""
    billing = [name for engine in ENGINES for name in engine.billing_variables]
    billing += without_key_headers({**inherited, **settings.exported})
    return {
        **settings.exported,
        **dict.fromkeys(billing if settings.billing == "subscription" else ()),
    }
