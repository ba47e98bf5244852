"""Plans a night before it is armed: its name, base branch, settings and queue.

Planning writes nothing. `save_settings` is the one writer here, and serves `away init`.
"""

import json
import os
import posixpath
import re
import shutil
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from awayrun.arming.initial_queue import Handover, InitialQueue, QueueSource, initial_queue
from awayrun.config.env_file import (
    FILLED_IN,
    PORT_DEFAULT,
    Given,
    Layer,
    carried_layer,
    combine,
    environment_layer,
    parse_value,
    settings_from,
    user_layer,
    usual_defaults,
)
from awayrun.config.project import (
    SETTINGS_FILE,
    Project,
    read_project,
    repository_layer,
    with_settings,
)
from awayrun.config.setting_table import (
    LIST_KEYS,
    LIST_SEPARATOR,
    PLACE_KEYS,
    PROGRAM_KEYS,
    Context,
    is_absolute,
    split_paths,
    stays_inside,
    tidy_path,
)
from awayrun.config.settings import Settings
from awayrun.engines.registry import PRODUCTS
from awayrun.errors import OperatorError
from awayrun.git import names
from awayrun.git.branches import Branches
from awayrun.layout import USER_SETTINGS_FILE
from awayrun.nights import WORKTREES_SUFFIX, ArmedNight, find_checkout, worktree_of
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from awayrun.text.times import format_moment, write_stamp

TRIAL_SECONDS = 24 * 3600
MAX_RUNS_A_DAY = 99


class ArmRequest(NamedTuple):
    """What the operator asked for on the command line."""

    checkout: str
    queue: QueueSource | None  # None for a trial, which has no rows.
    date: str | None
    run_folder: str | None
    no_gates: bool
    carry_from: ArmedNight | None
    values: Mapping[str, str]  # The settings that were given as options, by key.
    top: str = ""  # The operator's own linked worktree, if they are in one.
    handover: Handover | None = None  # Only a nightly has one.


class ArmPlan(NamedTuple):
    """Everything that is decided about a night before it is built."""

    branches: Branches
    name: str
    base: str  # The branch that the night is cut from.
    project: Project
    settings: Settings
    env: dict[str, object]  # What `away.env` is to hold.
    initial: InitialQueue
    top: str  # The working tree that the operator is in: the checkout, or a worktree of theirs.
    given: Layer  # The settings that were given anywhere, and where.
    notes: list[str]
    handover: Handover | None = None

    @property
    def start(self) -> str:
        """Return the commit that the night is cut from, or "" if that is its base's tip."""
        return self.handover.start if self.handover else ""

    @property
    def revision(self) -> str:
        return self.start or f"refs/heads/{self.base}"

    @property
    def branch(self) -> str:
        return names.BRANCH_PREFIX + self.name

    @property
    def night(self) -> ArmedNight:
        return ArmedNight(f"{self.settings.scratch}/away.env", self.settings)


def plan_night(request: ArmRequest) -> ArmPlan:
    clock, checkout, top = SystemClock(), request.checkout, request.top or request.checkout
    branches, now = Branches(checkout), clock.now()
    branches.require_recent_git()
    project, shared_file = read_project(SystemFiles(), checkout), _repository_file(checkout, top)
    given = _gather(request.values, request.carry_from, shared_file, project)
    if "COPY" in given:
        given["COPY"] = _existing_copies(given["COPY"], top)
    base, notes = _choose_base(branches, top, given.get("BASE"))
    name = _free_name(branches, base, project, request.date or format_moment(now, clock.zone)[:10])
    worktree = worktree_of(checkout, name)
    run_folder = _run_folder(request.run_folder or f"{project.projects_dir}/away/{name}")
    if branches.has_path(f"refs/heads/{base}", run_folder):
        raise OperatorError(f"{base} has {run_folder} already; choose another with --run-folder")
    places = (worktree, f"{worktree}/{run_folder}", f"{worktree}-run")
    layer = given | dict(zip(PLACE_KEYS, map(Given, places), strict=True)) | {"BASE": Given(base)}
    if not request.queue:
        layer.setdefault("STOP_AT", Given("1h"))  # A trial needs no real stop time.
    if "STOP_AT" not in layer:
        raise OperatorError("say when the night must end, such as --stop-at 07:00 or --stop-at 8h")
    if template := layer.get("PROMPT_TEMPLATE"):
        path = os.path.abspath(os.path.expanduser(template.text))
        layer["PROMPT_TEMPLATE"] = template._replace(text=path)
    context = Context(os.environ, now, clock.zone)
    layer = _with_programs(layer, settings_from(layer, context), shared_file, (checkout, top))
    settings = settings_from(layer, context)
    if (settings.window_cap_usd or 0) < 0 and "WINDOW_CAP_USD" in request.values:
        raise OperatorError("--window-cap-usd takes dollars, such as 40, or 0 for no cap")
    stop_at = settings.stop_at if request.queue else now + TRIAL_SECONDS
    settings = settings._replace(stop_at=int(stop_at))
    not_chosen = (shared_file, user_file(), PORT_DEFAULT)
    env = _env(layer, settings, {key for key in given if given[key].source not in not_chosen})
    title = f"Away queue — {posixpath.basename(checkout)}, {name}"
    queue = (request.queue or QueueSource("", is_default=True))._replace(top=top, base=base)
    initial = initial_queue(
        queue, request.handover or request.carry_from, request.no_gates, title, settings.stop_at
    )
    return ArmPlan(
        branches, name, base, project, settings, env, initial, top, given, notes, request.handover
    )


def plan_trial(checkout: str, values: Mapping[str, str], top: str = "") -> ArmPlan:
    """Plan a night with no rows and no stop time, in which to try the project's set-up."""
    return plan_night(ArmRequest(checkout, None, None, None, False, None, values, top))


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


def _is_night_name(name: str) -> bool:
    try:
        datetime.fromisoformat(name[:10])
    except ValueError:
        return False
    return bool(re.fullmatch(r"\d{4}-\d\d-\d\d(-\d+)?", name))


def _free_name(branches: Branches, base: str, project: Project, date: str) -> str:
    if not _is_night_name(date):
        raise OperatorError(f"--date takes a date such as 2027-01-02, not {date!r}")
    folder = f"{branches.checkout}{WORKTREES_SUFFIX}"
    taken = {ref.removeprefix("refs/heads/away/") for ref in branches.refs("refs/heads/away")}
    taken |= {ref.split("/")[2] for ref in branches.refs("refs/away")}
    taken |= {
        name.removeprefix("away-").removesuffix("-run") for name in SystemFiles().names(folder)
    }
    for name in (date, *(f"{date}-{run}" for run in range(2, MAX_RUNS_A_DAY + 1))):
        run_folder = f"{project.projects_dir}/away/{name}"
        if name not in taken and not branches.has_path(f"refs/heads/{base}", run_folder):
            return name
    raise OperatorError(f"{date} has {MAX_RUNS_A_DAY} runs already; give another --date")


def _run_folder(path: str) -> str:
    folder = posixpath.normpath(path.replace("\\", "/"))
    if os.path.isabs(folder) or folder.split("/")[0] in (".", "..", ".git"):
        raise OperatorError(f"--run-folder takes a folder inside the repository, not {path!r}")
    return folder


def _with_programs(
    layer: Layer, settings: Settings, shared_file: str, trees: tuple[str, ...]
) -> Layer:
    """Return the layer with each engine's program found, and no other that the repository names."""
    found = {k: v for k, v in layer.items() if k not in PROGRAM_KEYS or v.source != shared_file}
    for name in settings.engines:
        given = layer.get(name.upper(), Given(name))
        found[name.upper()] = given = given._replace(text=_program(name, given))
        if given.source == shared_file:
            _require_installed(name, given, trees)
    return found


def _program(name: str, given: Given) -> str:
    """Return the program's absolute path. Links stay unresolved, since updates retarget them."""
    found = shutil.which(os.path.expanduser(given.text))
    if not found:
        raise OperatorError(
            f"{given.text} is not a program here; install {PRODUCTS[name]}, or name it with"
            f" --{name} PATH",
            given.source,
            given.line,
        )
    return os.path.abspath(found).replace(os.sep, "/")


def _require_installed(name: str, program: Given, trees: tuple[str, ...]) -> None:
    """Refuse an engine that is the repository's own code, since arming runs it unasked."""
    path = os.path.realpath(program.text).replace(os.sep, "/")
    is_inside = path.startswith(tuple(f"{tree}/" for tree in trees))
    if is_inside or name not in posixpath.basename(program.text).lower():
        raise OperatorError(
            f"a repository may name only a {name} that is installed outside it, not {program.text};"
            f" if you trust that program, give it with --{name} or in {user_file()}",
            program.source,
            program.line,
        )


def _choose_base(branches: Branches, top: str, named: Given | None) -> tuple[str, list[str]]:
    """Return the branch that the night starts from, and notes about it for the operator."""
    notes = []
    if named:
        base = named.text.strip().removeprefix("refs/heads/")
        if problem := branches.base_problem(base):
            raise OperatorError(problem, named.source, named.line)
    elif branches.base_problem(base := branches.checked_out(top)):
        current, base = base, branches.default()
        notes.append(
            f"{_why_not_head(branches, top, current, base)}, so the night starts from {base}"
        )
    upstream, count = branches.behind_upstream(base)
    if count:
        notes.append(
            f"{base} is {count} commit(s) behind {upstream}, and the night will not see them;"
            " pull first if it should"
        )
    return base, notes


def _why_not_head(branches: Branches, top: str, current: str, default: str) -> str:
    """Say why the night does not start from HEAD. Refuse if it would miss the user's commits."""
    if current.startswith(names.BRANCH_PREFIX):
        return f"you are on {current}, a night's own branch"
    if current:
        return f"{current} has no commit yet"
    if not branches.holds_head_of(top, default):
        raise OperatorError(
            f"HEAD is detached, at a commit that {default} lacks, and the morning needs a branch to"
            " merge into. Make one with `git switch -c NAME`, or name one with --base"
        )
    return "HEAD is detached"


def user_file() -> str:
    return f"{_home()}/{USER_SETTINGS_FILE}"


def _repository_file(checkout: str, top: str) -> str:
    """Return the settings file of the working tree `top` if it has one, else the checkout's."""
    own = f"{top}/{SETTINGS_FILE}"
    return own if os.path.exists(own) else f"{checkout}/{SETTINGS_FILE}"


def _gather(
    options: Mapping[str, str], last: ArmedNight | None, repository_path: str, project: Project
) -> Layer:
    """Return the winning value of each setting that is given anywhere."""
    files = SystemFiles()
    carried, repository, user = {}, {}, {}
    if last:
        carried = carried_layer(files.read(last.env_path) or b"", last.env_path, os.environ)
        carried = _with_paths_from(last.settings.scratch, carried)
    if (data := files.read(repository_path)) is not None:
        top = repository_path.removesuffix(f"/{SETTINGS_FILE}")
        repository = _with_paths_from(top, repository_layer(data, repository_path))
    if (data := files.read(path := user_file())) is not None:
        user = _with_paths_from(posixpath.dirname(path), user_layer(data, path, os.environ))
    # The repository's bootstrap list and its profile's tests also beat the user's file.
    if project.bootstrap:
        user.pop("BOOTSTRAP", None)
    if project.test_commands:
        user.pop("SUITE", None)
    given = {key: Given(text) for key, text in options.items()}
    return combine([given, carried, environment_layer(os.environ), repository, user])


def _existing_copies(given: Given, top: str) -> Given:
    """Return COPY without the missing paths of the user's file. Refuse those of other files."""
    paths = [tidy_path(path) for path in split_paths(given.text)]
    # The setting's parser refuses a path that leaves the repository.
    missing = [p for p in paths if stays_inside(p) and not os.path.lexists(f"{top}/{p}")]
    if missing and given.source not in ("", user_file()):
        cause = f"COPY names {missing[0]}, which {top} lacks; make it, or override it with --copy"
        raise OperatorError(cause, given.source, given.line)
    if missing and given.source:
        return given._replace(text=LIST_SEPARATOR.join(p for p in paths if p not in missing))
    return given


def save_settings(top: str, values: Mapping[str, str]) -> str:
    """Put the typed options into the settings file that `top` reads, and return that file's path.

    With no options, nothing is written.
    """
    files, clock = SystemFiles(), SystemClock()
    path = _repository_file(find_checkout(files, top) or top, top)
    checkout = path.removesuffix(f"/{SETTINGS_FILE}")
    context = Context(os.environ, clock.now(), clock.zone)
    stored = {key: _json_value(key, text, context, checkout) for key, text in values.items()}
    if stored:
        files.write(path, with_settings(files.read(path), path, stored))
    return path


def _json_value(key: str, text: str, context: Context, checkout: str) -> object:
    value = parse_value(key, Given(text), context)
    if key == "STOP_AT" or text.lower() == "auto":
        return text
    if key == "PROMPT_TEMPLATE" or (key in PROGRAM_KEYS and os.path.dirname(text)):
        path = os.path.abspath(str(value)).replace(os.sep, "/")
        return _from_home(path.removeprefix(f"{checkout}/"))
    if isinstance(value, tuple):
        return list(map(_from_home, value) if key in ("WRITABLE", "READABLE") else value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _from_home(path: str) -> str:
    """Put back the `~` that the shell expanded, so that the path is right for others too."""
    return f"~{path.removeprefix(_home())}" if f"{path}/".startswith(f"{_home()}/") else path


def _with_paths_from(folder: str, layer: Layer) -> Layer:
    """Return the layer with its relative paths taken from `folder`, not from the current one."""
    layer = dict(layer)
    for key in {"PROMPT_TEMPLATE", *PROGRAM_KEYS}.intersection(layer):
        path = layer[key].text.strip().replace(os.sep, "/")
        is_a_path = "/" in path if key in PROGRAM_KEYS else bool(path)
        if is_a_path and not is_absolute(path) and not path.startswith("~"):
            layer[key] = layer[key]._replace(text=f"{folder}/{path}")
    return layer


def _home() -> str:
    return os.path.expanduser("~").replace(os.sep, "/")
