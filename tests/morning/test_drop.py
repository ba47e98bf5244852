"""`away drop`."""

from support.repos import BRANCH, git


def test_drop_reverts_one_row_and_names_those_that_depend_on_it(operator):
    operator.work("write a.txt", ("write b.txt", "true", "Q-01"), ("write c.txt", "true", "Q-02"))
    shown = operator.away("drop", "Q-01")
    assert "Q-02" in shown
    assert "Q-03" in shown
    assert [name for name in operator.files_on(BRANCH) if ".txt" in name] == ["b.txt", "c.txt"]
    assert operator.rows()["Q-01"]["evidence"].startswith("dropped")
    assert git(operator.worktree(), "status", "--porcelain") == ""
    assert "already dropped" in operator.away("drop", "Q-01", status=1)


def test_drop_refuses_when_a_later_row_changed_the_same_lines(operator):
    operator.work("write a.txt one", "write a.txt two")
    tip = git(operator.repo, "rev-parse", BRANCH)
    assert "Q-02" in operator.away("drop", "Q-01", status=1)
    assert git(operator.repo, "rev-parse", BRANCH) == tip
