import json
import re
import subprocess
import sys

import pytest

from support.operator import STUB
from support.polling import eventually
from support.programs import put_on_path, python_program
from support.real_processes import Nursery, posix_only
from support.repos import DATE, commit, files_in, git


def arm(operator, *more, status=0, **env):
    return operator.away("arm", "--no-register", *operator.options(*more), status=status, **env)


def test_arming_cuts_the_night_from_the_default_branch(operator):
    git(operator.repo, "switch", "-qc", "feature")
    commit(operator.repo, {"unfinished.txt": "x"})
    operator.write_queue("write a.txt")
    shown = arm(operator, "--budget-usd", "7", "--lanes", "2")
    assert operator.files_on(f"away/{DATE}") == [
        "README.md",
        *(f"my-projects/away/{DATE}/{name}.md" for name in ("decisions", "log", "queue")),
    ]
    assert git(operator.worktree(), "status", "--porcelain") == ""
    env = (operator.scratch() / "away.env").read_text()
    assert {"BUDGET_USD=7", "LANES=2", f"CLAUDE='{operator.claude.as_posix()}'"} <= set(
        env.splitlines()
    )
    for fact in ("test -f a.txt", "Permissions", "subscription", "$7", "Wake lock", "Notifier"):
        assert fact in shown
    assert operator.launches() == []


def test_a_dry_run_changes_nothing(operator):
    operator.write_queue("write a.txt")
    before = files_in(operator.repo.parent), files_in(operator.home), git(operator.repo, "show-ref")
    assert "Q-01" in arm(operator, "--dry-run")
    after = files_in(operator.repo.parent), files_in(operator.home), git(operator.repo, "show-ref")
    assert after == before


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
    assert complaint in arm(operator, *options, status=1)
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
    assert "Q-01" in arm(operator, "--dry-run")


@pytest.mark.skipif(sys.platform != "win32", reason="needs cmd.exe")
def test_a_check_is_read_as_cmd_exe_will_read_it(operator):
    operator.write_queue(("write run.cmd", "./run.cmd", ""), ("write a.txt", "md out", ""))
    complaint = arm(operator, status=1)
    assert "Q-01 runs ./run.cmd" in complaint and "Q-02" not in complaint


@posix_only
def test_an_old_git_is_refused(operator, tmp_path, monkeypatch):
    put_on_path(monkeypatch, tmp_path / "bin", "git", "echo git version 2.25.1")
    operator.write_queue("write a.txt")
    assert "install 2.33 or later" in arm(operator, status=1)


def test_c9_no_login_is_refused(operator):
    operator.write_queue("write a.txt")
    (operator.home / "logged-out").touch()
    assert "claude auth login" in arm(operator, status=1)


def test_a_failed_bootstrap_refuses_and_leaves_the_worktree(operator):
    code = "import sys; sys.exit('no network in ' + sys.argv[1])"
    settings = {"bootstrap": [sys.executable, "-c", code, "{worktree}"]}
    commit(operator.repo, {".claude/project-workflow.json": json.dumps(settings)})
    operator.write_queue("write a.txt")
    assert f"no network in {operator.worktree().as_posix()}" in arm(operator, status=1)
    assert operator.worktree().is_dir()
    assert not (operator.scratch() / "away.env").exists()


def test_a_second_run_on_one_day_does_not_inherit_gates_none(operator):
    operator.write_queue("write a.txt")
    arm(operator, "--no-gates")
    assert re.search("gates: +none", (operator.run_dir() / "queue.md").read_text())
    operator.queue.write_bytes((operator.run_dir() / "queue.md").read_bytes())
    arm(operator)
    assert re.search("gates: +on", (operator.run_dir(f"{DATE}-2") / "queue.md").read_text())


def test_c18_no_secret_is_written_or_reaches_the_agent(operator):
    operator.write_queue("write a.txt")
    operator.away("run", *operator.options(), ANTHROPIC_API_KEY="sk-ant-dummy")
    assert operator.rows()["Q-01"]["status"] == "done"
    assert "sk-ant-dummy" not in str([files_in(operator.repo.parent), files_in(operator.home)])


def test_the_default_queue_moves_into_the_night_so_that_no_row_is_paid_twice(operator):
    operator.away("add", "write a.txt", "--check", "test -f a.txt")
    operator.away("run", "--stop-at", "2h", "--date", DATE)
    assert "a.txt" in operator.files_on(f"away/{DATE}")
    assert not (operator.repo / "queue.md").exists()


def test_carry_over_queues_what_is_left_with_its_kept_work(operator):
    operator.work(
        "write a.txt", ("write b.txt", "test -f c.txt", ""), ("write d.txt", "true", "Q-02")
    )
    operator.away("merge")
    operator.away("arm", "--no-register", "--carry-over", "--stop-at", "2h", "--date", DATE)
    failed, waiting = operator.rows(f"{DATE}-2").values()
    assert (failed["item"], failed["status"], failed["attempts"]) == ("write b.txt", "pending", 0)
    assert f"work kept in refs/away/{DATE}/Q-02" in failed["evidence"]
    assert waiting["after"] == [failed["id"]]


def test_carry_over_refuses_to_leave_unmerged_rows_behind(operator):
    operator.work("write a.txt", ("write b.txt", "false", "Q-01"))
    assert "away merge" in operator.away("run", "--carry-over", "--stop-at", "2h", status=1)


def test_a_dry_run_of_the_watchdog_needs_a_stub(operator):
    operator.write_queue("write a.txt")
    arm(operator)
    env = operator.scratch() / "away.env"
    for claude in ("", "claude", "claude-quota-guard"):
        assert "stub" in operator.away("watchdog", env, status=1, AWAY_NO_SLEEP="1", CLAUDE=claude)
    operator.away("watchdog", env, AWAY_NO_SLEEP="1")
    assert operator.rows()["Q-01"]["status"] == "done"
    assert not (operator.home / ".claude/state/claude-quota-circuit.json").exists()


@pytest.mark.parametrize(("presses", "first_row"), [(1, "done"), (2, "pending")])
def test_one_ctrl_c_finishes_the_row_and_two_stop_at_once(operator, tmp_path, presses, first_row):
    operator.write_queue("write a.txt", "write b.txt")
    (operator.home / "hold").touch()
    command = operator.command("run", "--claude", operator.claude, *operator.options())
    with Nursery(tmp_path) as nursery:
        night = nursery.spawn(command, cwd=str(operator.repo))
        eventually(operator.launches)
        for flag in ("STOP", "STOP_NOW")[:presses]:
            night.signal("interrupt")
            eventually(lambda flag=flag: (operator.scratch() / flag).exists())
        if presses == 1:
            (operator.home / "hold").unlink()
        eventually(lambda: not night.is_running())
    assert night.exit_code == 0
    assert [row["status"] for row in operator.rows().values()] == [first_row, "pending"]
    assert (operator.run_dir() / "morning-report.md").exists()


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
    assert problem in arm(operator, status=1)


def test_rows_added_in_any_folder_of_the_repository_make_one_queue(operator):
    checkout, folder = operator.repo, operator.repo / "src"
    folder.mkdir()
    for operator.repo, name in ((folder, "a.txt"), (checkout, "b.txt"), (checkout.parent, "c.txt")):
        operator.away("add", f"write {name}", "--check", "true", "--repo", checkout)
    operator.repo = folder
    shown = operator.away("arm", "--no-register", "--stop-at", "2h", "--date", DATE)
    operator.repo = checkout
    assert len(operator.rows()) == 3
    assert "uncommitted" not in shown
    assert git(checkout, "status", "--porcelain") == ""


@posix_only
def test_a_failed_bootstrap_says_how_to_remove_what_it_left(operator):
    operator.write_queue("write a.txt")
    shown = arm(operator, "--bootstrap", "exit 3", status=1)
    subprocess.run(shown.splitlines()[-1], shell=True, cwd=operator.repo, check=True)
    assert list(operator.worktree().parent.iterdir()) == []
    assert git(operator.repo, "branch", "--list", "away/*") == ""
