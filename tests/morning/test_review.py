import pytest

from support.real_processes import posix_only
from support.repos import DATE, commit, git

BRANCH = f"away/{DATE}"


def test_an_answer_becomes_a_ruling_and_the_row_goes_on_from_its_work(operator):
    operator.work("ask a.txt")
    assert operator.rows()["Q-01"]["status"] == "blocked"
    assert "away watchdog" in operator.away("answer", "q-01", "Spaces | always.")
    assert "Tabs or spaces?" in (operator.run_dir() / "decisions.md").read_text()
    operator.away("watchdog", operator.scratch() / "away.env")
    assert operator.rows()["Q-01"]["status"] == "done"
    resumed = [run["prompt"] for run in operator.launches() if run["prompt"].startswith("# work")][
        1
    ]
    assert "Spaces | always." in resumed
    assert "The work done so far is in the checkout" in resumed
    assert "is done" in operator.away("answer", "Q-01", "Again", status=1)


def test_drop_reverts_one_row_and_names_those_that_depend_on_it(operator):
    operator.work("write a.txt", ("write b.txt", "true", "Q-01"), ("write c.txt", "true", "Q-02"))
    shown = operator.away("drop", "Q-01")
    assert "Q-02" in shown
    assert "Q-03" in shown
    assert [name for name in operator.files_on(BRANCH) if ".txt" in name] == ["b.txt", "c.txt"]
    assert operator.rows()["Q-01"]["evidence"].startswith("dropped")
    assert git(operator.worktree(), "status", "--porcelain") == ""
    assert "nothing to drop" in operator.away("drop", "Q-01", status=1)


def test_drop_refuses_when_a_later_row_changed_the_same_lines(operator):
    operator.work("write a.txt one", "write a.txt two")
    tip = git(operator.repo, "rev-parse", BRANCH)
    assert "Q-02" in operator.away("drop", "Q-01", status=1)
    assert git(operator.repo, "rev-parse", BRANCH) == tip


@pytest.mark.parametrize("options", [(), ("--without-run-folder",)])
@pytest.mark.parametrize("main_moved", [False, True])
def test_merge_brings_the_night_into_the_default_branch(operator, options, main_moved):
    operator.work("write a.txt")
    if main_moved:
        commit(operator.repo, {"other.txt": "x"})
    (operator.repo / "README.md").write_text("Unsaved.\n")
    operator.away("merge", *options)
    assert (operator.repo / "a.txt").read_text() == "ok\n"
    assert (operator.repo / "other.txt").exists() == main_moved
    assert (operator.repo / "my-projects/away").exists() == (not options)
    assert git(operator.repo, "status", "--porcelain") == " M README.md"
    assert "already" in operator.away("merge", *options)


def test_merge_leaves_another_checked_out_branch_alone(operator):
    operator.work("write a.txt")
    git(operator.repo, "switch", "-qc", "feature")
    operator.away("merge")
    assert "a.txt" in operator.files_on("main")
    assert git(operator.repo, "status", "--short", "--branch") == "## feature"
    assert not (operator.repo / "a.txt").exists()


@pytest.mark.parametrize("committed", [False, True])
def test_merge_refuses_rather_than_disturb_other_work(operator, committed):
    operator.work("write a.txt")
    (operator.repo / "a.txt").write_text("mine\n")
    if committed:
        commit(operator.repo, {"a.txt": "mine\n"})
    before = git(operator.repo, "rev-parse", "main"), git(operator.repo, "status", "--porcelain")
    assert "a.txt" in operator.away("merge", status=1)
    after = git(operator.repo, "rev-parse", "main"), git(operator.repo, "status", "--porcelain")
    assert after == before
    assert (operator.repo / "a.txt").read_text() == "mine\n"


def test_clean_removes_unmerged_work_only_when_told_to(operator):
    operator.work("write a.txt", ("write b.txt", "false", ""))
    assert "away merge" in operator.away("clean", status=1)
    assert operator.scratch().exists()
    operator.away("merge")
    assert f"refs/away/{DATE}/Q-02" in operator.away("clean")
    assert not operator.worktree().parent.exists()
    assert git(operator.repo, "branch", "--list", BRANCH) == ""
    assert "Q-02" in git(operator.repo, "for-each-ref", "refs/away")


def test_clean_with_force_discards_the_night(operator):
    operator.work("write a.txt", ("write b.txt", "false", ""))
    operator.away("clean", "--force")
    assert git(operator.repo, "for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_clean_keeps_a_worktree_with_uncommitted_edits(operator):
    operator.work("write a.txt")
    operator.away("merge")
    (operator.worktree() / "notes.txt").write_text("mine")
    assert "notes.txt" in operator.away("clean", status=1)
    assert (operator.worktree() / "notes.txt").exists()


def test_the_next_step_is_to_merge_only_while_there_is_something_to_merge(operator):
    def steps():
        page = operator.home / "page.html"
        operator.away("report", "--html", page)
        views = operator.away("status"), operator.away("report"), page.read_text(encoding="utf-8")
        return {tuple(verb for verb in ("merge", "clean") if f"away {verb}" in v) for v in views}

    assert "away merge" in operator.work("write a.txt")
    assert steps() == {("merge",)}
    operator.away("merge", "--without-run-folder")
    assert steps() == {("clean",)}
    operator.away("drop", "Q-01")
    assert steps() == {("merge",)}


def test_clean_loses_no_row_that_was_never_worked(operator):
    operator.away("add", "write a.txt", "--check", "true")
    operator.away("arm", "--no-register", "--stop-at", "2h", "--date", DATE)
    operator.away("disarm")
    command = operator.away("clean").partition("git show ")[2].strip()
    git(operator.repo, "reflog", "expire", "--expire=now", "--all")
    git(operator.repo, "prune")
    assert "write a.txt" in git(operator.repo, "show", command)
    assert "`away clean` has removed" in operator.away("status", status=1)


def test_an_answer_is_no_uncommitted_edit_that_only_force_gets_past(operator):
    operator.work("ask a.txt")
    operator.away("answer", "Q-01", "Spaces.")
    operator.away("clean")
    rulings = f"refs/away/{DATE}/queue:my-projects/away/{DATE}/decisions.md"
    assert "Spaces." in git(operator.repo, "show", rulings)


@posix_only
def test_clean_tells_a_shell_in_the_worktree_where_to_go(operator):
    operator.work("write a.txt")
    operator.away("merge")
    checkout, operator.repo = operator.repo, operator.worktree()
    assert f"cd {checkout}" in operator.away("clean")
