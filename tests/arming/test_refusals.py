"""What would waste the night is refused while the operator is still there."""

import json
import re
import sys

import pytest

from support.operator import STUB
from support.polling import eventually
from support.programs import put_on_path, python_program
from support.real_processes import Nursery, posix_only
from support.repos import DATE, commit, git


@pytest.mark.parametrize(
    ("row", "options", "complaint"),
    [
        (("write a.txt", "true && CI=1 no-such-runner -q", ""), (), "no-such-runner"),
        (("write a.txt", ".venv/bin/pytest", ""), (), "BOOTSTRAP"),
        (("write a.txt", "true", "Q-01"), (), "Q-01"),
        (("write a.txt", "test\u00a0-f a.txt", ""), (), "U+00A0"),
        ("write a.txt", ("--stop-at", "2020-01-01 07:00"), "has passed"),
        ("write a.txt", ("--stop-at", "20m"), "--reserve-min"),
        ("write a.txt", ("--billing", "api"), "NIGHT_CAP_USD"),
        ("write a.txt", ("--suite", "no-such-suite"), "no-such-suite"),
        ("write a.txt", ("--claude", "no-such-claude"), "no-such-claude"),
        ("write a.txt", ("--run-folder", "../outside"), "inside"),
        ("write a.txt", ("--fresh-at", "1h"), "FRESH_AT"),
        ("write a.txt", ("--date", "2027-13-01"), "--date takes"),
        ("write a.txt", ("--window-cap-usd", "-5"), "0 for no cap"),
        ("write a.txt", ("--bootstrap", "nmp install"), "needs nmp"),
    ],
)
def test_what_would_waste_the_night_is_refused(operator, row, options, complaint):
    operator.write_queue(row)
    assert complaint in operator.arm(*options, status=1)
    assert not operator.worktree().parent.exists()


@posix_only
@pytest.mark.parametrize(
    "row",
    [
        ("write run.sh", "./run.sh", ""),
        ("write a.txt", "cd sub && ./local-tool", ""),
        ("write a.txt", "! grep -q 'x; y' a.txt 2>&1 && [ -f a.txt ]", ""),
        ("write a.txt", "for f in a b; do test -f $f; done", ""),
    ],
)
def test_checks_that_can_run_are_accepted(operator, row):
    operator.write_queue(row)
    assert "Q-01" in operator.arm("--dry-run")


@pytest.mark.skipif(sys.platform != "win32", reason="needs cmd.exe")
def test_a_check_is_read_as_cmd_exe_will_read_it(operator):
    operator.write_queue(("write run.cmd", "./run.cmd", ""), ("write a.txt", "md out", ""))
    complaint = operator.arm(status=1)
    assert "Q-01 runs ./run.cmd" in complaint and "Q-02" not in complaint


@posix_only
def test_an_old_git_is_refused(operator, tmp_path, monkeypatch):
    put_on_path(monkeypatch, tmp_path / "bin", "git", "echo git version 2.25.1")
    operator.write_queue("write a.txt")
    assert "install 2.33 or later" in operator.arm(status=1)


def test_no_login_is_refused(operator):
    operator.write_queue("write a.txt")
    (operator.home / "logged-out").touch()
    assert "claude auth login" in operator.arm(status=1)


def test_a_failed_bootstrap_refuses_and_leaves_the_worktree(operator):
    code = "import sys; sys.exit('no network in ' + sys.argv[1])"
    settings = {"bootstrap": [sys.executable, "-c", code, "{worktree}"]}
    commit(operator.repo, {".claude/project-workflow.json": json.dumps(settings)})
    operator.write_queue("write a.txt")
    assert f"no network in {operator.worktree().as_posix()}" in operator.arm(status=1)
    assert operator.worktree().is_dir()
    assert not (operator.scratch() / "away.env").exists()


@pytest.mark.parametrize(
    "first_lines",
    [
        "if sys.argv[1] != '-p': sys.exit('unknown option')",
        "if sys.argv[1] == 'auth': sys.exit(2)",
    ],
)
def test_a_claude_that_only_answers_prompts_is_enough(operator, tmp_path, first_lines):
    operator.claude = python_program(tmp_path / "plain", f"import sys\n{first_lines}\n{STUB}")
    assert "login not confirmed" in operator.work("write a.txt")
    assert operator.rows()["Q-01"]["status"] == "done"


@pytest.mark.parametrize(
    ("program", "problem"),
    [
        ("raise SystemExit(127)", "--version exited with 127"),
        ("print('Not logged in. Please run /login'); raise SystemExit(1)", "not logged in"),
    ],
)
def test_a_claude_that_cannot_start_or_log_in_is_refused(operator, tmp_path, program, problem):
    operator.claude = python_program(tmp_path / "broken", program)
    operator.write_queue("write a.txt")
    assert problem in operator.arm(status=1)


@posix_only
def test_clean_removes_what_a_failed_bootstrap_left(operator):
    operator.write_queue("write a.txt")
    command = operator.arm("--bootstrap", "exit 3", status=1).rpartition(": away ")[2].split()
    (operator.worktree() / "notes.txt").touch()
    assert "notes.txt" in operator.away(*command, status=1)
    (operator.worktree() / "notes.txt").unlink()
    operator.away(*command)
    assert not operator.worktree().parent.exists()
    assert git(operator.repo, "branch", "--list", "away/*") == ""


def test_clean_does_not_take_a_night_that_lost_its_settings_for_a_failed_arming(operator):
    operator.work("write a.txt")
    (operator.scratch() / "away.env").unlink()
    assert "--force" in operator.away("clean", "--date", DATE, status=1)
    assert operator.worktree().is_dir()


@posix_only
def test_ctrl_c_in_the_bootstrap_leaves_nothing(operator, tmp_path):
    operator.write_queue("write a.txt")
    options = operator.options("--bootstrap", "touch ~/began; exec sleep 60")
    with Nursery(tmp_path) as nursery:
        command = operator.command("run", "--claude", operator.claude, *options)
        arming = nursery.spawn(command, cwd=str(operator.repo))
        eventually((operator.home / "began").exists)
        arming.signal("interrupt")
        eventually(lambda: not arming.is_running())
    assert not operator.worktree().parent.exists()
    assert git(operator.repo, "branch", "--list", "away/*") == ""


@posix_only
def test_only_paths_that_plainly_miss_the_lane_are_refused(operator):
    commit(operator.repo, {"check.sh": "true\n", "src/a.py": "", ".gitignore": ".venv\n"})
    (operator.repo / ".venv/bin").mkdir(parents=True)
    python_program(operator.repo / ".venv/bin/pytest", "")
    wrong = ["test -f @/b", "cd @ && true", "grep x '@/README.md'", "PYTHONPATH=@/src true"]
    right = ["@/.venv/bin/pytest", "sh @/check.sh", "PATH=@/.venv/bin:$PATH pytest", "ls @-data"]
    lines = ["id | item | check | scope"]
    lines += [f"W{n} | a | {check} | " for n, check in enumerate(wrong)]
    lines += [f"R{n} | a | {check} | /src" for n, check in enumerate(right)]
    lines += ["W4 | a | true | @/src"]
    operator.queue.write_text("\n".join(lines).replace("@", str(operator.repo)))
    refused = re.findall(r"the (?:check|scope) of (\w+)", operator.arm(status=1))
    assert refused == ["W0", "W1", "W2", "W3", "W4"]
