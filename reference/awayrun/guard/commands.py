"""Carries out the guard's own options: `--status`, `--reset`, `--open` and `--job`."""

import json
import os
import sys
import time
from _thread import start_new_thread
from binascii import crc32
from collections.abc import Callable
from contextlib import suppress
from math import ceil
from typing import Any

from awayrun.account.breaker import STATE_VERSION, Breaker, stored_time
from awayrun.errors import OperatorError, say
from awayrun.guard.child import GuardedProcess, replace_with
from awayrun.guard.gatekeeper import TERMINAL, Decision, Request, job_caller
from awayrun.guard.jobs import STILL_RUNNING, Event, Job, OnOpen
from awayrun.guard.machine import (
    JOB_VARIABLE,
    NOW_VARIABLE,
    ON_OPEN_VARIABLE,
    SYSTEMD,
    TIMEOUT_VARIABLE,
    Machine,
    complain,
    positive_number,
    started_by,
    take_on_open,
)
from awayrun.guard.program import EXIT_CANNOT_RUN, find_claude
from awayrun.layout import STATE_FOLDER

USAGE = """\
usage: claude-quota-guard CLAUDE_ARGUMENTS...              run claude unless the breaker is open
       claude-quota-guard --job LABEL -- COMMAND [ARG...]  run a job unless the breaker is open
       claude-quota-guard --job-skipped LABEL              log that a job's last run has not ended
       claude-quota-guard --status                         print the breaker's state as JSON
       claude-quota-guard --reset                          close the breaker
       claude-quota-guard --open SECONDS REASON            open it by hand
"""
JOB_USAGE = "usage: claude-quota-guard.py --job LABEL -- COMMAND [ARG...]"
EXIT_USAGE = 2
# Jobs that start together race to refresh the login, so each gets this long to itself.
START_GAP_SECONDS = 3
MAX_START_DELAY_SECONDS = 120
START_POLL_SECONDS = 0.25


def run_control(option: str, words: list[str]) -> int:
    seconds = positive_number(words[0]) if words else None
    reason = " ".join(" ".join(words[1:]).split())
    if not (seconds and reason) if option == "--open" else words:
        say(USAGE.rstrip())
        return EXIT_USAGE
    machine = Machine()
    try:
        if seconds:
            machine.circuit.update(lambda breaker: breaker.open_by_hand(seconds, reason))
        elif option == "--reset":
            machine.circuit.update(Breaker.reset)
        elif machine.circuit.is_corrupt():
            complain(f"{machine.circuit.path} is unreadable, so the breaker counts as closed")
        if machine.is_pinned:
            complain(f"{NOW_VARIABLE} is set, so this is not the state at the real time")
        print(json.dumps(status_of(machine.circuit.peek()), indent=2, sort_keys=True), flush=True)
    except OSError as error:
        complain(error)
        return 1
    return 0


def status_of(breaker: Breaker) -> dict[str, Any]:
    """Return the breaker's state as `--status` prints it."""
    until = stored_time(breaker.state.get("open_until"))
    # `open_until` is rounded up already, so the time left is taken from the holds.
    ends = [hold.until for hold in breaker.holds if hold.blocks("", "")]
    return {
        "version": STATE_VERSION,
        "opened_at": None,
        "reason": None,
        "consecutive_failures": [],
        "last_success": None,
        **breaker.state,
        "open_until": until,
        "is_open": until > breaker.now,
        "remaining_seconds": max(ceil(max(ends, default=0) - breaker.now), 0),
    }


def run_job(words: list[str]) -> int:
    """Run `LABEL -- COMMAND` unless the breaker is open, and return the exit code."""
    machine = Machine()
    if len(words) < 3 or words[1] != "--" or not words[0].strip():
        return _refuse(machine, words[0].strip() if words else "")
    label, command = words[0], words[2:]
    if os.environ.get(JOB_VARIABLE) == label:
        # This job is already guarded: its script and its scheduler both call the guard.
        return _start(command, lambda: replace_with(command))
    job, is_metered = Job(label), False
    with suppress(OSError):  # The error is reported when the run is logged.
        job = machine.jobs.find(label) or job
        if machine.circuit.peek().holds:
            from awayrun.guard.probe import is_probe_metered

            is_metered = is_probe_metered(os.environ)
    request = Request(job_caller(label), label=label, on_open=_on_open(job), metered=is_metered)
    gatekeeper = machine.gatekeeper(request)
    decision = machine.decide(gatekeeper, lambda waiting: _announce("WAITING", label, waiting))
    if decision.action == "skip":
        _announce("SKIPPED", label, decision)
        if decision.catch_up:
            _catch_up_later(machine, label, command)
        return 0
    guard = _own_path()
    turn = f"{machine.home}/{STATE_FOLDER}/starting.lock"
    if not os.environ.get(JOB_VARIABLE):  # A job within a job has had its turn.
        _wait_for_turn(machine, turn)
    if job.timeout_seconds is not None:
        os.environ.setdefault(TIMEOUT_VARIABLE, str(job.timeout_seconds))
    if _is_the_real_claude(command[0]):
        command[0] = guard
    os.environ.update({"CLAUDE": guard, "CLAUDE_BIN": guard, JOB_VARIABLE: label})
    os.environ["CLAUDE_AUTOMATION_GUARD"] = "1"
    _put_on_path(machine, guard)
    exit_code = _start(command, lambda: _run_in_turn(machine, command, turn))
    gatekeeper.report_job(exit_code)
    return exit_code


def log_overlap(words: list[str]) -> int:
    """Carry out `--job-skipped LABEL`, which a firing runs while the job's last one still does."""
    if len(words) != 1 or not words[0].strip():
        say(USAGE.rstrip())
        return EXIT_USAGE
    label = words[0]
    Machine().gatekeeper(Request(job_caller(label), label=label)).report_overlap()
    _announce("SKIPPED", label, Decision("skip", STILL_RUNNING))
    return 0


def _wait_for_turn(machine: Machine, turn: str) -> None:
    deadline = time.monotonic() + MAX_START_DELAY_SECONDS
    with suppress(OSError):
        while not machine.locks.try_hold(turn) and time.monotonic() < deadline:
            time.sleep(START_POLL_SECONDS)


def _run_in_turn(machine: Machine, command: list[str], turn: str) -> int:
    def pass_turn() -> None:
        time.sleep(START_GAP_SECONDS)
        machine.locks.release(turn)

    child = GuardedProcess(command, capture=False)
    start_new_thread(pass_turn, ())  # A thread started before the child would take its signals.
    return child.wait()


def _refuse(machine: Machine, label: str) -> int:
    say(JOB_USAGE)
    # Under a scheduler this happens on every firing, and `away health` is how it gets seen.
    if label and not label.startswith("-") and started_by() != TERMINAL:
        reason = "its command line is not --job LABEL -- COMMAND"
        with suppress(OSError):
            machine.jobs.record(label, Event(int(machine.clock.now()), "end", EXIT_USAGE, reason))
    return EXIT_USAGE


def _on_open(job: Job) -> OnOpen:
    choice = take_on_open(job.on_open)
    # systemd ends whatever a service leaves in the background, and starts no second one meanwhile.
    return "wait" if choice == "catch-up" and started_by() == SYSTEMD else choice


def _announce(what: str, label: str, decision: Decision) -> None:
    why = f"reason={decision.reason} remaining={decision.remaining}s"
    say(f"CLAUDE_QUOTA_JOB_{what} job={label} {why}")


def _catch_up_later(machine: Machine, label: str, command: list[str]) -> None:
    """Start a process that waits to run the job. A file could expose the job's secrets."""
    from awayrun.system.processes.port import start_detached

    try:
        with open(machine.jobs.path(label, "out"), "wb", opener=_open_privately) as output:
            argv = [_own_path(), "--job", label, "--", *command]
            start_detached(argv, {ON_OPEN_VARIABLE: "wait"}, output=output)
    except OSError as error:
        complain(f"cannot arrange for {label} to catch up: {error}")


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _start(command: list[str], run: Callable[[], int]) -> int:
    try:
        return run()
    except (OSError, ValueError) as error:
        complain(f"cannot run {command[0]!r}: {error}")
        return EXIT_CANNOT_RUN


def _own_path() -> str:
    path = os.path.realpath(sys.argv[0])
    return f"{path}.exe" if sys.platform == "win32" and os.path.exists(f"{path}.exe") else path


def _is_the_real_claude(program: str) -> bool:
    try:
        return bool(os.path.dirname(program)) and os.path.samefile(program, find_claude(os.environ))
    except (OperatorError, OSError):
        return False


def _put_on_path(machine: Machine, guard: str) -> None:
    """Make a bare `claude` run this guard, through a folder that belongs to this installation."""
    folder = os.path.normpath(f"{machine.home}/{STATE_FOLDER}/bin/{crc32(os.fsencode(guard)):08x}")
    try:
        if sys.platform == "win32":
            launcher = machine.files.read(guard)
            if launcher and machine.files.read(f"{folder}/claude.exe") != launcher:
                machine.files.write(f"{folder}/claude.exe", launcher)
        else:
            os.makedirs(folder, exist_ok=True)
            with suppress(FileExistsError):
                os.symlink(guard, f"{folder}/claude")
    except OSError as error:
        complain(f"a bare `claude` in this job is not guarded: {error}")
    else:
        os.environ["PATH"] = os.pathsep.join([folder, *os.get_exec_path()])
