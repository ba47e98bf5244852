"""`away run`."""

import argparse
import time

from awayrun.arming.live import work_night
from awayrun.arming.schedule import armed_nights
from awayrun.cli.arm_options import add_arming_options, draw_up_from, prepare
from awayrun.cli.status import lookout_on
from awayrun.core.places import Places
from awayrun.report.live import live_view
from awayrun.stores.journal import read_ledger
from awayrun.system.files import SystemFiles

configure = add_arming_options


def run(args: argparse.Namespace) -> int:
    blueprint, starts_in = draw_up_from(args), max(0, args.first_run_in_min * 60)
    if not prepare(blueprint, args.dry_run, "none: keep this terminal open", [], starts_in):
        return 0
    night, places = blueprint.night, Places(blueprint.settings)
    time.sleep(starts_in)
    if not night.settings.away_no_sleep:
        armed_nights().remember(night.env_path)
    with live_view(lookout_on(night)):
        status = work_night(night.settings, None)
    if read_ledger(SystemFiles(), places.journal).ended_at is not None:
        armed_nights().forget(night.env_path)
    return status
