"""Runs checks, suites and bootstraps in a lane."""

import re
from collections.abc import Sequence

from awayrun.core.journal.records import Check, Purpose
from awayrun.core.policy.acceptance import holds_expected
from awayrun.ports.processes import Command, Confinement
from awayrun.watchdog.context import Night
from awayrun.watchdog.supervision import supervise
from awayrun.watchdog.tasks import Task

OUTPUT_TAIL_BYTES = 4000
CHUNK_BYTES = 1 << 20

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def run_check(
    night: Night,
    lane: int,
    purpose: Purpose,
    command: str,
    commit: str,
    row: str = "",
    expect: str = "",
) -> Task[Check | None]:
    """On what the lane holds, which is `commit`. None if the night cut it short."""
    name = f"{purpose.replace(' ', '-')}-{commit[:7]}"
    if row:
        name = f"{night.ledger.rows[row].last_work.tag}.{name}"
    log, cwd = f"{night.settings.scratch}/{name}.log", night.workspace.lane_path(lane)
    confined = night.confinement(lane)
    started_at = night.clock.now()
    problem = yield from run_command(
        night, command, cwd, lane, log, confined if night.permissions == "sandbox" else None
    )
    if problem is None:
        return None
    if not problem and expect and not _output_holds(night, log, expect):
        problem = f"its output lacks “{expect}”"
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
    )
    return night.ledger.last_check


def guards_suite(night: Night, check: str) -> bool:
    """Whether a change must pass the suite as well as this check."""
    baseline = night.ledger.baseline
    return bool(baseline and baseline.passed and night.suite not in ("", check))


def run_command(
    night: Night,
    argv: Sequence[str] | str,
    cwd: str,
    lane: int,
    log: str,
    confinement: Confinement | None = None,
) -> Task[str | None]:
    """What went wrong; empty if nothing did, and None if the night cut it short."""
    if night.halt:
        return None
    marker = night.marker(f"lane-{lane}")
    env = night.lane_environment(lane)
    command = Command(argv, cwd, marker, log, env=env, confinement=confinement)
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

    yield from supervise(night, child, marker, patience)
    if seconds_left > 0 and child.exit_code == 0:
        return ""
    if night.halt:
        return None
    if seconds_left <= 0:
        return f"still running after {night.settings.check_min:g} min"
    return f"exit {child.exit_code}"


def output_tail(night: Night, log: str) -> str:
    return _text(night.files.read(log, -OUTPUT_TAIL_BYTES) or b"").strip()


def _output_holds(night: Night, log: str, expect: str) -> bool:
    offset, carried = 0, b""
    while chunk := night.files.read(log, offset, CHUNK_BYTES):
        offset += len(chunk)
        # Whole lines only, so that a count is never cut in two.
        lines, _, carried = (carried[-CHUNK_BYTES:] + chunk).rpartition(b"\n")
        if holds_expected(_text(lines), expect):
            return True
    return holds_expected(_text(carried), expect)


def _text(output: bytes) -> str:
    return _COLOUR.sub("", output.decode(errors="replace")).replace("\0", "")
