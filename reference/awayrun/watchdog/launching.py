"""Starts one run of claude."""

import shlex
from contextlib import suppress
from typing import Any

from awayrun.core.claude import command_line
from awayrun.core.claude.answers import Role
from awayrun.core.claude.invocation import (
    PROBE_ENV,
    PROBE_PROMPT,
    STREAM_ARGUMENTS,
    is_batch,
    probe_arguments,
)
from awayrun.core.journal.records import Launch
from awayrun.core.queue.row import Row
from awayrun.ports.processes import Child, Command
from awayrun.stores.journal import present
from awayrun.watchdog.context import Night
from awayrun.watchdog.following import follow
from awayrun.watchdog.tasks import Task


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
    claude = night.settings.claude
    is_shim = is_batch(night.processes.find(claude) or claude)
    settings, advice = _settings(night, launch, row, as_file=is_shim)
    arguments = [
        *STREAM_ARGUMENTS,
        *("--resume" if session else "--session-id", launch.session),
        *command_line.limit_arguments(launch.model, turns, launch.budget_usd),
        *("--settings", settings),
    ]
    if not launch.lane:
        arguments += ["--agent", command_line.ORCHESTRATOR_AGENT]
        arguments += command_line.permission_arguments("bypass", "", may_edit=True)
        return (yield from _run(night, launch, arguments, prompt, night.settings.worktree))
    agent = row.agent if row else ""
    schema = command_line.schema_for(role, agent)
    if is_shim:
        advice += f"\nEnd with one JSON object, and nothing else, that fits this schema: {schema}\n"
    else:
        arguments += ["--json-schema", schema]
    arguments += command_line.permission_arguments(
        night.permissions, agent, may_edit=role == "work" and agent != "discover"
    )
    cwd = night.workspace.lane_path(launch.lane)
    return (yield from _run(night, launch, arguments, prompt + advice, cwd))


def _settings(night: Night, launch: Launch, row: Row | None, as_file: bool) -> tuple[str, str]:
    """The value of `--settings`, and what the prompt must say of it."""
    commands: tuple[str, ...] = ()
    advice = ""
    if row and night.permissions == "allowlist":
        commands, advice = _allowed(night, launch, {"check": row.check, "suite": night.suite})
    elif night.permissions == "sandbox":
        # The CLI's sandbox opens only what is there already.
        for folder in night.settings.writable:
            with suppress(PermissionError):  # The check will fail, and say why.
                night.files.make_folder(folder)
    settings = command_line.settings_json(night.permissions, night.settings.writable, commands)
    if not as_file:
        return settings, advice
    path = night.places.iteration(launch.iteration, "settings.json")
    night.files.write(path, settings.encode())
    return path, advice


def _allowed(night: Night, launch: Launch, lines: dict[str, str]) -> tuple[tuple[str, ...], str]:
    """The commands for an allowlist, and what the prompt must say of them."""
    commands, advice = [line for line in lines.values() if line], ""
    for name, line in lines.items():
        if line and command_line.needs_script(line):
            script = night.places.iteration(launch.iteration, f"{name}.sh")
            night.files.write(script, f"{line}\n".encode(errors="replace"))
            commands.append(f"bash {shlex.quote(script)}")
            advice += f"\nTo run the {name}, use exactly this command: {commands[-1]}\n"
    return tuple(commands), advice


def run_probe(night: Night, model: str) -> Task[None]:
    launch = _journal(night, "probe", model=model)
    yield from _run(night, launch, probe_arguments(model), PROBE_PROMPT, night.settings.scratch)


def _journal(night: Night, role: Role, **fields: Any) -> Launch:
    iteration = night.ledger.iteration + 1
    night.journal.record("launched", iteration=iteration, role=role, **present(**fields))
    launch = night.ledger.launches[iteration]
    if launch.row:
        night.queue.mark(night.ledger.rows[launch.row])
    return launch


def _run(night: Night, launch: Launch, arguments: list[str], prompt: str, cwd: str) -> Task[Launch]:
    prompt_file, stdout, stderr = (
        night.places.iteration(launch.iteration, ending) for ending in ("prompt.md", "json", "err")
    )
    # The file is new and is of no use after a crash, so it need not be synced to the disk.
    night.files.append(prompt_file, prompt.encode(errors="replace"))
    env = night.agent_env | {
        "AWAY_ROLE": launch.role,
        "AWAY_TAG": launch.tag,
        "AWAY_ROW": launch.row or None,
    }
    if launch.role == "probe":
        env |= PROBE_ENV
    argv = [night.settings.claude, *arguments]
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
