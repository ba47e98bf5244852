"""Starts the checks once in the sandbox. Many runners die there for want of their cache."""

import os
import re
import shlex
import time

from awayrun.arming.blueprint import Blueprint
from awayrun.arming.inspection import open_rows
from awayrun.core.claude.command_line import shell_environment
from awayrun.core.text.shell_line import programs_of
from awayrun.ports.processes import Command, Confinement
from awayrun.system.files import SystemFiles
from awayrun.system.processes.port import SystemProcesses

MAX_COMMANDS = 4
# A runner opens its cache as it starts, so there is no need to see the tests through.
SECONDS_EACH = 3
POLL_SECONDS = 0.01
TAIL_BYTES = 600

_REFUSED_WRITE = re.compile(r"^.*(?:read-only file system|operation not permitted).*$", re.I | re.M)
_CACHE = r"/(?:\.cache/|\.local/\w+/|\.config/|Library/Caches/|\.|(?=go/))[\w.-]*\w"


def missing_cache(blueprint: Blueprint, lane: str) -> str:
    """What to tell the operator; empty if no check was stopped by the sandbox."""
    settings = blueprint.settings
    by_runner: dict[tuple[str, ...], str] = {}
    for line in (blueprint.project.suite(settings), *(row.check for row in open_rows(blueprint))):
        if line:
            by_runner.setdefault(tuple(programs_of(line)), line)
    for line in list(by_runner.values())[:MAX_COMMANDS]:
        for complaint in _REFUSED_WRITE.findall(_last_words(blueprint, lane, line)):
            if cache := re.search(re.escape(os.path.expanduser("~")) + _CACHE, complaint):
                writable = shlex.quote(";".join([*settings.writable, cache[0]]))
                return (
                    f"`{line}` cannot run in the sandbox, so nothing is armed:\n  {complaint}\n"
                    f"Let it and the agent write there with --writable {writable}"
                )
    return ""


def _last_words(blueprint: Blueprint, lane: str, line: str) -> str:
    """Empty unless the command failed."""
    settings, processes, files = blueprint.settings, SystemProcesses(), SystemFiles()
    log, env = f"{settings.scratch}/rehearsal.log", shell_environment(settings)
    confinement = Confinement((lane, *settings.writable))
    child = processes.spawn(Command(line, lane, log, log, env=env, confinement=confinement))
    try:
        deadline = time.monotonic() + SECONDS_EACH
        while child.is_running() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        has_failed = bool(child.exit_code)
    finally:
        processes.sweep(log)
    tail = files.read(log, -TAIL_BYTES) or b""
    files.remove(log)
    return tail.decode(errors="replace") if has_failed else ""
