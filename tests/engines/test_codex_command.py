"""The arguments and environment of a launch. tests/contract shows how the CLI reads them."""

import json
import stat
import subprocess
import sys
import tomllib
from itertools import pairwise

import pytest

from awayrun.config.reach import Reach
from awayrun.engines import answers
from awayrun.engines.codex.guarded import guarded
from awayrun.engines.protocol import RunSpec
from awayrun.engines.registry import engines_for, is_litter, owner_of
from awayrun.errors import OperatorError
from awayrun.ports import Sandbox
from awayrun.system.engine_trial import engine_problem
from awayrun.system.files import SystemFiles
from awayrun.system.processes.port import SystemProcesses
from awaysim.claude.script import Launch
from awaysim.codex.script import read_launch
from awaysim.real.armed import write_files
from support.codex import RECORDINGS
from support.programs import shell_program
from support.real_processes import posix_only
from support.records import settings

pytestmark = posix_only


def engines(**changes):
    night = settings(**{"engines": ("codex",), **changes})
    return engines_for(night, SystemFiles(), SystemProcesses(), "/shop")


def command(role="work", permissions="sandbox", night=None, **spec):
    engine = engines(**night or {})["codex"]
    return engine.command(RunSpec(role, cwd="/lane", permissions=permissions, **spec))


def config(invocation):
    return tomllib.loads("\n".join(b for a, b in pairwise(invocation.argv) if a == "-c"))


def test_engines_come_by_account_in_order_of_preference():
    both = engines(engines=("codex", "claude"))
    assert [(key, each.name) for key, each in both.items()] == [("codex", "codex"), ("", "claude")]
    models = ("opus", "gpt-6.2-sol", "custom")
    assert list(map(owner_of, models)) == ["claude", "codex", ""]


def test_the_registry_loads_only_the_top_of_the_codex_package():
    code = "import sys, awayrun.engines.registry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in loaded if ".codex." in name] == ["awayrun.engines.codex.engine"]


@pytest.mark.parametrize("name", ["WORK", "DISCOVER", "REVIEW", "CLOSEOUT"])
def test_each_schema_has_a_strict_form(name):
    nodes = [answers.strict(getattr(answers, f"{name}_SCHEMA"))]
    for node in nodes:
        assert node["type"]
        if "object" in node["type"]:
            assert node["required"] == list(node["properties"])
            assert node["additionalProperties"] is False
            nodes += node["properties"].values()
        nodes += [node["items"]] if "array" in node["type"] else []


@pytest.mark.parametrize("role", ["work", "review", "closeout", "probe"])
@pytest.mark.parametrize("permissions", ["sandbox", "bypass"])
def test_no_run_takes_a_key_or_the_users_configuration(role, permissions):
    exported = {"CODEX_API_KEY": "decoy", "DB_PASS": "decoy"}
    run = command(role, permissions, {"exported": exported}, variables=exported)
    assert (run.env["CODEX_API_KEY"], run.env["DB_PASS"]) == (None, "decoy")
    assert {"--ignore-user-config", "--ignore-rules"} <= set(run.argv)
    line = " ".join(run.argv[1:])
    assert not [word for word in ("decoy", "forced_login", " --sandbox") if word in line]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"permissions": "allowlist"}, "list of commands"), ({"in_lane": False}, "only on rows")],
)
def test_what_cannot_be_made_safe_is_refused(fields, cause):
    with pytest.raises(OperatorError, match=cause):
        command(**fields)


def test_the_profile_lists_what_is_readable_and_opens_no_hidden_folder_through_a_link():
    sandbox = Sandbox(
        ('/home/me/la"ne\x7f\U0001f600',),
        Reach((5432,), ("*.a.test", "b.test:8443", "localhost")),
        ("/home", "/home/me", "/opt/shop", "/opt/shop/inner"),
        ("/home/me/tool",),
        links={"/home/alias": "me", "/home/me/current": "../alias/tool"},
    )
    profile = config(command(sandbox=sandbox))["permissions"]["awayrun"]
    rules = profile["filesystem"]
    assert {path: rules[path] for path in rules if path.startswith(("/home", "/opt/"))} == {
        **{f"/home/{user}/tool": "read" for user in ("me", "alias")},
        **{f'/home/{user}/la"ne\x7f\U0001f600': "write" for user in ("me", "alias")},
        "/home/me/current": "read",
        "/opt/shop": "deny",
    }
    assert profile["network"]["domains"] == {"*.a.test": "allow"}


def test_nothing_that_loads_a_lanes_code_reaches_the_programs_outside_the_sandbox(monkeypatch):
    monkeypatch.setenv("PATH", ".:/usr/bin::bin")
    run = command(variables={"PATH": "/lane/bin:/usr/bin", "LD_PRELOAD": "/lane/a.so"})
    given = config(run)["shell_environment_policy"]["set"]
    assert (run.env["PATH"], given["PATH"]) == ("/usr/bin", "/lane/bin:/usr/bin")
    assert "LD_PRELOAD" not in {**run.env, **given}


@pytest.mark.parametrize(
    ("rule", "access"),
    [
        ("Read(.env)", {".env": "deny", "app/.env": "deny"}),
        ("Read(//**/*.pem)", {"app/keys/a.pem": "deny"}),
        ("Read(keys/**)", {"app/keys": "deny"}),
        ("Edit(/LANE/app/**)", {"app": "read"}),
        ("Edit(./app/k**/)", {"app/keys": "read"}),
        ("Read(~/.env)", {}),
        ("Read(link)", {}),
        ("Bash(.env)", {}),
    ],
)
def test_deny_rules_name_files_of_the_lane(home, rule, access):
    write_files(str(home), dict.fromkeys((".env", "app/.env", "app/keys/a.pem"), "a"))
    (home / "link").symlink_to(".env")
    (home / ".mcp.json").symlink_to("nowhere")
    found = guarded(SystemFiles(), str(home), [rule.replace("LANE", str(home))])
    assert found == {f"{home}/{path}": how for path, how in {".claude": "read", **access}.items()}


def test_only_an_empty_placeholder_is_litter():
    mode = stat.S_IFREG | 0o644
    cases = ((".mcp.json", 0), (".mcp.json", 2), (".gitkeep", 0))
    assert [is_litter(path, mode, size) for path, size in cases] == [True, False, False]


def test_the_users_model_is_kept_and_the_rest_is_named(home):
    text = 'model = "gpt-5.5"\nmodel_reasoning_effort = "high"\nnotify = ["a"]\n'
    write_files(str(home), {".codex/config.toml": f"\ufeff{text}"})
    given = config(command(effort="low"))
    assert (given["model"], given["model_reasoning_effort"]) == ("gpt-5.5", "low")
    assert engines(allow_port=(5432,))["codex"].left_out() == [
        "codex runs without the notify of its config.toml",
        "codex's own commands cannot reach port 5432; checks can",
    ]
    write_files(str(home), {".codex/config.toml": f'{text}model_provider = "mine"\n'})
    assert "model" not in config(command())
    write_files(str(home), {".codex/config.toml": "a = 1\nmodel =\n"})
    with pytest.raises(OperatorError, match="line 2"):
        engines()["codex"].sandbox_needs()


def test_the_simulator_reads_our_command_line():
    run = command(model="gpt-5.5", session="abc", resumed=True)
    about = {"AWAY_ROLE": "work", "AWAY_ROW": "Q-01", "AWAY_TAG": "iter-001", **run.env}
    wanted = Launch("work", "Q-01", "iter-001", "abc", True, "gpt-5.5", wants_answer=True)
    assert read_launch(run.argv, about) == wanted._replace(account="codex")
    assert read_launch(command("probe").argv, {}) == Launch(
        "probe", persists=False, account="codex"
    )


@pytest.mark.parametrize(
    ("said", "logged_in", "pays"),
    [
        (RECORDINGS["login-status"]["stderr"], True, False),
        (RECORDINGS["login-status-none"]["stderr"], False, False),
        ("API key configured - sk-decoy", True, True),
        ("Logged in using an API key - sk-decoy", True, True),
    ],
)
def test_the_login_is_read_without_its_key(said, logged_in, pays):
    def ask(argv, env):
        return 0, (said if "status" in argv else "codex-cli 0.177.4").encode()

    login = engines()["codex"].login(ask)
    assert (login.logged_in, bool(login.api_key_source)) == (logged_in, pays)
    assert login.version == "0.177.4" and "decoy" not in repr(login)


def test_the_app_server_keeps_its_input_until_it_has_answered(home):
    (home / "answer").write_text(RECORDINGS["app-server-rate-limits"]["stdout"])
    # Like the real one, this gives up once its input ends.
    script = "(sleep 0.1; cat answer) & cat >asked; kill $! 2>/dev/null"
    engine = engines(codex=str(shell_program(home / "codex", script)))["codex"]
    facts = engine.readings(SystemProcesses().ask)
    assert facts.windows == {"five_hour": (0.42, 1798923600), "seven_day": (0.17, 1799258400)}
    asked = (home / "asked").read_text().splitlines()
    assert json.loads(asked[-1])["method"] == "account/rateLimits/read"
    assert not engine.readings(lambda *_: (1, b"offline")).windows


def test_a_sandbox_that_cannot_start_is_found_without_a_model(home):
    script = '[ "$1" = exec ] && echo no rollout found || echo "bwrap: No permissions" >&2'
    engine = engines(codex=str(shell_program(home / "codex", script)))["codex"]
    assert "does not hold here (bwrap: No permissions); " in engine_problem(engine, "sandbox")
    assert not engine_problem(engine, "bypass")
