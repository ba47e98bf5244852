"""`away clean`."""

from support.real_processes import posix_only
from support.repos import BRANCH, DATE, git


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
