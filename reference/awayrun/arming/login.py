"""Finds out whether the agent is logged in, in the environment that the night will give it."""

from awayrun.config.settings import Settings
from awayrun.engines.registry import engine_for
from awayrun.errors import OperatorError
from awayrun.guard.probe import ask_briefly
from awayrun.system.files import SystemFiles
from awayrun.system.processes.port import SystemProcesses


def check_login(settings: Settings, checkout: str) -> str:
    """Return the login in words. Raise OperatorError if the night could not run on it."""
    login = engine_for(settings, SystemFiles(), SystemProcesses(), checkout).login(ask_briefly)
    if login.logged_in is False:
        api = "; an API key counts only with --billing api" * (settings.billing == "subscription")
        raise OperatorError(f"claude is not logged in; run `claude auth login`{api}")
    if login.api_key_source and settings.billing == "subscription":
        raise OperatorError(
            f"claude would bill an API key ({login.api_key_source}); remove it from claude's"
            " settings, or arm with --billing api and --night-cap-usd"
        )
    doubt = ": ".join(filter(None, ("login not confirmed", login.trouble)))
    return " ".join(filter(None, (login.method, login.plan))) or doubt
