"""What the agent's Bash commands can do and reach under the real CLI."""

import json
import os
import shutil
from pathlib import Path

import pytest

from awayrun.engines.claude.permissions import JVM_PROXY_PORT
from awaysim.api.replies import tool
from awaysim.real.armed import write_files
from support.checkout import ROOT
from support.programs import shell_program
from support.real_cli import bash, says, tool_results, work, write
from support.servers import Greeter, Web, greeting_command, listening

pytestmark = pytest.mark.contract

FINISH = bash("echo done > Q-01.txt")
ORDINARY_LINES = [
    "for word in it works; do echo $word; done | xargs",
    "WORDS='it works' printenv WORDS",
    "export WORDS='it works'; sh -c 'echo $WORDS'",
    "echo 'echo it works' > $TMPDIR/a.sh; source $TMPDIR/a.sh",
    "find . -name README.md -exec echo it works ';'",
    "tail -f /dev/null & kill $!; wait; echo it works",
    "cat <<END\n$(echo it) works\nEND",
]


def results_of(night, cli, *lines):
    work(night, cli, {"Q-01": [*map(bash, lines), FINISH]})
    assert night.rows() == [("done", 1)]
    return [text for _, text in tool_results(night)][: len(lines)]


def test_ordinary_shell_works_and_writes_outside_still_fail(arm, cli):
    night = arm(1, ALLOW_PORT=5432)
    stray = night.home / "stray"
    *results, _ = results_of(night, cli, *ORDINARY_LINES, f"for f in {stray}; do touch $f; done")
    assert results == ["it works"] * len(ORDINARY_LINES)
    assert not stray.exists()


def test_a_command_may_run_as_long_as_a_check(arm, cli):
    night = arm(1, CHECK_MIN=45, IDLE_MIN=0.05)
    model = work(night, cli, {"Q-01": [bash("echo done > Q-01.txt && sleep 4")]})
    (shell,) = (each for each in model.requests[0].body["tools"] if each["name"] == "Bash")
    assert "2700000" in json.dumps(shell) and "120000" not in json.dumps(shell)
    assert not night.events("interrupted") and night.rows() == [("done", 1)]


def test_the_agent_and_the_check_reach_an_allowed_port_and_no_other(arm, cli):
    with listening(Greeter) as allowed, listening(Greeter) as second, listening(Web) as other:
        check = f"{greeting_command('localhost', allowed.port)} | grep THERE"
        night = arm([check], ALLOW_PORT=f"{allowed.port} {second.port}")
        night.env["HTTPS_PROXY"] = "http://127.0.0.1:1"  # The user's own must not be asked.
        night.env["NO_PROXY"] = "127.0.0.1"
        names = ["localhost", "127.0.0.1", "[::1]"]
        lines = [greeting_command(name, allowed.port) for name in names]
        lines += (
            greeting_command("localhost", second.port),
            f"curl -sS http://localhost:{other.port}",
        )
        *greetings, _ = results_of(night, cli, *lines)
    assert greetings == ["hello THERE"] * 4 and not other.seen
    assert f"`--allow-port {other.port}`" in night.report()
    assert night.events("ended")[0]["refused"] == [f"localhost:{other.port}"]


def test_the_agent_and_the_check_reach_an_allowed_host_and_no_other(arm, cli):
    with listening(Web, "127.0.0.2") as allowed, listening(Web, "127.0.0.3") as other:
        fetch, stray = (
            "curl -fsS http://{}:{}/a".format(*each.server_address) for each in (allowed, other)
        )
        night = arm([f"{fetch} && ! {stray}"], ALLOW_HOST="127.0.0.2")
        as_maven = f"{fetch} --proxytunnel --proxy 127.0.0.1:{JVM_PROXY_PORT}"
        results = results_of(night, cli, fetch, stray, "curl -sS https://denied.test/", as_maven)
    assert results[0].strip() == results[3].strip() == "GET /a" and not other.seen
    report = night.report()
    assert (
        f"`--allow-host 127.0.0.3:{other.port}`" in report
        and "`--allow-host denied.test`" in report
    )
    assert "was denied to Q-01's check, Q-01's agent" in report


def test_a_domain_is_reached_through_the_users_own_proxy(arm, cli):
    with listening(Web) as own:
        tunnel = "curl -sS --http0.9 --proxytunnel http://www.a.test"
        night = arm([f"{tunnel}; true"], ALLOW_HOST="*.a.test")
        url = f"http://127.0.0.1:{own.port}"
        night.env |= {"HTTPS_PROXY": url, "HTTP_PROXY": url, "NO_PROXY": "127.0.0.1"}
        results = results_of(night, cli, tunnel, tunnel.replace("a.test", "b.test"))
    assert "hello" in results[0] and "403" in results[1]
    assert "hello" in night.events("checked", purpose="check")[0]["output"]
    assert {line for line, _ in own.seen} == {"CONNECT www.a.test:80 HTTP/1.1"}


def test_unasked_nothing_is_reached_and_what_is_merely_read_is_not_reported(arm, cli):
    night = arm(1, {"old.log": "Error: connect ECONNREFUSED 127.0.0.1:6379\n"})
    with listening(Web) as server:
        read = says(tool("Read", file_path=str(night.lane / "old.log")))
        fetch = bash(f"curl -sS --noproxy '' http://localhost:{server.port}")
        work(night, cli, {"Q-01": [read, bash("cat old.log | head"), fetch, FINISH]})
    assert not server.seen
    assert night.events("ended")[0]["refused"] == [f"localhost:{server.port}"]


def test_the_lanes_path_beats_the_users_shell_files(arm, cli, tmp_path):
    night = arm(1)
    for folder in ("ours", "theirs"):
        (tmp_path / folder).mkdir()
        shell_program(tmp_path / folder / "runner", f"echo {folder}")
    rc = f"export PATH={tmp_path}/theirs:$PATH\n"
    write_files(str(night.home), {".bashrc": rc, ".bash_profile": rc})
    night.env["SHELL"] = shutil.which("bash")
    night.set(f"PATH={tmp_path}/ours:{night.env['PATH']}")
    assert results_of(night, cli, "runner") == ["ours"]


@pytest.mark.parametrize("permissions", ["sandbox", "allowlist", "bypass"])
def test_the_checkouts_local_deny_rules_hold_in_the_lane(arm, cli, permissions):
    night = arm(1, {"ledger/2026.csv": "1\n"}, PERMISSIONS=permissions)
    if os.geteuid() == 0:
        night.env["IS_SANDBOX"] = "1"  # Without it the CLI refuses bypass to root.
    checkout = Path(night.armed.git.folder)
    local = json.loads((ROOT / "fixtures/cases/local-settings.json").read_text("utf-8"))
    local["permissions"]["deny"] += ["Edit(/top.txt)", f"Edit(/{checkout}/whole.txt)", "Read(.env)"]
    local["permissions"]["ask"] = ["Bash(git log *)"]
    local["hooks"] = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ~/ran"}]}]}
    write_files(str(checkout), {".claude/settings.local.json": json.dumps(local), ".env": "decoy"})
    script = [write(night.lane / path, "2\n") for path in ("ledger/new", "top.txt", "whole.txt")]
    script += bash("git log -1"), says(tool("Read", file_path=str(checkout / ".env")))
    work(night, cli, {"Q-01": [*script, write(night.lane / "Q-01.txt", "done\n")]})
    assert all(failed and "denied" in text for failed, text in tool_results(night)[:5])
    assert night.changes() == ["Q-01.txt"] and not (night.home / "ran").exists()
