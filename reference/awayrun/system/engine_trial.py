"""Runs an engine's trials, among decoys, to show that its program and its sandbox work here."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from awayrun.config.settings import Permissions
from awayrun.engines.protocol import Engine, Invocation, RunSpec
from awayrun.system.confinement import TRIAL_SECONDS, lay_out_decoys
from awayrun.system.visibility import sandbox_for
from awayrun.text.characters import one_line

MAX_SAID_CHARS = 300


def engine_problem(engine: Engine, permissions: Permissions, in_lane: bool = True) -> str:
    """Return why the engine cannot work here, then `; ` and the fix, or nothing if it can."""
    if (refusal := engine.refusal(permissions, in_lane)) or sys.platform == "win32":
        return refusal
    with ExitStack() as stack:
        # On macOS every agent can reach the local ports, or its tests could start no server.
        folder, lane, confinement, decoys, env = lay_out_decoys(stack, sys.platform == "linux")
        os.mkdir(f"{folder}/empty")
        spec = RunSpec("work", cwd=lane, permissions=permissions, file_prefix=f"{folder}/trial-")
        if permissions == "sandbox":
            confinement = confinement._replace(needed=tuple(engine.sandbox_needs()[0]))
            spec = spec._replace(sandbox=sandbox_for(confinement, env))
        for trial in engine.trials(spec, decoys, f"{folder}/empty"):
            said = _output_of(trial.invocation, spec.cwd, env)
            if not re.search(trial.passes, said, re.MULTILINE):
                lines = said.strip().splitlines() or ["it printed nothing"]
                errors = (line for line in lines if line.lower().startswith("error"))
                cause = one_line(next(errors, lines[-1]), MAX_SAID_CHARS).replace("; ", ", ")
                return f"{trial.failure} ({cause}); {trial.fix}"
    return ""


def prepare(invocation: Invocation, env: Mapping[str, str]) -> dict[str, str]:
    """Write the files of a run that is no part of a night, and return its whole environment."""
    for path, text in invocation.files.items():
        Path(path).write_text(text, "utf-8")
    return {name: value for name, value in {**env, **invocation.env}.items() if value is not None}


def _output_of(invocation: Invocation, cwd: str, env: dict[str, str]) -> str:
    env = prepare(invocation, env)
    with ExitStack() as stack:
        try:
            if invocation.temp_folder:
                os.mkdir(invocation.temp_folder, 0o700)
                stack.callback(shutil.rmtree, invocation.temp_folder, ignore_errors=True)
            done = subprocess.run(
                invocation.argv,
                cwd=cwd,
                env=env,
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
