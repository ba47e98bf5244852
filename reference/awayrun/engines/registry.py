"""The engines that there are, and what must hold for all of them at once."""

from awayrun.config.settings import Settings
from awayrun.engines.claude.engine import ClaudeEngine
from awayrun.engines.protocol import Engine
from awayrun.ports import Files, Processes

ENGINES = (ClaudeEngine,)
BY_ACCOUNT = {engine.account: engine for engine in ENGINES}
CONFIG_PATHS = tuple(path for engine in ENGINES for path in engine.config_paths)
LOGIN_VARIABLES = tuple(name for engine in ENGINES for name in engine.login_variables)


def engine_for(settings: Settings, files: Files, processes: Processes, checkout: str) -> Engine:
    return ENGINES[0](settings, files, processes, checkout)


def is_litter(path: str, mode: int, size: int) -> bool:
    return any(engine.is_litter(path, mode, size) for engine in ENGINES)


def shell_environment(settings: Settings) -> dict[str, str | None]:
    """Return the variables for checks. No test that an agent wrote may bill a key."""
    billing = [name for engine in ENGINES for name in engine.billing_variables]
    return {
        **settings.exported,
        **dict.fromkeys(billing if settings.billing == "subscription" else ()),
    }
