"""How much the real CLI sends before any work, and how much of that the API's cache can serve."""

import json
import re
import subprocess
import uuid
from pathlib import Path

import pytest

from awayrun.engines.claude.engine import ClaudeEngine
from awayrun.engines.protocol import RunSpec
from awayrun.queue.kinds import KINDS
from awayrun.system.files import SystemFiles
from awayrun.system.processes.port import SystemProcesses
from awaysim.api.isolation import CLI_ENV
from awaysim.api.replies import tool
from awaysim.api.server import serving
from awaysim.real.armed import write_files
from support.real_cli import Model, bash, says, tool_results, work

pytestmark = pytest.mark.contract

MAX_BYTES = 36_000
every_posture = pytest.mark.parametrize("permissions", ["sandbox", "allowlist", "bypass"])


def first_requests(night, cli, script=None):
    """The body of each row's first request."""
    night.env["IS_SANDBOX"] = "1"  # Without it the CLI refuses bypass to root.
    firsts = {}
    for request in work(night, cli, script or {}).requests:
        if row := re.search(r"# work (Q-\d+)", json.dumps(request.body["messages"])):
            firsts.setdefault(row[1], request.body)
    return dict(sorted(firsts.items()))


def size(body):
    return len(json.dumps(body, separators=(",", ":"), ensure_ascii=False).encode())


def prefix(body):
    """The API takes the CLI's attribution out of the system prompt before it looks in its cache."""
    system = [part for part in body["system"] if not part["text"].startswith("x-anthropic-billing")]
    return json.dumps([body["tools"], system])


def request_of(night, cli, subagents=False, **fields):
    """The body of the first request of one run, which is started without a watchdog."""
    settings = night.armed.settings._replace(claude=cli, subagents=subagents)
    engine = ClaudeEngine(settings, SystemFiles(), SystemProcesses(), night.armed.git.folder)
    spec = RunSpec("work", "Work.", settings.worktree, turns=2, budget_usd=1, **fields)
    spec = spec._replace(
        session=str(uuid.uuid4()), permissions="allowlist", file_prefix=f"{night.scratch}/"
    )
    argv, _, prompt, *_ = engine.command(spec)
    with serving(model := Model({})) as url:
        env = night.env | CLI_ENV | {"ANTHROPIC_BASE_URL": url}
        subprocess.run(argv, input=prompt.encode(), cwd=spec.cwd, env=env, timeout=60, check=True)
    return model.requests[0].body


@every_posture
def test_every_row_starts_small_and_with_the_same_prefix(arm, cli, permissions, record_property):
    night = arm(3, PERMISSIONS=permissions, LANES=2)
    queue = Path(night.places.queue)
    row = "| Q-03 | Compare two libraries | researcher "
    queue.write_text(re.sub(r"\| Q-03 \|[^|]*\|[^|]*", row, queue.read_text()))
    first, second, research = bodies = list(first_requests(night, cli).values())
    assert len({event["lane"] for event in night.events("launched", role="work")}) == 2
    assert "WebSearch" in json.dumps(research)
    assert ("WebSearch" in json.dumps(first)) == (permissions == "bypass")
    record_property("bytes", size(first))
    assert max(map(size, bodies)) <= MAX_BYTES
    assert prefix(first) == prefix(second) == prefix(research)


@every_posture
def test_an_agent_can_search_use_a_skill_and_edit_a_notebook(arm, cli, permissions):
    cell = {"cell_type": "markdown", "id": "a", "metadata": {}, "source": "old"}
    notebook = {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    night = arm(["grep -q new a.ipynb"], {"a.ipynb": json.dumps(notebook)}, PERMISSIONS=permissions)
    skill = "---\ndescription: About mine.\n---\nBody of mine."
    write_files(str(night.home), {".claude/skills/mine/SKILL.md": skill})
    path = str(night.lane / "a.ipynb")
    calls = [
        bash("grep -rl markdown . --include='*.ipynb'"),
        bash("find . -name '*.ipynb'"),
        says(tool("Skill", skill="mine")),
        says(tool("ToolSearch", query="select:NotebookEdit")),
        says(tool("Read", file_path=path)),
        says(tool("NotebookEdit", notebook_path=path, cell_id="a", new_source="new")),
    ]
    first = first_requests(night, cli, {"Q-01": calls})["Q-01"]
    results = tool_results(night)
    assert not any(failed for failed, _ in results), results
    assert all(text.endswith("a.ipynb") for _, text in results[:2])
    assert night.changes() == ["a.ipynb"]
    listed = json.dumps(first["messages"])
    assert "- mine: " in listed and "- update-config: " not in listed


@pytest.mark.parametrize(("subagents", "agent"), [(True, ""), (False, "project")])
def test_subagents_are_offered_on_request_and_to_a_wave(arm, cli, subagents, agent):
    body = request_of(arm(1), cli, subagents, kind=KINDS[agent])
    assert "Agent" in [each["name"] for each in body["tools"]]


def test_the_effort_reaches_the_request_and_leaves_the_prefix_alone(arm, cli):
    night, levels = arm(1), ["low", "medium", "high", "xhigh", "max"]
    bodies = [request_of(night, cli, effort=level) for level in levels]
    assert [body["output_config"]["effort"] for body in bodies] == levels
    assert len(set(map(prefix, bodies))) == 1
