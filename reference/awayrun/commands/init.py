"""`away init`: shows what was detected, proves it in a lane, and saves the options given."""

import argparse
import shlex
import sys

from awayrun.arming.blueprint import draw_up_trial
from awayrun.arming.building import build, take_back
from awayrun.arming.cautions import setting_notes
from awayrun.arming.detecting import Survey
from awayrun.arming.inspection import setup_problems
from awayrun.arming.plan import fact_lines, posture, project_facts
from awayrun.arming.setting_sources import save_settings
from awayrun.arming.trial import LackError
from awayrun.commands.arm_options import refuse
from awayrun.commands.night_options import operators_top, require_checkout
from awayrun.commands.setting_options import add_setting_options, given_settings
from awayrun.night.context import choose_permissions
from awayrun.system.processes.port import SystemProcesses

SUITE_SECONDS = 60  # Longer than at arming, since proving the suite is all that the user came for.


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repo", metavar="PATH", help="the repository (default: the current one)")
    add_setting_options(parser)


def run(args: argparse.Namespace) -> int:
    checkout, top = require_checkout(args.repo), operators_top(args.repo)
    values = given_settings(args)
    while True:
        try:
            _prove(checkout, top, values)
            break
        except LackError as error:
            if not _is_accepted(error):
                raise
            values |= _settings_in(error.missing.option, top)
    if values:
        print(f"Saved {', '.join(values)} in {save_settings(top, values)}")
    print('Next: away add "TASK" --check COMMAND, and then away run --stop-at 07:00')
    return 0


def _prove(checkout: str, top: str, values: dict[str, str]) -> None:
    blueprint = draw_up_trial(checkout, values, top)
    survey = Survey(blueprint)
    plan = survey.plan()
    refuse(setup_problems(blueprint, plan))
    sandbox_problem = SystemProcesses().sandbox_problem()
    permissions = choose_permissions(blueprint.settings, False, sandbox_problem)
    verdict = build(blueprint, plan, survey, permissions == "sandbox", SUITE_SECONDS)
    take_back(blueprint)
    facts = project_facts(plan, survey.copied, verdict)
    facts["Permissions"] = posture(permissions, sandbox_problem)
    print("", *fact_lines(facts, [*survey.notes(), *setting_notes(blueprint)]), "", sep="\n")


def _is_accepted(error: LackError) -> bool:
    """Offer the option that mends the lack, if there is one and a terminal to ask on."""
    if not (error.missing.option and sys.stdin.isatty() and sys.stdout.isatty()):
        return False
    print(error)
    try:
        return input(f"Try again with {error.missing.option}? [y/N] ").lower() in ("y", "yes")
    except EOFError:
        return False


def _settings_in(options: str, top: str) -> dict[str, str]:
    parser = argparse.ArgumentParser()
    configure(parser)
    words = shlex.split(options)
    # The options name files from the top, and the user may be in a subfolder.
    words[1::2] = [f"{top}/{word}" if words[0] == "--copy" else word for word in words[1::2]]
    return given_settings(parser.parse_args(["--repo", top, *words]))
