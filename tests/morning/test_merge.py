"""`away merge` brings only the work that was kept, or else changes nothing."""

import re
import subprocess

import pytest

from support.mornings import LANDED, SECRET
from support.repos import BRANCH, DATE, commit, git

QUICK = "--no-verify"


def test_a_night_merges_on_every_platform(operator):
    operator.work("write a.txt")
    commit(operator.repo, {"other.txt": "x"})
    (operator.repo / "README.md").write_text("Unsaved.\n")
    operator.away("merge")
    assert operator.files_on("main") == ["README.md", "a.txt", "other.txt"]
    assert git(operator.repo, "status", "--porcelain") == " M README.md"


@pytest.mark.parametrize("options", [(), ("--without-run-folder",)])
def test_each_kept_row_is_one_commit_and_nothing_else_comes(night, options):
    assert "Running" not in night.away("merge", *options)
    assert night.merged() == LANDED
    assert night.git("rev-list", "--count", f"{night.start}..main") == "4"
    assert night.git("log", "main", "--", "my-projects") == ""
    own, copy = (
        night.git("log", "-1", "--format=%an %at %B", c) for c in (night.commit_of("Q-04"), "main")
    )
    assert copy == own
    assert "already" in night.away("merge", *options)


def test_a_dropped_row_leaves_no_trace(night):
    night.away("drop", "Q-03")
    night.away("merge")
    assert night.merged() == ["Q-01", "Q-02", "Q-04"]
    assert SECRET not in night.git("log", "-p", "main")


def test_the_notes_come_in_a_commit_of_their_own_when_asked_for(night):
    night.away("merge", "Q-01", QUICK)
    night.away("merge", "--with-run-folder")
    changed = night.git("show", "--name-only", "--format=", "main").split()
    assert f"my-projects/away/{DATE}/queue.md" in changed
    assert all(path.startswith("my-projects/") for path in changed)
    assert night.merged() == LANDED
    assert "already" in night.away("merge", "--with-run-folder")


def test_some_rows_now_and_the_others_later(night):
    assert "Not merged: Q-02, Q-04" in night.away("merge", "q-03", "Q-01")
    assert night.merged() == ["Q-01", "Q-03"]
    assert "away merge" in night.away("clean", status=1)
    commit(night.repo, {"key.txt": None}, "Remove the key")
    night.away("merge", QUICK)
    assert night.merged() == ["Q-01", "Q-03", "Q-02", "Q-04"]
    assert "key.txt" not in night.files_on("main")
    night.away("clean")


@pytest.mark.parametrize(
    ("row", "cause"),
    [("Q-09", "no row has the id"), ("Q-05", "Q-05 has nothing on"), ("Q-04", "builds on Q-01")],
)
def test_a_row_that_cannot_be_merged_alone_is_explained(night, row, cause):
    before = night.snapshot()
    assert cause in night.away("merge", row, status=1)
    assert night.snapshot() == before


def test_a_rename_on_the_base_is_followed(night):
    night.git("mv", "README.md", "GUIDE.md")
    commit(night.repo, {}, "Rename")
    assert "Running the suite and 4 check(s)" in night.away("merge")
    assert (night.repo / "GUIDE.md").read_text() == "better\n"
    assert not (night.repo / "README.md").exists()


def test_a_commit_that_was_removed_from_the_base_stays_removed(night):
    night.git("reset", "--hard", "HEAD~")
    night.away("merge", QUICK)
    assert night.git("log", "main", "--", "regret.txt") == ""
    assert night.merged() == LANDED


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ({"suite.sh": "test ! -f key.txt\n"}, "The suite fails from Q-03 on"),
        ({"a.txt": "mine\n"}, "Q-01 conflicts with main"),
    ],
)
def test_a_failure_on_a_moved_base_names_the_row(night, edits, cause):
    commit(night.repo, edits)
    before = night.snapshot()
    assert cause in night.away("merge", status=1)
    assert night.snapshot() == before


def test_a_rows_check_that_fails_on_the_result_stops_the_merge(night):
    night.away("merge", "Q-01", QUICK)
    night.git("mv", "a.txt", "b.txt")
    commit(night.repo, {}, "Rename")
    before = night.snapshot()
    assert "The check of Q-04 fails" in night.away("merge", "Q-04", status=1)
    assert night.snapshot() == before
    assert "verified" in night.away("status").partition("Rows")[2].splitlines()[0]
    night.away("merge", "Q-04", QUICK)
    assert (night.repo / "b.txt").read_text() == "two\n"


def test_a_suite_that_the_base_broke_is_not_held_against_the_night(night):
    commit(night.repo, {"suite.sh": "false\n"})
    assert "without the night's work too" in night.away("merge", "Q-01")


def test_the_checks_are_confined(night, home, sandbox):
    commit(night.repo, {"suite.sh": f"touch {night.repo}/escaped; true\n"})
    assert "Running the suite" in night.away("merge", "Q-01")
    assert not (night.repo / "escaped").exists()


@pytest.mark.parametrize("name", ["a.txt", "README.md"])
def test_uncommitted_work_in_the_way_is_left_alone(night, name):
    (night.repo / name).write_text("mine\n")
    before = night.snapshot()
    assert name in night.away("merge", status=1)
    assert night.snapshot() == before
    assert (night.repo / name).read_text() == "mine\n"


def test_another_checked_out_branch_is_left_alone(night):
    night.git("switch", "-qc", "feature")
    night.away("merge")
    assert night.merged() == LANDED
    assert night.git("status", "--short", "--branch") == "## feature"
    assert not (night.repo / "a.txt").exists()


@pytest.mark.parametrize(
    ("steps", "operation"),
    [
        ("git rebase --force-rebase --exec false HEAD~", "rebase"),
        ("git bisect start HEAD HEAD~2", "bisection"),
        ("git revert --no-commit HEAD", "revert"),
        (
            "git switch --detach; git worktree add ../w main; cd ../w; git rebase -fx false @~",
            "rebase",
        ),
    ],
)
def test_the_base_is_not_moved_in_the_middle_of_an_operation(night, steps, operation):
    subprocess.run(steps, shell=True, cwd=night.repo, capture_output=True)
    assert f"main has a {operation} in progress" in night.away("merge", status=1)
    assert night.git("rev-parse", "main") == night.start
    night.away("clean", status=1)


def test_a_commit_made_meanwhile_is_not_overwritten(night):
    meanwhile = f"env -i git -C {night.repo} -c core.hooksPath=none commit --allow-empty -m Mine"
    night.hook("commit-msg", meanwhile)
    night.away("drop", "Q-03")
    assert "has moved meanwhile" in night.away("merge", "--with-run-folder", status=1)
    assert night.git("log", "-1", "--format=%s", "main") == "Mine"


def test_the_operators_own_commits_on_the_branch_come_too(night):
    commit(night.worktree(), {"mine.txt": "mine\n"}, "Polish")
    assert "commit " in night.away("merge", *LANDED, QUICK).partition("Not merged")[2]
    night.away("merge", QUICK)
    assert night.git("log", "-1", "--format=%s", "main") == "Polish"
    (night.worktree() / "mine.txt").write_text("mine\nand more\n")
    git(night.worktree(), "commit", "-qa", "--amend", "--no-edit")
    assert "mine.txt" in night.away("clean", status=1)


def resolve(night, command, resolution):
    subprocess.run(command, shell=True, cwd=night.repo, capture_output=True)
    (night.worktree() / "README.md").write_text(resolution)
    git(night.worktree(), "add", "README.md")


def test_the_advice_on_a_conflict_works(night):
    night.away("drop", "Q-03")
    commit(night.repo, {"README.md": "Mine.\n"})
    advice = night.away("merge", QUICK, status=1).partition("To resolve it: ")[2].splitlines()[0]
    resolve(night, advice, "Mine, and better.\n")
    git(night.worktree(), "-c", "core.editor=true", "rebase", "--continue")
    night.away("merge")
    assert night.merged() == ["Q-01", "Q-02", "Q-04"]
    assert (night.repo / "README.md").read_text() == "Mine, and better.\n"
    assert SECRET not in night.git("log", "-p", "main")
    night.away("clean")


def test_a_conflict_that_was_resolved_by_merging_the_base_in_stays_resolved(night):
    commit(night.repo, {"README.md": "Mine.\n"})
    resolve(night, f"git -C {night.worktree()} merge main", "Mine, and better.\n")
    git(night.worktree(), "commit", "--no-edit")
    night.away("drop", "Q-03")
    night.away("merge", QUICK)
    assert (night.repo / "README.md").read_text() == "Mine, and better.\n"
    assert (night.repo / "a.txt").read_text() == "two\n"
    assert SECRET not in night.git("log", "-p", "main")
    commit(night.repo, {"a.txt": "three\n"})
    night.away("clean")


def test_a_clean_merge_of_the_base_into_the_night_adds_nothing(night):
    commit(night.repo, {"other.txt": "1\n"})
    git(night.worktree(), "merge", "--no-edit", "main")
    commit(night.repo, {"other.txt": "2\n"})
    assert "4 commits" in night.away("merge", QUICK)
    assert (night.repo / "other.txt").read_text() == "2\n"


@pytest.mark.parametrize("how", ["away", "--ff", "--squash"])
def test_a_row_that_is_dropped_after_its_merge_is_reverted_on_the_base(night, how):
    if how == "away":
        night.away("merge")
    else:
        night.git("merge", how, BRANCH)
        commit(night.repo, {}, "The night")
    night.away("drop", "Q-03")
    assert "1 commit" in night.away("merge", QUICK)
    assert "key.txt" not in night.files_on("main")
    assert night.git("log", "-1", "--format=%s", "main").startswith('Revert "')
    night.away("clean")


def test_dropping_a_row_does_not_revert_the_same_change_of_the_operators(night):
    commit(night.repo, {"README.md": "better\n"})
    night.away("drop", "Q-02")
    night.away("merge", QUICK)
    assert (night.repo / "README.md").read_text() == "better\n"


def test_a_change_that_puts_lines_back_is_not_taken_for_merged(night):
    lines = "".join(f"{number}\n" for number in range(20))
    start = commit(night.repo, {"list.txt": lines})
    git(night.worktree(), "rebase", "--quiet", start)
    commit(night.worktree(), {"list.txt": f"debug\n{lines}", "g.txt": "g\n"}, "Add g")
    commit(night.worktree(), {"list.txt": lines}, "Take the debugging out")
    commit(night.repo, {"list.txt": f"{lines}20\n"})
    night.away("merge", QUICK)
    assert (night.repo / "list.txt").read_text() == f"{lines}20\n"


def test_an_older_branch_that_lacks_what_the_night_removed_is_not_taken_for_it(night):
    lines = "".join(f"{number}\n" for number in range(20))
    commit(night.repo, {"list.txt": lines})
    night.git("branch", "older")
    git(night.worktree(), "rebase", "--quiet", commit(night.repo, {"list.txt": f"debug\n{lines}"}))
    commit(night.worktree(), {"list.txt": lines}, "Take the debugging out")
    night.git("switch", "older")
    commit(night.repo, {"list.txt": f"{lines}20\n"})
    night.git("switch", "main")
    night.git("merge", "--no-edit", "older")
    night.away("merge", QUICK)
    assert (night.repo / "list.txt").read_text() == f"{lines}20\n"


def test_rows_of_one_plan_are_merged_and_dropped_apart(operator):
    tasks = [f"write {name}.txt; check: `test -f {name}.txt`" for name in "abc"]
    commit(operator.repo, {"TODO.md": "".join(f"- [ ] {task}\n" for task in tasks)})
    operator.away("run", "--queue", "TODO.md", "--stop-at", "2h", "--date", DATE)
    first, _, third = operator.rows()
    assert "depend" not in operator.away("drop", first)
    operator.away("merge", third, QUICK)
    assert re.findall(r"\[(.)]", (operator.repo / "TODO.md").read_text()) == [" ", " ", "x"]
    operator.away("merge", QUICK)
    assert re.findall(r"\[(.)]", (operator.repo / "TODO.md").read_text()) == [" ", "x", "x"]
    operator.away("clean")


def test_a_night_whose_worktree_is_gone_still_merges(night):
    night.git("worktree", "remove", str(night.worktree()))
    commit(night.repo, {"other.txt": "x"})
    assert "Running" in night.away("merge", "Q-01", "Q-02")
    assert night.merged() == ["Q-01", "Q-02"]


def test_the_next_step_is_to_merge_only_while_there_is_something_to_merge(night):
    def says_merge():
        page = night.home / "page.html"
        night.away("report", "--html", page)
        views = night.away("status"), night.away("report"), page.read_text(encoding="utf-8")
        return {"away merge" in view for view in views}

    assert says_merge() == {True}
    night.away("merge")
    assert says_merge() == {False}
    night.away("drop", "Q-03")
    assert says_merge() == {True}


def test_an_orchestrators_commits_that_failed_their_check_are_left_out(night):
    for edits in ({"g.txt": "1\n"}, {"g.txt": "2\n", "h.txt": "h\n"}):
        commit(night.worktree(), edits, "Work that names no row")
    undoing = dict.fromkeys(("g.txt", "h.txt"))
    commit(night.worktree(), undoing, "revert(away): Q-06 failed its check")
    assert "4 commits" in night.away("merge", QUICK)
