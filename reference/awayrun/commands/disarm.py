"""`away disarm`."""

import argparse
import os
import sys

from awayrun.arming.disarming import disarm, night_to_stop
from awayrun.arming.live import armed_nights
from awayrun.arming.schedule import task_name
from awayrun.commands.dispatch import EXIT_REFUSED
from awayrun.commands.night_options import add_night_options, find_env_path
from awayrun.errors import OperatorError
from awayrun.ports.scheduler import NIGHT_PREFIX
from awayrun.system.schedulers.port import default_scheduler


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--now", action="store_true", help="interrupt the running rows; their work is kept")
    option("--all", action="store_true", help="every armed night on this machine")
    option("--dry-run", action="store_true", help="say what would be disarmed")
    add_night_options(parser)


def run(args: argparse.Namespace) -> int:
    scheduler, status = default_scheduler(), 0
    paths = armed_nights().list() if args.all else [find_env_path(args)]
    nights = [night for night in map(night_to_stop, paths) if os.path.isdir(night.folder)]
    known = list(map(task_name, nights))
    for night in nights:
        rehearsal = [f"Would disarm {night.name} of {night.checkout}"]
        try:
            for line in rehearsal if args.dry_run else disarm(night.env_path, args.now):
                print(line, flush=True)
        except OperatorError as error:  # The other nights are still to be stopped.
            print(f"{error}\nMend that, and disarm {night.name} again.", file=sys.stderr)
            status = EXIT_REFUSED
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
    return status
