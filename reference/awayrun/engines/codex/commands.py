"""The arguments, configuration and environment of each kind of Codex run.

No run loads the user's config.toml or rules. They can name programs that run outside the sandbox,
choose a provider that bills a key, and trust a lane's `.codex`, which another agent can write.
Never set `forced_login_method`: it deletes the user's login.
"""

import json
import re
import tomllib
from collections.abc import Mapping, Sequence

from awayrun.engines import answers
from awayrun.engines.answers import PROBE_PROMPT
from awayrun.engines.codex.guarded import guarded, placeholders
from awayrun.engines.codex.sandbox import PROFILE, options, profile
from awayrun.engines.launching import SEARCH_PATHS, absolute_only, temp_folder_for
from awayrun.engines.protocol import Invocation, RunSpec, Variables
from awayrun.errors import OperatorError
from awayrun.ports import Files
from awayrun.text.characters import decode

SCHEMA_FILE = "schema.json"
# These act outside the sandbox or the lane, or wait for longer than a run may.
DISABLED = (
    *("apps", "plugins", "hooks", "memories", "shell_snapshot", "tool_suggest", "browser_use"),
    *("computer_use", "image_generation", "goals", "sleep_tool", "unbounded_connection_retries"),
)
UNATTENDED: dict[str, object] = {
    "approval_policy": "never",
    "allow_login_shell": False,
    "agents.enabled": False,  # What subagents spend shows nowhere until the main agent goes on.
    "skills.include_instructions": False,
    "project_doc_fallback_filenames": ["CLAUDE.md"],
}
NOTHING_BUT_THE_SYSTEM: dict[str, object] = {
    "default_permissions": PROFILE,
    f"permissions.{PROFILE}": {"filesystem": {":minimal": "read"}},
}
ADVICE = (
    "\nIn this sandbox .git is read-only, so leave your changes uncommitted. Temporary files go in"
    " $TMPDIR, since /tmp is closed. Leave any empty .claude or .mcp.json alone.\n"
)

# These are Codex's own login, and its way to the service.
_FOR_CODEX = re.compile(r"CODEX_\w+|(?i:\w+_proxy)")
# The programs that start the sandbox get a command's variables, and would load the agent's code.
_LOADER = re.compile(r"(?:LD|DYLD)_\w+|GCONV_PATH")


def _users_config(files: Files, folder: str) -> dict[str, object]:
    """Return the user's config.toml. Raise OperatorError if it is broken."""
    path = f"{folder}/config.toml"
    try:
        return tomllib.loads(decode(files.read(path) or b"", path))
    except tomllib.TOMLDecodeError as error:
        raise OperatorError(f"is not valid TOML ({error}); mend it", path) from None


class Commands:
    def __init__(
        self, program: str, files: Files, folder: str, inherited: Mapping[str, str], env: Variables
    ) -> None:
        """`folder` is Codex's own, and `env` holds the changes that every run of it gets."""
        self._program, self._files, self._folder = program, files, folder
        self._inherited, self._env = inherited, env
        self.users_config = _users_config(files, folder)

    def run(self, spec: RunSpec, deny_rules: Sequence[str]) -> Invocation:
        argv = [self._program, "exec", "--json", "--ignore-user-config", "--ignore-rules"]
        argv += ["--skip-git-repo-check", *(("-C", spec.cwd) if spec.cwd else ())]
        argv += [word for name in DISABLED for word in ("--disable", name)]
        config = self._choices(spec)
        if spec.role == "probe":
            argv += ["--ephemeral", "--disable", "shell_tool", "--disable", "view_image"]
            config |= {"project_doc_max_bytes": 0, **NOTHING_BUT_THE_SYSTEM}
            return Invocation([*argv, *options(config), "-"], self._env, PROBE_PROMPT)
        if spec.permissions == "bypass":
            argv.append("--dangerously-bypass-approvals-and-sandbox")
            posture = Invocation((), {**spec.variables, **self._env}, "")
        else:
            posture = self.confined(spec, deny_rules)
        path = f"{spec.file_prefix}{SCHEMA_FILE}"
        schema = answers.strict(answers.schema_for(spec.role, spec.kind.finds_work))
        argv += [*options(config), *posture.argv, "--output-schema", path]
        argv += ["resume", spec.session, "-"] if spec.resumed else ["-"]
        files = {**posture.files, path: json.dumps(schema)}
        return posture._replace(argv=argv, stdin=spec.prompt + posture.stdin, files=files)

    def confined(self, spec: RunSpec, deny_rules: Sequence[str] = ()) -> Invocation:
        """Return the options and environment of the sandbox, and what the prompt says of it."""
        sandbox = spec.sandbox
        temp_folder = temp_folder_for(spec.cwd, spec.file_prefix)
        sandbox = sandbox._replace(writable=(*sandbox.writable, temp_folder))
        env = {**self._env, **{n: None for n in sandbox.withheld if not _FOR_CODEX.fullmatch(n)}}
        for name in SEARCH_PATHS:
            if folders := env.get(name, self._inherited.get(name)):
                env[name] = absolute_only(folders)
        # What codex has anyway may be secret, and any user can see a command line.
        lanes = {
            name: value
            for name, value in spec.variables.items()
            if name == "PATH" or name not in self._env or self._env[name] not in (None, value)
        }
        shown = {**lanes, **dict.fromkeys(sandbox.withheld), **sandbox.variables}
        shown |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), temp_folder)
        in_lane = guarded(self._files, spec.cwd, deny_rules)
        config = {
            "default_permissions": PROFILE,
            f"permissions.{PROFILE}": profile(sandbox, in_lane, self._logins()),
            "shell_environment_policy": {
                "exclude": [name for name, value in shown.items() if value is None],
                "set": {n: v for n, v in shown.items() if v is not None and not _LOADER.match(n)},
            },
        }
        argv = ["--enable", "network_proxy", *options(config)]
        return Invocation(
            argv, env, ADVICE, placeholders(self._files, spec.cwd), temp_folder=temp_folder
        )

    def in_sandbox(self, arguments: Sequence[str], command: Sequence[str]) -> list[str]:
        return [self._program, "sandbox", *arguments, "-P", PROFILE, "--", *command]

    def in_bare_sandbox(self) -> list[str]:
        return self.in_sandbox(["-C", "/usr", *options(NOTHING_BUT_THE_SYSTEM)], ["true"])

    def app_server(self) -> list[str]:
        quiet = ("--disable", "apps", "--disable", "plugins")
        return [self._program, "app-server", *quiet, *options({"model_provider": "openai"})]

    def _choices(self, spec: RunSpec) -> dict[str, object]:
        users = self.users_config
        kept = ["cli_auth_credentials_store"]
        if users.get("model_provider", "openai") == "openai":
            kept += ["model", "model_reasoning_effort"]
        chosen = {"model": spec.model, "model_reasoning_effort": spec.effort}
        uses_web = spec.role != "probe" and (spec.kind.uses_web or spec.permissions == "bypass")
        return {
            **UNATTENDED,
            **{key: users[key] for key in kept if isinstance(users.get(key), str)},
            **{key: value for key, value in chosen.items() if value},
            "web_search": "live" if uses_web else "disabled",
        }

    def _logins(self) -> list[str]:
        env = {**self._inherited, **self._env}
        claudes = env.get("CLAUDE_CONFIG_DIR") or f"{env.get('HOME')}/.claude"
        paths = f"{self._folder}/auth.json", f"{claudes}/.credentials.json"
        return [path for path in paths if self._files.modified_at(path) is not None]
