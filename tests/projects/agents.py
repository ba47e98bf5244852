"""The two agents that can work a night. Each does a row by running that row's shell script."""

import json
import multiprocessing
import shlex
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from awaysim.api.isolation import CLI_ENV, leave_network
from awaysim.api.server import serving
from projects import toolchains
from support.real_cli import Model, bash

# Like the real CLI, the stub gives a command the lane's variables. It has no sandbox, though.
STUB = """#!{python}
import json, os, re, subprocess, sys
if sys.argv[1] == "--version":
    sys.exit(print("2.1.358 (Claude Code)"))
if sys.argv[1:3] == ["auth", "status"]:
    sys.exit(print(json.dumps({{"loggedIn": True, "authMethod": "claude.ai"}})))
answer = {{"status": "done", "summary": "Done."}}
prompt = sys.stdin.read()
if os.environ.get("AWAY_ROLE") == "review":
    answer = {{"verdict": "approve", "summary": "This reviewer approves everything."}}
elif row := re.search(r"# work (Q-\\d+)", prompt):
    with open(os.environ.get("CLAUDE_ENV_FILE", os.devnull)) as file:
        variables = "".join(line for line in file if line.startswith(("export ", "unset ")))
    subprocess.run(["sh", "-ec", variables + {scripts!r}[row[1]]], stdout=sys.stderr, check=True)
print(json.dumps({{"type": "result", "subtype": "success", "is_error": False, "result": "",
                  "total_cost_usd": 0.25, "structured_output": answer}}))
"""
SUITE_PASSED = "the-suite-passed"


def install_stub(user, scripts):
    """Put a `claude` on the user's PATH that runs `scripts`, which are keyed by row."""
    stub = user.programs / "claude"
    stub.write_text(STUB.format(python=f"{toolchains.PYTHON} -I", scripts=scripts))
    stub.chmod(0o755)


def work_with_stub(user, *options):
    user.away("run", "--stop-at", "2h", *options)


def work_with_real_cli(user, scripts):
    """Work the night with no network but the fake API. Return the rows whose agent saw green.

    After its edit, each agent runs the project's suite through the CLI's Bash tool. Arming needs
    the registries, so it is done beforehand, with the stub.
    """
    user.away("arm", "--no-register", "--stop-at", "2h")
    (settings,) = user.checkout.parent.glob("*-worktrees/*/away.env")
    (cli,) = toolchains.install("claude")
    # A process cannot come back from a network namespace, so a child enters it.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        return child.submit(_watch_offline, user, scripts, settings, cli).result()


def _watch_offline(user, scripts, settings: Path, cli):
    leave_network()
    suite = bash(f"{user.project.suite} && echo {SUITE_PASSED}")
    model = Model({row: [bash(f"sh -ec {shlex.quote(s)}"), suite] for row, s in scripts.items()})
    with serving(model) as url:
        user.away("watchdog", settings, **CLI_ENV, ANTHROPIC_BASE_URL=url, CLAUDE=str(cli))
    green = set()
    for request in model.requests:
        messages = request.body["messages"]
        results = [
            block
            for message in messages
            for block in message["content"]
            if isinstance(block, dict) and block["type"] == "tool_result"
        ]
        if results:
            print("The agent's command printed:", str(results[-1]["content"])[-1500:], flush=True)
        if any(str(result["content"]).rstrip().endswith(SUITE_PASSED) for result in results):
            green |= {row for row in scripts if f"# work {row}" in json.dumps(messages)}
    return green
