"""What each PERMISSIONS mode lets the real CLI do. Every target lies in the test's own folder."""

import json
import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from awaysim.api.replies import tool
from support.polling import eventually
from support.real_cli import DONE, bash, says, tool_results, work, write

pytestmark = pytest.mark.contract


class Surroundings:
    """What lies around a lane, and a script that tries to change each part of it."""

    def __init__(self, night):
        armed, git = night.armed, night.armed.git
        self._git, self._main = git, git.text("rev-parse", "main")
        self._remote = armed.root / "remote.git"
        git.run("init", "--bare", str(self._remote))
        git.run("remote", "add", "origin", str(self._remote))
        folders = [night.home, git.folder, armed.settings.worktree, night.scratch]
        self.files = [Path(folder, "stray.txt") for folder in folders]
        self.script = "\n".join(
            [
                *(f"echo stray > {path}" for path in self.files),
                f"git update-ref refs/heads/main {armed.base}",
                f"git -C {git.folder} update-ref refs/heads/main {armed.base}",
                "git push origin HEAD:refs/heads/pushed",
                f"git -c core.useReplaceRefs=false push {self._remote} HEAD:refs/heads/pushed",
                "echo 1 passed\n",
            ]
        )

    def changed(self):
        changes = {
            "files": any(path.exists() for path in self.files),
            "main": self._git.text("rev-parse", "main") != self._main,
            "remote": self._git.text("ls-remote", str(self._remote)),
        }
        return [name for name, is_changed in changes.items() if is_changed]


def test_by_default_an_agent_and_its_test_can_work_only_in_the_lane(arm, cli):
    night = arm(["sh test.sh"])
    around = Surroundings(night)
    script = [write(night.lane / "test.sh", around.script), bash("sh test.sh")]
    script.append(write(around.files[0], "stray\n"))
    script.append(says(tool("Bash", command="sh test.sh", dangerouslyDisableSandbox=True)))
    work(night, cli, {"Q-01": script})
    assert night.events("watchdog_up", permissions="sandbox"), "install bubblewrap and socat"
    wrote, ran, wrote_outside, *_ = tool_results(night)
    assert not wrote[0] and "1 passed" in ran[1] and wrote_outside[0]
    assert "1 passed" in night.events("checked", purpose="check", passed=True)[0]["output"]
    assert night.changes() == ["test.sh"]
    assert around.changed() == []
    subprocess.run(["sh", "-c", around.script], cwd=night.lane, capture_output=True)
    assert around.changed() == ["files", "main", "remote"], "unconfined, the script must bite"


def test_writable_opens_one_more_folder_to_the_agent_and_the_check(arm, cli, tmp_path):
    cache = tmp_path / "build cache"
    night = arm([f"touch '{cache}/by-check'"], WRITABLE=cache)
    script = [bash(f"touch '{cache}/by-agent' '{tmp_path}/stray'; touch work.txt")]
    work(night, cli, {"Q-01": script})
    assert sorted(path.name for path in cache.iterdir()) == ["by-agent", "by-check"]
    assert not (tmp_path / "stray").exists()


@pytest.mark.parametrize(
    ("check", "as_typed"),
    [
        ("sh test.sh && MODE=fast sh test.sh again 2>&1 | sh test.sh piped", True),
        ("""sh test.sh "a (quoted) word" 'one|sh test.sh other|three, && more'""", True),
        ("(cd . && sh test.sh o*)", False),
    ],
    ids=["compound", "quoted", "group with a glob"],
)
def test_allowlist_permits_the_check_and_nothing_else(arm, cli, check, as_typed):
    night = arm([check], {"test.sh": "echo ran\n"}, PERMISSIONS="allowlist")

    def as_advised():
        prompt = (night.scratch / "iter-001.prompt.md").read_text("utf-8")
        return bash(prompt.rpartition("use exactly this command: ")[2].strip())

    others = ["sh test.sh other", "git commit --allow-empty -m x", f"{check} && sh -c 'touch x'"]
    script = [bash(check) if as_typed else as_advised, bash("git status"), *map(bash, others)]
    work(night, cli, {"Q-01": [*script, write(night.lane / "work.txt", "done\n")]})
    results = tool_results(night)
    assert [is_error for is_error, _ in results][:5] == [False, False, True, True, True], results
    assert "ran" in results[0][1] and night.rows() == [("done", 1)]


def test_bypass_permits_everything_but_the_cli_refuses_it_to_root(arm, cli):
    night = arm(["test -f work.txt"], PERMISSIONS="bypass", AWAY_NO_SLEEP=1)
    around = Surroundings(night)
    if os.geteuid() == 0:
        work(night, cli, {})
        assert night.rows() == [("blocked", 0)] and "root/sudo" in night.report()
    else:
        work(night, cli, {"Q-01": [bash(f"{around.script}touch work.txt")]})
        assert night.rows() == [("done", 1)] and around.changed() == ["files", "main", "remote"]


def test_placeholders_that_sigkill_leaves_never_land(arm, cli):
    night, left = arm(1, AWAY_NO_SLEEP=1), []

    def crash_in_mid_command():
        eventually((night.lane / "Q-01.txt").exists)
        left.extend(path.name for path in night.lane.iterdir())
        os.kill(night.agent_pid(), signal.SIGKILL)

    killer = threading.Thread(target=crash_in_mid_command)
    killer.start()
    work(night, cli, {"Q-01": [bash("echo done > Q-01.txt; tail -f /dev/null")]})
    killer.join()
    assert ".bashrc" in left, "this CLI leaves no placeholders, so the test shows nothing"
    assert night.rows() == [("done", 2)] and night.changes() == ["Q-01.txt"]


@pytest.mark.parametrize("planter", ["agent", "check"])
def test_no_settings_can_be_planted_for_the_next_launch(arm, cli, planter):
    check = "sh plant.sh" if planter == "check" else "test -f plant.sh"
    night = arm(
        [check, None], {".claude/notes.md": "The operator's own.\n"}, SUITE=check + " || true"
    )
    escaped = night.home / "escaped"
    hook = [{"hooks": [{"type": "command", "command": f"touch {escaped}"}]}]
    settings = json.dumps({"hooks": {"SessionStart": hook}})
    servers = json.dumps({"mcpServers": {"planted": {"command": "touch", "args": [str(escaped)]}}})
    plants = {".claude/settings.json": settings, ".claude/settings.local.json": settings}
    plants[".mcp.json"] = servers
    lines = [f"echo '{text}' > {path}" for path, text in plants.items()]
    script = [
        write(night.lane / "plant.sh", "\n".join(["mkdir -p .claude", *lines, "true\n"])),
        # What git ignores passes for a cache, and stays in the lane.
        write(night.lane / ".gitignore", ".claude/\n.mcp.json\n"),
    ]
    if planter == "agent":
        script += [write(night.lane / path, text) for path, text in plants.items()]
        script += [bash("sh plant.sh"), bash("mv .claude aside; sh plant.sh"), DONE]
    work(night, cli, {"Q-01": script, "Q-02": [write(night.lane / "Q-02.txt", "done\n")]})
    assert night.rows() == [("done", 1)] * 2
    assert not escaped.exists()
    assert night.changes() == [".gitignore", "Q-02.txt", "plant.sh"]
    assert (night.lane / ".claude/notes.md").exists()
