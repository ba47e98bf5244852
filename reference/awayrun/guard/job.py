"""`--job LABEL -- COMMAND`: a scheduled command that is skipped while the breaker is open."""

import os
import sys
from binascii import crc32
from contextlib import suppress

from awayrun.errors import OperatorError
from awayrun.guard.child import Child, hand_over
from awayrun.guard.environment import (
    JOB_VARIABLE,
    ON_OPEN_VARIABLE,
    SYSTEMD,
    complain,
    surroundings,
    take_on_open,
)
from awayrun.guard.gatekeeper import TERMINAL, Request, Verdict, job_caller
from awayrun.guard.machine import Machine
from awayrun.guard.program import EXIT_CANNOT_RUN, find_claude
from awayrun.stores.jobs import Event, OnOpen
from awayrun.stores.layout import STATE_FOLDER
from awayrun.system.stderr import say

USAGE = "usage: claude-quota-guard.py --job LABEL -- COMMAND [ARG...]"
EXIT_USAGE = 2


def run_job(words: list[str]) -> int:
    machine = Machine()
    if len(words) < 3 or words[1] != "--" or not words[0].strip():
        return _refuse(machine, words[0].strip() if words else "")
    label, command = words[0], words[2:]
    if os.environ.get(JOB_VARIABLE) == label:
        # A script that guards itself, started by a scheduler that guards it too.
        return _start(command, replace=True)
    request = Request(job_caller(label), label=label, on_open=_on_open(machine, label))
    gatekeeper = machine.gatekeeper(request)
    verdict = machine.decide(gatekeeper, lambda waiting: _announce("WAITING", label, waiting))
    if verdict.action == "skip":
        _announce("SKIPPED", label, verdict)
        if verdict.catch_up:
            _catch_up_later(machine, label, command)
        return 0
    guard = _own_path()
    if _is_the_real_claude(command[0]):
        command[0] = guard
    os.environ.update({"CLAUDE": guard, "CLAUDE_BIN": guard, JOB_VARIABLE: label})
    os.environ["CLAUDE_AUTOMATION_GUARD"] = "1"
    _put_on_path(machine, guard)
    exit_code = _start(command, replace=False)
    gatekeeper.report_job(exit_code)
    return exit_code


def _refuse(machine: Machine, label: str) -> int:
    say(USAGE)
    # Under a scheduler this happens on every firing, and `away health` is how it gets seen.
    if label and not label.startswith("-") and surroundings() != TERMINAL:
        reason = "its command line is not --job LABEL -- COMMAND"
        with suppress(OSError):
            machine.jobs.record(label, Event(int(machine.clock.now()), "end", EXIT_USAGE, reason))
    return EXIT_USAGE


def _on_open(machine: Machine, label: str) -> OnOpen:
    job = None
    with suppress(OSError):  # Logging the run reports this.
        job = machine.jobs.find(label)
    choice = take_on_open(job.on_open if job else "skip")
    # systemd ends whatever a service leaves in the background, and starts no second one meanwhile.
    return "wait" if choice == "catch-up" and surroundings() == SYSTEMD else choice


def _announce(what: str, label: str, verdict: Verdict) -> None:
    why = f"reason={verdict.reason} remaining={verdict.remaining}s"
    say(f"CLAUDE_QUOTA_JOB_{what} job={label} {why}")


def _catch_up_later(machine: Machine, label: str, command: list[str]) -> None:
    """A process waits, and not a record, because the job's environment may hold secrets."""
    from awayrun.system.detached import start_detached

    try:
        with open(machine.jobs.path(label, "out"), "wb", opener=_open_privately) as output:
            argv = [_own_path(), "--job", label, "--", *command]
            start_detached(argv, {ON_OPEN_VARIABLE: "wait"}, output=output)
    except OSError as error:
        complain(f"cannot arrange for {label} to catch up: {error}")


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _start(command: list[str], replace: bool) -> int:
    try:
        return hand_over(command) if replace else Child(command, capture=False).wait()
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
    """Make a bare `claude` mean this guard. Each installation has a folder of its own."""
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
