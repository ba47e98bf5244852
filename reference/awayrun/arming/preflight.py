"""Checks a plan while the operator can still mend it.

A problem would waste the night, so it stops the arming. A caution is only shown.
"""

import os
import posixpath
import shlex
import shutil
from collections.abc import Iterator, Sequence

from awayrun.account.breaker import advice, describe, resumption
from awayrun.account.circuit import circuit_file, read_breaker
from awayrun.account.spending import WINDOW_SECONDS
from awayrun.arming.arm_plan import ArmPlan, user_file
from awayrun.arming.detecting import lacks_program
from awayrun.arming.row_paths import check_problem, scope_problem
from awayrun.config.env_file import ENVIRONMENT, PORT_DEFAULT, Given
from awayrun.config.project import SETTINGS_FILE
from awayrun.config.setting_table import LIST_KEYS, PROGRAM_KEYS
from awayrun.config.settings import Settings, account_of
from awayrun.engines.protocol import Login
from awayrun.engines.registry import LOGIN_COMMANDS, choice_problem, row_problem
from awayrun.errors import OperatorError
from awayrun.git.command import Git
from awayrun.git.copies import DEPENDENCY_FOLDERS, find_copies
from awayrun.guard.machine import Machine
from awayrun.layout import USER_SETTINGS_FILE
from awayrun.night.limits import FRESH_MARGIN_SECONDS, LEAST_LAUNCH_USD, ignored_hold
from awayrun.nights import ArmedNight, is_under_way, name_of
from awayrun.project.diagnosis import is_named
from awayrun.project.plan import SetupPlan
from awayrun.queue.row import Row, goal_of, is_dropped, is_open
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from awayrun.system.wake_lock import power_notes
from awayrun.text.characters import one_line, some_of
from awayrun.text.shell import odd_blank, programs_of
from awayrun.text.times import format_moment, parse_moment

MAX_VALUE_CHARS = 200
MAX_NOTE_CHARS = 400
SANDBOX_EXCEPTIONS = {
    "WRITABLE": "lets the sandbox write to {} more path(s)",
    "READABLE": "lets the sandbox read {} more path(s)",
    "PASS_ENV": "shows the sandbox {} secret variable(s)",
    "ALLOW_HOOK": "runs {} hook(s) outside the sandbox",
    "ALLOW_MCP": "runs {} MCP server(s) outside the sandbox",
    "ALLOW_PORT": "lets the sandbox reach {} local port(s)",
    "ALLOW_HOST": "lets the sandbox reach the network",
    "ALLOW_PATH": "lets secrets and very large files land in {} path(s)",
    "COPY": "copies {} ignored path(s) of yours into the lanes",
}


def open_rows(plan: ArmPlan) -> list[Row]:
    most = plan.settings.max_attempts
    return [row for row in plan.initial.queue.rows if is_open(row, most)]


def problems(plan: ArmPlan, setup: SetupPlan, starts_in_seconds: float) -> list[OperatorError]:
    found = [*map(OperatorError, setting_problems(plan, starts_in_seconds))]
    rows, initial, checkout = open_rows(plan), plan.initial, plan.branches.checkout
    if not rows:
        parked = [r.id for r in initial.queue.rows if r.status == "blocked" and not is_dropped(r)]
        old_ids = [initial.old_ids[name] for name in parked if name in initial.old_ids]
        answer = f"answer {some_of(old_ids)} with `away answer`, or " if old_ids else ""
        cause = f"no row is left to work; {answer}add one with `away add`"
        found.append(OperatorError(cause, initial.source))
    goals = " ".join(goal_of(row.item) for row in rows)
    by_check: dict[str, str] = {}
    for row in rows:
        if row.check not in by_check:
            by_check[row.check] = _command_problem(plan, setup, row.check, goals)
        cause = by_check[row.check] and f"the check of {row.id} {by_check[row.check]}"
        if not cause and (problem := scope_problem(row.scope, checkout)):
            cause = f"the scope of {row.id} {problem}"
        if not cause and (problem := row_problem(row.engine, row.model, plan.settings.engines)):
            cause = f"{row.id} {problem}"
        if cause:
            line = initial.lines.get(row.id, 0)
            found.append(OperatorError(cause, initial.source if line else "", line))
    return found + setup_problems(plan, setup)


def setup_problems(plan: ArmPlan, setup: SetupPlan) -> list[OperatorError]:
    """Return what is plainly wrong with the set-up or the suite, before either is run."""
    causes = []
    if not setup.has_detected_suite and (problem := _command_problem(plan, setup, setup.suite, "")):
        causes.append(f"the suite (SUITE, or the profile's tests) {problem}")
    # Only the bootstrap's first program must exist, since it may install the others.
    if missing := _missing_program(plan, plan.settings.bootstrap or "", "", most=1):
        causes.append(f"the bootstrap {missing}")
    for part in filter(lacks_program, setup.detected.parts if setup.is_detected else ()):
        if part.setup:
            causes.append(
                f"this {part.name} project needs {part.ecosystem.program}, which is not on PATH;"
                " install it, or give another set-up with --bootstrap COMMAND ('' for none)"
            )
    return list(map(OperatorError, causes))


def setting_problems(plan: ArmPlan, starts_in_seconds: float) -> Iterator[str]:
    settings, clock = plan.settings, SystemClock()
    start, stop = clock.now() + starts_in_seconds, format_moment(settings.stop_at, clock.zone)[:16]
    if settings.stop_at <= clock.now():
        yield f"the stop time, {stop}, has passed; give a later --stop-at"
    elif settings.last_launch_at <= start:
        yield (
            f"nothing could start: the last {settings.reserve_min:g} minutes before {stop} are kept"
            " for closing out. Give a later --stop-at or a smaller --reserve-min"
        )
    for model in (settings.model, *settings.models):
        if problem := choice_problem("", model, settings.engines):
            yield f"{'MODELS' if settings.models else 'MODEL'} {problem}"
    caps = {"NIGHT_CAP_USD": settings.night_cap_usd, "WINDOW_CAP_USD": settings.window_cap_usd}
    for key, cap in caps.items():
        if cap and 0 < cap < LEAST_LAUNCH_USD:
            yield f"nothing starts with under ${LEAST_LAUNCH_USD:g} of a cap left; raise {key}"
    if settings.fresh_at:
        fresh_at = parse_moment(settings.fresh_at, start, clock.zone)
        if fresh_at - WINDOW_SECONDS - FRESH_MARGIN_SECONDS < start:
            yield (
                f"FRESH_AT={settings.fresh_at} is under 5 hours away, so a window opened now would"
                " still be running then; give a later time, or none"
            )


def _command_problem(plan: ArmPlan, setup: SetupPlan, check: str, goals: str) -> str:
    """Return why a check cannot run in a lane, as the rest of a sentence, or an empty text."""
    if blank := odd_blank(check):
        return f"holds U+{ord(blank):04X}, which only looks like a space; type a plain one"
    checkout = plan.branches.checkout
    # A set-up may install any program, so then only the trial can tell what is missing.
    most = 0 if setup.steps("") else None
    return _missing_program(plan, check, goals, most) or check_problem(check, checkout)


def _missing_program(plan: ArmPlan, line: str, goals: str, most: int | None = None) -> str:
    """Return what the line lacks, as the rest of a sentence, or an empty text if it can run."""
    try:
        programs = programs_of(line, for_cmd_exe=os.name == "nt")
    except ValueError:
        return "has a quote that is never closed" if os.name == "posix" else ""
    for program in programs[:most]:
        path = os.path.normpath(program).replace(os.sep, "/")
        if "/" not in program or os.path.isabs(program):
            if not shutil.which(program):
                return f"needs {program}, which is not on PATH; install it, or mend the command"
        elif not is_named(path, goals) and _is_never_in_a_lane(plan, path):
            return (
                f"needs {program}, which is not committed on {plan.base}, so no lane will"
                " have it; commit it, name it with --copy, or make it with --bootstrap (BOOTSTRAP)"
            )
        if os.name == "nt" and "/" in program and f'"{program}"' not in line:
            return f"runs {program}, but cmd.exe reads / as an option; write the path with \\"
    return ""


def _is_never_in_a_lane(plan: ArmPlan, path: str) -> bool:
    """Return whether no lane will have the path. A row may yet create one that is nowhere."""
    branches = plan.branches
    if branches.has_path(plan.revision, path):
        return False
    if os.path.exists(f"{plan.top}/{path}"):
        return path not in find_copies(plan.top, plan.settings.copy)
    return not DEPENDENCY_FOLDERS.isdisjoint(path.split("/"))


def cautions(plan: ArmPlan, others: Sequence[ArmedNight]) -> Iterator[str]:
    yield from plan.initial.notes
    yield from setting_notes(plan)
    for night in others:
        if is_under_way(SystemFiles(), SystemClock(), night.settings):
            yield f"{night.name} is still armed too; end it with `away disarm --date {night.name}`"
    for path in plan.settings.readable:
        if not os.path.exists(path):
            yield f"READABLE names {path}, which does not exist"
    if unseen := _unseen_edits(plan):
        yield f"the night will not see your {len(unseen)} uncommitted path(s)"
    if not plan.settings.away_no_sleep:
        yield from _breaker_notes(plan.settings)
        yield from power_notes()


def login_notes(engine: str, login: Login, stop_at: float) -> list[str]:
    expires_at = login.expires_at
    if not expires_at or expires_at >= stop_at:
        return []
    when = format_moment(expires_at, SystemClock().zone)[:16]
    renew = LOGIN_COMMANDS[engine]
    return [f"the login expires at {when}, before the hard stop; renew it: {renew}"]


def setting_notes(plan: ArmPlan) -> Iterator[str]:
    """Yield the notes on the base branch, and on the settings that were not typed just now."""
    yield from plan.notes
    by_source: dict[str, list[str]] = {}
    for key, given in plan.given.items():
        is_usual = key in PROGRAM_KEYS and (given.source == ENVIRONMENT or key not in plan.env)
        if given.source not in ("", PORT_DEFAULT) and not is_usual:
            text = given.text if key == "STOP_AT" else str(plan.env.get(key, given.text))
            shown = text if key in LIST_KEYS else one_line(text, MAX_VALUE_CHARS)
            by_source.setdefault(given.source, []).append(f"{key}={shlex.quote(shown)}")
    for source, assignments in by_source.items():
        # One long value must not push another out of sight.
        is_short = sum(map(len, assignments)) <= MAX_NOTE_CHARS
        for part in [", ".join(assignments)] if is_short else assignments:
            yield f"from {_name_of_source(source, plan.top)}: {part}"
    effects = dict(_risks(plan.settings))
    for key in repository_risks(plan):
        option, line = f"--{key.lower().replace('_', '-')}", plan.given[key].line
        yield f"THE REPOSITORY {effects[key]} ({SETTINGS_FILE}:{line}); {option} overrides it"


def repository_risks(plan: ArmPlan) -> dict[str, str]:
    """Return the settings by which the repository spends money or opens the sandbox."""
    return {
        key: str(plan.env[key])
        for key, _ in _risks(plan.settings)
        if (source := plan.given.get(key, Given("")).source).endswith(SETTINGS_FILE)
        # An uncommitted file is the operator's own, so its sandbox exceptions need no warning.
        and (key not in SANDBOX_EXCEPTIONS or _is_tracked(source))
    }


def _is_tracked(path: str) -> bool:
    folder, name = os.path.split(os.path.realpath(path))
    return bool(Git(folder).attempt("ls-files", "--", f":(literal,icase){name}").output)


def _name_of_source(source: str, top: str) -> str:
    if source == user_file():
        return f"~/{USER_SETTINGS_FILE}"
    if source.endswith("/away.env"):
        return f"night {name_of(source)}"
    return source.removeprefix(f"{top}/")


def _unseen_edits(plan: ArmPlan) -> list[str]:
    """Return the uncommitted paths, without the queue and the settings, which arming has read."""
    read = {SETTINGS_FILE}
    folder, name = posixpath.split(SETTINGS_FILE)
    if SystemFiles().names(f"{plan.top}/{folder}") == [name]:
        read.add(f"{folder}/")  # Git names an untracked folder, and not the files in it.
    edits = plan.branches.uncommitted(plan.top)
    return [path for path in edits if path not in read and not plan.initial.source.endswith(path)]


def _risks(settings: Settings) -> Iterator[tuple[str, str]]:
    """Yield each setting that spends money or opens the sandbox, and what it does."""
    if settings.billing == "api":
        yield "BILLING", "bills the night to your API account"
    if others := [name for name in settings.engines if account_of(name)]:
        yield "ENGINES", f"sends your code to {', '.join(others)}"
    if settings.allow_overage:
        yield "ALLOW_OVERAGE", "allows paid extra usage"
    if settings.permissions in ("allowlist", "bypass"):
        yield "PERMISSIONS", "turns the sandbox off"
    for key in LIST_KEYS:
        if count := len(getattr(settings, key.lower())):
            yield key, SANDBOX_EXCEPTIONS[key].format(count)


def _breaker_notes(settings: Settings) -> Iterator[str]:
    machine = Machine()
    for account in map(account_of, settings.engines):
        path = circuit_file(machine.circuit.path, account)
        for hold in read_breaker(machine.files, path, machine.clock.now()).holds:
            if not hold.caller and hold.kind != ignored_hold(settings, account):
                late = ", too late for this night" if hold.until >= settings.last_launch_at else ""
                whose, when = (
                    f"{account}'s" if account else "the",
                    resumption(hold, machine.clock.zone),
                )
                state = f"{whose} breaker is open ({describe(hold)}), and closes {when}{late}"
                yield f"{state}. {advice(hold, account)}"
