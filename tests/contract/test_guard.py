"""The guard in front of the real CLI. Every credential is a dummy."""

import json
import sys
import time

import pytest

from awaysim.api.isolation import CLI_ENV
from awaysim.api.replies import Error, Message, quota_headers, text, tool
from awaysim.api.server import serving
from awaysim.real.armed import write_files
from support.real_processes import is_alive

pytestmark = pytest.mark.contract

OK = Message([text("OK")])
STREAM = ("--output-format", "stream-json", "--verbose")
PAID = {
    "key": {".env": "export ANTHROPIC_API_KEY=paid"},
    "token": {".env": "export ANTHROPIC_AUTH_TOKEN=paid"},
    "provider": {".env": "export CLAUDE_CODE_USE_BEDROCK=1"},
    "user's settings": {".claude/settings.json": '{"env": {"ANTHROPIC_AUTH_TOKEN": "paid"}}'},
    "header": {".env": "export ANTHROPIC_CUSTOM_HEADERS='x-api-key: paid'"},
    "header in settings": {
        ".claude/settings.json": '{"env": {"ANTHROPIC_CUSTOM_HEADERS": "Authorization: paid"}}'
    },
    "project's helper": {"app/.claude/settings.json": '{"apiKeyHelper": "echo paid"}'},
}
STORED_LOGIN = {
    "claudeAiOauth": {
        "accessToken": "stored",
        "expiresAt": 4_000_000_000_000,
        "scopes": ["user:inference"],
        "subscriptionType": "max",
    }
}
# It answers the CLI's first request, and starts a process that outlives them both.
SERVER = """
import json, os, subprocess, sys
helper = subprocess.Popen(["sleep", "120"], start_new_session=True)
open(os.path.expanduser("~/pids"), "w").write(f"{os.getpid()} {helper.pid}")
asked = json.loads(input())
about = {"capabilities": {}, "serverInfo": {"name": "idle", "version": "1"}}
about["protocolVersion"] = asked["params"]["protocolVersion"]
print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": about}), flush=True)
helper.wait()
"""


@pytest.fixture
def job(rig, cli):
    """Runs a job that sources `.env`. Returns how it ended and the credentials that the API saw."""

    def run(*arguments, files=None, replies=(OK,), **env):
        seen = []

        def respond(request):
            seen.append(request.credential)
            return replies[min(len(seen), len(replies)) - 1]

        write_files(str(rig.home), {".env": "", "app/README": "", **(files or {})})
        script = rig.script("job", '. ~/.env\nclaude -p "List the jars" "$@"')
        with serving(respond) as url:
            rig.env = {**CLI_ENV, "CLAUDE_REAL_BIN": cli, "ANTHROPIC_BASE_URL": url, **env}
            return rig.run("--job", "a", "--", script, *arguments, cwd=rig.home / "app"), set(seen)

    return run


@pytest.mark.parametrize("way", PAID)
def test_a_job_runs_on_the_subscription(rig, job, way):
    ended, credentials = job(*STREAM, files=PAID[way])
    assert (ended.returncode, credentials) == (0, {"Bearer dummy"}) and "withheld" in ended.stderr
    [call] = rig.jobs.calls("a")
    assert call.payer == "the subscription" and call.cost_usd > 0


def test_a_stored_login_counts_and_the_callers_settings_hold(job):
    files = {".claude/.credentials.json": json.dumps(STORED_LOGIN), **PAID["project's helper"]}
    files["app/own.json"] = '{"model": "haiku"}'
    options = ("--settings", "own.json", *STREAM)
    ended, credentials = job(*options, files=files, CLAUDE_CODE_OAUTH_TOKEN="")
    assert credentials == {"Bearer stored"} and '"model":"claude-haiku' in ended.stdout


@pytest.mark.parametrize("env", [{"CLAUDE_GUARD_BILLING": "api"}, {"CLAUDE_CODE_OAUTH_TOKEN": ""}])
def test_a_key_pays_if_it_is_asked_for_or_the_only_login(rig, job, env):
    ended, credentials = job(files=PAID["key"], **env)
    assert (ended.stdout, credentials) == ("OK\n", {"paid"}) and "withheld" not in ended.stderr
    assert [call.payer for call in rig.jobs.calls("a")] == ["ANTHROPIC_API_KEY"]


def test_an_mcp_server_and_what_it_started_end_with_the_call(rig, job):
    servers = {"mcpServers": {"idle": {"command": sys.executable, "args": ["-c", SERVER]}}}
    assert job("--mcp-config", json.dumps(servers))[0].stdout == "OK\n"
    assert [is_alive(int(pid)) for pid in (rig.home / "pids").read_text().split()] == [False] * 2


def test_a_call_that_waits_for_a_background_command_is_ended_20_s_after_its_result(job):
    waits = Message([tool("Bash", command="sleep 300", run_in_background=True)])
    began = time.monotonic()
    ended, _ = job(*STREAM, "--allowedTools", "Bash", replies=(waits, OK))
    results = [line for line in ended.stdout.splitlines() if '"type":"result"' in line]
    assert (ended.returncode, json.loads(results[-1])["result"]) == (0, "OK")
    assert 20 < time.monotonic() - began < 40


def test_a_model_on_credits_is_held_alone(rig, job):
    reset = int(time.time()) + 3600
    headers = quota_headers({"five_hour": (0.4, reset), "seven_day": (0.1, reset)}, on_overage=True)
    job(*STREAM, "--model", "fable", replies=(OK._replace(headers=headers),))
    assert [(hold["kind"], hold["scope"]) for hold in rig.state()["holds"]] == [
        ("overage", "fable")
    ]
    assert job("--model", "sonnet")[0].stdout == "OK\n"


@pytest.mark.parametrize(
    ("said", "advice"),
    [
        ("We've updated our Consumer Terms. You'll need to accept them.", "Accept the terms"),
        ("Claude Code 2.1.0 does not support this model.", "claude update"),
    ],
)
def test_a_refusal_is_notified_with_its_own_remedy(rig, job, said, advice):
    job(replies=(Error(400, "invalid_request_error", said),))
    assert [advice in message.body for message in rig.outbox.messages().values()] == [True]
