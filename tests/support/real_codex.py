"""The real Codex CLI against its fake backend, with a model that says what a test scripts."""

import json
import re
from contextlib import contextmanager

from awaysim.api.codex_replies import Quota, Response, command, new_file, text
from awaysim.api.codex_server import log_in, serving
from support import real_cli


def says(*items):
    return Response(items)


def shell(line):
    return says(command(line))


def write(path, content):
    return says(new_file(str(path), content))


def answer(**fields):
    return says(text(json.dumps(fields)))


class Backend:
    """Replies by row id, or under "review", "closeout" or "probe".

    A function among the replies is called for its reply. `quota` may be changed at any time.
    """

    def __init__(self, script=None):
        self.script = {key: list(replies) for key, replies in (script or {}).items()}
        self.quota = Quota()
        self.requests = []

    def __call__(self, request):
        self.requests.append(request)
        keys = request.body.get("text", {}).get("format", {}).get("schema", {}).get("required", ())
        if "status" in keys:
            key = re.search(r"# work (Q-\d+)", json.dumps(request.body["input"]))[1]
            usual = answer(status="done", summary="Done.")
        elif "verdict" in keys:
            key, usual = "review", answer(verdict="approve")
        else:
            key, usual = ("closeout", answer(summary="Done.")) if keys else ("probe", answer())
        reply = self.script[key].pop(0) if self.script.get(key) else usual
        return reply() if callable(reply) else reply

    def sent(self):
        """All that the model was sent."""
        return json.dumps([request.body for request in self.requests])

    def results(self):
        """What each tool call said, as far as the last request shows."""
        items = self.requests[-1].body["input"]
        return [json.dumps(item["output"]) for item in items if "output" in item]

    @contextmanager
    def serving(self, codex, home, folder):
        """Logs in, and yields the program to give as CODEX."""
        log_in(home)
        with serving(self, lambda: self.quota, codex, folder) as program:
            yield program


def work_with_both(night, cli, claude_script, codex, backend, status=0):
    """Runs the night to its end with both real CLIs, and returns Claude's model."""
    with backend.serving(codex, night.home, night.armed.root / "backend") as program:
        night.env["CODEX"] = program
        model = real_cli.work(night, cli, claude_script, status)
    assert not any(backend.script.values()), night.output()
    return model
