"""A night starts from the branch that the operator is on, and goes back to it."""

import re
import shutil
import subprocess

import pytest

from support.checkout import ROOT
from support.repos import BRANCH, DATE, commit, git


@pytest.fixture
def on_labels(operator):
    git(operator.repo, "switch", "-qc", "labels")
    commit(operator.repo, {"labels.py": "SIZE = 62\n"})
    operator.write_queue("write a.txt")
    return operator


def start_of(plan):
    return re.search(r", from (\S+), until", plan)[1]


@pytest.mark.skipif(not shutil.which("sh"), reason="the case is a shell script")
def test_a_feature_branch_gets_its_night_whatever_is_checked_out_in_the_morning(operator):
    case = ROOT / "fixtures/cases/on-a-feature-branch.sh"
    subprocess.run(["sh", case], cwd=operator.repo, check=True)
    operator.work(("write a.txt", "test -f labels.py && test -f a.txt", ""))
    assert "BASE='labels'" in (operator.scratch() / "away.env").read_text()
    git(operator.repo, "switch", "-q", "main")
    assert "away merge" in operator.away("clean", status=1)
    assert "into labels" in operator.away("merge")
    assert "a.txt" in operator.files_on("labels")
    assert operator.files_on("main") == ["README.md"]
    operator.write_queue("write b.txt")
    assert start_of(operator.arm("--carry-over", "--dry-run")) == "labels"
    assert start_of(operator.arm("--carry-over", "--dry-run", "--base", "main")) == "main"
    operator.away("clean")


def test_a_linked_worktree_gives_its_own_branch_and_gets_the_merge(operator):
    linked = operator.repo.parent / "linked"
    git(operator.repo, "worktree", "add", "-qb", "labels", str(linked))
    (linked / "draft.txt").write_text("x")
    operator.repo = linked
    assert "your 1 uncommitted" in operator.work("write a.txt")
    operator.away("merge")
    assert (linked / "a.txt").exists()
    assert "a.txt" not in operator.files_on("main")


def test_the_option_names_another_branch_and_a_variable_does_not(on_labels):
    assert start_of(on_labels.arm("--dry-run", BASE="main")) == "labels"
    assert start_of(on_labels.arm("--dry-run", "--base", "main")) == "main"
    assert "no branch mian" in on_labels.arm("--base", "mian", status=1)
    git(on_labels.repo, "update-ref", "refs/remotes/origin/dev", "HEAD")
    assert "git branch dev origin/dev" in on_labels.arm("--base", "origin/dev", status=1)


def test_a_detached_head_is_refused_only_if_the_night_would_miss_its_commits(on_labels):
    git(on_labels.repo, "switch", "-q", "--detach")
    assert "git switch -c" in on_labels.arm(status=1)
    git(on_labels.repo, "switch", "-q", "--detach", "main")
    assert "HEAD is detached, so the night starts from main" in on_labels.arm("--dry-run")


def test_a_nights_branch_is_never_the_base(on_labels):
    on_labels.arm()
    checkout, on_labels.repo = on_labels.repo, on_labels.worktree()
    assert start_of(on_labels.arm("--dry-run")) == "labels"
    on_labels.repo = checkout
    assert "a night's own branch" in on_labels.arm("--base", BRANCH, status=1)
    git(checkout, "switch", "-qc", "away/2020-01-01")
    assert "own branch, so the night starts from main" in on_labels.arm("--dry-run")


def test_the_plan_says_when_the_base_is_behind_its_upstream(on_labels):
    repo = on_labels.repo
    git(repo, "remote", "add", "origin", str(repo.parent / "nowhere"))
    git(repo, "update-ref", "refs/remotes/origin/labels", "HEAD")
    git(repo, "branch", "-qu", "origin/labels")
    assert "behind" not in on_labels.arm("--dry-run")
    git(repo, "reset", "-q", "--hard", "main")
    assert "labels is 1 commit(s) behind origin/labels" in on_labels.arm("--dry-run")
    git(repo, "update-ref", "-d", "refs/remotes/origin/labels")
    assert "behind" not in on_labels.arm("--dry-run")


def test_a_renamed_base_is_followed(on_labels):
    on_labels.work("write a.txt")
    git(on_labels.repo, "branch", "-m", "tags")
    git(on_labels.repo, "branch", "-m", "feature/tags")
    git(on_labels.repo, "switch", "-q", "main")
    assert "into feature/tags" in on_labels.away("merge")
    on_labels.away("clean")


def test_a_deleted_base_needs_another_to_be_named_once(on_labels):
    on_labels.work("write a.txt")
    git(on_labels.repo, "switch", "-q", "main")
    git(on_labels.repo, "branch", "-D", "labels")
    on_labels.away("status")
    for command in ("merge", "clean"):
        assert "away merge --base BRANCH" in on_labels.away(command, status=1)
    assert "away merge --base BRANCH" in on_labels.arm("--carry-over", status=1)
    on_labels.away("merge", "--base", "main")
    assert "a.txt" in on_labels.files_on("main")
    on_labels.away("drop", "Q-01")
    assert "into main" in on_labels.away("merge")
    on_labels.away("clean")


def test_a_base_that_was_merged_on_and_deleted_needs_nothing(on_labels):
    on_labels.work("write a.txt")
    on_labels.away("merge")
    git(on_labels.repo, "switch", "-q", "main")
    git(on_labels.repo, "merge", "-q", "labels")
    git(on_labels.repo, "branch", "-d", "labels")
    on_labels.away("clean")


def test_a_night_with_no_recorded_base_merges_into_the_default_branch(operator):
    operator.work("write a.txt")
    env = operator.scratch() / "away.env"
    env.write_text(re.sub(r"(?m)^(BASE|FILLED_IN)=.*\n", "", env.read_text()))
    git(operator.repo, "switch", "-qc", "labels")
    assert "into main" in operator.away("merge")


def test_a_failed_arming_on_a_feature_branch_is_cleaned_without_force(on_labels):
    commit(on_labels.repo, {"more.py": ""})
    on_labels.arm()
    (on_labels.scratch() / "away.env").unlink()
    on_labels.away("clean", "--date", DATE)
    assert not on_labels.worktree().exists()
