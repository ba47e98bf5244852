"""An option for each setting, for the commands that arm a night or save settings."""

import argparse
import os

from awayrun.commands.night_options import checkout_of, real_path, start_folder, top_of
from awayrun.config.setting_table import (
    EMPTIABLE_KEYS,
    LIST_KEYS,
    LIST_SEPARATOR,
    ONE_NIGHT_KEYS,
    SETTINGS,
    split_paths,
)
from awayrun.config.settings import Settings
from awayrun.errors import OperatorError

OPTION_SETTINGS = [each for each in SETTINGS if each.key not in ONE_NIGHT_KEYS]
METAVARS = {"COPY": "PATH", "WRITABLE": "PATH", "BASE": "BRANCH"}


def add_setting_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument_group("settings, as in away.env").add_argument
    for key, _, summary in OPTION_SETTINGS:
        default = Settings._field_defaults.get(key.lower())
        text = summary[0].lower() + summary[1:] + (f" (default: {default})" if default else "")
        flag = f"--{key.lower().replace('_', '-')}"
        metavar = METAVARS.get(key, key.rpartition("_")[2])
        if isinstance(default, bool):
            option(flag, dest=key, nargs="?", const="1", metavar="0|1", help=text)
        elif key in LIST_KEYS:
            option(flag, dest=key, action="append", metavar=metavar, help=f"{text} (repeatable)")
        else:
            option(flag, dest=key, metavar=metavar, help=text)


def given_settings(args: argparse.Namespace) -> dict[str, str]:
    """Return the text of each setting that was given as an option, by its key."""
    values = {}
    for key, *_ in OPTION_SETTINGS:
        given = getattr(args, key)
        if given is None:
            continue
        if key == "COPY":
            given = [_from_top(path, args.repo) for text in given for path in split_paths(text)]
        text = LIST_SEPARATOR.join(filter(None, given)) if key in LIST_KEYS else given
        if text or key in EMPTIABLE_KEYS:
            values[key] = text
    return values


def _from_top(typed: str, repo: str | None) -> str:
    """Return a path that was typed in the current folder as a path from the checkout's top."""
    folder = start_folder(repo)
    parent, name = os.path.split(os.path.abspath(os.path.join(folder, os.path.expanduser(typed))))
    # The last part stays as it is, because `.env` is often a link to a file elsewhere.
    path = f"{real_path(parent)}/{name}"
    for top in filter(None, (top_of(folder), checkout_of(repo))):
        if path.startswith(f"{top}/"):
            return path.removeprefix(f"{top}/")
    raise OperatorError(f"--copy takes files or folders inside the repository, not {typed!r}")
