"""`away clean`."""

import argparse
import os

from awayrun.arming.schedule import unregister
from awayrun.commands.night_options import add_night_options, find_night, require_checkout
from awayrun.morning.cleaning import clean, clean_failed_arming
from awayrun.morning.review import Review
from awayrun.nights import worktree_of
from awayrun.text.shell import quote


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="discard unmerged and kept work too")
    add_night_options(parser)


def run(args: argparse.Namespace) -> int:
    checkout, folder = require_checkout(args.repo), os.getcwd()
    if args.date and _never_armed(worktree_of(checkout, args.date)):
        clean_failed_arming(checkout, args.date, args.force)
        print(f"Removed away/{args.date}, with its worktree.")
    else:
        review = Review(find_night(args))
        staying = clean(review, args.force)
        unregister(review.night)
        print(f"Removed {review.branch}, with its worktree, lanes and scratch folder.")
        for line in staying:
            print(line)
    if not os.path.isdir(folder):
        print(f"The folder that you are in is gone too: cd {quote(checkout)}")
    return 0


def _never_armed(worktree: str) -> bool:
    return os.path.exists(f"{worktree}/.git") and not os.path.exists(f"{worktree}-run/away.env")
