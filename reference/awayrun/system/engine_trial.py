"""Runs an engine's trials, among decoys, to show that its program and its sandbox work here."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from awayrun.config.settings import Permissions
from awayrun.engines.protocol import Engine, Invocation, RunSpec
from awayrun.ports import Confinement
from awayrun.system.confinement import TRIAL_SECONDS
from awayrun.system.visibility import sandbox_for
from awayrun.text.characters import one_line

MAX_SAID_CHARS = 300


def engine_problem(engine: Engine, permissions: Permissions, in_lane: bool = True) -> str:
    """Return why the engine cannot work here, then `; ` and the fix, or nothing if it can."""
    if (refusal := engine.refusal(permissions, in_lane)) or sys.platform == "win32":
        return refusal
    with ExitStack() as stack:
        folder = os.path.realpath(tempfile.mkdtemp(prefix="away-", dir="/tmp"))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        spec, decoys, env = _among_decoys(engine, permissions, folder, stack)
        for trial in engine.trials(spec, decoys, f"{folder}/empty"):
            said = _output_of(trial.invocation, spec.cwd, env)
            if not re.search(trial.passes, said, re.MULTILINE):
                lines = said.strip().splitlines() or ["it printed nothing"]
                errors = (line for line in lines if line.lower().startswith("error"))
                cause = one_line(next(errors, lines[-1]), MAX_SAID_CHARS).replace("; ", ", ")
                return f"{trial.failure} ({cause}); {trial.fix}"
    return ""


def _among_decoys(
    engine: Engine, permissions: Permissions, folder: str, stack: ExitStack
) -> tuple[RunSpec, list[str], dict[str, str]]:
    """Lay out decoys. Return a run among them, the command that tries them, and its variables."""
    if sys.platform == "win32":
        raise NotImplementedError("Windows has no sandbox")
    from awayrun.system import decoys

    lane, shown = f"{folder}/lane", f"{folder}/shown"
    for path in (lane, shown, f"{folder}/empty"):
        os.mkdir(path)
    Path(folder, "private").touch()
    port = 0
    with suppress(OSError):  # With its loopback down, this machine has no port to protect.
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        # On macOS every agent can reach the local ports, or its tests could start no server.
        port = server.getsockname()[1] if sys.platform == "linux" else 0
    unix = stack.enter_context(socket.socket(socket.AF_UNIX))
    unix.bind(f"{shown}/s")
    unix.listen()
    argv = [os.path.realpath(sys.executable), "-I", "-S", os.path.realpath(decoys.__file__)]
    env = {**os.environ, decoys.VARIABLE: "decoy"}
    spec = RunSpec("work", cwd=lane, permissions=permissions, file_prefix=f"{folder}/trial-")
    if permissions == "sandbox":
        needed = tuple(engine.sandbox_needs()[0])
        confinement = Confinement((lane,), readable=(shown,), needed=needed)
        spec = spec._replace(sandbox=sandbox_for(confinement, env))
    return spec, [*argv, folder, str(port), str(os.getpid())], env


def _output_of(invocation: Invocation, cwd: str, env: dict[str, str]) -> str:
    for path, text in invocation.files.items():
        Path(path).write_text(text, "utf-8")
    changed = {**env, **invocation.env}
    with ExitStack() as stack:
        try:
            if invocation.temp_folder:
                os.mkdir(invocation.temp_folder, 0o700)
                stack.callback(shutil.rmtree, invocation.temp_folder, ignore_errors=True)
            done = subprocess.run(
                invocation.argv,
                cwd=cwd,
                env={name: value for name, value in changed.items() if value is not None},
                input=invocation.stdin,
                capture_output=True,
                errors="replace",
                timeout=TRIAL_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return f"it gave no answer in {TRIAL_SECONDS} s"
        except OSError as error:
            return str(error)
    return f"{done.stderr}\n{done.stdout}"
