"""Codex as an engine.

The registry loads this module on every night and for `away status`, so it imports the rest of the
package only when that is needed.
"""

import json
import posixpath
import stat
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from awayrun.config.reach import Reach
from awayrun.config.settings import Permissions, Settings
from awayrun.engines.claude.permissions import DenyRules
from awayrun.engines.claude.user_config import UserConfig
from awayrun.engines.launching import too_old_for_sandbox
from awayrun.engines.protocol import Ask, Engine, Invocation, Login, Reader, RunSpec, Trial
from awayrun.errors import OperatorError
from awayrun.outcomes import RunFacts
from awayrun.ports import Files, Processes

if TYPE_CHECKING:
    from awayrun.engines.codex.commands import Commands

# This is the oldest release that has passed tests/contract.
OLDEST_VERSION = "0.177.4"
START_FILE = "rollout-start.json"
NO_SESSION = "00000000-0000-4000-8000-000000000000"
LEAST_COMMAND_SECONDS = 120
# The sandbox mounts over these names at the top of a lane, which are left there, empty.
PLACEHOLDERS = (".codex", ".agents", ".aws", ".claude", ".mcp.json")
WITHOUT_CODEX = "or take codex out of --engines"


class CodexEngine(Engine):
    name = account = "codex"
    model_names = r"gpt|codex|^o\d"
    enforces = ()
    names_sessions = True
    cheap_model = ""  # Its models' names change too often for one to be built in.
    config_paths: tuple[str, ...] = (".codex", ".agents")
    billing_variables: tuple[str, ...] = ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN")
    login_variables: tuple[str, ...] = ()

    def __init__(
        self, settings: Settings, files: Files, processes: Processes, checkout: str
    ) -> None:
        self.program = settings.codex
        self.command_seconds = max(settings.check_min * 60, LEAST_COMMAND_SECONDS)
        self._settings, self._files, self._processes = settings, files, processes
        self._checkout = checkout
        self._env: dict[str, str | None] = dict(settings.exported)
        # No cap in dollars could hold, so a key never pays, whatever BILLING says. This release
        # does not pay with OPENAI_API_KEY, so a project's tests may be given that one.
        unused = {"OPENAI_API_KEY"} - {*settings.pass_env, *settings.exported}
        self._env |= dict.fromkeys((*self.billing_variables, *unused))
        self._variables = {**processes.environment, **settings.exported}
        home = self._variables.get("HOME") or self._variables.get("USERPROFILE", "")
        self._folder = _folder(home, self._variables)
        self._has_credits = False

    @cached_property
    def _commands(self) -> "Commands":
        from awayrun.engines.codex.commands import Commands

        # It starts in a lane, where a relative path would name the agent's file.
        program = self._processes.find(self.program) or self.program
        return Commands(program, self._files, self._folder, self._variables, self._env)

    def refusal(self, permissions: Permissions | None, in_lane: bool = True) -> str:
        if permissions is None or not in_lane:
            return f"codex works only on rows of a queue; use claude for this, {WITHOUT_CODEX}"
        if permissions == "allowlist":
            return (
                "codex cannot be held to a list of commands;"
                f" use --permissions sandbox, {WITHOUT_CODEX}"
            )
        # A simulated night has POSIX paths on every system.
        if sys.platform == "win32" and not self._settings.worktree.startswith("/"):
            return f"codex is not supported on Windows; run under WSL 2, {WITHOUT_CODEX}"
        return ""

    def command(self, spec: RunSpec) -> Invocation:
        """Raise OperatorError for a run that `refusal` rules out."""
        from awayrun.engines.codex.rollout import Rollout

        if spec.role != "probe" and (refusal := self.refusal(spec.permissions, spec.in_lane)):
            raise OperatorError(refusal)
        invocation = self._commands.run(spec, self._deny_rules(spec))
        if not spec.resumed:
            return invocation
        start = json.dumps(Rollout(self._files, self._folder).end_of(spec.session))
        files = {**invocation.files, f"{spec.file_prefix}{START_FILE}": start}
        return invocation._replace(files=files)

    def _deny_rules(self, spec: RunSpec) -> Sequence[str]:
        """Return what the user denies to Claude Code, which no second vendor should get either."""
        if spec.role == "probe" or spec.permissions != "sandbox":
            return ()
        config, local = self._claudes_settings
        return local.for_lane(spec.cwd, [*config.deny_rules(), *config.rules_of_lane(spec.cwd)])

    @cached_property
    def _claudes_settings(self) -> tuple[UserConfig, DenyRules]:
        config = UserConfig(self._settings, self._files, self._variables, self._checkout)
        return config, DenyRules(self._files, self._checkout)

    @staticmethod
    def reader() -> Reader:
        from awayrun.engines.codex.reader import OutputReader

        return OutputReader()

    def follower(self, file_prefix: str) -> Reader:
        from awayrun.engines.codex.commands import SCHEMA_FILE
        from awayrun.engines.codex.reader import OutputReader
        from awayrun.engines.codex.rollout import Position, Rollout

        schema, start = None, Position()
        with suppress(ValueError):  # A probe has neither file, and a crash may have cut one short.
            schema = json.loads(self._files.read(f"{file_prefix}{SCHEMA_FILE}") or b"")
            start = Position(*json.loads(self._files.read(f"{file_prefix}{START_FILE}") or b""))
        return OutputReader(schema, Rollout(self._files, self._folder, start, self._has_credits))

    def login(self, ask: Ask) -> Login:
        from awayrun.engines.codex.asking import ask_login

        return ask_login(self.program, self._with_our_variables(ask))

    def payer(self, ask: Ask) -> str:
        from awayrun.engines.codex.asking import ask_status

        return ask_status(self.program, self._with_our_variables(ask)).api_key_source

    def readings(self, ask: Ask) -> RunFacts:
        from awayrun.engines.codex.asking import ask_quota

        facts, argv = RunFacts(), self._commands.app_server()
        if quota := ask_quota(argv, self._with_our_variables(ask)):
            quota.fill(facts)
            self._has_credits = quota.has_credits
        return facts

    def _with_our_variables(self, ask: Ask) -> Ask:
        return lambda argv, env: ask(argv, {**self._env, **env})

    @staticmethod
    def version_problem(version: str) -> str:
        return too_old_for_sandbox(version, OLDEST_VERSION, "Codex", "codex")

    def trials(self, spec: RunSpec, decoys: Sequence[str], empty_folder: str) -> list[Trial]:
        # With no login and no such session, it stops once it has read its whole command line.
        home = {"CODEX_HOME": empty_folder, **dict.fromkeys(self.billing_variables)}
        run = self.command(spec._replace(prompt="Stop.", session=NO_SESSION, resumed=True))
        trials = [
            Trial(
                run._replace(env={**run.env, **home}),
                "no rollout found",
                "this release of codex does not accept awayrun's command line",
                f"install release {OLDEST_VERSION}, {WITHOUT_CODEX}",
            )
        ]
        if spec.permissions == "sandbox":  # A run whose sandbox cannot start still exits with 0.
            confined = self._commands.confined(spec)
            argv = self._commands.in_sandbox(confined.argv, decoys)
            invocation = confined._replace(argv=argv, env={**confined.env, **home}, stdin="")
            fix = f"see whether `codex sandbox -- true` works, {WITHOUT_CODEX}"
            trials.append(Trial(invocation, "^holds$", "codex's sandbox does not hold here", fix))
        return trials

    def sandbox_needs(self) -> tuple[Sequence[str], Mapping[str, str]]:
        from awayrun.engines.codex.asking import ask_executable

        # A broken settings file is refused now.
        _ = self._claudes_settings[0].deny_rules(), self._commands
        # This is asked for each run, since an update in the night may move the program.
        ask = self._with_our_variables(self._processes.ask)
        if not (path := ask_executable(self._commands.in_bare_sandbox(), ask)):
            return (), {}
        package = posixpath.dirname(posixpath.dirname(path))  # It has tools such as rg too.
        is_package = self._files.modified_at(f"{package}/codex-package.json") is not None
        return [package if is_package else path], {}

    def left_out(self) -> list[str]:
        from awayrun.engines.codex.sandbox import open_hosts

        settings, users = self._settings, self._commands.users_config
        keys = ("mcp_servers", "hooks", "notify", "model_provider")
        notes = [f"codex runs without the {key} of its config.toml" for key in keys if key in users]
        opened = open_hosts(Reach((), settings.allow_host))
        closed = [f"port {port}" for port in settings.allow_port]
        closed += [host for host in settings.allow_host if host not in opened]
        notes += [f"codex's own commands cannot reach {each}; checks can" for each in closed]
        if settings.subagents:
            notes.append("codex runs without subagents")
        config, local = self._claudes_settings
        if local.for_lane(self._checkout, config.deny_rules()):
            notes.append("of your deny rules, codex keeps only Read and Edit of a lane's files")
        return notes

    @staticmethod
    def is_litter(path: str, mode: int, size: int) -> bool:
        return path in PLACEHOLDERS and stat.S_ISREG(mode) and not size

    @staticmethod
    def session_files(session: str, home: str, variables: Mapping[str, str]) -> tuple[str, str]:
        from awayrun.engines.codex.rollout import rollout_pattern

        return _folder(home, variables), rollout_pattern(session)

    @staticmethod
    def resume_line(session: str) -> list[str]:
        return ["codex", "resume", session]


def _folder(home: str, variables: Mapping[str, str]) -> str:
    return variables.get("CODEX_HOME") or f"{home}/.codex"
