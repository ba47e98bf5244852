"""The commands that mend a row: `away answer`, `drop`, `redo`, `recheck` and `accept`."""

import argparse
from collections.abc import Sequence

from awayrun.commands.options import add_night_options, find_night
from awayrun.morning import NightOnDisk
from awayrun.morning.mending import answer, drop, judge_again, opened, redo, reopen_night
from awayrun.nightly.records import has_nightly
from awayrun.nights import is_under_way
from awayrun.report.rows import CARRY_OVER
from awayrun.report.wording import plain


def configure_answer(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the parked row")
    parser.add_argument("text", metavar="ANSWER", help="your ruling, which later rows see too")
    add_night_options(parser)


def run_answer(args: argparse.Namespace) -> int:
    with opened(find_night(args)) as night:
        print(f"{answer(night, args.id, args.text)} is back in the queue, with your ruling.")
        go_on(night)
    return 0


def go_on(night: NightOnDisk) -> None:
    """Let the night work a row that is back in its queue, or say how the next one can."""
    from awayrun.arming.running import register, task_for

    if is_under_way(night.files, night.clock, night.settings):
        return
    if not reopen_night(night):
        how = "." if has_nightly(night.armed.checkout) else f" with: {CARRY_OVER}"
        print(f"That night is over. The next one takes the row{how}")
    elif night.files.modified_at(night.places.login_check) is None:
        print(f"The night has time left. To go on: {night.armed.watchdog_command}")
    else:
        night.let_watchdog_in()
        register(night.armed, task_for(night.armed))
        print("The night has time left, and is armed again.")


def configure_drop(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the row to take back")
    add_night_options(parser)


def run_drop(args: argparse.Namespace) -> int:
    with opened(find_night(args)) as night:
        row, dependants = drop(night, args.id)
    print(f"Dropped {row.id}: its change is reverted on {night.branch}. Next: away merge")
    name_dependants(dependants)
    return 0


def name_dependants(ids: Sequence[str]) -> None:
    if ids:
        print(f"These depend on it, and stay as they are: {', '.join(ids)}")


def configure_redo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the landed row")
    parser.add_argument("text", metavar="COMMENT", help="what its agent should do differently")
    add_night_options(parser)


def run_redo(args: argparse.Namespace) -> int:
    with opened(find_night(args)) as night:
        row, dependants = redo(night, args.id, args.text)
        print(f"{row.id} is reverted and back in the queue, with your comment and its work.")
        name_dependants(dependants)
        go_on(night)
    return 0


def configure_kept_work(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the parked row")
    add_night_options(parser)


def run_recheck(args: argparse.Namespace) -> int:
    return _judge_again(args, accepts=False)


def run_accept(args: argparse.Namespace) -> int:
    return _judge_again(args, accepts=True)


def _judge_again(args: argparse.Namespace, accepts: bool) -> int:
    with opened(find_night(args)) as night:
        row_id, result = judge_again(night, args.id, accepts)
    if not result:
        verb = "land" if accepts else "check"
        print(f"The watchdog will {verb} the kept work of {row_id}. See: away status")
    elif result.status != "done":
        print(f"{row_id} has not landed: {plain(result.evidence)}")
        return 1
    elif accepts:
        print(f"{row_id} has landed on your word, and is marked accepted. Next: away merge")
    else:
        print(f"{row_id} is {result.standing}: {plain(result.proof or result.evidence)}")
        print("Next: away merge")
    return 0
