"""`away run`."""

import argparse
import time

from awayrun.arming.live import work_night
from awayrun.commands.arm_options import add_arming_options, draw_up_from, prepare
from awayrun.commands.status import status_reader_for
from awayrun.report.live import live_view

configure = add_arming_options


def run(args: argparse.Namespace) -> int:
    blueprint, starts_in = draw_up_from(args), max(0, args.first_run_in_min * 60)
    if not prepare(blueprint, args.dry_run, "none: keep this terminal open", [], starts_in):
        return 0
    time.sleep(starts_in)
    with live_view(status_reader_for(blueprint.night)):
        return work_night(blueprint.night, None)
