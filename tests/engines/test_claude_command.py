"""The arguments and environment of a launch. tests/contract shows how the CLI reads them."""

import json
import subprocess
from types import SimpleNamespace

import pytest

from awayrun.config.reach import Reach
from awayrun.engines.claude.engine import ClaudeEngine
from awayrun.engines.claude.permissions import (
    READ_ONLY_GIT,
    allowlist_settings,
    needs_script,
    safe_for_claude,
    sandbox_lines,
)
from awayrun.engines.protocol import RunSpec
from awayrun.engines.registry import shell_environment
from awayrun.ports import Sandbox
from awayrun.system.files import SystemFiles
from awaysim.real.armed import write_files
from support.real_processes import posix_only
from support.records import row, settings

NO_FILES = SimpleNamespace(read=lambda *_: None, names=lambda _: [], matching=lambda *_: [])
NO_PROGRAMS = SimpleNamespace(find=lambda name: None, environment={})


def command(night=None, role="work", permissions="bypass", **spec):
    engine = ClaudeEngine(night or settings(), NO_FILES, NO_PROGRAMS, "/shop")
    return engine.command(RunSpec(role, cwd="/lane", permissions=permissions, **spec))


def between(argv, first, last=None):
    return argv[argv.index(first) : argv.index(last) if last else None]


@pytest.mark.parametrize(
    ("permissions", "agent", "may_edit", "words"),
    [
        ("bypass", "", True, "bypassPermissions"),
        ("sandbox", "stream-worker", True, "acceptEdits"),
        ("allowlist", "researcher", True, "acceptEdits --allowedTools WebSearch WebFetch"),
        ("sandbox", "", False, "acceptEdits --disallowedTools Edit Write NotebookEdit"),
    ],
)
def test_an_agent_gets_only_the_tools_of_its_kind(permissions, agent, may_edit, words):
    role = "work" if may_edit else "review"
    argv = command(role=role, permissions=permissions, kind=row(agent=agent).kind).argv
    assert between(argv, "--permission-mode")[1:] == words.split()


def tools(argv):
    return between(argv, "--tools")[1].split(",")


@pytest.mark.parametrize(
    ("subagents", "agent", "extra"),
    [(False, "", set()), (True, "", {"Task"}), (False, "project", {"Task", "Skill"})],
)
def test_subagents_are_for_waves_unless_they_are_turned_on(subagents, agent, extra):
    argv = command(settings(subagents=subagents), kind=row(agent=agent).kind).argv
    assert {"Task", "Skill"} & set(tools(argv)) == extra


@pytest.mark.parametrize(
    ("path", "text", "is_offered"),
    [
        ("home/.claude/skills/a/SKILL.md", "", True),
        ("home/.claude/commands/a.md", "", True),
        ("shop/.claude/skills/a/SKILL.md", "", True),
        ("night/.claude/skills/a/SKILL.md", "", True),
        ("night/packages/web/.claude/skills/a/SKILL.md", "", True),
        ("kit/skills/a/SKILL.md", "", True),
        ("kit/SKILL.md", "", True),
        ("kit/.claude-plugin/plugin.json", '{"skills": "./more"}', True),
        ("home/.claude/settings.json", "{broken", True),
        ("kit/.claude-plugin/plugin.json", '{"name": "kit"}', False),
        ("home/.claude/skills/.DS_Store", "", False),
        ("shop/.claude/agents/a.md", "", False),
    ],
)
def test_the_skill_tool_is_offered_all_night_if_there_may_be_a_skill(
    tmp_path, path, text, is_offered
):
    root = tmp_path.as_posix()
    installed = {"plugins": {"kit@shop": [{"installPath": f"{root}/kit"}]}}
    files = {
        "home/.claude/settings.json": json.dumps({"enabledPlugins": {"kit@shop": True}}),
        "home/.claude/plugins/installed_plugins.json": json.dumps(installed),
    }
    write_files(root, files | {path: text})
    home = dict.fromkeys(("HOME", "USERPROFILE"), f"{root}/home")
    night = settings(exported=home)._replace(worktree=f"{root}/night")
    engine = ClaudeEngine(night, SystemFiles(), NO_PROGRAMS, f"{root}/shop")
    spec = RunSpec("work", permissions="allowlist")
    first = tools(engine.command(spec).argv)
    assert ("Skill" in first) == is_offered
    write_files(root, {"night/.claude/skills/later/SKILL.md": ""})
    assert tools(engine.command(spec).argv) == first


def test_groups_and_globs_cannot_be_allowed_by_a_rule():
    lines = ["pytest -q X", "(make)", "{ make; }", "ls *.py"]
    assert list(filter(needs_script, lines)) == lines[1:]


def test_a_launch_always_has_a_turn_limit_and_a_budget_above_zero():
    def limits(model, turns, usd):
        argv = command(model=model, turns=turns, budget_usd=usd).argv
        return between(argv, "--max-turns", "--settings")

    assert limits("", 9, 0) == ["--max-turns", "9", "--max-budget-usd", "0.0001"]
    assert limits("opus", 9, 2.5)[3:] == ["2.5", "--model", "opus"]


@pytest.mark.parametrize(("billing", "key"), [("subscription", None), ("api", "sk-dummy")])
def test_an_api_key_reaches_claude_only_under_api_billing(billing, key):
    night = settings(billing=billing, exported={"ANTHROPIC_API_KEY": "sk-dummy", "CI": "1"})
    given = command(night).env
    assert (given["ANTHROPIC_API_KEY"], given["CI"]) == (key, "1")
    assert (given["CLAUDE_GUARD_SUPERVISED"], given["DISABLE_AUTOUPDATER"]) == ("1", "1")


@pytest.mark.parametrize(("platform", "has_settings"), [("linux", True), ("win32", False)])
def test_a_probe_is_one_turn_without_tools_or_retries(monkeypatch, platform, has_settings):
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", platform)
        words = command(role="probe", model="opus").argv
    assert words[-8:] == [
        *("--max-turns", "1", "--tools", "", "--strict-mcp-config", "--no-session-persistence"),
        *("--model", "opus"),
    ]
    assert "--model" not in command(role="probe").argv
    assert ("--settings" in words) == has_settings
    if has_settings:
        given = json.loads(words[words.index("--settings") + 1])
        assert given["env"]["CLAUDE_CODE_MAX_RETRIES"] == "0"


@pytest.mark.parametrize(
    ("check", "rules"),
    [
        ("a 2>&1 | b > out", ["Bash(a 2>&1 | b > out)", "Bash(a)", "Bash(b)"]),
        ("grep 'a|rm x|(b)' f", [r"Bash(grep 'a|rm x|\(b\)' f)"]),
        ("make && python *.py", ["Bash(make)"]),
    ],
)
def test_rules_allow_no_more_than_the_check(check, rules):
    allowed = allowlist_settings([check])["permissions"]["allow"]
    assert [rule for rule in allowed if rule.startswith("Bash")] == [*READ_ONLY_GIT, *rules]


def test_claude_itself_finds_no_program_or_module_in_the_lane():
    lane = {"PATH": "/lane/bin", "PYTHONPATH": "/lane", "PYTHONHOME": None, "VIRTUAL_ENV": "/lane"}
    lane["npm_config_cache"] = "/run/caches/npm"
    assert safe_for_claude(lane, "/run/caches") == {
        "PYTHONHOME": None,
        "VIRTUAL_ENV": "/lane",
    }


@posix_only
def test_a_command_outside_the_clis_sandbox_is_not_run():
    script = "\n".join([*sandbox_lines(Reach((), ()), None), "exit 0"])
    assert subprocess.run(["/bin/sh", "-c", script], env={}).returncode == 126
    assert subprocess.run(["/bin/sh", "-c", script], env={"SANDBOX_RUNTIME": "1"}).returncode == 0


def test_under_the_sandbox_claude_finds_no_program_by_a_relative_path():
    night = settings(exported={"PATH": ".:node_modules/.bin::/usr/bin"})
    assert command(night, permissions="sandbox").env["PATH"] == "/usr/bin"


def test_long_settings_go_into_a_file():
    sandbox = Sandbox(readable=tuple(f"/folder/{number}" for number in range(10_000)))
    given = command(permissions="sandbox", sandbox=sandbox, file_prefix="/run/")
    assert json.loads(given.files[between(given.argv, "--settings")[1]])["sandbox"]["enabled"]


@pytest.mark.parametrize("billing", ["subscription", "api"])
@pytest.mark.parametrize(
    ("role", "permissions"),
    [("probe", None), ("closeout", None), ("work", "bypass"), ("work", "sandbox")],
)
def test_no_run_gets_a_key_from_the_custom_headers(tmp_path, role, permissions, billing):
    name, headers = "ANTHROPIC_CUSTOM_HEADERS", "Authorization: Bearer decoy\r\nX-Team: shop"
    write_files(str(tmp_path), {".claude/settings.json": json.dumps({"env": {name: headers}})})
    night = settings(billing=billing, exported={name: headers})
    processes = SimpleNamespace(find=lambda _: None, environment={"HOME": str(tmp_path)})
    variables = shell_environment(night, {})
    spec = RunSpec(role, permissions=permissions, variables=variables, file_prefix="/run/")
    run = ClaudeEngine(night, SystemFiles(), processes, "/shop").command(spec)
    assert "X-Team" not in " ".join(run.argv)
    if billing == "api":
        assert run.env[name] == variables[name] == headers
        return
    assert run.env[name] == "X-Team: shop" and variables[name] is None
    if permissions != "sandbox":  # A sandboxed run does not load the user's settings.
        assert json.loads(run.files["/run/settings.json"])["env"][name] == "X-Team: shop"


def test_a_broken_settings_file_does_not_hide_a_key_header_in_another(tmp_path):
    name = "ANTHROPIC_CUSTOM_HEADERS"
    users = json.dumps({"env": {name: "x-api-key: decoy\nX-Team: a"}})
    write_files(str(tmp_path), {".claude/settings.json": users, "shop/.claude/settings.json": "{"})
    processes = SimpleNamespace(find=lambda _: None, environment={"HOME": str(tmp_path)})
    engine = ClaudeEngine(settings(), SystemFiles(), processes, f"{tmp_path}/shop")
    run = engine.command(RunSpec("probe", file_prefix="/run/"))
    assert json.loads(run.files["/run/settings.json"])["env"][name] == "X-Team: a"


def test_the_users_settings_still_override_inherited_headers_in_the_sandbox(tmp_path):
    name = "ANTHROPIC_CUSTOM_HEADERS"
    write_files(str(tmp_path), {".claude/settings.json": json.dumps({"env": {name: "X-Team: a"}})})
    inherited = {"HOME": str(tmp_path), name: "x-api-key: decoy"}
    processes = SimpleNamespace(find=lambda _: None, environment=inherited)
    engine = ClaudeEngine(settings(), SystemFiles(), processes, "/shop")
    assert engine.command(RunSpec("work", permissions="sandbox")).env[name] == "X-Team: a"
