"""`away watchdog`."""

import argparse
import os
import posixpath
from contextlib import suppress

from awayrun.arming.live import print_line, work_night
from awayrun.commands.night_options import load_night, real_path
from awayrun.config.places import LOG_NAME
from awayrun.errors import OperatorError
from awayrun.night.journal import Log
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("env", metavar="AWAY_ENV", help="the night's away.env")
    parser.add_argument(
        "--scheduled",
        action="store_true",
        help="as the night's task runs it: check the login first, and remove the task at the end",
    )
    parser.add_argument("--not-before", type=float, default=0, help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> int:
    env_path = real_path(args.env)
    try:
        night = load_night(env_path)
        if not args.scheduled:
            return work_night(night, print_line)
        from awayrun.arming.schedule import fire

        return fire(night, args.not_before)
    except OperatorError as error:
        if os.path.isfile(env_path):
            _leave_word(env_path, str(error), args.scheduled)
        raise


def _leave_word(env_path: str, trouble: str, scheduled: bool) -> None:
    """Under a scheduler nobody sees stderr."""
    log = Log(SystemFiles(), SystemClock(), f"{posixpath.dirname(env_path)}/{LOG_NAME}")
    with suppress(OSError):
        log.say(f"refusing: {trouble}")
    if scheduled:
        from awayrun.arming.schedule import report_once

        report_once(env_path, trouble)
