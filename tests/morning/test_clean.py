"""`away clean` removes a night, and never anything that exists nowhere else."""

import re
import subprocess

import pytest

from support.mornings import LANDED
from support.repos import BRANCH, DATE, commit, git, write


def test_clean_removes_unmerged_work_only_when_told_to(operator):
    operator.work("write a.txt", ("write b.txt", "false", ""))
    assert "away merge" in operator.away("clean", status=1)
    assert operator.scratch().exists()
    operator.away("merge")
    assert f"refs/away/{DATE}/Q-02" in operator.away("clean")
    assert not operator.worktree().parent.exists()
    assert git(operator.repo, "branch", "--list", BRANCH) == ""
    assert "Q-02" in git(operator.repo, "for-each-ref", "refs/away")


def test_clean_with_force_discards_the_night(night):
    write(night.worktree(), {".env": "mine"})
    night.away("clean", "--force")
    assert night.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ("echo mine > notes.txt", "notes.txt"),
        (
            "git config status.showUntrackedFiles no; mkdir d; echo mine > d/notes.txt",
            "d/notes.txt",
        ),
        ("echo mine > .env", ".env"),
        ("mkdir build; echo mine > build/old; touch -t 200101010000 build/old", "build/"),
        ("git update-index --assume-unchanged a.txt; echo mine > a.txt", "a.txt"),
        ("git update-index --skip-worktree a.txt; echo mine > a.txt", "a.txt"),
        ("git switch --detach; git commit --allow-empty -m Mine", "on no branch"),
        ("git init inner; git -C inner config a.b mine", "inner"),
        ("git rebase -fx false HEAD~", "rebase in progress"),
    ],
)
def test_whatever_the_operator_left_in_the_worktree_stops_it(night, steps, named):
    night.away("merge")
    subprocess.run(steps, shell=True, cwd=night.worktree(), capture_output=True)
    assert named in night.away("clean", status=1)
    assert (night.worktree() / "a.txt").exists()


def test_caches_and_what_the_bootstrap_made_do_not_stop_it(night):
    night.away("merge")
    write(night.worktree(), {"build/made": "x"})
    (night.scratch() / "armed-at").touch()
    write(night.worktree(), {"__pycache__/a.pyc": "x", "build/.DS_Store": "x"})
    git(night.worktree(), "switch", "--detach", "HEAD~")
    night.away("clean")


@pytest.mark.parametrize("then", [{}, {"a.txt": "three\n", "key.txt": None}])
def test_a_squash_merge_counts_as_merged(night, then):
    night.git("mv", "README.md", "GUIDE.md")
    commit(night.repo, {}, "Rename")
    night.git("merge", "--squash", BRANCH)
    night.git("commit", "-m", "The night, squashed")
    commit(night.repo, then)
    assert "already" in night.away("merge")
    night.away("clean")


def test_work_that_came_after_a_squash_merge_does_not(night):
    night.git("merge", "--squash", night.commit_of("Q-03"))
    night.git("commit", "-m", "Most of the night")
    assert "a.txt" in night.away("clean", status=1)
    night.away("merge", "--no-verify")
    assert night.merged() == ["Q-04"]


def test_a_pull_request_that_was_merged_and_fetched_counts(night):
    night.git("branch", "theirs")
    night.away("merge", "--base", "theirs")
    (night.scratch() / "merged-into").unlink()
    night.git("remote", "add", "origin", str(night.repo.parent / "nowhere"))
    night.git("update-ref", "refs/remotes/origin/main", "theirs")
    night.git("branch", "-u", "origin/main")
    night.away("clean")


def test_a_dropped_row_is_not_called_not_done(night):
    night.away("drop", "Q-03")
    night.away("merge", "--no-verify")
    assert "Not done: Q-05, Q-06." in night.away("clean")


def test_kept_work_stays_though_its_row_was_removed_from_the_queue(night):
    queue = night.run_dir() / "queue.md"
    lines = queue.read_text().splitlines(keepends=True)
    queue.write_text("".join(line for line in lines if "Q-05" not in line))
    night.away("merge")
    ref = night.away("clean").partition("Kept work stays in ")[2].split()[0]
    assert night.git("show", f"{ref}:e.txt") == "five"


def test_a_checkout_that_is_on_the_nights_branch_stops_it(night):
    night.away("merge")
    git(night.worktree(), "switch", "--detach")
    night.git("switch", BRANCH)
    assert "switch it to another branch" in night.away("clean", "--force", status=1)
    assert night.worktree().exists()


def test_clean_loses_no_row_that_was_never_worked(operator):
    operator.away("add", "write a.txt", "--check", "true")
    operator.away("arm", "--no-register", "--stop-at", "2h", "--date", DATE)
    operator.away("disarm")
    command = operator.away("clean").partition("git show ")[2].splitlines()[0]
    git(operator.repo, "reflog", "expire", "--expire=now", "--all")
    git(operator.repo, "prune")
    assert "write a.txt" in git(operator.repo, "show", command)
    assert "`away clean` has removed" in operator.away("status", status=1)


def test_an_answer_is_no_uncommitted_edit_that_only_force_gets_past(night):
    night.away("merge")
    night.away("answer", "Q-05", "Spaces.")
    night.away("clean")
    rulings = f"refs/away/{DATE}/queue:my-projects/away/{DATE}/decisions.md"
    assert "Spaces." in night.git("show", rulings)


def test_clean_tells_a_shell_in_the_worktree_where_to_go(night):
    night.away("merge")
    checkout, night.repo = night.repo, night.worktree()
    assert f"cd {checkout}" in night.away("clean")


def test_all_removes_the_finished_nights_that_lose_nothing(night):
    night.write_queue("write b.txt")
    for _ in range(2):
        night.arm()
    night.away("disarm", "--date", f"{DATE}-2")
    shown = night.away("clean", "--all", status=1)
    assert f"Night {DATE} stays" in shown and f"Night {DATE}-3 is not over" in shown
    assert not night.worktree(f"{DATE}-2").exists()
    night.away("merge", "--date", DATE)
    night.away("clean", "--all")
    assert night.git("branch", "--format=%(refname:short)").split() == [f"{BRANCH}-3", "main"]
    assert night.merged() == LANDED


@pytest.mark.parametrize("options", [(), ("--no-verify",)])
def test_edits_in_a_lane_outlast_the_checks_and_the_clean(night, options):
    write(night.scratch() / "lanes/1", {"a.txt": "mine\n", "new.txt": "new\n"})
    commit(night.repo, {"other.txt": "x"})
    night.away("merge", *options)
    ref = re.search(r"stays in (\S+lane-edits\S+)", night.away("clean"))[1]
    assert night.git("show", "--name-only", "--format=", ref).split() == ["a.txt", "new.txt"]
