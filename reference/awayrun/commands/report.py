"""`away report`: rebuilt from the journal and the queue as they stand now."""

import argparse
import os
from contextlib import suppress

from awayrun.commands.night_options import add_night_options, find_night
from awayrun.commands.status import status_reader_for
from awayrun.errors import OperatorError, WorkspaceError
from awayrun.report.contents import Report
from awayrun.report.morning import markdown_of

PAGE_NAME = "morning-report.html"


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option(
        "--html", metavar="FILE", help="write one self-contained page, with diffs and a timeline"
    )
    option("--open", action="store_true", help="open that page in a browser")
    add_night_options(parser)


def run(args: argparse.Namespace) -> int:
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
    # A folder of its own, since a live watchdog drafts its diffs in the night's.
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
