"""`away arm`."""

import argparse

from awayrun.arming.schedule import register, task_for
from awayrun.commands.arm_options import add_arming_options, draw_up_from, prepare
from awayrun.errors import OperatorError
from awayrun.system.schedulers.port import default_scheduler

configure = add_arming_options


def run(args: argparse.Namespace) -> int:
    blueprint = draw_up_from(args)
    night = blueprint.night
    if args.no_register:
        if prepare(blueprint, args.dry_run, "none", []):
            print(f"Prepared, with no task. To work it: {night.watchdog_command}")
        return 0
    if blueprint.settings.away_no_sleep:
        raise OperatorError("a scheduled night cannot skip its waits; unset AWAY_NO_SLEEP")
    starts_in, scheduler = max(0, args.first_run_in_min * 60), default_scheduler()
    task = task_for(night, args.interval_min, starts_in, args.wake_to_run)
    warnings = scheduler.check(task)
    schedule = f"{scheduler.name}, which revives a dead watchdog within {args.interval_min} min"
    if prepare(blueprint, args.dry_run, schedule, warnings, starts_in):
        register(night, task)
        print(f"Armed, and logged in under {scheduler.name}. Follow it with: away status --watch")
    return 0
