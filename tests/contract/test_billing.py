"""Who pays for a run of the real CLI, and what it costs. Every credential is a dummy."""

import json
import subprocess

import pytest

from awayrun.engines.claude.events import message_usd
from awayrun.project.plan import Detected
from awaysim.api.isolation import CLI_ENV
from awaysim.api.replies import Message, text
from awaysim.api.server import serving
from awaysim.real.armed import write_files
from support.real_cli import bash, work

pytestmark = pytest.mark.contract

FINISH = bash("echo done > Q-01.txt")
PAID_SETTINGS = {
    "provider": {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}},
    "key": {"env": {"ANTHROPIC_API_KEY": "paid"}},
    "token": {"env": {"ANTHROPIC_AUTH_TOKEN": "paid"}},
    "helper": {"apiKeyHelper": "echo paid"},
}


def on_aws(url):
    names = {"CLAUDE_CODE_USE_ANTHROPIC_AWS": "1", "ANTHROPIC_AWS_API_KEY": "paid"}
    return names | {
        "ANTHROPIC_AWS_WORKSPACE_ID": "w",
        "AWS_REGION": "us-east-1",
        "ANTHROPIC_AWS_BASE_URL": url,
    }


def recording(seen):
    return serving(lambda request: seen.append(request) or Message([text("OK")]))


def test_a_provider_in_the_environment_is_not_used(arm, cli):
    night, billed = arm(1), []
    with recording(billed) as url:
        night.env |= on_aws(url)
        work(night, cli, {"Q-01": [FINISH]})
    assert night.rows() == [("done", 1)] and not billed


@pytest.mark.parametrize("permissions", ["sandbox", "allowlist"])
@pytest.mark.parametrize("way", PAID_SETTINGS)
def test_a_paid_login_in_the_users_settings_is_not_used(arm, cli, way, permissions):
    night = arm(1, PERMISSIONS=permissions)
    write_files(str(night.home), {".claude/settings.json": json.dumps(PAID_SETTINGS[way])})
    model = work(night, cli, {"Q-01": [FINISH]})
    assert {request.credential for request in model.requests} == {"Bearer dummy"}


@pytest.mark.parametrize(
    ("header", "place", "permissions"),
    [
        ("x-api-key: paid", "environment", "sandbox"),
        ("Authorization: Bearer paid", "environment", "allowlist"),
        ("Authorization: Bearer paid", "settings", "sandbox"),
        ("X-Api-Key: paid", "settings", "allowlist"),
    ],
)
def test_a_key_among_custom_headers_is_not_used(arm, cli, header, place, permissions):
    night = arm(1, PERMISSIONS=permissions)
    env = {"ANTHROPIC_CUSTOM_HEADERS": f"{header}\nX-Team: shop"}
    if place == "settings":
        write_files(str(night.home), {".claude/settings.json": json.dumps({"env": env})})
    else:
        night.env |= env
    requests = work(night, cli, {"Q-01": [FINISH]}).requests
    sent = {(request.credential, request.headers.get("x-team")) for request in requests}
    assert sent == {("Bearer dummy", "shop")} and night.rows() == [("done", 1)]


@pytest.mark.parametrize("way", ["provider", "key", "helper"])
def test_arming_refuses_a_paid_login(operator, cli, way):
    write_files(str(operator.home), {".claude/settings.json": json.dumps(PAID_SETTINGS[way])})
    operator.write_queue("write a.txt")
    assert "would bill" in operator.arm(status=1, CLAUDE=cli, **CLI_ENV)


@pytest.mark.parametrize("was_asked_at_arming", [True, False])
def test_a_provider_that_cannot_be_withheld_ends_the_night(arm, cli, was_asked_at_arming):
    night, billed = arm(2), []
    if was_asked_at_arming:
        (night.scratch / "detected.json").write_bytes(Detected(claude_version="2").to_bytes())
    with recording(billed) as url:
        variables = " ".join(f"{name}={value}" for name, value in on_aws(url).items())
        work(night, str(night.program("wrapped", f'{variables} exec {cli} "$@"')), {}, status=1)
    assert len(night.events("launched")) == 1 and "provider" in night.report()
    assert not (was_asked_at_arming and (billed or night.events("spawned")))


@pytest.mark.parametrize(
    "model",
    [
        "opus",
        "sonnet",
        "haiku",
        "fable",
        "claude-opus-4-8",
        "claude-opus-5",
        "claude-sonnet-5",
        "claude-fable-5",
    ],
)
def test_the_price_table_is_the_clis(cli, home, model):
    with serving(lambda _: Message([text("")], (10_000, 100))) as url:
        env = {**CLI_ENV, "HOME": str(home), "ANTHROPIC_BASE_URL": url}
        argv = [cli, "-p", "--output-format", "json", "--model", model, "--tools", ""]
        done = subprocess.run(argv, input=b"Hello", capture_output=True, env=env)
    ((name, used),) = json.loads(done.stdout)["modelUsage"].items()
    usage = {"input_tokens": used["inputTokens"], "output_tokens": used["outputTokens"]}
    assert message_usd(name, usage, 0) == pytest.approx(used["costUSD"])
