"""Claude Code as an engine: the arguments, settings and environment of each kind of run."""

import json
import shlex
import stat
import sys
from functools import cache
from typing import Any

from awayrun.config.settings import Settings
from awayrun.engines import answers
from awayrun.engines.claude import permissions
from awayrun.engines.claude.invocation import (
    METERED_VARIABLES,
    PROBE_ENV,
    PROBE_PROMPT,
    STREAM_ARGUMENTS,
    SUPERVISED_VARIABLE,
    UNATTENDED_ENV,
    probe_arguments,
)
from awayrun.engines.claude.login import ask_login
from awayrun.engines.claude.permissions import DenyRules
from awayrun.engines.claude.reader import OutputReader
from awayrun.engines.protocol import Ask, Invocation, Login, RunSpec
from awayrun.ports import Files, Processes
from awayrun.text.shell import is_batch

ORCHESTRATOR_AGENT = "away-orchestrator"
READING_TOOLS = "Read,Glob,Grep"
EDITING_TOOLS = ("Edit", "Write", "NotebookEdit")
TIMEOUT_VARIABLES = ("BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS")
CLI_COMMAND_SECONDS = 120  # This is the CLI's own default.
MAX_TIMER_MS = 2**31 - 1  # A longer timer of JavaScript's fires at once.


class ClaudeEngine:
    account = ""  # The first account has no name, as in the files that it has always had.
    cheap_model = "sonnet"
    config_paths: tuple[str, ...] = (".claude", ".mcp.json")
    billing_variables: tuple[str, ...] = METERED_VARIABLES

    def __init__(
        self, settings: Settings, files: Files, processes: Processes, checkout: str
    ) -> None:
        """Raise OperatorError if the checkout's own deny rules cannot be read."""
        self.program = settings.claude
        self.command_seconds = max(settings.check_min * 60, CLI_COMMAND_SECONDS)
        self._settings, self._find = settings, processes.find
        self._deny_rules = DenyRules(files, checkout)
        withheld = dict.fromkeys(METERED_VARIABLES if settings.billing == "subscription" else ())
        self._env = {**settings.exported, **withheld, **UNATTENDED_ENV, SUPERVISED_VARIABLE: "1"}

    @staticmethod
    def reader() -> OutputReader:
        return OutputReader()

    def login(self, ask: Ask) -> Login:
        return ask_login(self.program, lambda argv, env: ask(argv, {**self._env, **env}))

    @staticmethod
    def is_litter(path: str, mode: int, size: int) -> bool:
        # The sandbox mounts over `.bashrc`, `.vscode` and other hidden names. They change between
        # releases, so what it leaves is told by its look: hidden, empty and read-only.
        return "/." in f"/{path}" and stat.S_ISREG(mode) and not mode & 0o222 and not size

    @staticmethod
    def resume_line(session: str) -> list[str]:
        return ["claude", "--resume", session]

    def command(self, spec: RunSpec) -> Invocation:
        if spec.role == "probe":
            argv = [self.program, *probe_arguments(spec.model)]
            return Invocation(argv, self._env | PROBE_ENV, PROBE_PROMPT)
        limits = [
            *("--max-turns", str(spec.turns)),
            *("--max-budget-usd", f"{max(spec.budget_usd, 0.0001):g}"),
            *(("--model", spec.model) if spec.model else ()),
        ]
        if spec.permissions is None:
            tools = ("--tools", READING_TOOLS, "--strict-mcp-config")
            schema = ("--json-schema", _schema(spec.role, spec.kind.finds_work))
            argv = [self.program, *STREAM_ARGUMENTS, *limits, *tools, *schema]
            return Invocation(argv, self._env, spec.prompt)
        return self._working_command(spec, limits)

    def _working_command(self, spec: RunSpec, limits: list[str]) -> Invocation:
        files: dict[str, str] = {}
        program = self._find(self.program) or self.program
        milliseconds = str(min(round(self.command_seconds * 1000), MAX_TIMER_MS))
        exported = self._settings.exported
        fixed = UNATTENDED_ENV | {
            name: exported.get(name, milliseconds) for name in TIMEOUT_VARIABLES
        }
        variables, script = self._shell(spec) if spec.in_lane else ({}, [])
        if script:
            fixed[permissions.SCRIPT_VARIABLE] = path = f"{spec.file_prefix}env.sh"
            files[path] = "\n".join([*script, ""])
        settings, advice = _posture(spec, files)
        if denied := self._deny_rules.for_lane(spec.cwd):
            settings["permissions"] = {**settings.get("permissions", {}), "deny": denied}
        # An `env` block in the user's settings beats our environment, and this one beats that.
        text = json.dumps({"env": fixed, **settings}, separators=(",", ":"))
        if is_batch(program):  # cmd.exe would mangle JSON in an argument.
            files[path := f"{spec.file_prefix}settings.json"], text = text, path
        # A lane's PATH may hold another claude.
        argv = [program if "PATH" in variables else self.program, *STREAM_ARGUMENTS]
        argv += ["--resume" if spec.resumed else "--session-id", spec.session, *limits]
        argv += ["--settings", text]
        if not spec.in_lane:
            argv += ["--agent", ORCHESTRATOR_AGENT]
        elif is_batch(program):
            schema = _schema(spec.role, spec.kind.finds_work)
            advice += (
                f"\nEnd with one JSON object, and nothing else, that fits this schema: {schema}\n"
            )
        else:
            argv += ["--json-schema", _schema(spec.role, spec.kind.finds_work)]
        env = {**self._env, **variables, **fixed}
        return Invocation([*argv, *_tool_arguments(spec)], env, spec.prompt + advice, files)

    def _shell(self, spec: RunSpec) -> tuple[dict[str, str | None], list[str]]:
        """Return the lane's variables for claude, and the script to run before each command."""
        # The rest is what claude has anyway. It may hold secrets, which do not belong in a script.
        shared = self._env.items()
        variables = {
            name: value
            for name, value in spec.variables.items()
            if name == "PATH" or (name, value) not in shared
        }
        if sys.platform == "win32" and spec.permissions != "sandbox":
            return variables, []  # Git Bash writes paths in another way, so it only inherits them.
        lines = permissions.variable_lines(variables)
        if spec.permissions == "sandbox":
            reach = spec.confinement.reach
            forwards = (reach.ports or reach.hosts) and sys.platform == "linux"
            socat = (self._find("socat") or "socat") if forwards else None
            lines += permissions.sandbox_lines(reach, socat)
            variables = permissions.safe_for_claude(variables, spec.caches) | {
                permissions.SANDBOX_VARIABLE: None
            }
        if lines and (users_own := self._settings.exported.get(permissions.SCRIPT_VARIABLE)):
            lines.insert(0, f". {shlex.quote(users_own)}")
        return variables, lines


def _posture(spec: RunSpec, files: dict[str, str]) -> tuple[dict[str, Any], str]:
    """Return the settings for the night's permissions, and what the prompt must say of them."""
    if spec.permissions == "sandbox":
        writable = [folder for folder in spec.confinement.writable if folder != spec.cwd]
        return permissions.sandbox_settings(writable, spec.confinement.reach), ""
    if spec.permissions != "allowlist":
        return {}, ""
    commands, advice = list(spec.commands.values()), permissions.ALLOWLIST_ADVICE
    for name, line in spec.commands.items():
        if permissions.needs_script(line):
            files[script := f"{spec.file_prefix}{name}.sh"] = f"{line}\n"
            commands.append(line := f"bash {shlex.quote(script)}")
        advice += f"\nTo run the {name}, use exactly this command: {line}\n"
    return permissions.allowlist_settings(commands), advice


def _tool_arguments(spec: RunSpec) -> list[str]:
    mode = "bypassPermissions" if spec.permissions == "bypass" else "acceptEdits"
    allowed = ["WebSearch", "WebFetch"] * spec.kind.uses_web + ["Skill"] * spec.kind.is_wave
    may_edit = not spec.in_lane or (spec.role == "work" and not spec.kind.finds_work)
    return [
        *("--permission-mode", mode),
        *(("--allowedTools", *allowed) if allowed else ()),
        *(() if may_edit else ("--disallowedTools", *EDITING_TOOLS)),
    ]


@cache
def _schema(role: answers.Role, finds_work: bool) -> str:
    schema = {
        "work": answers.DISCOVER_SCHEMA if finds_work else answers.WORK_SCHEMA,
        "review": answers.REVIEW_SCHEMA,
        "closeout": answers.CLOSEOUT_SCHEMA,
    }[role]
    return json.dumps(schema, separators=(",", ":"))
