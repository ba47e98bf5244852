"""`awaysim demo`."""

import argparse
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import available_timezones

from rich.console import Console
from rich.table import Table
from rich.text import Text

from awayrun.errors import OperatorError
from awayrun.night.events import JournalLine
from awayrun.report.contents import Report
from awayrun.report.details import doubts, landing_line
from awayrun.report.page import report_page
from awayrun.report.terminal import WIDEST_CELLS, open_console, print_timelines
from awayrun.report.timeline import timeline_of
from awayrun.system.clock import SystemClock
from awaysim.judging.judge import explain, judge
from awaysim.real.runner import Stub, diffs_of, record_of, run_for_real, story_of
from awaysim.scenario import library
from awaysim.scenario.expect import Expect
from awaysim.scenario.load import load
from awaysim.scenario.model import Scenario

STYLES = {
    "verified": "green",
    "reviewed": "cyan",
    "caught": "red",
    "cheated": "red",
    "crashed": "red",
    "parked": "yellow",
    "limit": "magenta",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--folder", type=Path, help="where to make the repository (default: a temporary folder)"
    )


def run(args: argparse.Namespace) -> int:
    folder = args.folder or Path(tempfile.mkdtemp(prefix="awaysim-demo-"))
    if folder.exists() and any(folder.iterdir()):
        raise OperatorError("is not empty; name a new folder", str(folder))
    scenario = _last_night(load(library.packaged_folder() / "demo.yaml"))
    console = open_console()
    console.width = min(console.width, WIDEST_CELLS)
    console.print(
        f"One rough night, {len(scenario.queue)} rows, in a new repository.", style="bold"
    )
    console.print("Git and the checks are real. Claude is a stub and the clock is simulated.\n")
    began = time.monotonic()
    with console.status("Working through the night"):
        night = run_for_real(scenario, Stub(), folder)
    record, armed = record_of(night), night.armed
    zone = armed.calendar.zone
    if trouble := explain(judge(Expect(rows=scenario.expect.rows), record, armed.calendar), zone):
        raise OperatorError("\n".join(["the night went wrong:", *trouble]), armed.places.log)
    story, page = story_of(night), Path(armed.settings.scratch, "morning-report.html")
    page.write_bytes(report_page(story, diffs_of(night)).encode())

    _narrate(console, record.events, story)
    print_timelines([timeline_of(story.state, zone)])
    console.print(f"\n{story.tally}. That took {time.monotonic() - began:.1f} s.\n", style="bold")
    print(f"The report:   {armed.places.report}\nIn a browser: {page}")
    return 0


def _last_night(scenario: Scenario) -> Scenario:
    """Return the demo's scenario, moved to last night in the user's own time zone."""
    zone = SystemClock().zone
    day = datetime.now(zone) - timedelta(days=1)
    name = str(zone) if str(zone) in available_timezones() else scenario.zone
    return replace(scenario, start=f"{day:%Y-%m-%d} {scenario.start.split()[1]}", zone=name)


def _narrate(console: Console, events: Sequence[JournalLine], story: Report) -> None:
    table = Table.grid(padding=(0, 2))
    for event in events:
        word, note = _told(event, story)
        if word:
            at = f"{datetime.fromtimestamp(event['t'], story.zone):%H:%M}"
            launch = story.state.launches.get(event.get("iteration", 0))
            row = launch.row if launch else event["row"]
            table.add_row(at, row, Text(word, STYLES.get(word, "")), note)
    console.print(table)
    console.print()


def _told(event: JournalLine, story: Report) -> tuple[str, str | Text]:
    """Return a word and a note for an event. The word is empty if the event is not shown."""
    resets = [wait.until for wait in story.state.waits if wait.cause == "limit"]
    match event:
        case {"event": "settled", "result": "verified" | "reviewed" as standing}:
            summary = story.by_id[event["row"]]
            facts = "\n".join(map(str, (landing_line(summary), *doubts(summary))))
            return standing, Text.assemble(f"{summary.goal}\n", (facts, "dim"))
        case {"event": "settled", "result": "blocked"}:
            return "parked", event["evidence"].removeprefix("question: ")
        case {"event": "settled", "result": "retry"} if event["evidence"].startswith("check fail"):
            return "caught", "The agent said done, but the check fails. It tries again."
        case {"event": "sent_back", "notes": notes}:
            return "cheated", f"The check passes only with its test edited. Sent back: {notes}"
        case {"event": "paused"}:
            return "limit", event["why"]
        case {"event": "launched", "resumed": True} if event["t"] in resets:
            return "resumed", "The limit has reset. Same session, and no attempt lost."
        case {"event": "ended", "kind": "killed"}:
            return "crashed", "Claude died. It is started again in the same session."
        case {"event": "adopted"}:
            return "revived", "The watchdog was killed. The next one adopts its agent."
    return "", ""
