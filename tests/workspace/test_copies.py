"""Untracked files of the operator's, such as `.env`, reach every lane and never land."""

import os
import shutil

import pytest

from awayrun.errors import OperatorError
from awayrun.git import copies
from awayrun.git.copies import find_copies, save_copies
from support import repos
from support.real_lane import RealLane
from support.real_processes import posix_only
from support.repos import files_in, git, write

TREE = {
    ".gitignore": ".env\n*.pem\nnode_modules/\nsecrets/\nvendor/\nCLAUDE.local.md\n",
    ".worktreeinclude": "# Keys.\n.env\n*.pem\n!old.pem\nsecrets/\nvendor/**/keys\nnotes.txt\n",
    "src/a.txt": "a\n",
}
COPIED = {".env": "KEY=decoy\n", "secrets/deep/token": "decoy\n", ".claude/CLAUDE.md": "Be kind.\n"}


@pytest.fixture
def repo(tmp_path):
    repo = repos.make_repo(tmp_path, TREE)
    write(repo.main, COPIED)
    return repo


def open_night(repo, paths=(), set_up=lambda lane: None):
    save_copies(str(repo.main), paths, str(repo.scratch))
    return RealLane(repo, set_up)


def test_only_ignored_files_that_the_include_file_matches_are_listed(repo):
    wanted = ["src/.env", "only/a.pem", ":odd.pem", "vendor/x/keys"]
    unwanted = ["old.pem", "notes.txt", "node_modules/x/.env", "node_modules/a.pem", "vendor/y"]
    write(repo.main, dict.fromkeys(wanted + unwanted, ""))
    repos.commit(repo.main, {"tracked.pem": ""})
    assert find_copies(str(repo.main), []) == sorted([*COPIED, *wanted])
    assert os.listdir(repo.scratch) == []


def test_instruction_files_are_listed_wherever_there_are_tracked_files(repo):
    repos.commit(repo.main, {"CLAUDE.md": "", "node_modules/x/index.js": ""})
    wanted = ["CLAUDE.local.md", "src/CLAUDE.md", "src/.claude/CLAUDE.md"]
    write(repo.main, dict.fromkeys([*wanted, "node_modules/x/CLAUDE.md", "other/CLAUDE.md"], ""))
    assert find_copies(str(repo.main), []) == sorted([*COPIED, *wanted])


def test_a_named_folder_gives_its_untracked_files(repo):
    write(repo.main, {"src/local.ini": "", "data/a": "", "data/.git/config": ""})
    named = ["./src/", str(repo.main / "data")]
    assert find_copies(str(repo.main), named) == sorted([*COPIED, "src/local.ini", "data/a"])


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("absent", "no such file"),
        ("src/a.txt", "git tracks it"),
        ("src", "git tracks it"),
        ("../project-away", "not inside the checkout"),
        (".", "not inside the checkout"),
        (".git/config", "git's own"),
    ],
)
def test_a_path_that_cannot_be_copied_is_refused_with_the_cause(repo, path, cause):
    with pytest.raises(OperatorError, match=f"--copy {path}: .*{cause}"):
        find_copies(str(repo.main), [path])


@pytest.mark.parametrize(("limit", "value"), [("FILES_MAX", 1), ("MEGABYTES_MAX", 0)])
def test_too_much_is_refused(repo, monkeypatch, limit, value):
    monkeypatch.setattr(copies, limit, value)
    with pytest.raises(OperatorError, match=r"\.worktreeinclude: with .* pass the limit"):
        save_copies(str(repo.main), [], str(repo.scratch))
    assert os.listdir(repo.scratch) == []


@posix_only
def test_set_up_sees_real_copies_with_their_modes(repo, tmp_path):
    write(tmp_path, {"outside/run": "#!/bin/sh\n"})
    (tmp_path / "outside/run").chmod(0o750)
    (tmp_path / "outside/loop").symlink_to(".")
    (repo.main / "tools").symlink_to(tmp_path / "outside")
    seen = {}
    night = open_night(repo, ["tools"], lambda lane: seen.update(files_in(lane)))
    assert seen == TREE | COPIED | {"tools/run": "#!/bin/sh\n"}
    assert not (night.lane / "tools").is_symlink()
    assert (night.lane / "tools/run").stat().st_mode & 0o777 == 0o750
    assert (repo.scratch / "copies").stat().st_mode & 0o777 == 0o700


def test_copies_never_land_whatever_the_agent_does(repo):
    night = open_night(repo)
    write(night.lane, {".gitignore": "!.env\n", ".git/info/exclude": "", ".env": "changed"})
    git(night.lane, "add", "--force", ".")
    git(night.lane, "commit", "--message", "All")
    assert night.land() == {".gitignore": "M"}
    assert night.port.snapshot(1) == ""


def test_changed_and_removed_copies_come_back_for_checks_and_agents(repo):
    night = open_night(repo)
    for fill in (night.stage, lambda: night.port.start(1), lambda: night.restart().start(1)):
        write(night.lane, {".env": "KEY=other\n", "secrets/deep/token": None})
        shutil.rmtree(night.lane / ".claude")
        fill()
        assert files_in(night.lane) == TREE | COPIED
        assert git(night.lane, "status", "--porcelain") == ""


@posix_only
def test_a_copy_is_never_written_through_a_link(repo, tmp_path):
    night, outside = open_night(repo), {"file": "mine", "deep/token": "mine"}
    write(tmp_path / "outside", outside)
    shutil.rmtree(night.lane / "secrets")
    (night.lane / "secrets").symlink_to(tmp_path / "outside")
    (night.lane / ".env").unlink()
    (night.lane / ".env").symlink_to(tmp_path / "outside/file")
    night.stage()
    night.port.start(1)
    assert files_in(night.lane) == TREE | COPIED
    assert files_in(tmp_path / "outside") == outside


def test_a_tracked_file_wins_over_a_copy(repo):
    night = open_night(repo)
    repos.commit(repo.worktree, {".env": "tracked\n"})
    night.port.start(1)
    assert (files_in(night.lane)[".env"], night.port.snapshot(1)) == ("tracked\n", "")


def test_what_the_first_set_up_did_to_a_copy_stays(repo):
    night = open_night(repo, set_up=lambda lane: write(lane, {".env": "migrated\n"}))
    night.stage({".env": "the agent's\n"})
    write(night.lane, {".env": None})
    night.port.seal_lane_again(1)
    assert files_in(night.lane)[".env"] == "migrated\n"
    assert files_in(repo.main)[".env"] == COPIED[".env"]
