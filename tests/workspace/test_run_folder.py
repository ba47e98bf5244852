"""The run folder is on the branch, but not in the tree that agents and checks see."""

import os
import shutil

import pytest

from awayrun.git.trees import RunFolder, Split
from support import repos
from support.real_lane import TREE, RealLane
from support.repos import files_in, git, write

FOLDER = f"my-projects/away/{repos.DATE}"
RECORDS = {f"{FOLDER}/queue.md": "queue\n", f"{FOLDER}/log.md": "log\n"}


@pytest.fixture
def repo(repo):
    repos.commit(repo.worktree, RECORDS, "Arm")
    return repo._replace(run_dir=repo.worktree / FOLDER)


def assert_hidden(night):
    assert not (night.lane / "my-projects").exists()
    assert "my-projects" not in git(night.lane, "ls-files")
    assert git(night.lane, "status", "--porcelain") == ""


def test_set_up_agents_and_checks_do_not_see_it(repo):
    seen = []
    night = RealLane(repo, lambda lane: seen.extend(os.listdir(lane)))
    assert sorted(seen) == [".git", ".gitignore", "a.txt", "b.txt", "src"]
    assert_hidden(night)
    write(repo.run_dir, {"log.md": "later\n"})
    night.port.commit_records([], "Records")
    candidate = night.stage({"new.txt": ""})
    assert_hidden(night)
    night.port.land(candidate)
    night.port.start(1)
    assert_hidden(night)
    assert night.port.read(night.port.tip(), "*/log.md") == "later\n"
    assert git(night.lane, "log", "--format=%s", "--name-only", "-3").split() == [
        *("Row", "new.txt", "Records", "Arm")
    ]


@pytest.mark.parametrize("settings", ["", "[core]\nuseReplaceRefs = false\n"])
def test_the_agents_git_commands_do_not_bring_it_back(repo, home, settings):
    write(home, {".gitconfig": settings})
    night = RealLane(repo)
    write(night.lane, {"b.txt": "stashed\n"})
    for command in ("stash -u", "reset --hard", "checkout HEAD -- .", "checkout main", "switch -"):
        git(night.lane, *command.split())
        assert_hidden(night)
    git(night.lane, "stash", "pop")
    git(night.lane, "commit", "--all", "--message", "Mine")
    assert git(night.lane, "show", "--format=", "--name-only") == "b.txt"
    assert night.land() == {"b.txt": "M"}


def test_work_beside_it_lands_and_work_in_it_does_not(night):
    beside = {"my-projects/away/notes.md": "", "my-projects/backlog.md": ""}
    assert night.land(beside | {f"{FOLDER}/queue.md": "done"}) == dict.fromkeys(beside, "A")
    assert files_in(night.lane) == TREE | beside
    assert night.land(dict.fromkeys(beside)) == dict.fromkeys(beside, "D")
    shutil.rmtree(night.lane / "my-projects", ignore_errors=True)
    assert night.land({"my-projects": "a file in its way"}) == {}
    assert night.land(dict.fromkeys(TREE)) == dict.fromkeys(TREE, "D")
    assert files_in(night.repo.worktree) == RECORDS
    git(night.repo.main, "fsck", "--strict")


@pytest.mark.parametrize("edits", [{}, {"new.txt": ""}])
@pytest.mark.parametrize("set_up", [{}, {"b.txt": "regenerated\n"}])
def test_a_lane_that_was_made_with_the_folder_in_it_goes_on(repo, monkeypatch, edits, set_up):
    with monkeypatch.context() as patch:  # Release 0.1.0 hid nothing.
        patch.setattr(RunFolder, "split", lambda self, tree: Split(tree, ""))
        night = RealLane(repo, lambda lane: write(lane, set_up))
    assert files_in(night.lane) == TREE | RECORDS | set_up
    night.restart()
    assert night.land(edits) == dict.fromkeys(edits, "A")
    assert files_in(night.lane) == TREE | set_up | edits
    assert files_in(repo.worktree) == TREE | RECORDS | edits
    assert "my-projects" not in git(night.lane, "status", "--porcelain")


@pytest.mark.parametrize("options", [(), ("--no-local",), ("--no-local", "--depth=1")])
def test_a_suite_can_clone_and_push_its_own_repository(night, tmp_path, options):
    git(night.lane, "clone", *options, ".", str(tmp_path / "clone"))
    git(tmp_path / "clone", "fsck", "--strict")
    git(tmp_path, "init", "--bare", "pushed")
    git(night.lane, "push", str(tmp_path / "pushed"), "HEAD")
    git(tmp_path / "pushed", "fsck", "--strict")
    assert (tmp_path / "clone/a.txt").read_text() == TREE["a.txt"]
