"""Builds a planned night (its branch, worktree, first lane and `away.env`) and prints the plan."""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from awayrun import history
from awayrun.arming.arm_plan import ArmPlan
from awayrun.arming.detecting import ProjectScan
from awayrun.arming.engines import examine, refuse_real_engines
from awayrun.arming.initial_queue import queue_of
from awayrun.arming.preflight import (
    cautions,
    login_notes,
    open_rows,
    problems,
    setting_notes,
    setting_problems,
    setup_problems,
)
from awayrun.arming.running import armed_nights, register, shared_circuit_path, task_for
from awayrun.arming.scratch import prepare_scratch
from awayrun.arming.spending import spending_facts
from awayrun.arming.trial import SetupError, Trial
from awayrun.config.env_file import render_settings, with_filled_in
from awayrun.config.settings import Permissions, Places, is_dry_run
from awayrun.engines.protocol import Login
from awayrun.errors import OperatorError
from awayrun.git.copies import save_copies
from awayrun.git.workspace import GitWorkspace
from awayrun.layout import NOTIFY_URLS_FILE
from awayrun.night.context import choose_permissions
from awayrun.night.pace import Pace
from awayrun.night.prompts import read_entry_template
from awayrun.night.state import NightState
from awayrun.nights import (
    ARMED_AT_NAME,
    BUILDS_ON_NAME,
    MOVED_NAME,
    ArmedNight,
    is_under_way,
    moved_rows,
)
from awayrun.project.plan import SetupPlan
from awayrun.queue.row import goal_of, identity_of, is_dropped, is_open
from awayrun.report.forecast import describe_forecast, forecast_of, read_accounts
from awayrun.report.wording import wrapped
from awayrun.system.clock import SystemClock
from awayrun.system.confinement import sandbox_problem
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.system.notify.notifier import describe_channels
from awayrun.system.schedulers.port import default_scheduler
from awayrun.system.visibility import withheld_variables
from awayrun.system.wake_lock import power_notes, try_wake_lock
from awayrun.text.characters import one_line, some_of
from awayrun.text.times import format_moment

SUITE_SECONDS = 10
INIT_SUITE_SECONDS = 60  # `away init` waits longer, since proving the suite is its whole purpose.
MAX_ITEM_CHARS = 68
MAX_LINE_CHARS = 2000
JUDGED_WITHOUT_CHECK = "judged by a test that the agent names, or else by a review"


def arm(
    plan: ArmPlan,
    others: Sequence[ArmedNight],
    interval_min: int,
    *,
    wakes: bool,
    starts_in: float = 0,
    dry_run: bool = False,
) -> None:
    """Prepare the night and hand it to the scheduler."""
    if plan.settings.away_no_sleep:
        raise OperatorError("a scheduled night cannot skip its waits; unset AWAY_NO_SLEEP")
    night, scheduler = plan.night, default_scheduler()
    task = task_for(night, interval_min, starts_in, wakes)
    warnings = scheduler.check(task) + [
        f"a scheduled task does not inherit {name}; add it to {night.env_path}, or use `away run`"
        for name in plan.settings.pass_env
        if name not in task.env
    ]
    schedule = f"{scheduler.name}; a dead watchdog is revived in seconds"
    prepare(plan, others, dry_run, schedule, warnings, starts_in)
    if not dry_run:
        for line in fact_lines({}, register(night, task)):
            print(line)
        print(f"Armed, and logged in under {scheduler.name}. Follow it with: away status --watch")


def prepare(
    plan: ArmPlan,
    others: Sequence[ArmedNight],
    dry_run: bool,
    schedule: str,
    warnings: Sequence[str] = (),
    starts_in: float = 0,
) -> None:
    """Check the plan, build the night unless this is a dry run, and print the plan.

    `others` are the repository's other nights. `schedule` and `warnings` are only printed.
    """
    settings = plan.settings
    if settings.away_no_sleep:
        refuse_real_engines(settings)
    scan = ProjectScan(plan)
    setup = scan.setup_plan()
    _refuse(problems(plan, setup, starts_in))
    warnings = [*warnings, *scan.notes(), *cautions(plan, others)]
    permissions, facts, notes = _prove(plan, setup, scan, dry_run, schedule)
    pace = history.recent_pace(plan.branches.checkout)
    if not dry_run:
        SystemFiles().write(Places(settings).pace, json.dumps(pace).encode())
        # A dry run may go without a sandbox, and that must not hold for a real claude later.
        is_saved = permissions != "allowlist" or settings.permissions
        _write_settings(plan, setup, {"PERMISSIONS": permissions} if is_saved else {})
        _mark_moved_rows(plan, others)
    earlier = ", ".join(plan.handover.builds_on) if plan.handover else ""
    facts = {"Builds on": earlier, "Gates": _gates(plan), **facts}
    facts["Forecast"] = _forecast(plan, pace, permissions, starts_in)
    lines = [_heading(plan), "", *_row_lines(plan), "", *fact_lines(facts, warnings + notes)]
    print("", *lines, "", sep="\n", flush=True)
    if dry_run:
        print("This was a dry run: nothing was changed, and no command was tried.")
        return
    if starts_in:
        stamp = f"{SystemClock().now() + starts_in:.0f}"
        SystemFiles().write(Places(settings).starts_at, stamp.encode())
    armed_nights().remember(plan.night.env_path)
    if _take_over_default_queue(plan):
        print(f"{plan.initial.source} has moved to {settings.run_dir}; `away add` adds there now.")


def prove_nightly(
    plan: ArmPlan, dry_run: bool, schedule: str, warnings: Sequence[str], starts_in: float
) -> None:
    """Try all that arming needs except rows, leave nothing behind, and print what was found."""
    scan = ProjectScan(plan)
    setup = scan.setup_plan()
    _refuse([*map(OperatorError, setting_problems(plan, starts_in)), *setup_problems(plan, setup)])
    _, facts, notes = _prove(plan, setup, scan, dry_run, schedule)
    if not dry_run:
        _remove_night(plan)
    notes = [*warnings, *scan.notes(), *setting_notes(plan), *power_notes(), *notes]
    print("", *fact_lines(facts, notes), "", sep="\n", flush=True)


def _prove(
    plan: ArmPlan, setup: SetupPlan, scan: ProjectScan, dry_run: bool, schedule: str
) -> tuple[Permissions, dict[str, str], list[str]]:
    """Check the engines, and build the night unless this is a dry run.

    Return the permissions, the plan's lines by their labels, and notes about the engines.
    """
    settings = plan.settings
    _, self_claiming = read_entry_template(settings, SystemFiles())
    permissions = choose_permissions(settings, self_claiming, sandbox_problem, is_dry_run(settings))
    channels = describe_channels()
    logins, notes = _examine_engines(plan, setup, permissions, self_claiming)
    result = "" if dry_run else _build(plan, setup, scan, permissions == "sandbox", SUITE_SECONDS)
    facts = {
        **_project_facts(setup, scan.copied, result),
        **_sandbox_facts(setup, permissions),
        **spending_facts(plan, logins, permissions, self_claiming),
        "Scheduler": schedule,
        "Wake lock": str(try_wake_lock()),
        "Notifier": ", ".join(channels) or f"none; put a URL in ~/{NOTIFY_URLS_FILE}",
    }
    return permissions, facts, notes


def prove_setup(plan: ArmPlan) -> None:
    """Build a night only to try the project's set-up, remove it, and print what was found."""
    scan = ProjectScan(plan)
    setup = scan.setup_plan()
    _refuse(setup_problems(plan, setup))
    is_dry = is_dry_run(plan.settings)
    permissions = choose_permissions(plan.settings, False, sandbox_problem, is_dry)
    suite_result = _build(plan, setup, scan, permissions == "sandbox", INIT_SUITE_SECONDS)
    _remove_night(plan)
    facts = _project_facts(setup, scan.copied, suite_result)
    facts |= _sandbox_facts(setup, permissions)
    print("", *fact_lines(facts, [*scan.notes(), *setting_notes(plan)]), "", sep="\n")


def _examine_engines(
    plan: ArmPlan, setup: SetupPlan, permissions: Permissions, self_claiming: bool
) -> tuple[dict[str, Login], list[str]]:
    """Refuse an engine that cannot work. Return the logins, and notes on what is left out."""
    settings, logins, notes = plan.settings, {}, []
    for engine, login in examine(settings, plan.branches.checkout, permissions, not self_claiming):
        if login.logged_in and not engine.account:
            setup.detected = setup.detected._replace(claude_version=login.version)
        logins[engine.name] = login
        notes += login_notes(engine.name, login, settings.stop_at)
        notes += engine.left_out() if permissions == "sandbox" else []
    return logins, notes


def _forecast(plan: ArmPlan, pace: Pace | None, permissions: Permissions, starts_in: float) -> str:
    settings, clock, state = plan.settings, SystemClock(), NightState()
    state.permissions, ports = permissions, (SystemFiles(), SystemLocks(), clock)
    accounts = read_accounts(
        settings, state, shared_circuit_path(), *ports, clock.now() + starts_in
    )
    forecast = forecast_of(settings, state, plan.initial.queue.rows, pace, accounts, clock.zone)
    return describe_forecast(forecast, settings, clock.now(), clock.zone)


def _refuse(found: list[OperatorError]) -> None:
    refusal = OperatorError(f"{len(found)} problem(s) would waste the night; nothing was armed")
    for problem in found:
        print(problem, file=sys.stderr)
        refusal.add_note(str(problem))  # A nightly puts these in its notification.
    if found:
        raise refusal


def _build(
    plan: ArmPlan, setup: SetupPlan, scan: ProjectScan, is_sandboxed: bool, suite_seconds: float
) -> str:
    """Make the night's branch and try its first lane. Return how the suite did, in words."""
    settings = plan.settings
    try:
        trial = Trial(setup, _cut_branch(plan), is_sandboxed)
        prepare_scratch(settings.scratch)
        save_copies(plan.top, settings.copy, settings.scratch)
        if plan.project.bootstrap and settings.bootstrap is None:
            trial.run_setup([setup.repository_step(settings.worktree)])
        trial.set_up(scan)
        rows = open_rows(plan)
        suites = scan.suites if setup.has_detected_suite else [setup.suite]
        result = trial.try_suite(suites, rows, suite_seconds) if setup.suite else ""
        trial.try_checks(rows)
    except SetupError as error:
        raise OperatorError(_after_failed_setup(plan, setup, str(error))) from None
    except BaseException as error:
        _remove_night(plan)
        if isinstance(error, KeyboardInterrupt):
            print("Interrupted, so nothing is armed.")
        raise
    return result


def _write_settings(plan: ArmPlan, setup: SetupPlan, decided: Mapping[str, str]) -> None:
    """Write the night's `away.env`, which makes it an armed night."""
    settings, files = plan.settings, SystemFiles()
    files.write(Places(settings).detected, setup.detected.to_bytes())
    files.write(f"{settings.scratch}/{ARMED_AT_NAME}", datetime.now(UTC).isoformat().encode())
    if plan.handover:
        names = "\n".join(plan.handover.builds_on)
        files.write(f"{settings.scratch}/{BUILDS_ON_NAME}", names.encode())
    files.write(plan.night.env_path, render_settings(with_filled_in(plan.env, decided)).encode())


def _mark_moved_rows(plan: ArmPlan, others: Sequence[ArmedNight]) -> None:
    """Note which unfinished rows of earlier nights this one has, so that no other takes them."""
    files, rows = SystemFiles(), plan.initial.queue.rows
    ours = {(identity_of(r), check) for r in rows if r.status != "done" for check in ("", r.check)}
    for night in others:
        with suppress(OperatorError):  # A night whose queue cannot be read gave no rows.
            moved = {
                row.id: plan.name
                for row in queue_of(night).rows
                if row.status != "done" and not is_dropped(row)
                if (identity_of(row), "" if row.source else row.check) in ours
            }
            if moved and not is_under_way(files, SystemClock(), night.settings):
                text = json.dumps(moved_rows(files, night) | moved)
                files.write(f"{night.folder}/{MOVED_NAME}", text.encode())


def _remove_night(plan: ArmPlan) -> None:
    settings = plan.settings
    plan.branches.remove_night(settings.worktree, plan.branch, settings.scratch)


def _cut_branch(plan: ArmPlan) -> GitWorkspace:
    settings, initial, files = plan.settings, plan.initial, SystemFiles()
    places = Places(settings)
    plan.branches.add_worktree(settings.worktree, plan.branch, plan.base, plan.start)
    rulings = f"{initial.rulings}\n" if initial.rulings else ""
    files.write(places.queue, initial.queue.to_bytes())
    files.write(places.decisions, f"# Decisions\n\n{rulings}".encode())
    files.write(places.row_log, b"# Log\n\n")
    workspace = GitWorkspace(settings.worktree, settings.run_dir, settings.scratch)
    workspace.commit_records([], f"chore(away): arm {plan.name} run folder")
    return workspace


def _after_failed_setup(plan: ArmPlan, setup: SetupPlan, problem: str) -> str:
    """Remove what is of no use, and return what to tell the user."""
    if setup.is_detected or plan.handover:
        _remove_night(plan)
        return (
            f"the set-up failed ({problem}), so nothing is armed. Mend what it printed, give your"
            " own with --bootstrap COMMAND, or do without one with --bootstrap ''"
        )
    SystemFiles().remove(plan.settings.scratch)
    return (
        f"the bootstrap failed ({problem}), so nothing is armed. The worktree stays at"
        f" {plan.settings.worktree} for you to look at; mend the cause and arm again. To"
        f" remove it: away clean --date {plan.name}"
    )


def _take_over_default_queue(plan: ArmPlan) -> bool:
    """Delete the untracked default queue, so that tomorrow does not work its rows again.

    Return whether it was deleted. A file that was edited during arming stays.
    """
    initial = plan.initial
    path = os.path.abspath(initial.source)
    is_tracked = not plan.branches.git.attempt("ls-files", "--error-unmatch", path).code
    if not initial.is_default or is_tracked or SystemFiles().read(path) != initial.source_bytes:
        return False
    os.remove(path)
    return True


def _heading(plan: ArmPlan) -> str:
    stop_at, clock = plan.settings.stop_at, SystemClock()
    stop, hours = format_moment(stop_at, clock.zone)[:16], (stop_at - clock.now()) / 3600
    return f"{plan.branch}, from {plan.base}, until {stop} ({hours:.1f} h)"


def fact_lines(facts: dict[str, str], warnings: Sequence[str]) -> Iterator[str]:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 0
    for label, text in (*facts.items(), *(("Note", warning) for warning in warnings)):
        if text:
            for index, line in enumerate(wrapped(one_line(text, MAX_LINE_CHARS), width - 13, 0)):
                yield f"{'' if index else label:12} {line}"


def _project_facts(setup: SetupPlan, copied: list[str], result: str) -> dict[str, str]:
    """Return the plan's lines about the project, by their labels."""
    ports, hosts = setup.confinement("").reach
    reach = [*(f"localhost:{port}" for port in ports), *(hosts or setup.settings.allow_host)]
    why = "it is turned off" if setup.settings.suite == "" else "none was found (--suite names one)"
    no_suite = f"none: {why}, so only its own check judges a row"
    return {
        "Project": ", ".join(map(str, setup.detected.parts)),
        "Set-up": setup.describe() or "none: a lane has only what is committed",
        "Copied": some_of(copied),
        "Suite": f"{setup.suite} ({result or 'must stay green'})" if setup.suite else no_suite,
        "May reach": ", ".join(reach),
    }


def _row_lines(plan: ArmPlan) -> Iterator[str]:
    initial = plan.initial
    rows = [row for row in initial.queue.rows if row.status != "done" and not is_dropped(row)]
    width = max((len(row.id) for row in rows), default=0)
    for row in rows:
        old_id = initial.old_ids.get(row.id, row.id)
        was = "" if old_id == row.id else f"(was {old_id}) "
        yield f"  {row.id:{width}}  {was}{one_line(goal_of(row.item), MAX_ITEM_CHARS)}"
        no_check = (
            JUDGED_WITHOUT_CHECK
            if row.kind.needs_check
            else "no check: it will count as unverified"
        )
        detail = f"check: {row.check}" if row.check else no_check
        detail += f"  (must print: {row.expect})" if row.expect else ""
        detail += f"  (after {some_of(row.after)})" if row.after else ""
        if not is_open(row, plan.settings.max_attempts):
            detail = f"still parked, until you run: away answer {row.id} ANSWER"
        yield f"  {'':{width}}    {one_line(detail, MAX_LINE_CHARS)}"


def _gates(plan: ArmPlan) -> str:
    if plan.initial.queue.gates_none:
        return "none: failed checks are retried, and questions take their defaults"
    return "on: a failed check or a question parks its row (--no-gates retries)"


def _sandbox_facts(setup: SetupPlan, permissions: Permissions) -> dict[str, str]:
    if permissions == "bypass":
        text = "bypass: the agent may run ANY command as you, anywhere, with your credentials"
        return {"Permissions": text}
    if permissions == "allowlist":
        text = "the agent may edit, and run its check. Checks run what it wrote UNCONFINED."
        how = sandbox_problem() or "leave PERMISSIONS unset"
        return {"Permissions": f"allowlist: {text} For the sandbox: {how}"}
    withheld = some_of(withheld_variables(os.environ, setup.confinement("").passed))
    return {
        "Permissions": "sandbox: the agent and the checks write only in their lane, and cannot read"
        " your other files",
        "May read": ", ".join(setup.settings.readable),
        "Withheld": withheld and f"{withheld} (--pass-env NAME shows one to the sandbox)",
    }
