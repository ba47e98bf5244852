"""`away drop`."""

import argparse

from awayrun.commands.night_options import add_night_options, find_night
from awayrun.morning.dropping import drop
from awayrun.morning.review import Review
from awayrun.report.morning import Morning


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the row to take back")
    add_night_options(parser)


def run(args: argparse.Namespace) -> int:
    review = Review(find_night(args))
    row, dependants = drop(review, args.id)
    clock = review.clock
    morning = Morning(review.state, review.queue.read().rows, clock.now(), clock.zone)
    review.files.write(review.places.report, morning.markdown())
    review.commit_records(f"chore(away): record {row.id} dropped")
    print(f"Dropped {row.id}: its change is reverted on {review.branch}. Next: away merge")
    if dependants:
        print(f"These depend on it, and stay as they are: {', '.join(dependants)}")
    return 0
