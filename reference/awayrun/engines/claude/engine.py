"""Claude Code as an engine: the arguments, settings and environment of each kind of run."""

import json
import shlex
import stat
import sys
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from awayrun.config.settings import Settings
from awayrun.engines import answers
from awayrun.engines.answers import PROBE_PROMPT
from awayrun.engines.claude import permissions
from awayrun.engines.claude.invocation import (
    HEADERS_VARIABLE,
    METERED_VARIABLES,
    PROBE_ENV,
    STREAM_ARGUMENTS,
    SUPERVISED_VARIABLE,
    UNATTENDED_ENV,
    on_subscription,
    probe_arguments,
    without_key_headers,
)
from awayrun.engines.claude.isolation import (
    ADVICE,
    OLDEST_VERSION,
    Isolation,
    isolate,
)
from awayrun.engines.claude.login import ask_login, ask_payer
from awayrun.engines.claude.permissions import DenyRules
from awayrun.engines.claude.reader import OutputReader
from awayrun.engines.claude.user_config import UserConfig
from awayrun.engines.launching import SEARCH_PATHS, absolute_only, too_old_for_sandbox
from awayrun.engines.protocol import Ask, Engine, Invocation, Login, RunSpec
from awayrun.errors import OperatorError
from awayrun.ports import Files, Processes
from awayrun.text.characters import one_line
from awayrun.text.secret_variables import looks_secret
from awayrun.text.shell import is_batch

ORCHESTRATOR_AGENT = "away-orchestrator"
READING_TOOLS = "Read,Glob,Grep"
EDITING_TOOLS = ("Edit", "Write", "NotebookEdit")
# The CLI's other tools act outside a lane: on worktrees, schedules, other sessions or the cloud.
# With ToolSearch, the notebook, web and MCP tools stay out of a request until the agent asks.
LANE_TOOLS = ("Bash", "Read", *EDITING_TOOLS, "ToolSearch")
WINDOWS_TOOLS = ("PowerShell", "Glob", "Grep")  # Elsewhere the CLI searches with its shell.
WEB_TOOLS = ("WebSearch", "WebFetch")
MAX_HOOK_CHARS = 100
MAX_ARGUMENT_CHARS = 100_000  # Linux takes no argument over 128 KiB.
TIMEOUT_VARIABLES = ("BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS")
CLI_COMMAND_SECONDS = 120  # This is the CLI's own default.
MAX_TIMER_MS = 2**31 - 1  # A longer timer of JavaScript's fires at once.


class ClaudeEngine(Engine):
    name, model_names = "claude", r"claude|opus|sonnet|haiku|fable"
    account = ""  # With no name, its breaker and spending are in the files without a suffix.
    cheap_model = "sonnet"
    config_paths: tuple[str, ...] = (".claude", ".mcp.json")
    billing_variables: tuple[str, ...] = METERED_VARIABLES
    login_variables: tuple[str, ...] = ("CLAUDE_CODE_OAUTH_TOKEN",)

    def __init__(
        self, settings: Settings, files: Files, processes: Processes, checkout: str
    ) -> None:
        """Raise OperatorError if the checkout's own deny rules cannot be read."""
        self.program = settings.claude
        self.command_seconds = max(settings.check_min * 60, CLI_COMMAND_SECONDS)
        self._settings, self._find = settings, processes.find
        self._files, self._checkout, self._inherited = files, checkout, processes.environment
        self._deny_rules = DenyRules(files, checkout)
        self._may_bill = settings.billing == "api"
        withheld = dict.fromkeys(() if self._may_bill else METERED_VARIABLES)
        self._headers = self._without_keys({**self._inherited, **settings.exported})
        self._env = {**settings.exported, **withheld, **self._headers, **UNATTENDED_ENV}
        self._env[SUPERVISED_VARIABLE] = "1"

    def _without_keys(self, env: Mapping[str, str]) -> dict[str, str]:
        return {} if self._may_bill else without_key_headers(env)

    @cached_property
    def _config(self) -> UserConfig:
        env = {**self._inherited, **self._settings.exported}
        return UserConfig(self._settings, self._files, env, self._checkout)

    @cached_property
    def _has_skills(self) -> bool:
        """This is asked once, since a change of tools would make the API's cache useless."""
        try:
            self._config.deny_rules()  # A file that we cannot read may enable any plugin.
            return self._config.has_skills()
        except (OSError, OperatorError):
            return True

    @staticmethod
    def reader() -> OutputReader:
        return OutputReader()

    def login(self, ask: Ask) -> Login:
        return ask_login(self.program, lambda argv, env: ask(argv, {**self._env, **env}))

    def payer(self, ask: Ask) -> str:
        return ask_payer(self.program, lambda argv, env: ask(argv, {**self._env, **env}))

    @staticmethod
    def version_problem(version: str) -> str:
        return too_old_for_sandbox(version, OLDEST_VERSION, "Claude Code", "claude")

    def sandbox_needs(self) -> tuple[Sequence[str], Mapping[str, str]]:
        config = self._config
        config.deny_rules()  # A file whose rules cannot be kept is refused.
        paths = [*config.content().values(), *config.plugin_content().values()]
        return paths, self._users_variables() | config.project_variables

    def left_out(self) -> list[str]:
        config, allowed = self._config, self._settings
        hooks, servers = config.hooks(), config.servers()
        notes = [
            f"--allow-hook {shlex.quote(text)} matches no hook"
            for text in allowed.allow_hook
            if not any(text in hook.text for hook in hooks)
        ]
        notes += [
            f"--allow-mcp {n} matches no server" for n in allowed.allow_mcp if n not in servers
        ]
        for hook in hooks:
            # A command may hold a token.
            text = " ".join("…" if looks_secret("", word) else word for word in hook.text.split())
            what = f"the {hook.event} hook `{one_line(text, MAX_HOOK_CHARS)}`"
            if config.is_allowed(hook):
                notes.append(f"{what} runs OUTSIDE the sandbox, on files that the agent writes")
            else:
                notes.append(f"{what} is left out; --allow-hook TEXT, a part of it, lets it run")
        for name in servers:
            if name in allowed.allow_mcp:
                notes.append(f"the MCP server {name} runs OUTSIDE the sandbox")
            else:
                option = f"--allow-mcp {shlex.quote(name)}"
                notes.append(f"the MCP server {name} is left out; {option} lets it run")
        return notes

    @staticmethod
    def is_litter(path: str, mode: int, size: int) -> bool:
        # The sandbox mounts over `.bashrc`, `.vscode` and other hidden names. They change between
        # releases, so what it leaves is told by its look: hidden, empty and read-only.
        return "/." in f"/{path}" and stat.S_ISREG(mode) and not mode & 0o222 and not size

    @staticmethod
    def session_files(session: str, home: str, variables: Mapping[str, str]) -> tuple[str, str]:
        return variables.get("CLAUDE_CONFIG_DIR") or f"{home}/.claude", f"projects/*/{session}*"

    @staticmethod
    def resume_line(session: str) -> list[str]:
        return ["claude", "--resume", session]

    def command(self, spec: RunSpec) -> Invocation:
        files: dict[str, str] = {}
        if spec.role == "probe":
            settings = _settings_argument(self._overrides(PROBE_ENV), spec, files)
            argv = [self.program, *probe_arguments(spec.model, settings)]
            return Invocation(argv, self._env | PROBE_ENV, PROBE_PROMPT, files)
        limits = [
            *("--max-turns", str(spec.turns)),
            *("--max-budget-usd", f"{max(spec.budget_usd, 0.0001):g}"),
            *(("--model", spec.model) if spec.model else ()),
            *(("--effort", spec.effort) if spec.effort else ()),
        ]
        if spec.permissions is None:
            tools = ("--tools", READING_TOOLS, "--strict-mcp-config")
            schema = ("--json-schema", _schema(spec.role, spec.kind.finds_work))
            argv = [self.program, *STREAM_ARGUMENTS, *limits, *tools, *schema]
            if not self._may_bill:
                is_for_batch = is_batch(self._find(self.program) or self.program)
                settings = _settings_argument(self._overrides({}), spec, files, is_for_batch)
                argv += ["--settings", settings]
            return Invocation(argv, self._env, spec.prompt, files)
        return self._working_command(spec, limits)

    def _overrides(self, env: Mapping[str, str]) -> dict[str, Any]:
        """Return settings that set these variables, for a run that loads the user's settings too.

        An `env` block in the user's settings beats our environment, and this one beats that.
        """
        if self._may_bill:
            return {"env": env}
        return on_subscription({**env, **self._config.headers_without_keys()})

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
        isolation, advice, denied = Isolation({}, [], {}, {}, {}), "", list[str]()
        if spec.permissions == "sandbox":
            isolation, advice = isolate(spec, self._config), ADVICE
            settings = {"env": fixed, **isolation.settings}
            denied = [*self._config.deny_rules(), *self._config.rules_of_lane(spec.cwd)]
            files |= isolation.files
        else:
            settings = self._overrides(fixed)
            if spec.permissions == "allowlist":
                allowed, advice = _allowlist(spec, files)
                settings |= allowed
        if rules := self._deny_rules.for_lane(spec.cwd, denied):
            ours = settings.setdefault("permissions", {})
            ours["deny"] = [*ours.get("deny", ()), *rules]
        text = _settings_argument(settings | _lean_settings(spec), spec, files, is_batch(program))
        # A lane's PATH may hold another claude.
        argv = [program if "PATH" in variables else self.program, *STREAM_ARGUMENTS]
        argv += ["--resume" if spec.resumed else "--session-id", spec.session, *limits]
        argv += ["--settings", text, *isolation.arguments]
        if spec.in_lane:
            # The system prompt would name the lane's memory folder, so no two lanes could share it.
            argv += ["--exclude-dynamic-system-prompt-sections", "--tools", self._tools(spec)]
            schema = _schema(spec.role, spec.kind.finds_work)
            if is_batch(program):
                advice += "\nEnd with one JSON object, and nothing else, that fits this schema:"
                advice += f" {schema}\n"
            else:
                argv += ["--json-schema", schema]
        else:
            argv += ["--agent", ORCHESTRATOR_AGENT]
        env = {**self._env, **variables, **self._headers, **fixed}
        invocation = Invocation([*argv, *_mode_arguments(spec)], env, spec.prompt + advice, files)
        if spec.permissions != "sandbox":
            return invocation
        users = self._users_variables()
        env = {**users, **env, **isolation.env}
        if HEADERS_VARIABLE in users:  # As in any session, they override the inherited ones.
            env[HEADERS_VARIABLE] = users[HEADERS_VARIABLE]
        for name in SEARCH_PATHS:
            folders = env.get(name) or self._inherited.get(name, "")
            if absolute_only(folders) != folders:
                env[name] = absolute_only(folders)
        return invocation._replace(
            env=env, links=isolation.links, temp_folder=isolation.temp_folder
        )

    def _tools(self, spec: RunSpec) -> str:
        tools = [*LANE_TOOLS, *(WINDOWS_TOOLS if sys.platform == "win32" else ())]
        if spec.kind.is_wave or self._settings.subagents:
            tools.append("Task")
        if spec.kind.is_wave or self._has_skills:
            tools.append("Skill")
        if spec.kind.uses_web or spec.permissions == "bypass":
            tools += WEB_TOOLS
        return ",".join(tools)

    def _users_variables(self) -> dict[str, str]:
        """Return what the user's own settings add to claude's environment, such as a proxy."""
        own = self._config.own_variables
        own |= self._without_keys(own)
        safe = permissions.safe_for_claude(own, "\0")
        ours = {*self._settings.exported, *(self._env.keys() - self._headers.keys())}
        return {name: own[name] for name in safe if name not in ours}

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
            sandbox, reach = spec.sandbox, spec.sandbox.reach
            projects = self._config.project_variables
            projects = {name: projects[name] for name in projects if name not in self._env}
            shown = {
                **projects,
                **variables,
                **dict.fromkeys(sandbox.withheld),
                **sandbox.variables,
            }
            lines = [*permissions.link_lines(sandbox.links), *permissions.variable_lines(shown)]
            forwards = (reach.ports or reach.hosts) and sys.platform == "linux"
            socat = (self._find("socat") or "socat") if forwards else None
            lines += permissions.sandbox_lines(reach, socat)
            variables = permissions.safe_for_claude(variables, spec.caches) | {
                permissions.SANDBOX_VARIABLE: None
            }
        if lines and (users_own := self._settings.exported.get(permissions.SCRIPT_VARIABLE)):
            lines.insert(0, f". {shlex.quote(users_own)}")
        return variables, lines


def _settings_argument(
    settings: dict[str, Any], spec: RunSpec, files: dict[str, str], is_for_batch: bool = False
) -> str:
    """Return the value for `--settings`: JSON, or the path of a file that is added to `files`."""
    text = json.dumps(settings, separators=(",", ":"))
    # Any user can see an argument, and a hook or a header may hold a token.
    is_private = "hooks" in settings or settings["env"].get(HEADERS_VARIABLE)
    if is_private or is_for_batch or len(text) > MAX_ARGUMENT_CHARS:  # cmd.exe would mangle JSON.
        files[path := f"{spec.file_prefix}settings.json"] = text
        return path
    return text


def _allowlist(spec: RunSpec, files: dict[str, str]) -> tuple[dict[str, Any], str]:
    """Return the settings that allow the row's commands, and what the prompt must say of them."""
    commands, advice = list(spec.commands.values()), permissions.ALLOWLIST_ADVICE
    for name, line in spec.commands.items():
        if permissions.needs_script(line):
            files[script := f"{spec.file_prefix}{name}.sh"] = f"{line}\n"
            commands.append(line := f"bash {shlex.quote(script)}")
        advice += f"\nTo run the {name}, use exactly this command: {line}\n"
    return permissions.allowlist_settings(commands), advice


def _lean_settings(spec: RunSpec) -> dict[str, bool]:
    """Return the settings that keep text of no use in a lane out of each request."""
    if not spec.in_lane:
        return {}
    # The watchdog makes the commits. A wave's skill may call one that comes with the CLI.
    skills = {} if spec.kind.is_wave else {"disableBundledSkills": True}
    return {"includeGitInstructions": False, "autoMemoryEnabled": False, **skills}


def _mode_arguments(spec: RunSpec) -> list[str]:
    mode = "bypassPermissions" if spec.permissions == "bypass" else "acceptEdits"
    allowed = [*WEB_TOOLS] * spec.kind.uses_web + ["Skill"] * spec.kind.is_wave
    may_edit = not spec.in_lane or (spec.role == "work" and not spec.kind.finds_work)
    return [
        *("--permission-mode", mode),
        *(("--allowedTools", *allowed) if allowed else ()),
        *(() if may_edit else ("--disallowedTools", *EDITING_TOOLS)),
    ]


@cache
def _schema(role: answers.Role, finds_work: bool) -> str:
    return json.dumps(answers.schema_for(role, finds_work), separators=(",", ":"))
