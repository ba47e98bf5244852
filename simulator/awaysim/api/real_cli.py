"""Runs the real CLI as a scenario's claude, against the fake API."""

import json
import os
import re
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from math import ceil

from awaysim.api.conversation import Conversation
from awaysim.api.isolation import find_cli, leave_network
from awaysim.api.replies import Reply
from awaysim.api.server import Request, serving
from awaysim.claude.account import WEEK_SECONDS
from awaysim.claude.stream import DAY_SECONDS
from awaysim.real.armed import ArmedNight, write_files
from awaysim.real.runner import Stub
from awaysim.scenario.dump import dump
from awaysim.scenario.load import parse
from awaysim.scenario.model import Scenario
from awaysim.scenario.setup import Calendar
from awaysim.scenario.steps import Step
from awaysim.stub.state import SharedState

# These keys script the CLI's process or its output, which an API cannot control.
PROCESS_KEYS = (
    "stdout",
    "stderr",
    "banner",
    "exit_code",
    "lingers",
    "ignores",
    "orphans",
    "denied",
)
# A scenario's dollars are served as tokens, and a dollar of them would fill the context.
ROOMY_CONTEXT = {"DISABLE_COMPACT": "1", "CLAUDE_CODE_BLOCKING_LIMIT_OVERRIDE": "1000000000"}

_DATE = re.compile(r"\b[12]\d{3}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])(?!\d)")


class RealCli:
    def __init__(self, path: str) -> None:
        """Find the CLI, and take this process off the network."""
        self._path = find_cli(path)
        leave_network()

    def blocker(self, scenario: Scenario) -> str:
        steps, account = (
            [step for each in scenario.claude.values() for step in each],
            scenario.account,
        )
        for key in PROCESS_KEYS:
            if any(getattr(step, key) != getattr(Step(), key) for step in steps):
                return f"`{key}` scripts the CLI itself, not the API"
        if any(step.ends == "error" for step in steps):
            return "no answer of the API leads to `ends: error`"
        forms = [step.reset_as for step in steps] + [each.reset_as for each in account.troubles]
        if "text" in (account.reset_as, *forms):
            return "the CLI gives every reset that it knows as an epoch too"
        if _clocks_change(scenario):
            return "the CLI keeps the real date, and this night needs a change of the clocks"
        if "codex" in scenario.settings.get("ENGINES", "").lower():
            return "the real Codex runs only in the contract tests"
        if scenario.self_claiming:
            return "a self-claiming agent is the operator's own"
        if scenario.settings.get("PERMISSIONS") == "bypass" and _is_root():
            return "the CLI refuses PERMISSIONS=bypass as root"
        return Stub().blocker(scenario)

    def adapted(self, scenario: Scenario) -> Scenario:
        """Return the scenario moved to next week, since the CLI drops windows in its past."""
        weeks = ceil((time.time() - Calendar.of(scenario).start) / WEEK_SECONDS)
        while _clocks_change(moved := _moved(scenario, weeks)):
            weeks += 1
        return moved

    @contextmanager
    def installed(
        self, armed: ArmedNight, shared: SharedState, clock_port: int
    ) -> Iterator[dict[str, str]]:
        relay = shlex.join([sys.executable, "-P", "-m", "awaysim.api.relay", self._path])
        account = armed.scenario.account
        # The watchdog undoes a key in the user's settings, so this stands for one that it cannot.
        key = "ANTHROPIC_API_KEY=dummy " * (account.api_key == "settings")
        armed.claude.write_text(f'#!/bin/sh\n{key}exec {relay} "$@"\n', "utf-8")
        armed.claude.chmod(0o755)
        settings = {"model": account.default_model}
        write_files(str(armed.home), {".claude/settings.json": json.dumps(settings)})
        conversations: dict[str, Conversation] = {}

        def respond(request: Request) -> Reply:
            if request.caller not in conversations:
                conversations[request.caller] = Conversation(
                    shared, armed.home, clock_port, request
                )
            return conversations[request.caller].reply()

        with serving(respond) as url:
            yield {**ROOMY_CONTEXT, "ANTHROPIC_BASE_URL": url}


def _moved(scenario: Scenario, weeks: int) -> Scenario:
    def later(found: re.Match[str]) -> str:
        return str(date.fromisoformat(found[0]) + timedelta(weeks=weeks))

    text = dump(scenario)
    if scenario.start == Scenario(why="").start:
        text += f"start: {scenario.start}\n"  # A dump leaves defaults out.
    return parse(_DATE.sub(later, text).encode(), "the scenario, moved to next week")


def _clocks_change(scenario: Scenario) -> bool:
    start, zone = Calendar.of(scenario)
    return (
        len({datetime.fromtimestamp(at, zone).utcoffset() for at in (start, start + DAY_SECONDS)})
        > 1
    )


def _is_root() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0
