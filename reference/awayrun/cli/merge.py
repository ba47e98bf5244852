"""`away merge`."""

import argparse
from contextlib import suppress

from awayrun.cli.night_options import add_night_options, find_night
from awayrun.core.queue.leases import is_dropped
from awayrun.errors import OperatorError
from awayrun.morning.review import Review
from awayrun.report.commands import CARRY_OVER


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--without-run-folder",
        "--no-run-folder",
        action="store_true",
        help="leave out the night's queue, notes and report",
    )
    add_night_options(parser)


def run(args: argparse.Namespace) -> int:
    review = Review(find_night(args))
    review.require_over()
    review.commit_records("chore(away): record the morning's rulings")
    branches, branch = review.branches, review.branch
    default, changed = branches.default(), review.unmerged()
    if branches.is_merged(branch, default):
        print(f"{default} has all of {branch} already.")
        return 0
    private = f"{review.night.settings.scratch}/merge"
    branches.merge(branch, default, review.run_folder, not args.without_run_folder, private)
    print(f"Merged {branch} into {default}: {len(changed)} file(s) changed. Next: away clean")
    with suppress(OperatorError):  # A broken queue does not undo the merge.
        if not all(map(is_dropped, review.rows_left())):
            print(f"Before that, to queue the rows that are not done: {CARRY_OVER}")
    return 0
