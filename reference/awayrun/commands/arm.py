"""`away arm`, `away run` and `away init`, which all take the settings as options."""

import argparse
import os
import shlex
import sys
import time

from awayrun.arming.arm_plan import ArmPlan, ArmRequest, plan_night, plan_trial, save_settings
from awayrun.arming.building import arm, prepare, prove_setup
from awayrun.arming.initial_queue import QueueSource
from awayrun.arming.running import INTERVAL_MIN, work_night
from awayrun.arming.trial import CannotRunError
from awayrun.commands.help import EVERYDAY, group_options
from awayrun.commands.options import (
    add_repo_option,
    checkout_of,
    default_queue,
    find_night,
    nights_of,
    operators_top,
    real_path,
    require_checkout,
    start_folder,
    top_of,
)
from awayrun.config.setting_table import (
    EMPTIABLE_KEYS,
    LIST_KEYS,
    LIST_SEPARATOR,
    ONE_NIGHT_KEYS,
    SETTINGS,
    split_paths,
)
from awayrun.config.settings import Settings
from awayrun.errors import OperatorError
from awayrun.morning import NightOnDisk, base_for_next_night
from awayrun.morning.carry_over import newest_if_cleaned
from awayrun.nights import is_under_way
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles

OPTION_SETTINGS = [each for each in SETTINGS if each.key not in ONE_NIGHT_KEYS]
METAVARS = dict.fromkeys(("COPY", "WRITABLE", "READABLE"), "PATH")
METAVARS |= {"PASS_ENV": "NAME", "ALLOW_MCP": "NAME", "ALLOW_HOOK": "TEXT"}
METAVARS |= {"ALLOW_PATH": "GLOB", "BASE": "BRANCH", "STOP_AT": "TIME", "FRESH_AT": "TIME"}
METAVARS |= dict.fromkeys(
    ("LANES", "MAX_TURNS", "MAX_ATTEMPTS", "NO_PROGRESS_MAX", "FAIL_MAX"), "N"
)
METAVARS |= {"SUITE": "CMD", "BOOTSTRAP": "CMD"}
SCHEDULER_OPTIONS = "--interval-min --wake-to-run --no-register"
# These groups follow a command's everyday options in its help.
OPTION_GROUPS = {
    "your project": "--repo --base --suite --bootstrap --copy",
    "models": "--model --models --effort --engines --subagents",
    "money and quota": "--night-share-pct --weekly-reserve-pct --fresh-at --budget-usd"
    " --window-cap-usd --night-cap-usd --billing --allow-overage",
    "what agents may reach": "--permissions --allow-host --allow-port --pass-env --readable"
    " --writable --allow-path --allow-mcp --allow-hook",
    "limits on the work": "--stop-at --lanes --max-attempts --max-turns --lease-min --idle-min"
    " --check-min --reserve-min --no-progress-max --fail-max --lane-max-gb",
    "the scheduled task": SCHEDULER_OPTIONS,
}


def configure_arm(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--date", help="the night's name (default: today)")
    option(
        "--run-folder", metavar="PATH", help="where the night's branch keeps its queue and notes"
    )
    option(
        "--carry-over",
        action="store_true",
        help="keep the last night's settings and unfinished rows",
    )
    option("--no-register", action="store_true", help="prepare the night, with no task")
    option(
        "--first-run-in-min",
        type=float,
        default=0,
        metavar="N",
        help="wait this long before starting",
    )
    add_repeatable_options(parser)
    everyday = "--stop-at --queue --carry-over --dry-run --no-gates --model --lanes"
    group_settings(parser, "--stop-at TIME", everyday)


def configure_run(parser: argparse.ArgumentParser) -> None:
    """Take the options of `away arm`, and hide those that only a scheduler uses."""
    configure_arm(parser)
    for flag in SCHEDULER_OPTIONS.split():
        parser._option_string_actions[flag].help = argparse.SUPPRESS


def group_settings(parser: argparse.ArgumentParser, usage: str, everyday: str) -> None:
    group_options(parser, usage, {EVERYDAY: everyday, **OPTION_GROUPS})


def add_repeatable_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of arming that can hold for every night."""
    add_repo_option(parser)
    option = parser.add_argument
    option("--queue", metavar="FILE", help="a queue or a plan (default: queue.md, from `away add`)")
    option("--no-gates", action="store_true", help="retry failed checks; take questions' defaults")
    option("--dry-run", action="store_true", help="show the plan and change nothing")
    option(
        "--interval-min",
        type=int,
        default=INTERVAL_MIN,
        metavar="N",
        help=f"how often it fires, to go on after a reboot (default: {INTERVAL_MIN})",
    )
    option("--wake-to-run", action="store_true", help="wake the machine for a firing (Windows)")
    _add_setting_options(parser)


def run_arm(args: argparse.Namespace) -> int:
    plan, starts_in = _plan_from(args), max(0, args.first_run_in_min * 60)
    others, is_dry = nights_of(plan.branches.checkout), args.dry_run
    if not args.no_register:
        wakes = args.wake_to_run
        arm(plan, others, args.interval_min, wakes=wakes, starts_in=starts_in, dry_run=is_dry)
        return 0
    prepare(plan, others, is_dry, "none")
    if not is_dry:
        print(f"Prepared, with no task. To work it: {plan.night.watchdog_command}")
    return 0


def run_foreground(args: argparse.Namespace) -> int:
    from awayrun.commands.status import status_reader_for
    from awayrun.report.live import live_view

    plan, starts_in = _plan_from(args), max(0, args.first_run_in_min * 60)
    others = nights_of(plan.branches.checkout)
    prepare(plan, others, args.dry_run, "none: keep this terminal open", starts_in=starts_in)
    if args.dry_run:
        return 0
    time.sleep(starts_in)
    with live_view(status_reader_for(plan.night)):
        return work_night(plan.night, None)


def _plan_from(args: argparse.Namespace) -> ArmPlan:
    values = given_settings(args)
    checkout, top = require_checkout(args.repo), operators_top(args.repo)
    last = newest_if_cleaned(checkout) if args.carry_over else None
    if last and last.settings.base:
        values.setdefault("BASE", last.settings.base)
    elif args.carry_over and not last:
        last = find_night(argparse.Namespace(repo=checkout, date=None))
        values["BASE"] = base_for_next_night(NightOnDisk(last), values.get("BASE", ""))
    queue = QueueSource(args.queue or default_queue(args.repo), is_default=not args.queue)
    if queue.is_default and not last and not os.path.exists(queue.path):
        raise OperatorError(_no_queue(queue.path, checkout))
    return plan_night(
        ArmRequest(checkout, queue, args.date, args.run_folder, args.no_gates, last, values, top)
    )


def _no_queue(path: str, checkout: str) -> str:
    """Return the message for a missing default queue, with advice that fits the last night."""
    cause = (
        f'there is no {path}; start one with `away add "task"` or `away discover`,'
        " or name a file with --queue"
    )
    cleaned = newest_if_cleaned(checkout)
    for night in [cleaned] if cleaned else nights_of(checkout)[-1:]:
        if not cleaned and is_under_way(SystemFiles(), SystemClock(), night.settings):
            return (
                f"night {night.name} is still armed, and has the queue; see `away status`. To arm"
                " its rows afresh, run `away disarm`, then arm with --carry-over"
            )
        if NightOnDisk(night).has_rows_to_carry():
            return f"{cause}. For the rows that night {night.name} left, add --carry-over"
    return cause


def configure_init(parser: argparse.ArgumentParser) -> None:
    add_repo_option(parser)
    _add_setting_options(parser)
    group_settings(parser, "[--suite CMD]", "--suite --bootstrap --copy --allow-port --allow-host")


def run_init(args: argparse.Namespace) -> int:
    checkout, top = require_checkout(args.repo), operators_top(args.repo)
    values = given_settings(args)
    while True:
        try:
            prove_setup(plan_trial(checkout, values, top))
            break
        except CannotRunError as error:
            if not _is_accepted(error):
                raise
            values |= _settings_in(error.missing.option, top)
    if values:
        print(f"Saved {', '.join(values)} in {save_settings(top, values)}")
    print('Next: away add "TASK", and then away run --stop-at 07:00')
    return 0


def _is_accepted(error: CannotRunError) -> bool:
    """Offer the option that mends the lack, if there is one and a terminal to ask on."""
    if not (error.missing.option and sys.stdin.isatty() and sys.stdout.isatty()):
        return False
    print(error)
    try:
        return input(f"Try again with {error.missing.option}? [y/N] ").lower() in ("y", "yes")
    except EOFError:
        return False


def _settings_in(options: str, top: str) -> dict[str, str]:
    """Return the settings that the options in an error's advice would give."""
    parser = argparse.ArgumentParser()
    configure_init(parser)
    words = shlex.split(options)
    # The options name files from the top, and the user may be in a subfolder.
    words[1::2] = [f"{top}/{word}" if words[0] == "--copy" else word for word in words[1::2]]
    return given_settings(parser.parse_args(["--repo", top, *words]))


def _add_setting_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    for key, _, summary in OPTION_SETTINGS:
        default = Settings._field_defaults.get(key.lower())
        shown = ",".join(default) if isinstance(default, tuple) else default
        shown = "auto" if key in ("LANES", "WINDOW_CAP_USD") else shown
        text = summary if summary[1].isupper() else summary[0].lower() + summary[1:]
        text += f" (default: {shown})" if shown else ""
        flag = f"--{key.lower().replace('_', '-')}"
        metavar = METAVARS.get(key, key.rpartition("_")[2])
        if isinstance(default, bool):
            option(flag, dest=key, nargs="?", const="1", metavar="0|1", help=text)
        elif key in LIST_KEYS:
            option(flag, dest=key, action="append", metavar=metavar, help=f"{text} (repeatable)")
        else:
            option(flag, dest=key, metavar=metavar, help=text)


def given_settings(args: argparse.Namespace) -> dict[str, str]:
    """Return the text of each setting that was given as an option, by its key."""
    values = {}
    for key, *_ in OPTION_SETTINGS:
        given = getattr(args, key)
        if given is None:
            continue
        if key == "COPY":
            given = [_from_top(path, args.repo) for text in given for path in split_paths(text)]
        text = LIST_SEPARATOR.join(filter(None, given)) if key in LIST_KEYS else given
        if text or key in EMPTIABLE_KEYS:
            values[key] = text
    return values


def _from_top(typed: str, repo: str | None) -> str:
    """Return a path that was typed in the current folder as a path from the checkout's top."""
    folder = start_folder(repo)
    parent, name = os.path.split(os.path.abspath(os.path.join(folder, os.path.expanduser(typed))))
    # The last part stays as it is, because `.env` is often a link to a file elsewhere.
    path = f"{real_path(parent)}/{name}"
    for top in filter(None, (top_of(folder), checkout_of(repo))):
        if path.startswith(f"{top}/"):
            return path.removeprefix(f"{top}/")
    raise OperatorError(f"--copy takes files or folders inside the repository, not {typed!r}")
