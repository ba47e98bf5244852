"""A night that is about to be armed: its names, settings and queue. Nothing is written."""

import os
import posixpath
import re
import shutil
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from awayrun.arming.seed import Seed, Source, seed_queue
from awayrun.core.config.env_file import make_settings
from awayrun.core.config.project import Project
from awayrun.core.config.setting_table import ENVIRONMENT_KEYS
from awayrun.core.config.settings import Settings
from awayrun.core.text.times import format_moment, write_stamp
from awayrun.errors import OperatorError
from awayrun.stores.nights import WORKTREES_SUFFIX, ArmedNight, worktree_of
from awayrun.stores.project_files import read_project
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from awayrun.system.git import names
from awayrun.system.git.branches import Branches

PLACE_KEYS = ("WORKTREE", "RUN_DIR", "SCRATCH")
# Always written, so that the operator finds them there to edit.
USUAL_KEYS = ("MAX_TURNS", "BUDGET_USD", "RESERVE_MIN", "WINDOW_CAP_USD", "LEASE_MIN")
MAX_RUNS_A_DAY = 99


class Request(NamedTuple):
    checkout: str
    queue: Source
    date: str | None
    run_folder: str | None
    no_gates: bool
    carry_from: ArmedNight | None
    values: Mapping[str, str]  # Settings, by key.


class Blueprint(NamedTuple):
    branches: Branches
    name: str
    start: str  # The branch that the night is cut from.
    project: Project
    settings: Settings
    env: dict[str, object]  # What `away.env` is to hold.
    seed: Seed

    @property
    def branch(self) -> str:
        return names.BRANCH_PREFIX + self.name

    @property
    def night(self) -> ArmedNight:
        return ArmedNight(f"{self.settings.scratch}/away.env", self.settings)


def draw_up(request: Request) -> Blueprint:
    clock, checkout = SystemClock(), request.checkout
    branches, now = Branches(checkout), clock.now()
    branches.require_recent_git()
    start, project = branches.default(), read_project(SystemFiles(), checkout)
    name = _free_name(branches, start, project, request.date or format_moment(now, clock.zone)[:10])
    worktree = worktree_of(checkout, name)
    run_folder = _run_folder(request.run_folder or f"{project.projects_dir}/away/{name}")
    if branches.has_path(start, run_folder):
        raise OperatorError(f"{start} has {run_folder} already; choose another with --run-folder")
    values = {key: os.environ[key] for key in ENVIRONMENT_KEYS if os.environ.get(key)}
    if request.values.get("ALLOW_PORT"):
        values["LANES"] = "1"
    values |= request.values
    values |= zip(
        PLACE_KEYS, (worktree, f"{worktree}/{run_folder}", f"{worktree}-run"), strict=True
    )
    if "STOP_AT" not in values:
        raise OperatorError("say when the night must end, such as --stop-at 07:00 or --stop-at 8h")
    values["CLAUDE"] = _program(values.get("CLAUDE", "claude"))
    if template := values.get("PROMPT_TEMPLATE"):
        values["PROMPT_TEMPLATE"] = os.path.abspath(os.path.expanduser(template))
    settings = make_settings(values, os.environ, now, clock.zone)
    if settings.window_cap_usd < 0 and "WINDOW_CAP_USD" in request.values:
        raise OperatorError("--window-cap-usd takes dollars, such as 40, or 0 for no cap")
    settings = settings._replace(stop_at=int(settings.stop_at))
    env: dict[str, object] = {key: f"{getattr(settings, key.lower()):g}" for key in USUAL_KEYS}
    env |= values | {"STOP_AT": write_stamp(settings.stop_at, clock.zone)}
    env.pop("AWAY_NO_SLEEP", None)  # It belongs to one run of the watchdog, not to the night.
    title = f"Away queue — {posixpath.basename(checkout)}, {name}"
    seed = seed_queue(request.queue, request.carry_from, request.no_gates, title, settings.stop_at)
    return Blueprint(branches, name, start, project, settings, env, seed)


def is_night_name(name: str) -> bool:
    try:
        datetime.fromisoformat(name[:10])
    except ValueError:
        return False
    return bool(re.fullmatch(r"\d{4}-\d\d-\d\d(-\d+)?", name))


def _free_name(branches: Branches, start: str, project: Project, date: str) -> str:
    if not is_night_name(date):
        raise OperatorError(f"--date takes a date such as 2027-01-02, not {date!r}")
    folder = f"{branches.checkout}{WORKTREES_SUFFIX}"
    taken = {ref.removeprefix("refs/heads/away/") for ref in branches.refs("refs/heads/away")}
    taken |= {ref.split("/")[2] for ref in branches.refs("refs/away")}
    taken |= {
        name.removeprefix("away-").removesuffix("-run") for name in SystemFiles().names(folder)
    }
    for name in (date, *(f"{date}-{run}" for run in range(2, MAX_RUNS_A_DAY + 1))):
        if name not in taken and not branches.has_path(
            start, f"{project.projects_dir}/away/{name}"
        ):
            return name
    raise OperatorError(f"{date} has {MAX_RUNS_A_DAY} runs already; give another --date")


def _run_folder(path: str) -> str:
    folder = posixpath.normpath(path.replace("\\", "/"))
    if os.path.isabs(folder) or folder.split("/")[0] in (".", "..", ".git"):
        raise OperatorError(f"--run-folder takes a folder inside the repository, not {path!r}")
    return folder


def _program(name: str) -> str:
    """Links are kept, since claude's own updates move what they point to."""
    found = shutil.which(os.path.expanduser(name))
    if not found:
        raise OperatorError(
            f"{name} is not a program here; install Claude Code, or name it with --claude PATH"
        )
    return os.path.abspath(found).replace(os.sep, "/")
