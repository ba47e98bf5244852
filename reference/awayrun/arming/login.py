"""Whether claude is logged in, in the environment that the night will give it."""

import os

from awayrun.config.settings import Settings
from awayrun.engines.claude.permissions import agent_environment
from awayrun.errors import OperatorError
from awayrun.guard.probe import ask_login


def check_login(settings: Settings) -> str:
    """Describes the login."""
    env = {**os.environ, **agent_environment(settings)}
    login = ask_login(
        settings.claude, {name: text for name, text in env.items() if text is not None}
    )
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
