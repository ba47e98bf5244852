"""`away merge` and `away pr`, which take the night's work to a branch or a pull request."""

import argparse
from contextlib import suppress

from awayrun.commands.help import EVERYDAY, group_options
from awayrun.commands.options import add_night_options, find_night
from awayrun.errors import OperatorError
from awayrun.morning import NightOnDisk
from awayrun.morning.mending import opened
from awayrun.morning.merge import Choice, merge
from awayrun.nightly.records import has_nightly
from awayrun.nights import builds_on
from awayrun.report.rows import CARRY_OVER
from awayrun.report.wording import counted, plain
from awayrun.text.characters import some_of

MAX_LINE_CHARS = 78


def _add_choice(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("rows", metavar="ID", nargs="*", help="the rows to take (default: all the work)")
    option("--base", metavar="BRANCH", help="the branch that gets it (default: the night's base)")
    option("--no-verify", action="store_true", help="run no checks and no commit hooks")
    add_night_options(parser)


def _choice(args: argparse.Namespace) -> Choice:
    return Choice(args.rows, args.base or "", not args.no_verify)


def configure_merge(parser: argparse.ArgumentParser) -> None:
    _add_choice(parser)
    option = parser.add_mutually_exclusive_group().add_argument
    option(
        "--with-run-folder",
        action="store_true",
        help="add the night's queue, notes, report and proposals, in a commit of their own",
    )
    option(
        "--without-run-folder",
        "--no-run-folder",
        action="store_true",
        help="leave those out, which is the default",
    )


def run_merge(args: argparse.Namespace) -> int:
    armed, choice = find_night(args), _choice(args)
    last = NightOnDisk(armed)
    if builds_on(last.files, armed) and not choice.rows and last.is_over():
        for earlier in last.unmerged_before(last.base(choice.base)):
            with opened(earlier) as night:
                try:
                    _merge_and_list(night, choice, args.with_run_folder)
                except OperatorError as error:
                    raise night.named_in(error) from None
    with opened(armed) as night:
        merge_and_tell(night, choice, args.with_run_folder)
    return 0


def merge_and_tell(night: NightOnDisk, choice: Choice, with_notes: bool = False) -> None:
    if not _merge_and_list(night, choice, with_notes):
        return
    if has_nightly(night.armed.checkout):
        print("The nightly takes the rows that are not done, and cleans up.")
        return
    print("Next: away clean")
    with suppress(OperatorError):  # A broken queue does not undo the merge.
        if night.has_rows_to_carry():
            print(f"For the rows not done: {CARRY_OVER}")


def _merge_and_list(night: NightOnDisk, choice: Choice, with_notes: bool) -> bool:
    """Merge, print the new commits, and return whether the base now has all the work."""
    base, copies, left = merge(night, choice, with_notes)
    if copies:
        print(f"Merged {counted(len(copies), 'commit')} of {night.branch} into {base}:")
    else:
        print(f"{base} has {'that' if choice.rows else 'all the work of ' + night.branch} already.")
    for change, commit, subject in copies:
        words = filter(None, (commit[:7], ", ".join(change.rows), subject))
        print(f"  {plain('  '.join(words), MAX_LINE_CHARS)}")
    if left:
        print(f"Not merged: {some_of([change.name for change in left])}")
    return not left


def configure_pr(parser: argparse.ArgumentParser) -> None:
    _add_choice(parser)
    option = parser.add_argument
    option("--per-row", action="store_true", help="open one for each row, stacked where needed")
    option("--remote", metavar="NAME", default="", help="default: where git pushes the base branch")
    option("--draft", action="store_true", help="open new pull requests as drafts")
    group_options(parser, "[ID ...]", {EVERYDAY: "--draft --per-row --base"})


def run_pr(args: argparse.Namespace) -> int:
    from awayrun.morning.github import announce
    from awayrun.morning.pushing import push

    with opened(find_night(args)) as night:
        for earlier in night.unmerged_before():
            print(
                f"This builds on night {earlier.name}, which needs: away pr --date {earlier.name}"
            )
        pushed = push(night, _choice(args), args.per_row, args.remote)
        for line in announce(night, pushed, args.draft):
            print(line, flush=True)
    print("Next, when it is merged: git pull, and then away clean")
    return 0
