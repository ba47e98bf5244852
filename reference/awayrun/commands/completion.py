"""`away completion`."""

import argparse
from typing import get_args

import shtab

from awayrun.commands.main import AWAY
from awayrun.config.settings import Permissions

# Both are by the name that an argument's value has in the help.
PATHS = ("AWAY_ENV", "CLAUDE", "F", "FILE", "PATH", "TEMPLATE")
WORDS = {"BILLING": ("subscription", "api"), "PERMISSIONS": get_args(Permissions)}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=shtab.SUPPORTED_SHELLS)


def run(args: argparse.Namespace) -> int:
    parser = AWAY.parser(with_options=True)
    _offer_values(parser)
    print(shtab.complete(parser, args.shell))
    return 0


def _offer_values(parser: argparse.ArgumentParser) -> None:
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for subcommand in action.choices.values():
                _offer_values(subcommand)
        elif action.metavar in PATHS:
            vars(action)["complete"] = shtab.FILE
        elif action.metavar in WORDS:
            action.choices = WORDS[action.metavar]
