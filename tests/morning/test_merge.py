"""`away merge`."""

import pytest

from support.repos import commit, git


@pytest.mark.parametrize("options", [(), ("--without-run-folder",)])
@pytest.mark.parametrize("main_moved", [False, True])
def test_merge_brings_the_night_into_its_base_branch(operator, options, main_moved):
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
