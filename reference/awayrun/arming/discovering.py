"""Runs the agent once, while the operator watches, to look for work for `away discover`."""

import os
import subprocess
from collections.abc import Sequence
from tempfile import TemporaryDirectory
from typing import Literal

from awayrun.account.breaker import Call, describe
from awayrun.account.circuit import Circuit
from awayrun.arming.engines import engines_of
from awayrun.arming.running import shared_circuit_path
from awayrun.config.project import Project
from awayrun.config.settings import Settings
from awayrun.engines.answers import Answer, read_answer
from awayrun.engines.protocol import Invocation, Reader, RunSpec
from awayrun.errors import OperatorError
from awayrun.guard.gatekeeper import TERMINAL
from awayrun.night import prompts
from awayrun.night.prompts import discovery_values
from awayrun.queue.kinds import KINDS
from awayrun.queue.row import Row
from awayrun.system.clock import SystemClock
from awayrun.system.engine_trial import prepare
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.system.notify.notifier import SystemNotifier

MAX_TURNS = 80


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
    billing: Literal["api", "subscription"] = "api" if may_bill else "subscription"
    settings = Settings(checkout, checkout, checkout, 0, claude=claude, billing=billing)
    (engine,) = engines_of(settings, checkout)
    spec = RunSpec("work", prompt, checkout, model, MAX_TURNS, budget_usd, kind=KINDS["discover"])
    call, reader = Call(model, TERMINAL, clock.now()), engine.reader()
    with TemporaryDirectory(prefix="away-") as folder:
        invocation = engine.command(spec._replace(file_prefix=f"{folder}/"))
        code = _follow(invocation, checkout, reader, may_bill)
    outcome = reader.finish(code, clock.now(), clock.zone)
    circuit.update(lambda breaker: breaker.record(call, outcome, reader.facts))
    if outcome.kind != "ok":
        raise OperatorError(f"claude found nothing ({outcome.kind}): {outcome.reason}")
    return read_answer(reader.facts.answer)


def _follow(invocation: Invocation, cwd: str, reader: Reader, may_bill: bool) -> int:
    """Run the agent in the foreground, where Ctrl-C reaches it, and show what it is doing."""
    env, pipe = prepare(invocation, os.environ), subprocess.PIPE
    with subprocess.Popen(invocation.argv, cwd=cwd, env=env, stdin=pipe, stdout=pipe) as child:
        assert child.stdin and child.stdout
        child.stdin.write(invocation.stdin.encode())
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
