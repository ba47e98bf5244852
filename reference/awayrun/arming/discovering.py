"""One run of claude that looks for work while the operator is there."""

import os
import subprocess
from collections.abc import Sequence

from awayrun import prompts
from awayrun.account.breaker import Call, describe
from awayrun.account.circuit import Circuit
from awayrun.arming.live import shared_circuit_path
from awayrun.config.project import Project
from awayrun.engines.answers import Answer, read_answer
from awayrun.engines.claude import permissions
from awayrun.engines.claude.invocation import (
    METERED_VARIABLES,
    STREAM_ARGUMENTS,
    SUPERVISED_VARIABLE,
    UNATTENDED_ENV,
)
from awayrun.engines.claude.reader import OutputReader
from awayrun.errors import OperatorError
from awayrun.guard.gatekeeper import TERMINAL
from awayrun.night.prompts import discovery_values
from awayrun.queue.row import Row
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.system.notify.notifier import SystemNotifier

MAX_TURNS = 80
READING_TOOLS = "Read,Glob,Grep"


def discovery_prompt(checkout: str, project: Project, rows: Sequence[Row], most: int) -> str:
    text = prompts.template("discover", SystemFiles(), checkout)
    guide = prompts.fill(text, discovery_values(project, project.test_commands, rows, most))
    profile = prompts.section("The repository's profile", project.profile_text)
    return f"# discover\n\n{guide}{profile}"


def ask_claude(
    claude: str, checkout: str, prompt: str, model: str, budget_usd: float, may_bill: bool
) -> Answer:
    clock = SystemClock()
    circuit = Circuit(shared_circuit_path(), SystemFiles(), SystemLocks(), clock, SystemNotifier())
    if gate := circuit.current().gate(model, TERMINAL):
        raise OperatorError(
            f"the breaker is open ({describe(gate.hold)}: {gate.hold.detail}); see `away health`"
        )
    argv = [
        claude,
        *STREAM_ARGUMENTS,
        *permissions.limit_arguments(model, MAX_TURNS, budget_usd),
        *("--tools", READING_TOOLS, "--strict-mcp-config"),
        *("--json-schema", permissions.schema_for("work", "discover")),
    ]
    env = {k: v for k, v in os.environ.items() if may_bill or k not in METERED_VARIABLES}
    env |= {**UNATTENDED_ENV, SUPERVISED_VARIABLE: "1"}
    call, reader = Call(model, TERMINAL, clock.now()), OutputReader()
    code = _follow(argv, checkout, env, prompt, reader, may_bill)
    outcome = reader.finish(code, clock.now(), clock.zone)
    circuit.update(lambda breaker: breaker.record(call, outcome, reader.facts))
    if outcome.kind != "ok":
        raise OperatorError(f"claude found nothing ({outcome.kind}): {outcome.reason}")
    return read_answer(reader.facts.answer)


def _follow(
    argv: list[str],
    cwd: str,
    env: dict[str, str],
    prompt: str,
    reader: OutputReader,
    may_bill: bool,
) -> int:
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, cwd=cwd, env=env, stdin=pipe, stdout=pipe) as child:
        assert child.stdin and child.stdout
        child.stdin.write(prompt.encode())
        child.stdin.close()
        shown, facts = "", reader.facts
        for line in child.stdout:
            reader.feed(line)
            if not may_bill and (facts.api_key_source or facts.using_overage):
                child.terminate()
                raise OperatorError("this run would be billed as extra; allow that with --billed")
            if facts.activity != shown:
                print(f"  {(shown := facts.activity)}", flush=True)
    return child.returncode
