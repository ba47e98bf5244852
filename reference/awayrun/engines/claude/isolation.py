"""Turns a `Sandbox` and the user's configuration into the options of one sandboxed run."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from awayrun.engines.claude.permissions import as_pattern
from awayrun.engines.claude.user_config import UserConfig
from awayrun.engines.launching import temp_folder_for
from awayrun.engines.output import mapping, string
from awayrun.engines.protocol import RunSpec
from awayrun.ports import Sandbox

# This is the oldest release that has passed tests/contract. One that does not know a setting
# ignores it without a word.
OLDEST_VERSION = "2.1.341"
# Without a folder of its own, a run shares one with all the user's other sessions.
TEMP_VARIABLES = ("CLAUDE_CODE_TMPDIR", "TMPDIR")
SANDBOX = {
    "enabled": True,
    "autoAllowBashIfSandboxed": True,
    "allowUnsandboxedCommands": False,
    "failIfUnavailable": True,
}
# The first also stops reads through an `@path` in the prompt, or a CLAUDE.md that is a link.
FILE_TOOLS_STAY_IN_THE_LANE = {
    "blockFileToolReadsOutsideWorkingDirectories": True,
    "blockWritesOutsideWorkingDirectories": True,
    "disableBypassPermissionsMode": "disable",
}
ADVICE = "\nThe file tools work only in the checkout. Read anything else with the shell.\n"
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z\d_]*")
# These hold claude's own login, or its way to the service.
_FOR_CLAUDE = re.compile(r"(?:ANTHROPIC|CLAUDE|AWS|AZURE|GOOGLE|OTEL)_\w+|(?i:\w+_proxy)")


class Isolation(NamedTuple):
    settings: dict[str, Any]
    arguments: list[str]
    env: dict[str, str | None]
    files: dict[str, str]
    links: dict[str, str]
    temp_folder: str = ""


def isolate(spec: RunSpec, config: UserConfig) -> Isolation:
    sandbox, root = spec.sandbox, f"{spec.file_prefix}claude"
    project, instructions = f"{root}/project", f"{root}/instructions"
    files = {f"{project}/.claude/settings.json": "{}"}
    links = {f"{project}/{path}": target for path, target in config.content().items()}
    # The project's settings are read from our folder, and its CLAUDE.md files from the lane.
    arguments = ["--setting-sources", "project,local", "--project-config-root", project]
    plugins = config.plugin_content()
    links |= {f"{root}/plugins/{path}": target for path, target in plugins.items()}
    for name in dict.fromkeys(path.partition("/")[0] for path in plugins):
        arguments += ["--plugin-dir", f"{root}/plugins/{name}"]
    servers = config.allowed_servers(spec.cwd)
    if servers:
        files[path := f"{root}/mcp.json"] = json.dumps({"mcpServers": servers})
        arguments += ["--mcp-config", path]
    hooks = config.allowed_hooks(spec.cwd)
    env: dict[str, str | None] = {
        name: None
        for name in sandbox.withheld
        if not (_PLAIN_NAME.fullmatch(name) and (hooks or servers or _FOR_CLAUDE.fullmatch(name)))
    }
    temp_folder = temp_folder_for(spec.session, root)
    env |= dict.fromkeys(TEMP_VARIABLES, temp_folder)
    # A folder that the file tools may read is also one that they may write, unless a rule says no.
    read_only = [each for each in sandbox.opened if not _overlaps(each, sandbox.writable)]
    kept = config.kept_settings()
    if texts := config.instructions():
        files |= {f"{instructions}/{path}": text for path, text in texts.items()}
        arguments += ["--add-dir", instructions]
        env["CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"] = "1"
        # A lane below the home folder would get them a second time.
        own = [f"{config.folder}/CLAUDE.md", f"{config.folder}/rules/**"]
        kept["claudeMdExcludes"] = [*kept.get("claudeMdExcludes", ()), *own]
    # Without the rule for Bash, the CLI denies each line that it cannot analyse, such as a loop.
    # A skill may bring hooks, so it is allowed in advance only while all hooks are off.
    allow = ["Bash", *["Skill"] * (not hooks), *(f"mcp__{_tool_name(name)}" for name in servers)]
    deny = [f"Edit(/{as_pattern(each)}/**)" for each in (*read_only, *[instructions] * bool(texts))]
    settings = kept | {
        "sandbox": _sandbox_settings(spec, config, (project, f"{root}/plugins", temp_folder), env),
        "permissions": {
            **FILE_TOOLS_STAY_IN_THE_LANE,
            "additionalDirectories": read_only,
            "allow": allow,
            "deny": [*deny, "Agent(isolation:*)"],  # Such a subagent works in another place.
        },
        **({"hooks": hooks} if hooks else {"disableAllHooks": True}),
    }
    return Isolation(settings, [*arguments, "--strict-mcp-config"], env, files, links, temp_folder)


def _sandbox_settings(
    spec: RunSpec, config: UserConfig, shown: Sequence[str], removed: Mapping[str, object]
) -> dict[str, Any]:
    sandbox, users = spec.sandbox, config.sandbox_denials
    # On Linux a port is reached through the CLI's proxy, by way of `sandbox_lines`.
    local = (f"localhost:{port}" for port in sandbox.reach.local_ports)
    network: dict[str, object] = {"deniedDomains": users("network", "deniedDomains")}
    if sandbox.reach.ports or sandbox.reach.hosts:
        network["allowedDomains"] = list(dict.fromkeys([*sandbox.reach.hosts, *local]))
    if sys.platform == "darwin":
        # A test may start a server. There the CLI can open all local ports, or none.
        network["allowLocalBinding"] = True
    writable = [folder for folder in sandbox.writable if folder != spec.cwd]
    names = [name for name in sandbox.withheld if name not in removed]
    names += [string(mapping(entry).get("name")) for entry in users("credentials", "envVars")]
    paths = [mapping(entry).get("path") for entry in users("credentials", "files")]
    return {
        **SANDBOX,
        "filesystem": {
            "denyRead": [*_hidden(sandbox), *users("filesystem", "denyRead"), *filter(None, paths)],
            "allowRead": [*sandbox.readable, *sandbox.writable, *shown],
            "allowWrite": writable,
            "denyWrite": users("filesystem", "denyWrite"),
        },
        "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in names if name]},
        "network": network,
    }


def _hidden(sandbox: Sandbox) -> list[str]:
    """Return the hidden paths, without those that another one hides already."""
    return [path for path in sandbox.hidden if not sandbox.hides(path.rpartition("/")[0])]


def _overlaps(folder: str, others: Sequence[str]) -> bool:
    return any(f"{a}/".startswith(f"{b}/") for c in others for a, b in ((folder, c), (c, folder)))


def _tool_name(server: str) -> str:
    return re.sub(r"[^\w-]", "_", server)
