"""Finds what would waste the night while the operator can still mend it."""

import os
import shutil
from collections.abc import Iterator

from awayrun.arming.blueprint import Blueprint
from awayrun.arming.detecting import lacks_program
from awayrun.arming.lane_paths import check_problem, scope_problem
from awayrun.errors import OperatorError
from awayrun.git.copies import DEPENDENCY_FOLDERS, find_copies
from awayrun.night.limits import FRESH_MARGIN_SECONDS, LEAST_LAUNCH_USD, WINDOW_SECONDS
from awayrun.project.diagnosis import is_named
from awayrun.project.plan import SetupPlan
from awayrun.queue.row import Row, goal_of, is_open
from awayrun.system.clock import SystemClock
from awayrun.text.shell import odd_blank, programs_of
from awayrun.text.times import format_moment, parse_moment


def open_rows(blueprint: Blueprint) -> list[Row]:
    most = blueprint.settings.max_attempts
    return [row for row in blueprint.seed.queue.rows if is_open(row, most)]


def problems(
    blueprint: Blueprint, plan: SetupPlan, starts_in_seconds: float
) -> list[OperatorError]:
    found = [*map(OperatorError, _of_settings(blueprint, starts_in_seconds))]
    rows, seed, checkout = open_rows(blueprint), blueprint.seed, blueprint.branches.checkout
    if not rows:
        found.append(OperatorError("no row is left to work; add one with `away add`", seed.source))
    goals = " ".join(goal_of(row.item) for row in rows)
    verdicts: dict[str, str] = {}
    for row in rows:
        if row.check not in verdicts:
            verdicts[row.check] = _flaw(blueprint, plan, row.check, goals)
        cause = verdicts[row.check] and f"the check of {row.id} {verdicts[row.check]}"
        if not row.check and row.kind.needs_check:
            cause = (
                f"{row.id} has no check; add one, as in “…; check: `pytest -q`”, or make its"
                " agent `researcher`"
            )
        if not cause and (problem := scope_problem(row.scope, checkout)):
            cause = f"the scope of {row.id} {problem}"
        if cause:
            line = seed.lines.get(row.id, 0)
            found.append(OperatorError(cause, seed.source if line else "", line))
    return found + setup_problems(blueprint, plan)


def setup_problems(blueprint: Blueprint, plan: SetupPlan) -> list[OperatorError]:
    """Return what is plainly wrong with the set-up or the suite, before either is run."""
    causes = []
    if not plan.has_detected_suite and (flaw := _flaw(blueprint, plan, plan.suite, "")):
        causes.append(f"the suite (SUITE, or the profile's tests) {flaw}")
    # Its first program may install the others.
    if missing := _missing_program(blueprint, blueprint.settings.bootstrap or "", "", most=1):
        causes.append(f"the bootstrap {missing}")
    for part in filter(lacks_program, plan.detected.parts if plan.is_detected else ()):
        if part.setup:
            causes.append(
                f"this {part.name} project needs {part.ecosystem.program}, which is not on PATH;"
                " install it, or give another set-up with --bootstrap COMMAND ('' for none)"
            )
    return list(map(OperatorError, causes))


def _of_settings(blueprint: Blueprint, starts_in_seconds: float) -> Iterator[str]:
    settings, clock = blueprint.settings, SystemClock()
    start, stop = clock.now() + starts_in_seconds, format_moment(settings.stop_at, clock.zone)[:16]
    if settings.stop_at <= clock.now():
        yield f"the stop time, {stop}, has passed; give a later --stop-at"
    elif settings.last_launch_at <= start:
        yield (
            f"nothing could start: the last {settings.reserve_min:g} minutes before {stop} are kept"
            " for closing out. Give a later --stop-at or a smaller --reserve-min"
        )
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


def _flaw(blueprint: Blueprint, plan: SetupPlan, check: str, goals: str) -> str:
    if blank := odd_blank(check):
        return f"holds U+{ord(blank):04X}, which only looks like a space; type a plain one"
    checkout = blueprint.branches.checkout
    # A set-up may install any program, so then only the trial can tell what is missing.
    most = 0 if plan.steps("") else None
    return _missing_program(blueprint, check, goals, most) or check_problem(check, checkout)


def _missing_program(blueprint: Blueprint, line: str, goals: str, most: int | None = None) -> str:
    """The rest of a sentence about the line; empty if it can run."""
    try:
        programs = programs_of(line, for_cmd_exe=os.name == "nt")
    except ValueError:
        return "has a quote that is never closed" if os.name == "posix" else ""
    for program in programs[:most]:
        path = os.path.normpath(program).replace(os.sep, "/")
        if "/" not in program or os.path.isabs(program):
            if not shutil.which(program):
                return f"needs {program}, which is not on PATH; install it, or mend the command"
        elif not is_named(path, goals) and _is_never_in_a_lane(blueprint, path):
            return (
                f"needs {program}, which is not committed on {blueprint.start}, so no lane will"
                " have it; commit it, name it with --copy, or make it with --bootstrap (BOOTSTRAP)"
            )
        if os.name == "nt" and "/" in program and f'"{program}"' not in line:
            return f"runs {program}, but cmd.exe reads / as an option; write the path with \\"
    return ""


def _is_never_in_a_lane(blueprint: Blueprint, path: str) -> bool:
    """Return whether a path is the user's alone. One that exists nowhere may be a row's work."""
    branches = blueprint.branches
    if branches.has_path(blueprint.start, path):
        return False
    if os.path.exists(f"{blueprint.top}/{path}"):
        return path not in find_copies(blueprint.top, blueprint.settings.copy)
    return not DEPENDENCY_FOLDERS.isdisjoint(path.split("/"))
