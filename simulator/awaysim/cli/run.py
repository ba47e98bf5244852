"""`awaysim run`."""

import argparse
import time
from pathlib import Path

from awayrun.errors import OperatorError
from awaysim.memory.runner import record_of, simulate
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
        "--rewrite",
        action="store_true",
        help="write the golden timeline beside each scenario that meets its expectations",
    )


def run(args: argparse.Namespace) -> int:
    found = library.find(args.scenarios)
    began, failed = time.perf_counter(), 0
    for path, name in found.items():
        try:
            passed, lines = (True, [load(path).why]) if args.list else _run_one(path, args)
        except (OperatorError, OSError) as error:
            passed, lines = False, [str(error)]
        failed += not passed
        print(printable(name if args.list and passed else f"{'ok  ' if passed else 'FAIL'} {name}"))
        for line in lines:
            print(printable(f"     {line}").rstrip())
    if not args.list:
        print(
            f"{len(found) - failed} passed, {failed} failed in {time.perf_counter() - began:.2f} s"
        )
    return int(failed > 0)


def _run_one(path: Path, args: argparse.Namespace) -> tuple[bool, list[str]]:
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
    return not failure, lines
