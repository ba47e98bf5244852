"""The arguments and environment that the watchdog gives claude."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from awayrun.core.claude import answers
from awayrun.core.claude.answers import Role
from awayrun.core.claude.invocation import METERED_VARIABLES, SUPERVISED_VARIABLE, UNATTENDED_ENV
from awayrun.core.config.reach import Reach
from awayrun.core.config.settings import Permissions, Settings

SANDBOX = {
    "enabled": True,
    "autoAllowBashIfSandboxed": True,
    "allowUnsandboxedCommands": False,
    "failIfUnavailable": True,
}
GIT_VERBS = ("status", "diff", "log", "show")
READ_ONLY_GIT = tuple(f"Bash(git {verb} *)" for verb in GIT_VERBS)
TOOLS_OF_AGENT = {"researcher": ("WebSearch", "WebFetch"), "project": ("Skill",)}
EDITING_TOOLS = ("Edit", "Write", "NotebookEdit")
ORCHESTRATOR_AGENT = "away-orchestrator"
TIMEOUT_VARIABLES = ("BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS")
CLI_COMMAND_SECONDS = 120  # The CLI's own default.
MAX_TIMER_MS = 2**31 - 1  # A longer timer of JavaScript's fires at once.

_COMMAND = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|&>|[^;&|'"\\])+""")
_REDIRECTIONS = re.compile(r"(?:\s[\d&]?[<>]+&?\s?[\w./-]+)+\s*$")


@cache
def schema_for(role: Role, agent: str) -> str:
    schema = {
        "work": answers.DISCOVER_SCHEMA if agent == "discover" else answers.WORK_SCHEMA,
        "review": answers.REVIEW_SCHEMA,
        "closeout": answers.CLOSEOUT_SCHEMA,
    }[role]
    return json.dumps(schema, separators=(",", ":"))


def settings_json(env: Mapping[str, str], denied: Sequence[str], posture: Mapping[str, Any]) -> str:
    """Return the value of `--settings`. `posture` is from one of the two functions below."""
    # An `env` block in the user's settings beats our environment, and this beats that.
    settings = {"env": env, **posture}
    if denied:
        settings["permissions"] = {**posture.get("permissions", {}), "deny": denied}
    return json.dumps(settings, separators=(",", ":"))


def sandbox_settings(writable: Sequence[str], reach: Reach) -> dict[str, Any]:
    network: dict[str, object] = {}
    if reach.ports or reach.hosts:
        # On Linux a port is reached through the CLI's proxy, by way of `shell_setup`.
        local = (f"localhost:{port}" for port in reach.local_ports)
        network["allowedDomains"] = list(dict.fromkeys([*reach.hosts, *local]))
    if reach.local_ports and sys.platform == "darwin":
        network["allowLocalBinding"] = True  # There the CLI can open all local ports, or none.
    sandbox = {**SANDBOX, "filesystem": {"allowWrite": writable}, "network": network}
    # Without this rule the CLI denies each line that it cannot analyse, such as a `for` loop.
    return {"sandbox": sandbox, "permissions": {"allow": ["Bash"]}}


def allowlist_settings(commands: Iterable[str]) -> dict[str, Any]:
    """Return settings that allow the commands and read-only git."""
    # Not by --allowedTools, which would cut a rule in two at a parenthesis.
    rules = [rule for line in commands for rule in _rules(line)]
    return {"permissions": {"allow": [*READ_ONLY_GIT, *rules]}}


def command_seconds(settings: Settings) -> float:
    """Return how long one of the agent's commands may run."""
    return max(settings.check_min * 60, CLI_COMMAND_SECONDS)


def timeout_variables(settings: Settings) -> dict[str, str]:
    milliseconds = str(min(round(command_seconds(settings) * 1000), MAX_TIMER_MS))
    return {name: settings.exported.get(name, milliseconds) for name in TIMEOUT_VARIABLES}


def permission_arguments(permissions: Permissions, agent: str, may_edit: bool) -> list[str]:
    mode = "bypassPermissions" if permissions == "bypass" else "acceptEdits"
    allowed = TOOLS_OF_AGENT.get(agent, ())
    return [
        *("--permission-mode", mode),
        *(("--allowedTools", *allowed) if allowed else ()),
        *(() if may_edit else ("--disallowedTools", *EDITING_TOOLS)),
    ]


def needs_script(command: str) -> bool:
    """The CLI allows no group of commands, and a `*` in a rule would allow other commands too."""
    return bool(re.search(r"[*({]", command))


def _rules(line: str) -> list[str]:
    """The CLI asks of each command in a compound line on its own, without its redirections."""
    parts = [_REDIRECTIONS.sub("", part).strip() for part in _COMMAND.findall(line)]
    exact = (each for each in dict.fromkeys([line, *parts]) if each and "*" not in each)
    return ["Bash(" + re.sub(r"([\\()])", r"\\\1", each) + ")" for each in exact]


def limit_arguments(model: str, turns: int, budget_usd: float) -> list[str]:
    return [
        *("--max-turns", str(turns), "--max-budget-usd", f"{max(budget_usd, 0.0001):g}"),
        *(("--model", model) if model else ()),
    ]


def shell_environment(settings: Settings) -> dict[str, str | None]:
    """For checks as well: a test that the agent wrote may call claude."""
    unbilled = dict.fromkeys(METERED_VARIABLES) if settings.billing == "subscription" else {}
    return {**settings.exported, **unbilled}


def agent_environment(settings: Settings) -> dict[str, str | None]:
    return {**shell_environment(settings), **UNATTENDED_ENV, SUPERVISED_VARIABLE: "1"}
