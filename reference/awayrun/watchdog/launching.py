"""Starts one run of claude."""

import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from awayrun.engines.answers import Role
from awayrun.engines.claude import permissions
from awayrun.engines.claude.invocation import (
    PROBE_ENV,
    PROBE_PROMPT,
    STREAM_ARGUMENTS,
    UNATTENDED_ENV,
    is_batch,
    probe_arguments,
)
from awayrun.night.context import Night
from awayrun.night.journal import present
from awayrun.night.run import follow
from awayrun.night.runtime import Task
from awayrun.night.state import Launch
from awayrun.ports.processes import Child, Command
from awayrun.queue.row import Row

ALLOWLIST_ADVICE = (
    "\nIn the shell you may run only read-only git"
    f" ({', '.join(permissions.GIT_VERBS)}), simple file commands such as ls, grep and mkdir,"
    " and any command that is given below. Others are denied, so do not try variations.\n"
)


def run_agent(
    night: Night, role: Role, prompt: str, turns: int, session: str = "", **fields: Any
) -> Task[Launch]:
    """`fields` are those of Launch. With a `session`, that is resumed."""
    launch = _journal(
        night,
        role,
        session=session or night.processes.new_session_id(),
        resumed=bool(session),
        **fields,
    )
    row = night.ledger.rows[launch.row].row if role == "work" else None
    cwd = night.workspace.lane_path(launch.lane) if launch.lane else night.settings.worktree
    variables, script = _lane_shell(night, launch) if launch.lane else ({}, {})
    fixed = UNATTENDED_ENV | permissions.timeout_variables(night.settings) | script
    posture, advice = _posture(night, launch, row)
    settings = permissions.settings_json(fixed, night.deny_rules.for_lane(cwd), posture)
    if is_shim := is_batch(_claude(night)):
        path = night.places.iteration(launch.iteration, "settings.json")
        night.files.write(path, settings.encode())
        settings = path
    arguments = [
        *STREAM_ARGUMENTS,
        *("--resume" if session else "--session-id", launch.session),
        *permissions.limit_arguments(launch.model, turns, launch.budget_usd),
        *("--settings", settings),
    ]
    if not launch.lane:
        arguments += ["--agent", permissions.ORCHESTRATOR_AGENT]
        arguments += permissions.permission_arguments("bypass", "", may_edit=True)
        return (yield from _run(night, launch, arguments, prompt, cwd, fixed))
    agent = row.agent if row else ""
    schema = permissions.schema_for(role, agent)
    if is_shim:
        advice += f"\nEnd with one JSON object, and nothing else, that fits this schema: {schema}\n"
    else:
        arguments += ["--json-schema", schema]
    arguments += permissions.permission_arguments(
        night.permissions, agent, may_edit=role == "work" and agent != "discover"
    )
    return (yield from _run(night, launch, arguments, prompt + advice, cwd, variables | fixed))


def _claude(night: Night) -> str:
    return night.processes.find(night.settings.claude) or night.settings.claude


def _posture(night: Night, launch: Launch, row: Row | None) -> tuple[dict[str, Any], str]:
    """Return claude's settings for the night's permissions, and what the prompt says of them."""
    if night.permissions == "allowlist":
        lines = {"check": row.check, "suite": night.suite} if row else {}
        commands, advice = _allowed(night, launch, lines)
        return permissions.allowlist_settings(commands), advice
    if night.permissions != "sandbox":
        return {}, ""
    confinement, lane = night.confinement(launch.lane), night.workspace.lane_path(launch.lane)
    # The lane is open already. Of other folders, the CLI's sandbox opens only those that exist.
    writable = [folder for folder in confinement.writable if folder != lane]
    for folder in writable:
        with suppress(PermissionError):  # The check will fail, and say why.
            night.files.make_folder(folder)
    return permissions.sandbox_settings(writable, confinement.reach), ""


def _allowed(night: Night, launch: Launch, lines: Mapping[str, str]) -> tuple[list[str], str]:
    """Return the commands for an allowlist, and what the prompt says of them."""
    commands, advice = [line for line in lines.values() if line], ALLOWLIST_ADVICE
    for name, line in lines.items():
        if line and permissions.needs_script(line):
            script = night.places.iteration(launch.iteration, f"{name}.sh")
            night.files.write(script, f"{line}\n".encode(errors="replace"))
            line = f"bash {shlex.quote(script)}"
            commands.append(line)
        if line:
            advice += f"\nTo run the {name}, use exactly this command: {line}\n"
    return commands, advice


def _lane_shell(night: Night, launch: Launch) -> tuple[dict[str, str | None], dict[str, str]]:
    """Give the agent's commands the lane's environment, and their way to allowed ports and hosts.

    Return the lane's variables for claude, and the variable that names the set-up script, if any.
    """
    # The rest is what claude has anyway. It may hold secrets, which do not belong in a script.
    shared = night.agent_env.items()
    variables = {
        name: value
        for name, value in night.lane_environment(launch.lane).items()
        if name == "PATH" or (name, value) not in shared
    }
    if sys.platform == "win32" and night.permissions != "sandbox":
        return variables, {}  # Git Bash writes paths in another way, so it only inherits them.
    lines = permissions.variable_lines(variables)
    if night.permissions == "sandbox":
        variables = permissions.safe_for_claude(variables, night.plan.caches)
        reach = night.confinement(launch.lane).reach
        forwards = (reach.ports or reach.hosts) and sys.platform == "linux"
        socat = (night.processes.find("socat") or "socat") if forwards else None
        lines += permissions.sandbox_lines(reach, socat)
        variables[permissions.SANDBOX_VARIABLE] = None
    if not lines:
        return variables, {}
    if users_own := night.settings.exported.get(permissions.SCRIPT_VARIABLE):
        lines.insert(0, f". {shlex.quote(users_own)}")
    script = night.places.iteration(launch.iteration, "env.sh")
    night.files.append(script, "\n".join([*lines, ""]).encode(errors="replace"))
    return variables, {permissions.SCRIPT_VARIABLE: script}


def run_probe(night: Night, model: str) -> Task[None]:
    launch = _journal(night, "probe", model=model)
    yield from _run(
        night, launch, probe_arguments(model), PROBE_PROMPT, night.settings.scratch, PROBE_ENV
    )


def _journal(night: Night, role: Role, **fields: Any) -> Launch:
    iteration = night.ledger.iteration + 1
    night.journal.record("launched", iteration=iteration, role=role, **present(**fields))
    launch = night.ledger.launches[iteration]
    if launch.row:
        night.queue.mark(night.ledger.rows[launch.row])
    return launch


def _run(
    night: Night,
    launch: Launch,
    arguments: list[str],
    prompt: str,
    cwd: str,
    variables: Mapping[str, str | None],
) -> Task[Launch]:
    prompt_file, stdout, stderr = (
        night.places.iteration(launch.iteration, ending) for ending in ("prompt.md", "json", "err")
    )
    # The file is new and is of no use after a crash, so it need not be synced to the disk.
    night.files.append(prompt_file, prompt.encode(errors="replace"))
    env = night.agent_env | {
        **variables,
        "AWAY_ROLE": launch.role,
        "AWAY_TAG": launch.tag,
        "AWAY_ROW": launch.row or None,
    }
    # A lane's PATH may hold another claude.
    argv = [_claude(night) if "PATH" in variables else night.settings.claude, *arguments]
    command = Command(argv, cwd, night.marker(launch.tag), stdout, stderr, prompt_file, env)
    child: Child | None = None
    failure = ""
    try:
        child = night.processes.spawn(command)
    except OSError as error:
        failure = f"{night.settings.claude} could not be started: {error}"
    else:
        night.journal.record(
            "spawned",
            iteration=launch.iteration,
            identity=child.identity,
            elapsed=round(night.clock.elapsed(), 3),
        )
    yield from follow(night, launch, child, failure)
    return launch
