"""`away answer`."""

import argparse

from awayrun.arming.schedule import register, task_for
from awayrun.commands.night_options import add_night_options, find_night
from awayrun.morning.answering import answer, reopen_night
from awayrun.morning.review import Review
from awayrun.nights import is_under_way
from awayrun.report.rows import CARRY_OVER


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the parked row")
    parser.add_argument("text", metavar="ANSWER", help="your ruling, which later rows see too")
    add_night_options(parser)


def run(args: argparse.Namespace) -> int:
    night = find_night(args)
    review = Review(night)
    row_id = answer(review, args.id, args.text)
    if review.state.ended_at is not None and not review.is_running():
        review.commit_records(f"chore(away): record {row_id} answered")
    print(f"{row_id} is back in the queue, with your ruling.")
    if is_under_way(review.files, review.clock, night.settings):
        return 0
    if not reopen_night(review):
        print(f"That night is over. The next one takes the row with: {CARRY_OVER}")
    elif review.files.modified_at(review.places.preflight) is None:
        print(f"The night has time left. To go on: {night.watchdog_command}")
    else:
        register(night, task_for(night))
        print("The night has time left, and is armed again.")
    return 0
