"""`away merge`."""

import argparse
import os
from contextlib import suppress

from awayrun.commands.night_options import add_night_options, find_night
from awayrun.errors import OperatorError
from awayrun.morning.review import Review
from awayrun.queue.row import is_dropped
from awayrun.report.rows import CARRY_OVER


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--without-run-folder",
        "--no-run-folder",
        action="store_true",
        help="leave out the night's queue, notes and report",
    )
    parser.add_argument(
        "--base", metavar="BRANCH", help="merge into this (default: the one the night started from)"
    )
    add_night_options(parser)


def run(args: argparse.Namespace) -> int:
    review = Review(find_night(args))
    review.require_over()
    branches, branch = review.branches, review.branch
    base = args.base or review.base()
    if problem := branches.base_problem(base):
        raise OperatorError(problem)
    review.commit_records("chore(away): record the morning's rulings")
    changed, was_merged = review.unmerged(base), branches.is_merged(branch, base)
    if not was_merged:
        private = f"{review.night.settings.scratch}/merge"
        branches.merge(branch, base, review.run_folder, not args.without_run_folder, private)
    if args.base:
        review.files.write(review.places.merged_into, os.fsencode(base))
    if was_merged:
        print(f"{base} has all of {branch} already.")
        return 0
    print(f"Merged {branch} into {base}: {len(changed)} file(s) changed. Next: away clean")
    with suppress(OperatorError):  # A broken queue does not undo the merge.
        if not all(map(is_dropped, review.rows_left())):
            print(f"Before that, to queue the rows that are not done: {CARRY_OVER}")
    return 0
