"""`away status`."""

import argparse
import gc
import json

from awayrun.commands.night_options import add_night_options, find_night, next_firing
from awayrun.errors import OperatorError, WorkspaceError
from awayrun.nights import ArmedNight
from awayrun.report.status import StatusReader, status_lines, status_record
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks


def configure(parser: argparse.ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON object")
    form.add_argument("--watch", action="store_true", help="follow the night until it is over")
    add_night_options(parser)


def run(args: argparse.Namespace) -> int:
    reader = status_reader_for(find_night(args))
    if args.watch:
        from awayrun.report.live import watch

        watch(reader)
        return 0
    status = reader.status()
    print(json.dumps(status_record(status)) if args.json else "\n".join(status_lines(status)))
    gc.freeze()  # The collection at exit would take a tenth of this command's time.
    return 0


def status_reader_for(night: ArmedNight) -> StatusReader:
    machine = SystemFiles(), SystemClock(), SystemLocks()
    return StatusReader(night, *machine, lambda: next_firing(night), lambda: _has_unmerged(night))


def _has_unmerged(night: ArmedNight) -> bool | None:
    from awayrun.morning.review import Review

    try:
        return bool(Review(night).unmerged())
    except (OperatorError, WorkspaceError, OSError):
        return None
