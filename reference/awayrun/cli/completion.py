"""`away completion`."""

import argparse

import shtab

from awayrun.cli.main import AWAY


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=shtab.SUPPORTED_SHELLS)


def run(args: argparse.Namespace) -> int:
    print(shtab.complete(AWAY.parser(with_options=True), args.shell))
    return 0
