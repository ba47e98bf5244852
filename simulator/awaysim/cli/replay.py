"""`awaysim replay`."""

import argparse
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from awayrun.core.policy.acceptance import some_of
from awayrun.errors import OperatorError
from awayrun.report.wording import plain
from awayrun.system.files import SystemFiles
from awaysim.replay import view
from awaysim.replay.modelling import Model
from awaysim.replay.recording import Recording, nights_in
from awaysim.replay.verdict import Verdict, is_night, judge, read_changes, read_night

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
        verdicts: dict[Path, Verdict] = {}
        status = max([_replay(folder, args, verdicts) for folder in folders])
        if args.html and verdicts:
            _draw(verdicts, args)
    except (OperatorError, OSError) as error:
        return _refuse(error)
    return status


def _replay(folder: Path, args: argparse.Namespace, verdicts: dict[Path, Verdict]) -> int:
    try:
        recording = read_night(folder)
        changes = read_changes(args.set, recording)
        if args.export:
            return _export(recording, changes, args.export)
        verdicts[folder] = verdict = judge(recording, changes)
    except (OperatorError, OSError) as error:
        return _refuse(error)
    except (LookupError, TypeError, ValueError) as error:
        cause = f"its record is damaged, or of an older awayrun ({type(error).__name__}: {error})"
        return _refuse(OperatorError(cause, str(folder)))
    if args.pinned:
        return _hold_to_pins(folder, verdict)
    if args.json:
        print(json.dumps(view.as_json(str(folder), verdict)))
    else:
        print(end="\n" if len(verdicts) > 1 else "")
        view.show(str(folder), verdict, " ".join(args.set))
    return EXIT_DIFFERENT if verdict.findings else 0


def _hold_to_pins(folder: Path, verdict: Verdict) -> int:
    path = folder / PINS_NAME
    pins = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    found = {finding.key: finding.text for finding in verdict.findings}
    surprises = [f"no longer: {key}" for key in pins if key and key not in found]
    for key in (key for key in found if key not in pins):
        surprises += [f"new: {key}", *found[key].split("\n")]
    print(f"{'FAIL' if surprises else 'ok  '} {plain(str(folder))}")
    for line in surprises:
        print(f"     {plain(line)}")
    return EXIT_DIFFERENT if surprises else 0


def _export(recording: Recording, changes: Mapping[str, Any], target: str) -> int:
    from awaysim.scenario.dump import dump

    model = Model(recording, anonymous=True)
    text = dump(model.with_expectations(changes))
    if target == "-":
        print(text, end="")
    else:
        SystemFiles().write(str(Path(target).absolute()), text.encode())
        print(f"Wrote {plain(target)}. Try it: awaysim run --timeline {plain(target)}")
    if not changes and (astray := model.rows_that_end_otherwise(model.estimate({}).ledger)):
        print(f"The scenario ends otherwise than the night for {some_of(astray)}.", file=sys.stderr)
    return 0


def _draw(verdicts: Mapping[Path, Verdict], args: argparse.Namespace) -> None:
    from awayrun.report.page import timelines_page

    asked, names = " ".join(args.set), [folder.resolve().name for folder in verdicts]
    nights = [
        timeline
        for name, verdict in zip(names, verdicts.values(), strict=True)
        for timeline in view.timelines_of(verdict, asked, f"{name}: " if len(names) > 1 else "")
    ]
    page = timelines_page(f"Replay of {some_of(names)}", nights)
    SystemFiles().write(str(Path(args.html).absolute()), page.encode())


def _refuse(error: Exception) -> int:
    print(f"awaysim replay: {plain(str(error))}", file=sys.stderr)
    return EXIT_UNREADABLE
