"""What would waste the night is refused while the operator is still there."""

import json
import subprocess
import sys

import pytest

from support.operator import STUB
from support.programs import put_on_path, python_program
from support.real_processes import posix_only
from support.repos import commit, git


@pytest.mark.parametrize(
    ("row", "options", "complaint"),
    [
        (("write a.txt", "", ""), (), "tonight.md:4: Q-01 has no check"),
        (("write a.txt", "true && CI=1 no-such-runner -q", ""), (), "no-such-runner"),
        (("write a.txt", ".venv/bin/pytest", ""), (), "BOOTSTRAP"),
        (("write a.txt", "true", "Q-01"), (), "Q-01"),
        ("write a.txt", ("--stop-at", "2020-01-01 07:00"), "has passed"),
        ("write a.txt", ("--stop-at", "20m"), "--reserve-min"),
        ("write a.txt", ("--billing", "api"), "NIGHT_CAP_USD"),
        ("write a.txt", ("--suite", "no-such-suite"), "no-such-suite"),
        ("write a.txt", ("--claude", "no-such-claude"), "no-such-claude"),
        ("write a.txt", ("--run-folder", "../outside"), "inside"),
        ("write a.txt", ("--fresh-at", "1h"), "FRESH_AT"),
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


def test_c9_no_login_is_refused(operator):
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
def test_a_failed_bootstrap_says_how_to_remove_what_it_left(operator):
    operator.write_queue("write a.txt")
    shown = operator.arm("--bootstrap", "exit 3", status=1)
    subprocess.run(shown.splitlines()[-1], shell=True, cwd=operator.repo, check=True)
    assert list(operator.worktree().parent.iterdir()) == []
    assert git(operator.repo, "branch", "--list", "away/*") == ""
