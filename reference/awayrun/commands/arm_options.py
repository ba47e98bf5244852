"""What `away arm` and `away run` share: the options, and all that comes before the first row."""

import argparse
import os
import sys

from awayrun.arming.blueprint import Blueprint, Request, draw_up
from awayrun.arming.building import build, take_over_default_queue, write_settings
from awayrun.arming.cautions import cautions
from awayrun.arming.detecting import Survey
from awayrun.arming.inspection import problems
from awayrun.arming.live import armed_nights, refuse_real_claude
from awayrun.arming.login import check_login
from awayrun.arming.plan import Findings, plan_lines, project_facts
from awayrun.arming.schedule import INTERVAL_MIN
from awayrun.arming.seed import Source
from awayrun.arming.trial import SUITE_SECONDS
from awayrun.commands.night_options import (
    default_queue,
    find_night,
    nights_of,
    operators_top,
    require_checkout,
)
from awayrun.commands.setting_options import add_setting_options, given_settings
from awayrun.config.places import Places
from awayrun.errors import OperatorError
from awayrun.morning.review import Review
from awayrun.night.context import choose_permissions
from awayrun.night.prompts import read_entry_template
from awayrun.nights import ArmedNight, is_under_way
from awayrun.queue.row import is_dropped
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from awayrun.system.processes.port import SystemProcesses


def add_arming_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--repo", metavar="PATH", help="the repository (default: the current one)")
    option("--queue", metavar="FILE", help="the rows (default: queue.md, from `away add`)")
    option("--date", help="the night's name (default: today)")
    option("--run-folder", metavar="PATH", help="default: <projects_dir>/away/<date>")
    option("--no-gates", action="store_true", help="retry failed checks; take questions' defaults")
    option(
        "--carry-over",
        action="store_true",
        help="keep the last night's settings and unfinished rows",
    )
    option("--dry-run", action="store_true", help="show the plan and change nothing")
    option = parser.add_argument_group("scheduling (away arm)").add_argument
    option("--no-register", action="store_true", help="prepare the night, with no task")
    option("--first-run-in-min", type=float, default=0, metavar="N", help="default: at once")
    option(
        "--interval-min",
        type=int,
        default=INTERVAL_MIN,
        metavar="N",
        help=f"how often a dead watchdog is revived (default: {INTERVAL_MIN})",
    )
    option("--wake-to-run", action="store_true", help="wake the machine for a firing (Windows)")
    add_setting_options(parser)


def draw_up_from(args: argparse.Namespace) -> Blueprint:
    values = given_settings(args)
    checkout, top = require_checkout(args.repo), operators_top(args.repo)
    last = None
    if args.carry_over:
        last, values["BASE"] = _last_night(checkout, values.get("BASE", ""))
    queue = Source(args.queue or default_queue(args.repo), is_default=not args.queue)
    if queue.is_default and not last and not os.path.exists(queue.path):
        raise OperatorError(_no_queue(queue.path, checkout))
    return draw_up(
        Request(checkout, queue, args.date, args.run_folder, args.no_gates, last, values, top)
    )


def prepare(
    blueprint: Blueprint, dry_run: bool, schedule: str, warnings: list[str], starts_in: float = 0
) -> bool:
    """Refuse, or show the plan and build the night. False if nothing was built."""
    settings = blueprint.settings
    if settings.away_no_sleep:
        refuse_real_claude(settings.claude)
    survey = Survey(blueprint)
    plan = survey.plan()
    refuse(problems(blueprint, plan, starts_in))
    _, self_claiming = read_entry_template(settings, SystemFiles())
    sandbox_problem = SystemProcesses().sandbox_problem()
    permissions = choose_permissions(settings, self_claiming, sandbox_problem)
    warnings = [*warnings, *survey.notes(), *cautions(blueprint, nights_of(plan.checkout))]
    login, verdict = check_login(settings, blueprint.branches.checkout), ""
    if not dry_run:
        verdict = build(blueprint, plan, survey, permissions == "sandbox", SUITE_SECONDS)
        write_settings(blueprint, plan)
    facts = project_facts(plan, survey.copied, verdict)
    findings = Findings(permissions, sandbox_problem, login, schedule, warnings, facts)
    print("", *plan_lines(blueprint, findings), "", sep="\n", flush=True)
    if dry_run:
        print("This was a dry run: nothing was changed, and no command was tried.")
        return False
    if starts_in:
        stamp = f"{SystemClock().now() + starts_in:.0f}"
        SystemFiles().write(Places(settings).starts_at, stamp.encode())
    armed_nights().remember(blueprint.night.env_path)
    if take_over_default_queue(blueprint):
        print(
            f"{blueprint.seed.source} has moved to {settings.run_dir}; `away add` adds there now."
        )
    return True


def refuse(found: list[OperatorError]) -> None:
    for problem in found:
        print(problem, file=sys.stderr)
    if found:
        raise OperatorError(f"{len(found)} problem(s) would waste the night; nothing was armed")


def _no_queue(path: str, checkout: str) -> str:
    cause = (
        f'there is no {path}; start one with `away add "task" --check CMD` or `away discover`,'
        " or name a file with --queue"
    )
    for night in nights_of(checkout)[-1:]:
        if is_under_way(SystemFiles(), SystemClock(), night.settings):
            return (
                f"night {night.name} is still armed, and has the queue; see `away status`. To arm"
                " its rows afresh, run `away disarm`, then arm with --carry-over"
            )
        if not all(map(is_dropped, Review(night).rows_left())):
            return f"{cause}. For the rows that night {night.name} left, add --carry-over"
    return cause


def _last_night(checkout: str, named_base: str) -> tuple[ArmedNight, str]:
    """Return the night to carry over, and the branch that the next one starts from."""
    night = find_night(argparse.Namespace(repo=checkout, date=None))
    review = Review(night)
    review.require_over()
    try:
        base = review.base()
    except OperatorError:
        if review.branches.base_problem(base := named_base):
            raise
    if review.unmerged(base):
        raise OperatorError(
            f"{review.branch} has work that the next night would not see; run `away merge` first"
        )
    return night, named_base or base
