"""`away disarm`."""

import argparse
import sys

from awayrun.arming.disarming import disarm
from awayrun.arming.live import armed_nights
from awayrun.cli.night_options import add_night_options, find_night, load_settings
from awayrun.errors import OperatorError
from awayrun.ports.scheduler import NIGHT_PREFIX
from awayrun.stores.nights import ArmedNight
from awayrun.system.schedulers.choose import default_scheduler


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--now", action="store_true", help="interrupt the running rows; their work is kept")
    option("--all", action="store_true", help="every armed night on this machine")
    option("--dry-run", action="store_true", help="say what would be disarmed")
    add_night_options(parser)


def run(args: argparse.Namespace) -> int:
    scheduler = default_scheduler()
    nights = _all_nights() if args.all else [find_night(args)]
    for night in nights:
        lines = [f"Would disarm {night.task_name}"] if args.dry_run else disarm(night, args.now)
        for line in lines:
            print(line, flush=True)
    known = [night.task_name for night in nights]
    others = [
        name for name in scheduler.names() if name.startswith(NIGHT_PREFIX) and name not in known
    ]
    for name in others:
        if args.all and not args.dry_run:
            scheduler.remove(name)
            print(f"Removed the task {name}")
        else:
            print(f"Would remove {name}" if args.all else f"Still armed: {name}")
    if not nights and not others:
        print("No night is armed.")
    return 0


def _all_nights() -> list[ArmedNight]:
    nights = []
    for env_path in armed_nights().list():
        try:
            nights.append(ArmedNight(env_path, load_settings(env_path)))
        except OperatorError as error:
            print(f"No STOP can be written: {error}", file=sys.stderr)
    return nights
