"""`away answer`, `away drop`, `away merge` and `away clean`."""

import argparse
import os
from contextlib import suppress

from awayrun.commands.options import add_night_options, find_night, require_checkout
from awayrun.errors import OperatorError
from awayrun.morning import (
    NightOnDisk,
    answer,
    clean,
    clean_failed_arming,
    drop,
    merge,
    reopen_night,
)
from awayrun.night.recheck import rows_to_recheck
from awayrun.nights import is_under_way, worktree_of
from awayrun.report.morning import Morning
from awayrun.report.rows import CARRY_OVER
from awayrun.text.shell import quote


def configure_answer(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the parked row")
    parser.add_argument("text", metavar="ANSWER", help="your ruling, which later rows see too")
    add_night_options(parser)


def run_answer(args: argparse.Namespace) -> int:
    from awayrun.arming.running import register, task_for

    night = NightOnDisk(armed := find_night(args))
    row_id = answer(night, args.id, args.text)
    if night.state.ended_at is not None and not night.is_running():
        night.commit_records(f"chore(away): record {row_id} answered")
    print(f"{row_id} is back in the queue, with your ruling.")
    if is_under_way(night.files, night.clock, night.settings):
        return 0
    if not reopen_night(night):
        print(f"That night is over. The next one takes the row with: {CARRY_OVER}")
    elif night.files.modified_at(night.places.login_check) is None:
        print(f"The night has time left. To go on: {armed.watchdog_command}")
    else:
        register(armed, task_for(armed))
        print("The night has time left, and is armed again.")
    return 0


def configure_drop(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the row to take back")
    add_night_options(parser)


def run_drop(args: argparse.Namespace) -> int:
    night = NightOnDisk(find_night(args))
    row, dependants = drop(night, args.id)
    clock = night.clock
    morning = Morning(night.state, night.queue.read().rows, clock.now(), clock.zone)
    night.files.write(night.places.report, morning.markdown())
    night.commit_records(f"chore(away): record {row.id} dropped")
    print(f"Dropped {row.id}: its change is reverted on {night.branch}. Next: away merge")
    if dependants:
        print(f"These depend on it, and stay as they are: {', '.join(dependants)}")
    return 0


def configure_merge(parser: argparse.ArgumentParser) -> None:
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


def run_merge(args: argparse.Namespace) -> int:
    night = NightOnDisk(find_night(args))
    if _final_checks_stop_merge(night):
        return 1
    base, changed = merge(night, args.base or "", not args.without_run_folder)
    if changed is None:
        print(f"{base} has all of {night.branch} already.")
        return 0
    print(f"Merged {night.branch} into {base}: {changed} file(s) changed. Next: away clean")
    with suppress(OperatorError):  # A broken queue does not undo the merge.
        if night.has_rows_to_carry():
            print(f"Before that, to queue the rows that are not done: {CARRY_OVER}")
    return 0


def _final_checks_stop_merge(night: NightOnDisk) -> bool:
    """Run the final checks that are still due. Return whether a row has just lost its standing."""
    night.require_over()
    if night.workspace.refusal():
        return False
    due = rows_to_recheck(night.state, night.workspace, night.queue.read().rows)
    if not due:
        return False
    from awayrun.arming.running import reopened
    from awayrun.night.close import recheck_before_merge

    print(f"Checking {len(due)} row(s) on the last commit of {night.branch}.", flush=True)
    with reopened(night.armed, None) as checked:
        recheck_before_merge(checked)
    rows = [checked.state.rows[each.id] for each in due if not each.demotion]
    lost = [row for row in rows if row.demotion]
    for row in lost:
        print(f"{row.id} is no longer proved: {row.demotion}")
    if lost:
        print("Nothing was merged. Take a row back with `away drop ID`, or merge again.")
    return bool(lost or checked.halt)


def configure_clean(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="discard unmerged and kept work too")
    add_night_options(parser)


def run_clean(args: argparse.Namespace) -> int:
    from awayrun.arming.running import unregister

    checkout, folder = require_checkout(args.repo), os.getcwd()
    if args.date and _never_armed(worktree_of(checkout, args.date)):
        clean_failed_arming(checkout, args.date, args.force)
        print(f"Removed away/{args.date}, with its worktree.")
    else:
        night = NightOnDisk(find_night(args))
        staying = clean(night, args.force)
        unregister(night.armed)
        print(f"Removed {night.branch}, with its worktree, lanes and scratch folder.")
        for line in staying:
            print(line)
    if not os.path.isdir(folder):
        print(f"The folder that you are in is gone too: cd {quote(checkout)}")
    return 0


def _never_armed(worktree: str) -> bool:
    return os.path.exists(f"{worktree}/.git") and not os.path.exists(f"{worktree}-run/away.env")
