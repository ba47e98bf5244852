"""`away clean`."""

import argparse
import os

from awayrun.arming.running import unregister
from awayrun.commands.options import add_night_options, find_night, load_night, require_checkout
from awayrun.errors import OperatorError, WorkspaceError, say
from awayrun.morning import NightOnDisk
from awayrun.morning.clean import REFUSAL, clean, clean_failed_arming
from awayrun.morning.mending import opened
from awayrun.nightly.repository import rows_for_the_nightly
from awayrun.nights import ArmedNight, env_paths_of, name_of, worktree_of
from awayrun.system.files import SystemFiles
from awayrun.text.characters import some_of
from awayrun.text.shell import quote


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--all", action="store_true", help="every finished night of the repository")
    option("--force", action="store_true", help="discard unmerged and kept work too")
    add_night_options(parser)


def run(args: argparse.Namespace) -> int:
    checkout, folder, status = require_checkout(args.repo), os.getcwd(), 0
    if args.all and args.date:
        raise OperatorError("--all and --date each say which nights are meant; give one of them")
    if args.all:
        status = _clean_all(checkout, args.force)
    elif args.date and _never_armed(worktree_of(checkout, args.date)):
        clean_failed_arming(checkout, args.date, args.force)
        print(f"Removed away/{args.date}, with its worktree.")
    else:
        _clean(find_night(args), args.force)
    if not os.path.isdir(folder):
        print(f"The folder that you are in is gone too: cd {quote(checkout)}")
    return status


def _clean(armed: ArmedNight, force: bool) -> None:
    if not force and (ids := rows_for_the_nightly(armed)):
        raise OperatorError(
            f"the nightly will take {some_of(ids)} from this night, and then clean it. {REFUSAL}"
        )
    with opened(armed) as night:
        staying = clean(night, force)
    unregister(armed)
    print(f"Removed {night.branch}, with its worktree, lanes and scratch folder.")
    for line in staying:
        print(line)


def _clean_all(checkout: str, force: bool) -> int:
    """Clean each finished night, going on past those that refuse. Return the exit code."""
    paths, status = env_paths_of(SystemFiles(), checkout), 0
    if not paths:
        print(f"{checkout} has no night to remove.")
    for path in paths:
        try:
            if NightOnDisk(armed := load_night(path)).is_over():
                _clean(armed, force)
            else:
                print(f"Night {armed.name} is not over, so it stays.")
        except (OperatorError, WorkspaceError, OSError) as error:
            say(f"Night {name_of(path)} stays: {error}")
            status = 1
    return status


def _never_armed(worktree: str) -> bool:
    return os.path.exists(f"{worktree}/.git") and not os.path.exists(f"{worktree}-run/away.env")
