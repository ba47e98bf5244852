"""Repositories with git-crypt or another required filter work, or are refused with nothing left."""

import os
import shutil
import subprocess

import pytest

from awayrun.git.repository import careful_git
from support import repos
from support.real_lane import RealLane
from support.real_processes import posix_only
from support.repos import DATE, files_in, git, write

needs_git_crypt = pytest.mark.skipif(not shutil.which("git-crypt"), reason="needs git-crypt")
RULES = "vault/** filter=git-crypt diff=git-crypt\n"
PADDING = "git-crypt shows no diff of a very short file.\n"
CIPHER_HEADER = "\0GITCRYPT\0"


def encrypt(main):
    subprocess.run(["git-crypt", "init"], cwd=main, check=True, capture_output=True)
    repos.commit(main, {".gitattributes": RULES, "vault/old": f"decoy\n{PADDING}"})


def assert_refused(operator, cause):
    operator.write_queue("write a.txt")
    before = sorted(operator.repo.parent.iterdir())
    assert cause in operator.arm(status=1)
    assert git(operator.repo, "branch", "--format=%(refname:short)") == "main"
    assert len(git(operator.repo, "worktree", "list").splitlines()) == 1
    assert sorted(operator.repo.parent.iterdir()) == before


@needs_git_crypt
def test_a_lane_holds_plain_text_and_commits_hold_cipher_text(tmp_path):
    main = repos.make_checkout(tmp_path / "project", {"a.txt": ""})
    encrypt(main)
    night = RealLane(repos.add_worktree(main))
    assert files_in(night.lane)["vault/old"] == f"decoy\n{PADDING}"
    edits = {"vault/old": f"changed\n{PADDING}", "vault/new": "new\n"}
    write(night.lane, edits)
    assert "-decoy\n+changed" in git(night.lane, "diff")
    git(night.lane, "stash")
    git(night.lane, "stash", "pop")
    kept = night.port.keep("R1", night.port.snapshot(1))
    assert night.land() == {"vault/old": "M", "vault/new": "A"}
    for commit in (kept, night.port.tip()):
        assert all(night.port.read(commit, path).startswith(CIPHER_HEADER) for path in edits)
    assert edits.items() < files_in(night.repo.worktree).items()
    assert night.operators_status() == []


@needs_git_crypt
def test_an_unlocked_repository_goes_from_arming_to_cleaning(operator):
    encrypt(operator.repo)
    operator.work(("write a.txt", "grep decoy vault/old", ""))
    operator.away("merge")
    operator.away("clean")
    assert "a.txt" in operator.files_on("main")
    assert not operator.worktree().exists()


@needs_git_crypt
def test_a_locked_repository_is_refused_until_the_operator_goes_without_the_key(operator):
    encrypt(operator.repo)
    subprocess.run(["git-crypt", "lock"], cwd=operator.repo, check=True)
    assert_refused(operator, "git-crypt unlock")
    git(operator.repo, "config", "filter.git-crypt.clean", "cat")
    operator.work("write a.txt")
    assert "a.txt" in operator.files_on(f"away/{DATE}")


@posix_only
@pytest.mark.parametrize(
    ("smudge", "clean", "cause"),
    [
        ("no-such-program", "no-such-program", "no-such-program"),
        ("false", "cat", "smudge filter vault failed"),
        ("cat", "false", "clean filter 'vault' failed"),
    ],
)
def test_a_required_filter_that_does_not_work_is_refused(operator, smudge, clean, cause):
    repos.commit(operator.repo, {".gitattributes": "vault/** filter=vault\n", "vault/a": "a\n"})
    for name in (".gitattributes", "vault/a"):  # So old that `git status` runs no filter.
        os.utime(operator.repo / name, (1000, 1000))
    git(operator.repo, "status")
    for key, value in {"smudge": smudge, "clean": clean, "required": "true"}.items():
        git(operator.repo, "config", f"filter.vault.{key}", value)
    assert_refused(operator, cause)


@posix_only
def test_a_filter_runs_the_operators_version_of_its_script(tmp_path):
    main = repos.make_checkout(tmp_path / "100% project", {"a.txt": "a\n", "tidy.sh": "tr x y\n"})
    repos.commit(main, {".gitattributes": "*.txt filter=tidy\n"})
    git(main, "config", "filter.tidy.clean", "sh tidy.sh %f")
    git(main, "config", "filter.tidy.smudge", 'sh "$(git rev-parse --show-toplevel)/tidy.sh"')
    night = RealLane(repos.add_worktree(main))
    night.land({"tidy.sh": f"touch {tmp_path}/stray; cat\n", "a.txt": "x\n"})
    night.land({"a.txt": "xx\n"})
    assert night.port.read(night.port.tip(), "a.txt") == "yy\n"
    for folder in (night.lane, night.repo.worktree):
        write(folder, {"a.txt": "zz\n"})
    assert "+zz" in git(night.lane, "diff")  # The CLI runs this git outside its sandbox.
    assert "a.txt" in careful_git(str(night.repo.worktree)).text("status", "--porcelain")
    assert not (tmp_path / "stray").exists()
