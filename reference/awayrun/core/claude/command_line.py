"""The arguments and environment that the watchdog gives claude."""

import json
import re
from functools import cache

from awayrun.core.claude import answers
from awayrun.core.claude.answers import Role
from awayrun.core.claude.invocation import METERED_VARIABLES, SUPERVISED_VARIABLE, UNATTENDED_ENV
from awayrun.core.config.settings import Permissions, Settings

SANDBOX = {
    "enabled": True,
    "autoAllowBashIfSandboxed": True,
    "allowUnsandboxedCommands": False,
    "failIfUnavailable": True,
}
READ_ONLY_GIT = tuple(f"Bash(git {verb} *)" for verb in ("status", "diff", "log", "show"))
TOOLS_OF_AGENT = {"researcher": ("WebSearch", "WebFetch"), "project": ("Skill",)}
EDITING_TOOLS = ("Edit", "Write", "NotebookEdit")
ORCHESTRATOR_AGENT = "away-orchestrator"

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


@cache
def settings_json(
    permissions: Permissions, writable: tuple[str, ...], commands: tuple[str, ...]
) -> str:
    """`commands` are those that an allowlist has beside read-only git."""
    # An `env` block in the user's settings beats our environment, and this beats that.
    settings: dict[str, object] = {"env": UNATTENDED_ENV}
    if permissions == "sandbox":
        more = {"filesystem": {"allowWrite": writable}} if writable else {}
        settings["sandbox"] = SANDBOX | more
    elif permissions == "allowlist":
        # Not by --allowedTools, which would cut a rule in two at a parenthesis.
        rules = [rule for line in commands for rule in _rules(line)]
        settings["permissions"] = {"allow": [*READ_ONLY_GIT, *rules]}
    return json.dumps(settings, separators=(",", ":"))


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
