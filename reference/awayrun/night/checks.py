"""Runs checks, suites and bootstraps in a lane."""

from collections.abc import Sequence

from awayrun.night.context import Night
from awayrun.night.journal import present
from awayrun.night.runtime import Task
from awayrun.night.state import Checked, Missing, Purpose
from awayrun.night.verdict import holds_expected
from awayrun.ports.processes import Command
from awayrun.project.diagnosis import MAX_OUTPUT_BYTES, Failure, find_missing, plain_output
from awayrun.project.plan import Step
from awayrun.queue.row import goal_of
from awayrun.text.connections import refused_connections
from awayrun.watchdog.supervision import supervise

OUTPUT_TAIL_BYTES = 4000
CHUNK_BYTES = 1 << 20

SETUP_TRIES = 2
MAX_DIFF_BYTES = 2 << 20


def run_check(
    night: Night,
    lane: int,
    purpose: Purpose,
    command: str,
    commit: str,
    row: str = "",
    expect: str = "",
) -> Task[Checked | None]:
    """Run a command on what the lane holds, which is `commit`, and journal the result.

    If the lane had to be set up again first and that failed, the result is the set-up's. It is None
    if the night cut the command short.
    """
    judged = row if purpose in ("check", "suite") else ""
    if failure := (yield from update_setup(night, lane, commit, judged)):
        return failure
    step = Step(command, night.workspace.lane_path(lane))
    return (yield from _run_and_record(night, lane, purpose, [step], commit, row, expect))


def update_setup(night: Night, lane: int, commit: str, row: str = "") -> Task[Checked | None]:
    """Set the lane up again if `commit`, which it holds, has other manifests. Return any failure.

    The commit may hold an agent's code, so this set-up is confined as a check is.
    """
    if night.is_set_up_for(lane, commit):
        return None
    steps = night.plan.steps(night.workspace.lane_path(lane), again=True)
    for _ in range(SETUP_TRIES):
        result = yield from _run_and_record(night, lane, "set-up", steps, commit, row)
        night.workspace.check_out(lane, commit)
        if not result or result.passed:
            return None
    return result


def _run_and_record(
    night: Night,
    lane: int,
    purpose: Purpose,
    steps: Sequence[Step],
    commit: str,
    row: str,
    expect: str = "",
) -> Task[Checked | None]:
    name = f"{purpose.replace(' ', '-')}-{commit[:7]}"
    if row:
        record = night.ledger.rows[row]
        name = f"{record.tags[-1] if purpose == 'trial' else record.last_work.tag}.{name}"
    elif purpose == "set-up":
        name = f"{name}-{lane}"
    log, started_at = f"{night.settings.scratch}/{name}.log", night.clock.now()
    problem = yield from run_steps(night, steps, lane, log, night.permissions == "sandbox")
    if problem is None:
        return None
    if not problem and expect and not _output_holds(night, log, expect):
        problem = f"its output lacks “{expect}”"
    if not problem and purpose == "set-up":
        night.workspace.seal_lane_again(lane)
    command = night.plan.describe() if purpose == "set-up" else str(steps[0].argv)
    output = plain_output(night.files.read(log, -MAX_OUTPUT_BYTES) or b"")
    is_suite = command == night.suite
    path, is_sandboxed = night.workspace.lane_path(lane), night.permissions == "sandbox"
    failure = Failure(command, output, is_suite, "", path, is_sandboxed)
    night.journal.record(
        "checked",
        row=row,
        purpose=purpose,
        command=command,
        commit=commit,
        passed=not problem,
        problem=problem,
        output=output_tail(night, log),
        log=f"{name}.log",
        lane=lane,
        started_at=started_at,
        **present(
            refused=refused_connections(output),
            missing=problem and _missing(night, failure, purpose, commit, row),
        ),
    )
    return night.ledger.last_check


def _missing(
    night: Night, failure: Failure, purpose: Purpose, commit: str, row: str
) -> Missing | None:
    """Return what the environment lacked, unless a task or the row's own change explains it."""
    if not find_missing(failure, night.plan, night.files):
        return None
    rows = night.queue.current.rows if night.queue.current else []
    work = [goal_of(each.item) for each in rows if each.id == row or not row]
    if row and purpose != "trial":
        if night.workspace.is_damaged(night.ledger.rows[row].lane or 1):
            return None
        if commit != night.workspace.tip():
            diff = night.workspace.diff(commit, MAX_DIFF_BYTES)
            work += [line for line in diff.split("\n") if line.startswith(("+", "diff "))]
    return find_missing(failure._replace(work="\n".join(work)), night.plan, night.files)


def guards_suite(night: Night, check: str) -> bool:
    """Whether a change must pass the suite as well as this check."""
    baseline = night.ledger.baseline
    return bool(baseline and baseline.passed and night.suite not in ("", check))


def run_steps(
    night: Night, steps: Sequence[Step], lane: int, log: str, is_sandboxed: bool
) -> Task[str | None]:
    """Return what went wrong: nothing if all passed, and None if the night cut them short."""
    path, marker = night.workspace.lane_path(lane), night.marker(f"lane-{lane}")
    for step in steps:
        problem = yield from _run(night, night.plan.command(step, path, is_sandboxed, marker, log))
        if problem is None or (problem and not step.may_fail):
            return problem
    return ""


def _run(night: Night, command: Command) -> Task[str | None]:
    if night.halt:
        return None
    try:
        child = night.processes.spawn(command)
    except (FileNotFoundError, PermissionError) as error:
        return f"it could not be started: {error}"
    deadline = night.clock.elapsed() + night.settings.check_min * 60
    seconds_left = 1.0

    def patience() -> float:
        nonlocal seconds_left
        seconds_left = 0 if night.halt else deadline - night.clock.elapsed()
        return seconds_left

    yield from supervise(night, child, command.marker, patience)
    if seconds_left > 0 and child.exit_code == 0:
        return ""
    if night.halt:
        return None
    if seconds_left <= 0:
        return f"still running after {night.settings.check_min:g} min"
    return f"exit {child.exit_code}"


def output_tail(night: Night, log: str) -> str:
    return plain_output(night.files.read(log, -OUTPUT_TAIL_BYTES) or b"").strip()


def _output_holds(night: Night, log: str, expect: str) -> bool:
    offset, carried = 0, b""
    while chunk := night.files.read(log, offset, CHUNK_BYTES):
        offset += len(chunk)
        # Whole lines only, so that a count is never cut in two.
        lines, _, carried = (carried[-CHUNK_BYTES:] + chunk).rpartition(b"\n")
        if holds_expected(plain_output(lines), expect):
            return True
    return holds_expected(plain_output(carried), expect)
