"""`away status` and `away report`, which read the journal and the queue as they stand now.

Status is run often, so whatever it does not need is imported on use.
"""

import argparse
import gc
import json
import os
import sys
from contextlib import suppress

from awayrun.commands.options import add_night_options, find_night, next_firing
from awayrun.errors import OperatorError, WorkspaceError
from awayrun.nights import ArmedNight
from awayrun.report.contents import Report
from awayrun.report.status import StatusReader, status_lines, status_record
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks

PAGE_NAME = "morning-report.html"


def configure_status(parser: argparse.ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON object")
    form.add_argument("--watch", action="store_true", help="follow the night until it is over")
    add_night_options(parser)


def run_status(args: argparse.Namespace) -> int:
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
    gc.freeze()  # The collection at exit would take a tenth of this command's time.
    return 0


def status_reader_for(night: ArmedNight) -> StatusReader:
    machine = SystemFiles(), SystemClock(), SystemLocks()
    return StatusReader(
        night,
        *machine,
        lambda: next_firing(night),
        lambda: _has_unmerged(night),
        lambda commit: _has_moved(night, commit),
    )


def _has_moved(night: ArmedNight, commit: str) -> bool:
    """Return whether git finds work on the night's branch that came after this commit."""
    from awayrun.git.workspace import GitWorkspace

    settings = night.settings
    try:
        workspace = GitWorkspace(settings.worktree, settings.run_dir, settings.scratch)
        return bool(workspace.commits_since(commit))
    except (OperatorError, WorkspaceError, OSError):
        return False


def _has_unmerged(night: ArmedNight) -> bool | None:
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

    night = find_night(args)
    report = status_reader_for(night).report()
    if not report.state.started_at:
        raise OperatorError(
            f"night {night.name} has not started, so has no report; see: away status"
        )
    if not (args.html or args.open):
        print(markdown_of(report), end="")
        return 0
    path = os.path.abspath(os.path.expanduser(args.html or f"{report.places.scratch}/{PAGE_NAME}"))
    page = _page(report)
    with open(path, "w", encoding="utf-8", newline="\n") as file:
        file.write(page)
    print(path, flush=True)
    if args.open:
        _open(path)
    return 0


def _page(report: Report) -> str:
    from tempfile import TemporaryDirectory

    from awayrun.git.workspace import GitWorkspace
    from awayrun.report.page import MAX_ROW_BYTES, report_page

    settings = report.settings
    checkout = settings.worktree if os.path.isdir(settings.worktree) else report.repo
    # The diffs get a temporary folder, since a live watchdog uses the night's own.
    with TemporaryDirectory(prefix="away-report-") as drafts:
        workspace, landed = GitWorkspace(checkout, settings.run_dir, drafts), {}
        with suppress(WorkspaceError):  # Each row then says what git said.
            commits = [commit for summary in report.summaries for commit in summary.commits]
            landed = workspace.diffs(commits, 2 * MAX_ROW_BYTES)
        return report_page(
            report, lambda commit, limit: landed.get(commit) or workspace.diff(commit, limit)
        )


def _open(path: str) -> None:
    import webbrowser
    from pathlib import Path

    if not webbrowser.open(Path(path).as_uri()):
        raise OperatorError("no browser was found; open this file yourself, or set BROWSER", path)
