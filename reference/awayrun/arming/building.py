"""Makes the branch, worktree, run folder and `away.env` of a blueprint."""

import os
import subprocess
from datetime import UTC, datetime

from awayrun.arming.blueprint import Blueprint
from awayrun.arming.rehearsal import missing_cache
from awayrun.core.config import bootstrap
from awayrun.core.config.env_file import render_settings
from awayrun.core.config.places import Places
from awayrun.errors import OperatorError
from awayrun.stores.nights import ARMED_AT_NAME
from awayrun.system.files import SystemFiles
from awayrun.system.git.workspace import GitWorkspace

FIRST_LANE = 1


def build(blueprint: Blueprint, is_sandboxed: bool) -> None:
    try:
        _build(blueprint, is_sandboxed)
    except KeyboardInterrupt:
        _take_back(blueprint)
        print("Interrupted, so nothing is armed.")
        raise


def _take_back(blueprint: Blueprint) -> None:
    settings = blueprint.settings
    blueprint.branches.remove_night(settings.worktree, blueprint.branch, settings.scratch)


def _build(blueprint: Blueprint, is_sandboxed: bool) -> None:
    settings, seed, files = blueprint.settings, blueprint.seed, SystemFiles()
    places = Places(settings)
    blueprint.branches.add_worktree(settings.worktree, blueprint.branch, blueprint.start)
    rulings = f"{seed.rulings}\n" if seed.rulings else ""
    files.write(places.queue, seed.queue.to_bytes())
    files.write(places.decisions, f"# Decisions\n\n{rulings}".encode())
    files.write(places.row_log, b"# Log\n\n")
    workspace = GitWorkspace(settings.worktree, settings.run_dir, settings.scratch)
    workspace.commit_records([], f"chore(away): arm {blueprint.name} run folder")
    if argv := blueprint.project.bootstrap:
        _run(
            blueprint, bootstrap.from_project(argv, settings.worktree, blueprint.branches.checkout)
        )
    if settings.bootstrap or is_sandboxed:
        _try_first_lane(blueprint, workspace, is_sandboxed)
    files.write(f"{settings.scratch}/{ARMED_AT_NAME}", datetime.now(UTC).isoformat().encode())
    files.write(blueprint.night.env_path, render_settings(blueprint.env).encode())


def _try_first_lane(blueprint: Blueprint, workspace: GitWorkspace, is_sandboxed: bool) -> None:
    settings, lane = blueprint.settings, workspace.lane_path(FIRST_LANE)
    workspace.create_lane(FIRST_LANE, workspace.tip())
    if settings.bootstrap:
        _run(blueprint, bootstrap.from_setting(settings.bootstrap, lane))
    # Sealed, it is the night's own first lane. Otherwise the watchdog makes it anew.
    if settings.bootstrap or not blueprint.project.bootstrap:
        workspace.seal_lane(FIRST_LANE)
        workspace.check_out(FIRST_LANE, workspace.tip())
    if is_sandboxed and (advice := missing_cache(blueprint, lane)):
        _take_back(blueprint)
        raise OperatorError(advice)


def take_over_default_queue(blueprint: Blueprint) -> bool:
    """Left in place, its rows would be worked again tomorrow."""
    seed = blueprint.seed
    path = os.path.abspath(seed.source)
    is_tracked = not blueprint.branches.git.attempt("ls-files", "--error-unmatch", path).code
    if not seed.is_default or is_tracked or SystemFiles().read(path) != seed.source_bytes:
        return False
    os.remove(path)
    return True


def _run(blueprint: Blueprint, command: bootstrap.Bootstrap) -> None:
    print("Running the bootstrap…", flush=True)
    try:
        code = subprocess.call(command.argv, cwd=command.cwd, shell=isinstance(command.argv, str))
        problem = f"exit {code}" if code else ""
    except OSError as error:
        problem = str(error)
    if problem:
        worktree = blueprint.settings.worktree
        SystemFiles().remove(blueprint.settings.scratch)
        raise OperatorError(
            f"the bootstrap failed ({problem}), so nothing is armed. The worktree stays at"
            f" {worktree} for you to look at; mend the cause and arm again. To remove it:"
            f" away clean --date {blueprint.name}"
        )
