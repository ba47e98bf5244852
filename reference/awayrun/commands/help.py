"""Lays out a command's `--help`, with its everyday options first."""

import argparse
from collections.abc import Mapping

EVERYDAY = "everyday options"


def group_options(parser: argparse.ArgumentParser, usage: str, groups: Mapping[str, str]) -> None:
    """List the options under these titles, each with its flags in order, and then the rest.

    `usage` is the usual call, without the command's name. Flags that the parser lacks are skipped.
    """
    parser.usage = f"%(prog)s {usage} [OPTIONS]"
    left = {action.option_strings[0]: action for action in parser._optionals._group_actions}
    parser._optionals._group_actions.clear()
    for title, flags in groups.items():
        actions = [left.pop(flag) for flag in flags.split() if flag in left]
        parser.add_argument_group(title)._group_actions.extend(actions)
    parser.add_argument_group("other options")._group_actions.extend(left.values())
