"""`away watchdog` works a night, and `away disarm` stops one.

Users' schedulers hold the line `python -m awayrun watchdog --scheduled ...`, so it must stay valid.
"""

import argparse
import os
import posixpath
import sys
from contextlib import suppress

from awayrun.arming.running import (
    armed_nights,
    disarm,
    fire,
    night_to_stop,
    print_line,
    report_once,
    task_name,
    work_night,
)
from awayrun.commands.main import EXIT_REFUSED
from awayrun.commands.options import add_night_options, find_env_path, load_night, real_path
from awayrun.config.settings import LOG_NAME
from awayrun.errors import OperatorError, say
from awayrun.night.journal import Log
from awayrun.nightly.records import Nightlies
from awayrun.ports import NIGHT_PREFIX
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from awayrun.system.schedulers import restart
from awayrun.system.schedulers.port import default_scheduler


def configure_watchdog(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("env", metavar="AWAY_ENV", help="the night's away.env")
    parser.add_argument(
        "--scheduled",
        action="store_true",
        help="as the night's task runs it: check the login first, and remove the task at the end",
    )
    parser.add_argument("--not-before", type=float, default=0, help=argparse.SUPPRESS)
    parser.add_argument("--supervised", action="store_true", help=argparse.SUPPRESS)


def run_watchdog(args: argparse.Namespace) -> int:
    env_path = real_path(args.env)
    refused = restart.EXIT_REFUSED if args.supervised else EXIT_REFUSED
    try:
        night = load_night(env_path)
        if not args.scheduled:
            return work_night(night, print_line)
        return refused if fire(night, args.not_before) else 0
    except OperatorError as error:
        if os.path.isfile(env_path):
            _record_refusal(env_path, str(error), args.scheduled)
        say(f"away watchdog: {error}")
        return refused


def _record_refusal(env_path: str, trouble: str, scheduled: bool) -> None:
    """Log why the night cannot run. Under a scheduler also notify, as nobody sees stderr."""
    log = Log(SystemFiles(), SystemClock(), f"{posixpath.dirname(env_path)}/{LOG_NAME}")
    with suppress(OSError):
        log.say(f"refusing: {trouble}")
    if scheduled:
        report_once(env_path, trouble)


def configure_disarm(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--now", action="store_true", help="interrupt the running rows; their work is kept")
    option("--all", action="store_true", help="every armed night on this machine")
    option("--dry-run", action="store_true", help="say what would be disarmed")
    add_night_options(parser)


def run_disarm(args: argparse.Namespace) -> int:
    scheduler, status = default_scheduler(), 0
    paths = armed_nights().list() if args.all else [find_env_path(args)]
    nights = [night for night in map(night_to_stop, paths) if os.path.isdir(night.folder)]
    known = list(map(task_name, nights))
    for night in nights:
        preview = [f"Would disarm {night.name} of {night.checkout}"]
        try:
            for line in preview if args.dry_run else disarm(night.env_path, args.now):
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
    for checkout in Nightlies().checkouts():
        if args.all or checkout in (night.checkout for night in nights):
            print(f"The nightly of {checkout} stays set. To end it: away nightly --off")
    return status
