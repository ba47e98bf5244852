"""Makes the branch, worktree, run folder and `away.env` of a blueprint."""

import os
from datetime import UTC, datetime

from awayrun.arming.blueprint import Blueprint
from awayrun.arming.detecting import Survey
from awayrun.arming.inspection import open_rows
from awayrun.arming.trial import SetupError, Trial
from awayrun.config.env_file import render_settings
from awayrun.config.places import Places
from awayrun.errors import OperatorError
from awayrun.git.copies import save_copies
from awayrun.git.workspace import GitWorkspace
from awayrun.nights import ARMED_AT_NAME
from awayrun.project.plan import SetupPlan
from awayrun.system.files import SystemFiles


def build(
    blueprint: Blueprint, plan: SetupPlan, survey: Survey, is_sandboxed: bool, suite_seconds: float
) -> str:
    """Make the night and prove its first lane. Return how the suite did, for the plan.

    The night is not armed until `write_settings` has been called.
    """
    settings = blueprint.settings
    try:
        trial = Trial(plan, _cut_branch(blueprint), is_sandboxed)
        save_copies(blueprint.top, settings.copy, settings.scratch)
        if blueprint.project.bootstrap and settings.bootstrap is None:
            trial.run_setup([plan.repository_step(settings.worktree)])
        trial.set_up(survey)
        rows = open_rows(blueprint)
        suites = survey.suites if plan.has_detected_suite else [plan.suite]
        verdict = trial.try_suite(suites, rows, suite_seconds) if plan.suite else ""
        trial.try_checks(rows)
    except SetupError as error:
        raise OperatorError(_after_failed_setup(blueprint, plan, str(error))) from None
    except BaseException as error:
        take_back(blueprint)
        if isinstance(error, KeyboardInterrupt):
            print("Interrupted, so nothing is armed.")
        raise
    return verdict


def write_settings(blueprint: Blueprint, plan: SetupPlan) -> None:
    settings, files = blueprint.settings, SystemFiles()
    files.write(Places(settings).detected, plan.detected.to_bytes())
    files.write(f"{settings.scratch}/{ARMED_AT_NAME}", datetime.now(UTC).isoformat().encode())
    files.write(blueprint.night.env_path, render_settings(blueprint.env).encode())


def take_back(blueprint: Blueprint) -> None:
    settings = blueprint.settings
    blueprint.branches.remove_night(settings.worktree, blueprint.branch, settings.scratch)


def _cut_branch(blueprint: Blueprint) -> GitWorkspace:
    settings, seed, files = blueprint.settings, blueprint.seed, SystemFiles()
    places = Places(settings)
    blueprint.branches.add_worktree(settings.worktree, blueprint.branch, blueprint.start)
    rulings = f"{seed.rulings}\n" if seed.rulings else ""
    files.write(places.queue, seed.queue.to_bytes())
    files.write(places.decisions, f"# Decisions\n\n{rulings}".encode())
    files.write(places.row_log, b"# Log\n\n")
    workspace = GitWorkspace(settings.worktree, settings.run_dir, settings.scratch)
    workspace.commit_records([], f"chore(away): arm {blueprint.name} run folder")
    return workspace


def _after_failed_setup(blueprint: Blueprint, plan: SetupPlan, problem: str) -> str:
    """Remove what is of no use, and return what to tell the user."""
    if plan.is_detected:
        take_back(blueprint)
        return (
            f"the set-up failed ({problem}), so nothing is armed. Mend what it printed, give your"
            " own with --bootstrap COMMAND, or do without one with --bootstrap ''"
        )
    SystemFiles().remove(blueprint.settings.scratch)
    return (
        f"the bootstrap failed ({problem}), so nothing is armed. The worktree stays at"
        f" {blueprint.settings.worktree} for you to look at; mend the cause and arm again. To"
        f" remove it: away clean --date {blueprint.name}"
    )


def take_over_default_queue(blueprint: Blueprint) -> bool:
    """Left in place, its rows would be worked again tomorrow."""
    seed = blueprint.seed
    path = os.path.abspath(seed.source)
    is_tracked = not blueprint.branches.git.attempt("ls-files", "--error-unmatch", path).code
    if not seed.is_default or is_tracked or SystemFiles().read(path) != seed.source_bytes:
        return False
    os.remove(path)
    return True
