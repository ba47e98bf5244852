"""A night that is about to be armed: its names, settings and queue. Nothing is written."""

import json
import os
import posixpath
import re
import shutil
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from awayrun.arming.base_branch import choose_base
from awayrun.arming.seed import Seed, Source, seed_queue
from awayrun.arming.setting_sources import copies_at_hand, gather, repository_file, user_file
from awayrun.config.env_file import settings_from
from awayrun.config.layers import FILLED_IN, PORT_DEFAULT, Given, Layer, usual_defaults
from awayrun.config.project import Project
from awayrun.config.project_files import read_project
from awayrun.config.setting_table import LIST_KEYS, LIST_SEPARATOR, PLACE_KEYS, Context
from awayrun.config.settings import Settings
from awayrun.errors import OperatorError
from awayrun.git import names
from awayrun.git.branches import Branches
from awayrun.nights import WORKTREES_SUFFIX, ArmedNight, worktree_of
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from awayrun.text.times import format_moment, write_stamp

TRIAL_SECONDS = 24 * 3600
MAX_RUNS_A_DAY = 99


class Request(NamedTuple):
    checkout: str
    queue: Source | None  # None for a trial, which has no rows.
    date: str | None
    run_folder: str | None
    no_gates: bool
    carry_from: ArmedNight | None
    values: Mapping[str, str]  # The settings that were given as options, by key.
    top: str = ""  # The operator's own linked worktree, if they are in one.


class Blueprint(NamedTuple):
    branches: Branches
    name: str
    start: str  # The branch that the night is cut from.
    project: Project
    settings: Settings
    env: dict[str, object]  # What `away.env` is to hold.
    seed: Seed
    top: str  # The working tree that the operator is in: the checkout, or a worktree of theirs.
    given: Layer  # The settings that were given anywhere, and where.
    notes: list[str]

    @property
    def branch(self) -> str:
        return names.BRANCH_PREFIX + self.name

    @property
    def night(self) -> ArmedNight:
        return ArmedNight(f"{self.settings.scratch}/away.env", self.settings)


def draw_up(request: Request) -> Blueprint:
    clock, checkout, top = SystemClock(), request.checkout, request.top or request.checkout
    branches, now = Branches(checkout), clock.now()
    branches.require_recent_git()
    project, shared_file = read_project(SystemFiles(), checkout), repository_file(checkout, top)
    given = gather(request.values, request.carry_from, shared_file, project)
    if "COPY" in given:
        given["COPY"] = copies_at_hand(given["COPY"], top)
    start, notes = choose_base(branches, top, given.get("BASE"))
    name = _free_name(branches, start, project, request.date or format_moment(now, clock.zone)[:10])
    worktree = worktree_of(checkout, name)
    run_folder = _run_folder(request.run_folder or f"{project.projects_dir}/away/{name}")
    if branches.has_path(start, run_folder):
        raise OperatorError(f"{start} has {run_folder} already; choose another with --run-folder")
    places = (worktree, f"{worktree}/{run_folder}", f"{worktree}-run")
    layer = given | dict(zip(PLACE_KEYS, map(Given, places), strict=True)) | {"BASE": Given(start)}
    if not request.queue:
        layer.setdefault("STOP_AT", Given("1h"))  # A trial checks a given one, and uses neither.
    if "STOP_AT" not in layer:
        raise OperatorError("say when the night must end, such as --stop-at 07:00 or --stop-at 8h")
    claude = layer.get("CLAUDE", Given("claude"))
    layer["CLAUDE"] = claude._replace(text=_program(claude))
    if claude.source == shared_file:
        _require_installed_claude(layer["CLAUDE"], (checkout, top))
    if template := layer.get("PROMPT_TEMPLATE"):
        path = os.path.abspath(os.path.expanduser(template.text))
        layer["PROMPT_TEMPLATE"] = template._replace(text=path)
    settings = settings_from(layer, Context(os.environ, now, clock.zone))
    if settings.window_cap_usd < 0 and "WINDOW_CAP_USD" in request.values:
        raise OperatorError("--window-cap-usd takes dollars, such as 40, or 0 for no cap")
    stop_at = settings.stop_at if request.queue else now + TRIAL_SECONDS
    settings = settings._replace(stop_at=int(stop_at))
    not_chosen = (shared_file, user_file(), PORT_DEFAULT)
    env = _env(layer, settings, {key for key in given if given[key].source not in not_chosen})
    title = f"Away queue — {posixpath.basename(checkout)}, {name}"
    queue = request.queue or Source("", is_default=True)
    seed = seed_queue(queue, request.carry_from, request.no_gates, title, settings.stop_at)
    return Blueprint(branches, name, start, project, settings, env, seed, top, given, notes)


def draw_up_trial(checkout: str, values: Mapping[str, str], top: str = "") -> Blueprint:
    """Return a night with no rows, which needs no stop time, to try the project's set-up in."""
    return draw_up(Request(checkout, None, None, None, False, None, values, top))


def _env(layer: Layer, settings: Settings, chosen: set[str]) -> dict[str, object]:
    """Return what `away.env` is to hold. `chosen` are the keys that `--carry-over` may keep."""
    env = usual_defaults() | {key: given.text for key, given in layer.items()}
    # A list is written as it was understood, since a pasted URL may hold a password.
    for key in set(LIST_KEYS).intersection(env):
        env[key] = LIST_SEPARATOR.join(map(str, getattr(settings, key.lower())))
    env["STOP_AT"] = write_stamp(settings.stop_at, SystemClock().zone)
    env.pop("AWAY_NO_SLEEP", None)  # It belongs to one run of the watchdog, not to the night.
    filled_in = {
        key: env[key] for key in env if key not in (*chosen, *PLACE_KEYS, "STOP_AT", "BASE")
    }
    return {**env, FILLED_IN: json.dumps(filled_in)}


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


def _program(given: Given) -> str:
    """Links are kept, since claude's own updates move what they point to."""
    found = shutil.which(os.path.expanduser(given.text))
    if not found:
        raise OperatorError(
            f"{given.text} is not a program here; install Claude Code, or name it with"
            " --claude PATH",
            given.source,
            given.line,
        )
    return os.path.abspath(found).replace(os.sep, "/")


def _require_installed_claude(claude: Given, trees: tuple[str, ...]) -> None:
    """Refuse a repository's own code, since arming runs claude before it shows the plan."""
    path = os.path.realpath(claude.text).replace(os.sep, "/")
    is_inside = path.startswith(tuple(f"{tree}/" for tree in trees))
    if is_inside or "claude" not in posixpath.basename(claude.text).lower():
        raise OperatorError(
            f"a repository may name only a claude that is installed outside it, not {claude.text};"
            f" if you trust that program, give it with --claude or in {user_file()}",
            claude.source,
            claude.line,
        )
