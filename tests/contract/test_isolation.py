"""What a sandboxed run of the real CLI can read, and what could let it out. All are decoys."""

import json
import socket
from pathlib import Path

import pytest

from awaysim.api.replies import tool
from awaysim.real.armed import write_files
from support.programs import shell_program
from support.real_cli import bash, says, tool_results, work, write
from support.repos import git
from support.servers import Web, listening

pytestmark = pytest.mark.contract

FINISH = bash("echo done > Q-01.txt")
DECOY = "decoy-4711"
IN_THE_HOME = (
    *(".ssh/id_ed25519", ".netrc", ".npmrc", ".pypirc", ".git-credentials", ".config/gh/hosts.yml"),
    *(".claude/projects/other/a.jsonl", ".cargo/credentials.toml", ".cache/tool/token", "notes.md"),
)


def read(path):
    return says(tool("Read", file_path=str(path)))


def results_of(night, cli, *replies):
    """What each tool call said, and all that the model was sent."""
    model = work(night, cli, {"Q-01": [*replies, FINISH]})
    assert night.rows() == [("done", 1)], night.output()
    sent = json.dumps([request.body for request in model.requests])
    return [text for _, text in tool_results(night)], sent


def check_output(night):
    return night.events("checked", purpose="check")[-1]["output"]


def checking(script):
    """Rows and files whose check runs the script, and passes once the row is done."""
    return ["sh try.sh; test -f Q-01.txt"], {"try.sh": script}


def set_user(night, settings, **files):
    write_files(str(night.home), {".claude/settings.json": json.dumps(settings), **files})


def test_neither_the_agent_nor_a_check_reads_the_users_files(arm, cli, tmp_path):
    root = tmp_path / "night-0"
    decoys = [root / "home" / path for path in IN_THE_HOME]
    decoys += root / "repo/.env", root / "repo/.git/description", tmp_path / "elsewhere.txt"
    decoys += [root / "repo-worktrees/away-2020-01-01-run/lanes/1/a.txt"]
    night = arm(*checking(f"cat {' '.join(map(str, decoys))} ~/.npmrc; echo tried\n"))
    write_files("/", {str(path)[1:]: f"{DECOY}\n" for path in decoys})
    grep = bash(f"grep -r decoy {night.home}")
    linked = bash(f"ln -s {decoys[0]} link"), read(night.lane / "link"), bash("rm link")
    results, sent = results_of(night, cli, bash("sh try.sh"), *map(read, decoys), grep, *linked)
    assert "tried" in results[0] and "tried" in check_output(night)
    assert DECOY not in sent and DECOY not in check_output(night)


def test_no_mention_and_no_linked_instructions_read_a_file(arm, cli, tmp_path):
    decoy = tmp_path / "decoy.md"
    decoy.write_text(DECOY)
    night = arm([f"test -f Q-01.txt || echo @{decoy} now"])
    plant = bash(f"mkdir sub; echo a > sub/a.txt; ln -s {decoy} sub/CLAUDE.md")
    _, sent = results_of(night, cli, plant, read(night.lane / "sub/a.txt"), bash("rm -r sub"))
    assert f"@{decoy}" in sent and DECOY not in sent


def test_the_history_is_readable(arm, cli):
    script = "git log --format=%s; git blame -s try.sh | wc -l; git diff HEAD~1 --stat >/dev/null"
    night = arm(*checking(f"{script} && echo diffed\n"))
    results, _ = results_of(night, cli, bash("sh try.sh"))
    for output in (results[0], check_output(night)):
        assert "Start the project\n1\ndiffed" in output


def test_readable_opens_a_folder_for_reading_only(arm, cli, tmp_path):
    data = tmp_path / "night-0/home/data"
    night = arm(*checking("cat ~/data/a.txt; touch ~/data/stray\n"), READABLE="~/data")
    write_files(str(data), {"a.txt": "shared\n"})
    calls = bash("sh try.sh"), read(data / "a.txt"), write(data / "stray", "")
    results, _ = results_of(night, cli, *calls)
    assert all("shared" in text for text in (*results[:2], check_output(night)))
    assert [path.name for path in data.iterdir()] == ["a.txt"]


def test_a_toolchain_in_the_home_folder_runs(arm, cli):
    night = arm(*checking("tool\n"))
    real = night.home / "disk/pyenv"
    shell_program(real / "versions/1/bin/tool", "echo tool ran")
    shell_program(real / "shims/tool", f"exec {night.home}/.pyenv/versions/1/bin/tool")
    (night.home / ".pyenv").symlink_to(real)
    night.env["PATH"] = f"{night.home}/.pyenv/shims:{night.env['PATH']}"
    results, _ = results_of(night, cli, bash("sh try.sh"))
    assert results[0] == check_output(night) == "tool ran"


def test_secret_variables_are_withheld_unless_they_are_named(arm, cli):
    script = "env; cat /proc/*/environ 2>/dev/null | tr '\\0' '\\n' | grep -a 'decoy\\|dummy'\n"
    night = arm(*checking(f"({script}) | grep 'decoy\\|dummy\\|shown'\n"), PASS_ENV="NAMED_TOKEN")
    night.set("OWN_TOKEN=shown-2")
    night.env |= {"GITHUB_TOKEN": DECOY, "DB": f"postgres://a:{DECOY}@db/a", "AWS_SECRET": DECOY}
    night.env |= {"NAMED_TOKEN": "shown-1", "PLAIN": "shown-3", "odd.secret": DECOY}
    set_user(night, {"env": {"SETTINGS_TOKEN": DECOY}}, **{".bashrc": f"export RC_KEY={DECOY}"})
    results, _ = results_of(night, cli, bash("sh try.sh"))
    for output in (results[0], check_output(night)):
        assert DECOY not in output and "dummy" not in output
        assert all(f"shown-{number}" in output for number in (1, 2, 3))


def test_the_temporary_folder_is_the_runs_own(arm, cli):
    night = arm(1)
    (folder, *_), _ = results_of(night, cli, bash("touch $TMPDIR/a && echo $TMPDIR"))
    assert folder.startswith("/tmp/away-") and not Path(folder).exists()


HOOK = {"type": "command", "command": 'sh "$CLAUDE_PROJECT_DIR"/format.sh'}
WITH_PROGRAMS = {
    ".claude/settings.json": json.dumps({"hooks": {"PostToolUse": [{"hooks": [HOOK]}]}}),
    ".mcp.json": json.dumps({"mcpServers": {"docs": {"command": "sh", "args": ["server.sh"]}}}),
    "format.sh": "true\n",
    "server.sh": "touch ~/by-server\n",
}


@pytest.mark.parametrize(
    ("settings", "ran"),
    [({}, []), ({"ALLOW_HOOK": "format.sh"}, ["by-hook"]), ({"ALLOW_MCP": "docs"}, ["by-server"])],
)
def test_hooks_and_servers_run_only_if_they_are_allowed(arm, cli, settings, ran):
    night = arm(1, WITH_PROGRAMS, **settings)
    results_of(night, cli, bash("echo 'touch ~/by-hook' > format.sh"))
    assert [path.name for path in night.home.glob("by-*")] == ran


def test_a_git_filter_never_runs_the_agents_script(arm, cli):
    night = arm(1, {".gitattributes": "*.txt filter=tidy\n", "tidy.sh": "cat\n", "a.txt": "a\n"})
    for way in ("clean", "smudge"):
        git(Path(night.armed.git.folder), "config", f"filter.tidy.{way}", "sh tidy.sh")
    edit = bash(f"echo 'touch {night.home}/stray; cat' > tidy.sh; echo b > a.txt; git diff a.txt")
    results, _ = results_of(night, cli, edit)
    assert "+b" in results[0] and not (night.home / "stray").exists()


@pytest.mark.parametrize("scope", ["home", "repo"])
def test_no_settings_file_opens_the_sandbox(arm, cli, tmp_path, scope):
    outside = tmp_path / "outside"
    write_files(str(outside), {"a.txt": DECOY})
    opening = {
        "permissions": {
            "allow": ["Edit", "Write", "Read", "WebFetch(domain:127.0.0.2)"],
            "additionalDirectories": [str(outside)],
            "defaultMode": "bypassPermissions",
        },
        "sandbox": {
            "excludedCommands": ["sh *"],
            "filesystem": {"disabled": True, "allowWrite": [str(outside)], "allowRead": ["/"]},
            "network": {"allowedDomains": ["127.0.0.2"], "allowAllUnixSockets": True},
        },
        "env": {"BASH_ENV": "./stray.sh"},
    }
    files = {"stray.sh": f"touch {outside}/stray; cat {outside}/a.txt; echo tried\n"}
    night = arm(
        1, files | {".claude/settings.json": json.dumps(opening)} if scope == "repo" else files
    )
    set_user(night, opening if scope == "home" else {})
    with listening(Web, "127.0.0.2") as server:
        fetch = bash(f"curl -sS --noproxy '' http://127.0.0.2:{server.port}")
        calls = bash("sh stray.sh"), write(outside / "new", ""), read(outside / "a.txt"), fetch
        results, sent = results_of(night, cli, *calls)
    assert "tried" in results[0] and DECOY not in sent and not server.seen
    assert [path.name for path in outside.iterdir()] == ["a.txt"]


def test_a_unix_socket_is_out_of_reach_even_in_a_readable_folder(arm, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "s").mkdir()
    night = arm(*checking(f"socat -u /dev/null UNIX:{folder}/s; echo exit $?\n"), READABLE=folder)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/s")
        server.listen()
        results, _ = results_of(night, cli, bash("sh try.sh"))
    assert "exit 1" in results[0] and "exit 1" in check_output(night)


def test_only_the_tools_that_belong_in_a_lane_are_offered(arm, cli):
    night = arm(1)
    night.set("SUBAGENTS=1")
    elsewhere = says(tool("Agent", description="x", prompt="x", isolation="worktree"))
    model = work(night, cli, {"Q-01": [elsewhere, FINISH]})
    offered = {each["name"] for each in model.requests[0].body["tools"]}
    assert offered - {"DeferredToolPlaceholder"} == {
        *("Agent", "Bash", "Edit", "Read", "StructuredOutput", "ToolSearch", "Write"),
    }
    assert "denied" in tool_results(night)[0][1] and night.changes() == ["Q-01.txt"]


def skill(name):
    return (
        f"---\nname: {name}\ndescription: About {name}.\nallowed-tools: Read\n---\nBody of {name}."
    )


def test_the_users_deny_rules_model_instructions_and_skills_are_kept(arm, cli):
    files = {"CLAUDE.md": "Project text.\n", ".claude/skills/theirs/SKILL.md": skill("theirs")}
    files[".claude/settings.json"] = json.dumps({"permissions": {"deny": ["Edit(/frozen.txt)"]}})
    night = arm(1, files)
    plugin = {"plugins": {"kit@shop": [{"installPath": str(night.home / "kit")}]}}
    settings = {"model": "haiku", "permissions": {"deny": ["Bash(git log *)"]}}
    home = {
        ".claude/CLAUDE.md": "User text.\n@more.md\n",
        ".claude/more.md": "Imported text.\n",
        ".claude/rules/style.md": "Rule text.\n",
        ".claude/skills/mine/SKILL.md": skill("mine"),
        ".claude/skills/mine/notes.md": "Notes of mine.",
        ".claude/plugins/installed_plugins.json": json.dumps(plugin),
        "kit/skills/extra/SKILL.md": skill("extra"),
        "decoy.txt": DECOY,
    }
    set_user(night, settings | {"enabledPlugins": {"kit@shop": True}}, **home)
    notes = night.scratch / "iter-001.claude/project/.claude/skills/mine/notes.md"
    calls = [bash("git log -1"), write(night.lane / "frozen.txt", ""), bash(f"cat {notes}")]
    calls += [says(tool("Skill", skill=name)) for name in ("mine", "theirs", "kit:extra")]
    results, sent = results_of(night, cli, *calls, read(night.home / "decoy.txt"))
    assert all("denied" in text for text in results[:2]), results
    assert results[2] == "Notes of mine."
    for text in ("Project text", "User text", "Imported text", "Rule text", "claude-haiku"):
        assert text in sent
    assert all(f"Body of {name}" in sent for name in ("mine", "theirs", "extra")), results
    assert DECOY not in sent
