"""`away clean`."""

import argparse
import os

from awayrun.arming.schedule import unregister
from awayrun.cli.night_options import add_night_options, find_night
from awayrun.core.text.pasting import quote
from awayrun.morning.cleaning import clean
from awayrun.morning.review import Review


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="discard unmerged and kept work too")
    add_night_options(parser)


def run(args: argparse.Namespace) -> int:
    review = Review(find_night(args))
    folder = os.getcwd()
    staying = clean(review, args.force)
    unregister(review.night)
    print(f"Removed {review.branch}, with its worktree, lanes and scratch folder.")
    for line in staying:
        print(line)
    if not os.path.isdir(folder):
        print(f"The folder that you are in is gone too: cd {quote(review.night.checkout)}")
    return 0
