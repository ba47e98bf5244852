"""`away nightly` sets, shows and ends a repository's nightly.

Users' schedulers hold the line `python -m awayrun nightly --fire CHECKOUT`, so it must stay valid.
"""

import argparse
import os
import shlex
from datetime import datetime
from typing import Any

from awayrun.arming.arm_plan import ArmPlan, plan_trial
from awayrun.arming.building import fact_lines, prove_nightly
from awayrun.arming.job_tasks import time_of_day
from awayrun.arming.preflight import repository_risks
from awayrun.commands.arm import add_repeatable_options, given_settings, group_settings
from awayrun.commands.options import (
    checkout_of,
    default_queue,
    night_under_way,
    operators_top,
    real_path,
    require_checkout,
)
from awayrun.config.env_file import ENVIRONMENT
from awayrun.errors import OperatorError
from awayrun.nightly.decision import decide, due
from awayrun.nightly.firing import EXPECTED, fire, task_of, turn_off, turn_on
from awayrun.nightly.records import Nightlies, Nightly, has_nightly, task_name
from awayrun.nightly.repository import gather, read_queue
from awayrun.nightly.schedule import EVERY_DAY, Schedule, Slot, length_of, parse_days
from awayrun.system.clock import SystemClock
from awayrun.system.schedulers.port import default_scheduler
from awayrun.text.times import format_moment

HOW_TO_SET = "away nightly --at 23:00 --stop-at 07:00"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no options, it shows what is set."
    option = parser.add_argument
    option("--at", metavar="TIME", help="when each night starts, such as 23:00")
    option("--days", nargs="+", help="the days on which one starts, such as mon-fri (default: all)")
    option("--off", action="store_true", help="end the nightly; a night that is running goes on")
    option("--fire", help=argparse.SUPPRESS)
    option("--carry-over", action="store_true", help=argparse.SUPPRESS)  # It always does.
    add_repeatable_options(parser)
    everyday = "--at --stop-at --days --off --queue --dry-run --no-gates"
    group_settings(parser, "--at TIME --stop-at TIME", everyday)


def run(args: argparse.Namespace) -> int:
    has_options = args.days or args.queue or args.no_gates or args.wake_to_run or args.STOP_AT
    if args.fire:
        fire(args.fire)
    elif args.off and (args.at or has_options):
        raise OperatorError("--off takes only --repo")
    elif args.off:
        _turn_off(args)
    elif args.at is not None:
        _turn_on(args)
    elif has_options or given_settings(args):
        raise OperatorError(f"give --at, and every option that is to hold, as in: {HOW_TO_SET}")
    else:
        _show(args.repo)
    return 0


def _turn_on(args: argparse.Namespace) -> None:
    checkout, top = require_checkout(args.repo), operators_top(args.repo)
    hour, minute = time_of_day(args.at)
    days = parse_days(" ".join(args.days)) if args.days else EVERY_DAY
    plan = plan_trial(checkout, given_settings(args), top)
    if "STOP_AT" not in plan.given:
        raise OperatorError("say when each night must end, such as --stop-at 07:00 or --stop-at 8h")
    if plan.settings.away_no_sleep:
        raise OperatorError("a scheduled night cannot skip its waits; unset AWAY_NO_SLEEP")
    at = hour * 60 + minute
    length = length_of(plan.given["STOP_AT"].text, at)
    nightly = Nightly(
        checkout,
        top,
        Schedule(at, length, days, plan.settings.reserve_min),
        plan.base,
        real_path(args.queue or default_queue(args.repo)),
        not args.queue,
        _values_to_keep(plan),
        repository_risks(plan),
        args.no_gates,
        args.interval_min,
        args.wake_to_run,
    )
    read_queue(nightly, plan.base)
    scheduler, slot, task = default_scheduler(), _coming_slot(nightly), task_of(nightly)
    # These are the terms of each night's own task, so that a mistake in them is refused now.
    terms = task._replace(cwd=checkout, every_seconds=args.interval_min * 60)
    warnings = scheduler.check(terms._replace(wake_machine=args.wake_to_run)) + [
        f"a scheduled task does not inherit {name}, so the nights will lack it"
        for name in plan.settings.pass_env
        if name not in task.env
    ]
    plan = plan._replace(settings=plan.settings._replace(stop_at=slot.end))
    starts_in = max(0, slot.start - SystemClock().now())
    prove_nightly(plan, args.dry_run, scheduler.name, warnings, starts_in)
    if args.dry_run:
        print(f"This was a dry run, so no nightly is set for {nightly.schedule}.")
        return
    # The view is taken first, since the first firing may begin to arm at once.
    lines = _view(nightly, is_new=True)
    print(*lines, *fact_lines({}, turn_on(nightly)), sep="\n")
    how = "to that file" if args.queue else 'with `away add "TASK"`'
    print(f"It is set. Add rows {how}, and end it with `away nightly --off`.")


def _values_to_keep(plan: ArmPlan) -> dict[str, str]:
    """Return the settings that a firing could not find. Those in files are read each night."""
    keys = (key for key, given in plan.given.items() if given.source in ("", ENVIRONMENT))
    return {key: str(plan.env[key]) for key in keys if key not in ("STOP_AT", "BASE")}


def _turn_off(args: argparse.Namespace) -> None:
    checkout = _checkout_meant(args.repo) or require_checkout(args.repo)
    if not has_nightly(checkout):
        print(f"No nightly is set for {checkout}.")
    elif args.dry_run:
        print(f"Would end the nightly of {checkout}.")
    else:
        print(f"The nightly of {checkout} is off.")
    if not args.dry_run:
        turn_off(checkout)
    if os.path.isdir(checkout) and (night := night_under_way(checkout)):
        print(f"Night {night.name} goes on. To stop it: away disarm")


def _checkout_meant(repo: str | None) -> str | None:
    """Return the repository, which may be gone if `--repo` names one that has a nightly."""
    if repo and has_nightly(real_path(repo)):
        return real_path(repo)
    return checkout_of(repo)


def _show(repo: str | None) -> None:
    nightlies, checkout = Nightlies(), _checkout_meant(repo)
    if checkout and (nightly := nightlies.find(checkout)):
        print(*_view(nightly), sep="\n")
        return
    print(f"No nightly is set for {checkout or 'this folder'}. To set one: {HOW_TO_SET}")
    for other in nightlies.checkouts():
        print(f"There is one for {other}{'' if os.path.isdir(other) else ', which is gone'}.")


def _coming_slot(nightly: Nightly) -> Slot:
    """Return tonight's slot if a night can still be armed in it, and otherwise the next."""
    clock, memory = SystemClock(), Nightlies().memory(nightly.checkout)
    slot = due(nightly.schedule, memory, now := clock.now(), clock.zone)
    return slot if slot and now < slot.last_start else nightly.schedule.next(now, clock.zone)


def nightly_record(nightly: Nightly) -> dict[str, Any]:
    """Return what is set, what the last firing did, and what the next night would hold."""
    memory, slot = Nightlies().memory(nightly.checkout), _coming_slot(nightly)
    try:
        decision = decide(slot, slot.start, memory, gather(nightly))
        unmerged = ", ".join(decision.builds_on)
        outlook = decision.why + (unmerged and f", on top of the unmerged work of {unmerged}")
    except EXPECTED as error:
        outlook = f"it cannot arm: {error}"
    last = {"slot_start": memory.slot_start, "outcome": memory.outcome, "why": memory.why}
    return {
        "schedule": str(nightly.schedule),
        "base": nightly.base,
        "queue": nightly.queue,
        "settings": dict(nightly.values),
        "scheduled": default_scheduler().next_firing(task_name(nightly.checkout)) is not None,
        "next_start": slot.start,
        "outlook": outlook,
        "last": last if memory.why else None,
        "log": Nightlies().path(nightly.checkout, "log"),
    }


def next_and_last(record: dict[str, Any]) -> tuple[str, str]:
    """Put a record's next night and last firing into words."""
    clock, start, last = SystemClock(), record["next_start"], record["last"]
    local = datetime.fromtimestamp(start, clock.zone)
    when = "tonight" if start <= clock.now() else f"{local:%a %Y-%m-%d %H:%M}"
    coming = f"{when}: {record['outlook']}"
    if not record["scheduled"]:
        coming = "none, since its task is gone from the scheduler; set it again"
    if not last:
        return coming, ""
    refused = "refused: " * (last["outcome"] == "refuse")
    return coming, f"{format_moment(last['slot_start'], clock.zone)[:10]}: {refused}{last['why']}"


def _view(nightly: Nightly, is_new: bool = False) -> list[str]:
    record = nightly_record(nightly)
    coming, last = next_and_last(record | {"scheduled": is_new or record["scheduled"]})
    settings = [f"{key}={shlex.quote(text)}" for key, text in nightly.values.items()]
    flags = ["--no-gates"] * nightly.no_gates + ["--wake-to-run"] * nightly.wakes
    facts = {
        "When": record["schedule"],
        "Base": nightly.base,
        "Queue": nightly.queue,
        "Settings": ", ".join(settings + flags),
        "Next": coming,
        "Last": last,
        "Log": record["log"],
    }
    return [f"Nightly of {nightly.checkout}", *fact_lines(facts, ())]
