"""Who pays for a guarded call. Every credential is a dummy."""

import json

import pytest

from awayrun.engines.claude.invocation import METERED_VARIABLES
from awayrun.outcomes import Outcome, RunFacts
from support.guarding import NOON
from support.real_processes import posix_only
from support.records import having

KEY = {"ANTHROPIC_API_KEY": "decoy"}
CLAUDE = """
    import json
    words = sys.argv[1:]
    if "--version" in words: sys.exit(say("2.1.358") and 0)
    if "auth" in words: sys.exit(say({status!r}) and 0)
    given = words[-1] if "--settings" in words else "{{}}"
    settings = json.loads(given if given[0] == "{{" else open(given).read())
    say(json.dumps({{"env": dict(os.environ), "settings": settings}}))
"""
SUBSCRIBED = '{"loggedIn": true, "authMethod": "claude.ai"}'


def call(rig, *arguments, status=SUBSCRIBED, env=KEY, **options):
    rig.claude(CLAUDE.format(status=status))
    ended = rig.run("-p", *arguments, env=env, **options)
    return json.loads(ended.stdout), ended.stderr


def write(path, settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings), "utf-8-sig")


def test_every_paid_login_is_withheld_and_named_but_not_shown(rig):
    seen, stderr = call(rig, env=dict.fromkeys(METERED_VARIABLES, "decoy"))
    assert not seen["env"].keys() & METERED_VARIABLES and rig.calls()[-1] == "-p"
    assert all(word in stderr for word in ("withheld", "BILLING=api", *METERED_VARIABLES))
    assert "decoy" not in stderr


@pytest.mark.parametrize(
    ("status", "env", "options"),
    [
        ('{"loggedIn": false}', {}, []),
        ('{"loggedIn": true, "apiKeySource": "/login managed key"}', {}, []),
        ("", {}, []),
        (SUBSCRIBED, {"CLAUDE_GUARD_BILLING": "api"}, []),
        (SUBSCRIBED, {}, ["--bare"]),
        (SUBSCRIBED, {"ANTHROPIC_BASE_URL": "https://models.example"}, []),
    ],
)
def test_a_key_is_used_if_it_is_asked_for_or_the_only_login(rig, status, env, options):
    seen, stderr = call(rig, *options, status=status, env=KEY | env)
    assert (seen["env"]["ANTHROPIC_API_KEY"], stderr) == ("decoy", "")


@pytest.mark.parametrize(
    ("status", "env"),
    [
        ("", {"CLAUDE_CODE_OAUTH_TOKEN": "decoy"}),
        (SUBSCRIBED, {"CLAUDE_GUARD_BILLING": "apu"}),
        (
            SUBSCRIBED,
            {"ANTHROPIC_BASE_URL": "https://proxy.example", "ANTHROPIC_API_KEY": "sk-ant-decoy"},
        ),
    ],
)
def test_an_old_cli_a_typo_or_a_proxy_does_not_let_the_key_pay(rig, status, env):
    assert "ANTHROPIC_API_KEY" not in call(rig, status=status, env=KEY | env)[0]["env"]


def test_a_call_with_no_key_asks_claude_nothing(rig):
    write(rig.home / ".claude/settings.json", {"env": {"ANTHROPIC_API_KEY": ""}})
    assert (call(rig, env={})[1], rig.calls()) == ("", ["-p"])


@pytest.mark.parametrize("place", [".claude/settings.json", "app/.claude/settings.local.json"])
def test_a_paid_login_in_claudes_settings_is_undone(rig, place):
    write(rig.home / place, {"apiKeyHelper": "echo decoy"})
    for name in (".git", "src"):
        (rig.home / "app" / name).mkdir(parents=True)
    seen, stderr = call(rig, env={}, cwd=rig.home / "app/src")
    assert seen["settings"]["apiKeyHelper"] == "" and "apiKeyHelper" in stderr


def test_the_callers_own_settings_hold_and_stay_off_the_command_line(rig):
    write(own := rig.home / "own/settings.json", {"model": "opus", "env": KEY | {"A": "private"}})
    settings = call(rig, "--settings", str(own), env={})[0]["settings"]
    assert (settings["model"], settings["env"]["A"]) == ("opus", "private")
    assert settings["env"]["ANTHROPIC_API_KEY"] == ""
    assert "private" not in str(rig.calls()) and list(own.parent.iterdir()) == [own]


@posix_only
def test_a_job_that_sources_a_key_keeps_it_but_runs_claude_on_the_subscription(rig):
    rig.claude(CLAUDE.format(status=SUBSCRIBED))
    (rig.home / ".env").write_text("export ANTHROPIC_API_KEY=decoy\n")
    job = rig.script("job", '. ./.env\nclaude -p "List" >seen\necho "$ANTHROPIC_API_KEY"')
    assert rig.run("--job", "a", "--", job).stdout == "decoy\n"
    assert "ANTHROPIC_API_KEY" not in (rig.home / "seen").read_text()
    assert [each.payer for each in rig.jobs.calls("a")] == ["the subscription"]


def test_a_job_with_a_key_probes_a_limit_on_the_subscription(rig):
    rig.answer("You've hit your limit", 1)
    rig.run("-p", now=NOON)
    rig.claude(f"""
        if "-p" not in sys.argv: sys.exit(say({SUBSCRIBED!r}) and 0)
        sys.exit("ANTHROPIC_API_KEY" in os.environ)
    """)
    rig.run("--job", "a", "--", "claude", "-p", now=NOON + 600, env=KEY)
    assert not rig.status(now=NOON + 600)["is_open"]


@pytest.mark.parametrize(("may_bill", "action"), [(False, "skip"), (True, "go")])
def test_a_job_served_on_paid_overage_stops_the_next(world, may_bill, action):
    facts = having(RunFacts(), using_overage=True, overage_ends_at=NOON + 600)
    world.guard(in_job=True, may_bill=may_bill).report_call(Outcome("ok"), facts, 0)
    assert world.guard().ask().action == action


@pytest.mark.parametrize("place", ["environment", "settings"])
def test_of_the_custom_headers_only_a_key_is_withheld(rig, place):
    env = {"ANTHROPIC_CUSTOM_HEADERS": "X-Team: shop\n X-API-Key : decoy\nX-Proxy-Api-Key: own"}
    if place == "settings":
        write(rig.home / ".claude/settings.json", {"env": env})
    seen, stderr = call(rig, env=env if place == "environment" else {})
    given = seen["env"] if place == "environment" else seen["settings"]["env"]
    assert given["ANTHROPIC_CUSTOM_HEADERS"] == "X-Team: shop\nX-Proxy-Api-Key: own"
    assert "withheld a key in ANTHROPIC_CUSTOM_HEADERS" in stderr and "own" not in rig.calls()[-1]
