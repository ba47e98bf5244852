"""A row that is added from a subfolder."""

import json
import os
import subprocess

import pytest

from awayrun.queue.subfolder import check_in, glob_in
from support.repos import DATE, commit, git


def nothing_exists(path):
    return False


@pytest.fixture
def add_in(operator):
    top = operator.repo
    commit(top, {"web/app.txt": "x", "web/queue.md": "# How our job queue works\n"})

    def add_in(folder, *words, status=0):
        operator.repo = top / folder
        operator.repo.mkdir(parents=True, exist_ok=True)
        shown = operator.away("add", *words, status=status)
        operator.repo = top
        return shown if status else (json.loads(operator.away("queue", "--json"))[-1], shown)

    return add_in


@pytest.mark.skipif(os.name != "posix", reason="these are lines for sh")
@pytest.mark.parametrize("folder", ["web", "a b/it's", "-x", "$HOME;[id]"])
@pytest.mark.parametrize(
    "line",
    [
        "false || ls",
        "true; ls",
        "ls | cat",
        "true & ls",
        "ls 2>&1 # the files",
        "false || ls # that's all; really",
        "(false) || (ls)",
        "cat <<END\n$(ls)\nEND",
    ],
)
def test_the_whole_line_runs_in_the_folder_or_not_at_all(tmp_path, folder, line):
    def run():
        command = check_in(folder, line, nothing_exists, for_cmd_exe=False)
        done = subprocess.run(["sh", "-c", command], cwd=tmp_path, capture_output=True, text=True)
        return done.returncode == 0, done.stdout

    assert run() == (False, "")
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "inside").touch()
    assert run() == (True, "inside\n")


@pytest.mark.parametrize(
    ("folder", "line", "for_cmd_exe", "stored"),
    [
        ("web", "python -c 'a; b' && x", False, "cd web && python -c 'a; b' && x"),
        ("web", "(cd ./web/ui; make)", False, "(cd ./web/ui; make)"),
        ("web", "cd ui && make", False, "cd web && cd ui && make"),
        ("web", "cd webapp && make", False, "cd web && cd webapp && make"),
        ("web/my ui", "a || b", True, 'cd "web\\my ui" && (a || b)'),
        ("web/ui", "cd web\\ui && a", True, "cd web\\ui && a"),
        ("web", "echo (x) & b", True, "cd web || exit /b 1 & echo (x) & b"),
    ],
)
def test_the_stored_line(folder, line, for_cmd_exe, stored):
    assert check_in(folder, line, nothing_exists, for_cmd_exe) == stored


def test_a_package_that_is_named_like_its_folder_is_meant_from_there():
    exists = {"web/web"}.__contains__
    assert check_in("web", "cd web && a", exists, False) == "cd web && cd web && a"
    assert glob_in("web", "web/*.py", exists) == "web/web/*.py"
    assert glob_in("app/[id]", "*.ts", exists) == "app/[[]id]/*.ts"


def test_a_night_from_the_top_runs_the_check_in_the_folder(operator, add_in):
    _, shown = add_in("web", "write web.txt", "--check", "test -f app.txt && test -f ../web.txt")
    assert "runs in web: cd web && test" in shown
    operator.away("run", "--stop-at", "2h", "--date", DATE)
    assert operator.rows()["Q-01"]["status"] == "done"


def test_a_check_in_the_tasks_text_moves_too(add_in):
    row, _ = add_in("web", "Fix totals; check: `pytest | tail` 12 passed")
    assert (row["item"], row["expect"]) == ("Fix totals", "12 passed")
    assert row["check"] == "cd web && pytest | tail"


def test_scopes_are_taken_from_the_folder(operator, add_in):
    scopes = ["src/**,.", "my docs", "../api", "/docs", "web/x", str(operator.repo / "y")]
    row, _ = add_in("web", "Task", *(f"--scope={scope}" for scope in scopes))
    assert row["scope"] == ["web/src/**", "web", "web/my docs", "api", "/docs", "web/x", "y"]
    assert "outside the repository" in add_in("web", "Task", "--scope", "../../x", status=1)
    check = f"cat {(operator.repo / 'web/app.txt').as_posix()}"
    assert "write app.txt" in add_in("web", "Task", "--check", check, status=1)


def test_a_folder_that_no_lane_has_gets_no_cd(add_in):
    row, shown = add_in("build", "Task", "--check", "true", "--scope", "src")
    assert (row["check"], row["scope"]) == ("true", ["src"])
    assert "No lane has build" in shown


def test_a_nights_worktree_counts_from_its_own_top(operator, add_in):
    operator.write_queue("write a.txt")
    operator.arm()
    folders = [operator.worktree(), operator.run_dir(), operator.scratch()]
    for folder in folders:
        assert add_in(folder, "Task", "--check", "true")[0]["check"] == "true"
    assert (
        add_in(operator.worktree() / "web", "Task", "--check", "true")[0]["check"]
        == "cd web && true"
    )


def test_a_linked_worktrees_own_queue_gets_the_row(operator, add_in):
    linked = operator.repo.parent / "linked"
    git(operator.repo, "worktree", "add", "-qb", "labels", str(linked))
    (linked / "queue.md").write_text("- [ ] First\n")
    operator.repo = linked / "web"
    operator.away("add", "Second", "--check", "true")
    assert "cd web && true" in (linked / "queue.md").read_text()
