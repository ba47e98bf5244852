"""`awaysim run`."""

import argparse
import time
from contextlib import suppress
from pathlib import Path

from awayrun.errors import OperatorError
from awayrun.report.timeline import timeline_of
from awaysim.memory.runner import record_of, simulate
from awaysim.memory.story import story_of
from awaysim.memory.world import World
from awaysim.scenario import library
from awaysim.scenario.failure import explain, printable, section
from awaysim.scenario.judge import judge
from awaysim.scenario.load import load


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scenarios",
        nargs="*",
        metavar="PATH|NAME",
        help="files, folders, or names of packaged scenarios (default: all that are packaged)",
    )
    parser.add_argument("--list", action="store_true", help="say what each shows; run nothing")
    parser.add_argument("--timeline", action="store_true", help="print each night's timeline")
    parser.add_argument("--report", action="store_true", help="print each morning report")
    parser.add_argument(
        "--html",
        metavar="FILE",
        help="write one night's report as a page, or several nights' timelines",
    )
    parser.add_argument(
        "--rewrite",
        action="store_true",
        help="write the golden timeline beside each scenario that meets its expectations",
    )


def run(args: argparse.Namespace) -> int:
    found = library.find(args.scenarios)
    began, failed = time.perf_counter(), 0
    worlds: dict[str, World] = {}
    for path, name in found.items():
        try:
            passed, lines, world = (
                (True, [load(path).why], None) if args.list else _run_one(path, args)
            )
        except (OperatorError, OSError) as error:
            passed, lines, world = False, [str(error)], None
        failed += not passed
        print(printable(name if args.list and passed else f"{'ok  ' if passed else 'FAIL'} {name}"))
        for line in lines:
            print(printable(f"     {line}").rstrip())
        if world and (len(found) == 1 or not passed):
            _draw(world)
        if world and args.html:
            worlds[name] = world
    if worlds:
        _write_page(args.html, worlds)
    if not args.list:
        print(
            f"{len(found) - failed} passed, {failed} failed in {time.perf_counter() - began:.2f} s"
        )
    return int(failed > 0)


def _run_one(path: Path, args: argparse.Namespace) -> tuple[bool, list[str], World]:
    scenario = load(path)
    world = simulate(scenario)
    record = record_of(world)
    timeline = library.trimmed(record.timeline)
    failure = explain(judge(scenario.expect, record, world.calendar), world.zone)
    if failure and not args.timeline:
        failure += section("timeline", timeline)
    elif not failure and args.rewrite:
        library.write_golden(path, timeline)
    elif not failure and (difference := library.golden_difference(path, timeline)):
        failure = section("the timeline has changed; if it should have, use --rewrite", difference)
    lines = [f"why: {scenario.why}", *failure] if failure else []
    lines += timeline if args.timeline else []
    lines += (record.report or "no report was written").splitlines() if args.report else []
    return not failure, lines, world


def _draw(world: World) -> None:
    from awayrun.report.drawing import print_timelines

    # A damaged journal has been reported as the scenario's failure.
    with suppress(OperatorError):
        if (ledger := story_of(world).ledger).started_at:
            print()
            print_timelines([timeline_of(ledger, world.zone)])
            print()


def _write_page(path: str, worlds: dict[str, World]) -> None:
    from awayrun.report.page import report_page, timelines_page

    stories = {name: story_of(world) for name, world in worlds.items()}
    started = {name: story for name, story in stories.items() if story.ledger.started_at}
    if not started:
        raise OperatorError("no night started, so there is nothing to show", path)
    if len(worlds) == 1:
        (name,) = worlds
        page = report_page(stories[name], worlds[name].repository.diff)
    else:
        nights = [timeline_of(story.ledger, story.zone, name) for name, story in started.items()]
        page = timelines_page("Simulated nights", nights)
    Path(path).write_text(page, encoding="utf-8", newline="\n")
    print(printable(f"wrote {path}"))
