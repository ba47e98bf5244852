"""The run's worktree is the operator's too."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from awayrun.errors import WorkspaceError
from awayrun.git import worktree
from awayrun.git.workspace import GitWorkspace
from awayrun.ports import LandResult
from support import repos
from support.real_lane import TREE, RealLane
from support.repos import RUN_FOLDER, files_in, git, write


def refusal(folder):
    return GitWorkspace(str(folder), f"{folder}/run", f"{folder}-none").refusal()


def git_path(repo, name):
    return Path(git(repo.worktree, "rev-parse", "--absolute-git-dir"), name)


def test_only_a_linked_worktree_on_an_away_branch_is_accepted(repo):
    assert refusal(repo.main) == f"{repo.main} is on 'main', not away/<date>"
    git(repo.main, "switch", "-c", "away/main")
    assert refusal(repo.main) == f"{repo.main} is a main checkout, not a linked worktree"
    assert refusal(repo.worktree / "src") == f"{repo.worktree / 'src'} is not a git worktree"
    assert refusal(repo.main / "none") == f"WORKTREE {repo.main / 'none'} missing"
    git(repo.worktree, "switch", "--detach")
    assert refusal(repo.worktree) == f"{repo.worktree} is on 'HEAD', not away/<date>"


@pytest.mark.parametrize("operation", ["merge", "rebase", "cherry-pick"])
def test_an_operation_in_progress_is_refused_without_a_process(repo, operation, monkeypatch):
    repos.commit(repo.main, {"a.txt": "main\n"})
    repos.commit(repo.worktree, {"a.txt": "away\n"})
    subprocess.run(["git", operation, "main"], cwd=repo.worktree, capture_output=True)
    monkeypatch.delattr(subprocess, "Popen")
    assert refusal(repo.worktree) == f"{repo.worktree} has a {operation} in progress"


def test_staged_unstaged_and_touched_files_stay_as_they_are(night, repo):
    write(repo.worktree, {"b.txt": "staged\n"})
    git(repo.worktree, "add", "b.txt")
    write(repo.worktree, {"b.txt": "unstaged\n", "src/mine": ""})
    os.utime(repo.worktree / "a.txt", (1, 1))
    night.land({"a.txt": "new\n", "src/b.txt": None})
    write(repo.run_dir, {"log.md": "log", ".log.md.swp": ""})
    night.port.commit_records([], "Records")
    assert git(repo.worktree, "show", "--name-only", "--format=") == f"{RUN_FOLDER}/log.md"
    assert night.operators_status() == ["MM b.txt", f"?? {RUN_FOLDER}/.log.md.swp", "?? src/mine"]
    assert (night.port.main_checkout, files_in(repo.main)) == (str(repo.main), TREE)


@pytest.mark.parametrize(
    ("mine", "command", "agents"),
    [
        ("a.txt", ["add", "a.txt"], {"a.txt": "new"}),
        ("a.txt", ["update-index", "--assume-unchanged", "a.txt"], {"a.txt": "new"}),
        ("a.txt", ["update-index", "--skip-worktree", "a.txt"], {"a.txt": None}),
        ("x.log", ["status"], {".gitignore": "", "x.log": "new"}),
        ("new", ["status"], {"new/inner": "new"}),
        ("new/x.log", ["status"], {"new": "new"}),
    ],
)
def test_less_plain_overlaps_change_nothing(night, repo, mine, command, agents):
    write(repo.worktree, {mine: "the operator's"})
    git(repo.worktree, *command)
    index = git_path(repo, "index").read_bytes()
    assert night.port.land(night.stage(agents)) == LandResult("overlap", (mine,))
    assert files_in(repo.worktree) == TREE | {mine: "the operator's"}
    assert git_path(repo, "index").read_bytes() == index


def test_an_ignored_run_folder_is_committed_with_its_deletions(tmp_path):
    night = RealLane(repos.make_repo(tmp_path, {".gitignore": "away-*\n"}))
    for edits in ({"queue.md": "1", "old.md": ""}, {"queue.md": "2", "old.md": None}):
        write(night.repo.run_dir, edits)
        night.port.commit_records([], "Records")
    assert [night.port.read(night.port.tip(), name) for name in ("*/q*", "*/old*")] == ["2", None]
    assert night.operators_status() == []


def test_the_operators_lock_is_never_broken(night, repo, monkeypatch):
    monkeypatch.setattr(worktree, "LOCK_WAIT_SECONDS", 0)
    candidate = night.stage({"a.txt": "new\n"})
    git_path(repo, "index.lock").write_bytes(git_path(repo, "index").read_bytes())
    for _ in range(2):
        with pytest.raises(WorkspaceError, match="another git process holds"):
            night.restart().land(candidate)
    git_path(repo, "index.lock").unlink()
    assert night.port.land(candidate) == LandResult("landed")


def test_a_new_watchdog_keeps_work_after_the_worktree_has_gone(night, repo):
    write(night.lane, {"a.txt": "new\n"})
    shutil.rmtree(repo.worktree)
    git(repo.main, "worktree", "prune")
    git(repo.main, "pack-refs", "--all")
    port = night.restart()
    assert git(repo.main, "show", f"{port.keep('R1', port.snapshot(1))}:a.txt") == "new"
    assert (port.branch, port.tip()) == (repo.branch, git(repo.main, "rev-parse", "main"))
