"""`away status` and `away report`, which read the journal and the queue as they stand now.

Status is run often, so whatever it does not need is imported on use.
"""

import argparse
import json
import os
import sys

from awayrun.commands.options import add_night_options, find_night, next_firing, require_checkout
from awayrun.errors import OperatorError, WorkspaceError
from awayrun.git.names import BRANCH_PREFIX
from awayrun.git.reflog import has_only_records_since
from awayrun.layout import STATE_FILE
from awayrun.nights import ArmedNight, armed_at_of, env_paths_of, name_of
from awayrun.report.contents import Report
from awayrun.report.status import StatusReader, status_lines, status_record
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks

PAGE_NAME = "morning-report.html"


def configure_status(parser: argparse.ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON object")
    form.add_argument("--watch", action="store_true", help="follow the night until it is over")
    parser.add_argument(
        "--all", action="store_true", help="every night and nightly, the jobs and the account"
    )
    add_night_options(parser)


def run_status(args: argparse.Namespace) -> int:
    if args.all:
        if args.watch or args.repo or args.date:
            raise OperatorError("--all goes only with --json")
        from awayrun.commands.overview import show_everything

        show_everything(args.json)
        return 0
    reader = status_reader_for(find_night(args))
    if args.watch:
        from awayrun.report.live import watch

        watch(reader)
        return 0
    status = reader.status()
    if args.json:
        print(json.dumps(status_record(status)))
    else:
        width = os.get_terminal_size().columns if sys.stdout.isatty() else 0
        print("\n".join(status_lines(status, width)))
    return 0


def status_reader_for(night: ArmedNight) -> StatusReader:
    machine = SystemFiles(), SystemClock(), SystemLocks()
    return StatusReader(
        night,
        *machine,
        lambda: next_firing(night),
        lambda: has_unmerged(night),
        lambda commit: _has_moved(night, commit),
        f"{os.path.expanduser('~')}/{STATE_FILE}",
    )


def _has_moved(night: ArmedNight, commit: str) -> bool:
    """Return whether git finds work on the night's branch that came after this commit."""
    settings = night.settings
    try:
        if has_only_records_since(f"{night.checkout}/.git", BRANCH_PREFIX + night.name, commit):
            return False
        from awayrun.git.workspace import GitWorkspace

        workspace = GitWorkspace(settings.worktree, settings.run_dir, settings.scratch)
        return bool(workspace.commits_since(commit))
    except (OperatorError, WorkspaceError, OSError):
        return False


def has_unmerged(night: ArmedNight) -> bool | None:
    """Return whether the night's branch has changes to merge, or None if git cannot tell."""
    from awayrun.morning import NightOnDisk

    try:
        return bool(NightOnDisk(night).unmerged())
    except (OperatorError, WorkspaceError, OSError):
        return None


def configure_report(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option(
        "--html", metavar="FILE", help="write one self-contained page, with diffs and a timeline"
    )
    option("--open", action="store_true", help="open that page in a browser")
    add_night_options(parser)


def run_report(args: argparse.Namespace) -> int:
    from awayrun.report.morning import markdown_of

    if folder := _cleaned_night(args):
        return _show_saved(args, folder)
    night = find_night(args)
    report = status_reader_for(night).report()
    if not report.state.started_at:
        raise OperatorError(
            f"night {night.name} has not started, so has no report; see: away status"
        )
    if not (args.html or args.open):
        _print(markdown_of(report))
        return 0
    path = os.path.abspath(os.path.expanduser(args.html or f"{report.places.scratch}/{PAGE_NAME}"))
    page = _page(report)
    with open(path, "w", encoding="utf-8", newline="\n") as file:
        file.write(page)
    print(path, flush=True)
    if args.open:
        _open(path)
    return 0


def _cleaned_night(args: argparse.Namespace) -> str:
    """Return where the report of the night that is meant was saved, if it has been cleaned up."""
    from awayrun import history

    files, checkout = SystemFiles(), require_checkout(args.repo)
    paths = [path for path in env_paths_of(files, checkout) if args.date in (None, name_of(path))]
    if paths and args.date:
        return ""
    armed_at = armed_at_of(files, paths[-1]) if paths else 0
    for summary in reversed(history.saved(checkout)):
        if summary.is_cleaned and args.date in (None, summary.night):
            is_newest = summary.started_at > armed_at and summary.night not in map(name_of, paths)
            return summary.folder if is_newest else ""
    return ""


def _show_saved(args: argparse.Namespace, folder: str) -> int:
    import shutil

    from awayrun import history

    if not (args.html or args.open):
        with open(f"{folder}/{history.REPORT}", encoding="utf-8") as file:
            _print(file.read())
        return 0
    path = f"{folder}/{history.PAGE}"
    if args.html:
        path = shutil.copyfile(path, os.path.abspath(os.path.expanduser(args.html)))
    print(path, flush=True)
    if args.open:
        _open(path)
    return 0


def _print(markdown: str) -> None:
    """Print the report as text on a terminal, and as Markdown anywhere else."""
    if sys.stdout.isatty():
        from awayrun.report.reading import print_report

        print_report(markdown)
    else:
        print(markdown, end="")


def _page(report: Report) -> str:
    from tempfile import TemporaryDirectory

    from awayrun.git.workspace import GitWorkspace
    from awayrun.report.page import reading_ahead, report_page

    settings = report.settings
    checkout = settings.worktree if os.path.isdir(settings.worktree) else report.repo
    # The diffs get a temporary folder, since a live watchdog uses the night's own.
    with TemporaryDirectory(prefix="away-report-") as drafts:
        workspace = GitWorkspace(checkout, settings.run_dir, drafts)
        return report_page(report, reading_ahead(report, workspace.diffs, workspace.diff))


def _open(path: str) -> None:
    import webbrowser
    from pathlib import Path

    if not webbrowser.open(Path(path).as_uri()):
        raise OperatorError("no browser was found; open this file yourself, or set BROWSER", path)
