"""`awaysim replay`."""

import argparse
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from awayrun.errors import OperatorError
from awayrun.report.wording import plain
from awayrun.system.files import SystemFiles
from awayrun.text.characters import some_of
from awaysim.replay import view
from awaysim.replay.estimate import Estimator
from awaysim.replay.recording import Recording, nights_in
from awaysim.replay.result import ReplayResult, is_night, judge, read_changes, read_night

EXIT_DIFFERENT = 1
EXIT_UNREADABLE = 2
PINS_NAME = "expected.txt"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 if the decisions agree, 1 at a difference, 2 for bad input."
    parser.add_argument(
        "folders",
        nargs="+",
        type=Path,
        metavar="FOLDER",
        help="a night's scratch folder, from awayrun or away-run, or a folder of such folders",
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="ask what if a setting of away.env had been otherwise; may be repeated",
    )
    parser.add_argument("--html", metavar="FILE", help="draw the nights on one page")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON object for each night")
    form.add_argument(
        "--export",
        nargs="?",
        const="-",
        metavar="FILE",
        help="write the night as a scenario without its texts, code or paths (default: to stdout)",
    )
    form.add_argument(
        "--pinned",
        action="store_true",
        help=f"fail unless each night's differences are those in its {PINS_NAME}, or none",
    )


def run(args: argparse.Namespace) -> int:
    try:
        folders = [night for folder in args.folders for night in nights_in(folder, is_night)]
        if args.export and len(folders) > 1:
            raise OperatorError("--export takes one night; name its own folder")
        results: dict[Path, ReplayResult] = {}
        status = max([_replay(folder, args, results) for folder in folders])
        if args.html and results:
            _draw(results, args)
    except (OperatorError, OSError) as error:
        return _refuse(error)
    return status


def _replay(folder: Path, args: argparse.Namespace, results: dict[Path, ReplayResult]) -> int:
    try:
        recording = read_night(folder)
        changes = read_changes(args.set, recording)
        if args.export:
            return _export(recording, changes, args.export)
        results[folder] = result = judge(recording, changes)
    except (OperatorError, OSError) as error:
        return _refuse(error)
    except (LookupError, TypeError, ValueError) as error:
        cause = f"its record is damaged, or of an older awayrun ({type(error).__name__}: {error})"
        return _refuse(OperatorError(cause, str(folder)))
    if args.pinned:
        return _hold_to_pins(folder, result)
    if args.json:
        print(json.dumps(view.as_json(str(folder), result)))
    else:
        print(end="\n" if len(results) > 1 else "")
        view.show(str(folder), result, " ".join(args.set))
    return EXIT_DIFFERENT if result.findings else 0


def _hold_to_pins(folder: Path, result: ReplayResult) -> int:
    path = folder / PINS_NAME
    pins = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    found = {finding.key: finding.text for finding in result.findings}
    surprises = [f"no longer: {key}" for key in pins if key and key not in found]
    for key in (key for key in found if key not in pins):
        surprises += [f"new: {key}", *found[key].split("\n")]
    print(f"{'FAIL' if surprises else 'ok  '} {plain(str(folder))}")
    for line in surprises:
        print(f"     {plain(line)}")
    return EXIT_DIFFERENT if surprises else 0


def _export(recording: Recording, changes: Mapping[str, Any], target: str) -> int:
    from awaysim.scenario.dump import dump

    estimator = Estimator(recording, anonymous=True)
    text = dump(estimator.with_expectations(changes))
    if target == "-":
        print(text, end="")
    else:
        SystemFiles().write(str(Path(target).absolute()), text.encode())
        print(f"Wrote {plain(target)}. Try it: awaysim run --timeline {plain(target)}")
    if not changes and (astray := estimator.rows_that_end_otherwise(estimator.estimate({}).state)):
        print(f"The scenario ends otherwise than the night for {some_of(astray)}.", file=sys.stderr)
    return 0


def _draw(results: Mapping[Path, ReplayResult], args: argparse.Namespace) -> None:
    from awayrun.report.page import timelines_page

    asked, names = " ".join(args.set), [folder.resolve().name for folder in results]
    nights = [
        timeline
        for name, result in zip(names, results.values(), strict=True)
        for timeline in view.timelines_of(result, asked, f"{name}: " if len(names) > 1 else "")
    ]
    page = timelines_page(f"Replay of {some_of(names)}", nights)
    SystemFiles().write(str(Path(args.html).absolute()), page.encode())


def _refuse(error: Exception) -> int:
    print(f"awaysim replay: {plain(str(error))}", file=sys.stderr)
    return EXIT_UNREADABLE
