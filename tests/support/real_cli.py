"""The real CLI under the deployed `away watchdog`, with a model that says what a test scripts."""

import json
import re

from awaysim.api.isolation import CLI_ENV
from awaysim.api.replies import Message, text, tool
from awaysim.api.server import serving


def says(*blocks):
    return Message(blocks)


def bash(command):
    return says(tool("Bash", command=command))


def write(path, content):
    return says(tool("Write", file_path=str(path), content=content))


DONE = says(tool("StructuredOutput", status="done", summary="Done."))


class Model:
    """Replies by row id, or under "probe". A function among them is called for its reply."""

    def __init__(self, script):
        self.script = {key: list(replies) for key, replies in script.items()}
        self.requests = []

    def __call__(self, request):
        self.requests.append(request)
        row = re.search(r"# work (Q-\d+)", json.dumps(request.body["messages"]))
        key = row[1] if row else "closeout" if request.body.get("tools") else "probe"
        if not self.script.get(key):
            return says(text("OK")) if key == "probe" else DONE
        reply = self.script[key].pop(0)
        return reply() if callable(reply) else reply


def work(night, cli, script, status=0):
    """Runs the night to its end."""
    model = Model(script)
    with serving(model) as url:
        night.env |= CLI_ENV | {"ANTHROPIC_BASE_URL": url, "CLAUDE": cli}
        night.run(status)
    assert not any(model.script.values()), night.output()
    return model


def tool_results(night, iteration=1):
    """Whether each tool call failed, and what it said."""
    lines = (night.scratch / f"iter-{iteration:03d}.json").read_text("utf-8").splitlines()
    return [
        (block.get("is_error", False), str(block["content"]))
        for event in map(json.loads, lines)
        if event["type"] == "user"
        for block in event["message"]["content"]
        if block["type"] == "tool_result"
    ]
