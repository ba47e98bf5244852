"""`away status`."""

import argparse
import json

from awayrun.cli.night_options import add_night_options, find_night
from awayrun.report.lookout import Lookout
from awayrun.report.status import status_lines, status_record
from awayrun.stores.nights import Night
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from awayrun.system.locks import SystemLocks
from awayrun.system.schedulers.choose import default_scheduler


def configure(parser: argparse.ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON object")
    form.add_argument("--watch", action="store_true", help="follow the night until it is over")
    add_night_options(parser)


def run(args: argparse.Namespace) -> int:
    lookout = lookout_on(find_night(args))
    if args.watch:
        from awayrun.report.live import watch

        watch(lookout)
    elif args.json:
        print(json.dumps(status_record(lookout.look())))
    else:
        print("\n".join(status_lines(lookout.look())))
    return 0


def lookout_on(night: Night) -> Lookout:
    return Lookout(night, SystemFiles(), SystemClock(), SystemLocks(), default_scheduler())
