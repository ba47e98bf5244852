"""`awaysim run`."""

import argparse
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from awayrun.errors import OperatorError, WorkspaceError
from awayrun.report.contents import Report
from awayrun.report.rows import ReadDiff
from awayrun.report.timeline import timeline_of
from awaysim.judging.judge import explain, judge, printable, section
from awaysim.judging.record import NightRecord
from awaysim.memory.runner import record_of, story_of
from awaysim.scenario import library
from awaysim.scenario.load import load
from awaysim.scenario.model import Scenario
from awaysim.scenario.setup import Calendar
from awaysim.sweep.check import check_night, crash_everywhere

if TYPE_CHECKING:
    from awaysim.real.runner import ClaudeProgram


class FinishedNight(NamedTuple):
    """A night that has been run, in memory or for real."""

    record: NightRecord
    story: Callable[[], Report]
    diff: ReadDiff


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scenarios",
        nargs="*",
        metavar="PATH|NAME",
        help="files, folders, or names of packaged scenarios (default: all that are packaged)",
    )
    parser.add_argument(
        "--with",
        dest="way",
        choices=("memory", "stub", "cli"),
        default="memory",
        help="in memory (the default); as real processes and git, with a stub for claude;"
        " or with the real CLI against a fake API",
    )
    parser.add_argument("--claude", metavar="PATH", help="the real CLI, for --with cli")
    parser.add_argument("--list", action="store_true", help="say what each shows; run nothing")
    parser.add_argument("--timeline", action="store_true", help="print each night's timeline")
    parser.add_argument("--report", action="store_true", help="print each morning report")
    parser.add_argument(
        "--html",
        metavar="FILE",
        help="write one night's report as a page, or several nights' timelines",
    )
    parser.add_argument(
        "--crash-everywhere",
        action="store_true",
        help="also kill the watchdog before each of its port calls in turn, and check invariants",
    )
    parser.add_argument(
        "--rewrite",
        action="store_true",
        help="write the golden timeline beside each scenario that meets its expectations",
    )


def run(args: argparse.Namespace) -> int:
    with ExitStack() as folders:
        return _run_all(args, _program(args), folders)


def _program(args: argparse.Namespace) -> "ClaudeProgram | None":
    """Return the program that stands in for claude, or None if the night runs in memory."""
    if (args.way == "cli") != bool(args.claude):
        raise OperatorError("--with cli and --claude PATH go together; give both or neither")
    if args.way == "memory":
        return None
    if args.crash_everywhere:
        raise OperatorError("--crash-everywhere works in memory; leave it out, or --with")
    if args.rewrite:
        raise OperatorError("golden timelines are made in memory; leave out --with or --rewrite")
    from awaysim.api.real_cli import RealCli
    from awaysim.real.runner import Stub

    return RealCli(args.claude) if args.claude else Stub()


def _run_all(args: argparse.Namespace, program: "ClaudeProgram | None", folders: ExitStack) -> int:
    found = library.find(args.scenarios)
    began, failed, skipped = time.perf_counter(), 0, 0
    nights: dict[str, FinishedNight] = {}
    for path, name in found.items():
        try:
            scenario = load(path)
            if blocker := program and program.blocker(scenario):
                skipped += 1
                print(printable(f"skip {name}: {blocker}"))
                continue
            scenario = program.adapted(scenario) if program else scenario
            night = (
                None if args.list else _run_one(scenario, program, folders, args.crash_everywhere)
            )
            passed, lines = (
                _judge(path, scenario, night.record, args) if night else (True, [scenario.why])
            )
        except (OperatorError, WorkspaceError, OSError) as error:
            passed, lines, night = False, [str(error)], None
        failed += not passed
        print(printable(name if args.list and passed else f"{'ok  ' if passed else 'FAIL'} {name}"))
        for line in lines:
            print(printable(f"     {line}").rstrip())
        if night and (len(found) == 1 or not passed):
            _draw(night)
        if night and args.html:
            nights[name] = night
    if nights:
        _write_page(args.html, nights)
    if not args.list:
        tally = f"{len(found) - failed - skipped} passed, {failed} failed"
        tally += f", {skipped} skipped" if skipped else ""
        print(f"{tally} in {time.perf_counter() - began:.2f} s")
    return int(failed > 0)


def _run_one(
    scenario: Scenario, program: "ClaudeProgram | None", folders: ExitStack, crashes: bool
) -> FinishedNight:
    if not program:
        world, violations = check_night(scenario)
        if crashes and not violations:
            violations = crash_everywhere(scenario)
        record = record_of(world)
        broken = [each.describe(world.zone) for each in violations]
        record = record._replace(problems=broken or record.problems)
        return FinishedNight(record, partial(story_of, world), world.repository.diff)
    from tempfile import TemporaryDirectory

    from awaysim.real import runner

    folder = folders.enter_context(TemporaryDirectory(prefix="awaysim-"))
    real = runner.run_for_real(scenario, program, Path(folder))
    return FinishedNight(
        runner.record_of(real), partial(runner.story_of, real), runner.diffs_of(real)
    )


def _judge(
    path: Path, scenario: Scenario, record: NightRecord, args: argparse.Namespace
) -> tuple[bool, list[str]]:
    calendar, has_golden = Calendar.of(scenario), args.way == "memory"
    timeline = library.trimmed(record.timeline)
    failure = explain(judge(scenario.expect, record, calendar), calendar.zone)
    if failure and not args.timeline:
        failure += section("timeline", timeline)
    elif not failure and args.rewrite:
        library.write_golden(path, timeline)
    elif not failure and has_golden and (difference := library.golden_difference(path, timeline)):
        failure = section("the timeline has changed; if it should have, use --rewrite", difference)
    lines = [f"why: {scenario.why}", *failure] if failure else []
    lines += timeline if args.timeline else []
    lines += (record.report or "no report was written").splitlines() if args.report else []
    return not failure, lines


def _draw(night: FinishedNight) -> None:
    from awayrun.report.terminal import print_timelines

    # A damaged journal has been reported as the scenario's failure.
    with suppress(OperatorError):
        if (story := night.story()).state.started_at:
            print()
            print_timelines([timeline_of(story.state, story.zone)])
            print()


def _write_page(path: str, nights: dict[str, FinishedNight]) -> None:
    from awayrun.report.page import report_page, timelines_page

    stories = {name: night.story() for name, night in nights.items()}
    started = {name: story for name, story in stories.items() if story.state.started_at}
    if not started:
        raise OperatorError("no night started, so there is nothing to show", path)
    if len(nights) == 1:
        (name,) = nights
        page = report_page(stories[name], nights[name].diff)
    else:
        timelines = [timeline_of(story.state, story.zone, name) for name, story in started.items()]
        page = timelines_page("Simulated nights", timelines)
    Path(path).write_text(page, encoding="utf-8", newline="\n")
    print(printable(f"wrote {path}"))
