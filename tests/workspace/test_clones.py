"""Nights in partial, shallow and sparse clones."""

import re
import shlex
from pathlib import Path

import pytest

from awayrun.errors import OperatorError
from awayrun.git.branches import Branches, missing_history
from support import repos
from support.real_lane import RealLane
from support.real_processes import posix_only
from support.repos import files_in, git, write

TREE = {"top.txt": "2\n", "far/a.txt": "2\n", "proposals/old.md": "old\n"}
CLONES = [
    "--filter=blob:none",
    "--filter=tree:0",
    "--filter=blob:none --sparse",
    "--filter=tree:0 --sparse --depth=2",
    "--depth=1",
]


def clone(root, options):
    origin = repos.make_checkout(root / "origin", {"top.txt": "0\n", "far/a.txt": "0\n"})
    repos.commit(origin, {"top.txt": "1\n", "far/a.txt": "1\n"})
    repos.commit(origin, TREE)
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(root, "clone", *options.split(), "--origin=up", origin.as_uri(), "clone")
    return root / "clone"


@pytest.mark.parametrize("options", [*CLONES, "--sparse"])
def test_a_night_needs_no_remote_once_it_is_armed(tmp_path, options):
    main = clone(tmp_path, options)
    before, repo = files_in(main), repos.add_worktree(main)
    (tmp_path / "origin").rename(tmp_path / "unreachable")
    write(repo.run_dir, {"queue.md": "queue\n"})
    night = RealLane(repo)
    night.port.commit_records(["proposals"], "Records")
    assert (files_in(night.lane), git(night.lane, "status", "--porcelain")) == (TREE, "")
    edits = {"far/a.txt": "3\n", "new/b.txt": ""}
    assert night.land(edits) == {"far/a.txt": "M", "new/b.txt": "A"}
    assert files_in(repo.worktree) == TREE | edits | {f"{repos.RUN_FOLDER}/queue.md": "queue\n"}
    assert night.port.read(night.port.tip(), "proposals/*") == "old\n"
    assert (night.operators_status(), files_in(main)) == ([], before)


@pytest.mark.parametrize("options", CLONES)
def test_the_command_that_the_plan_gives_brings_the_history(tmp_path, options):
    main = clone(tmp_path, options)
    sentence = missing_history(str(main))
    assert ("partial" if "filter" in options else "shallow") in sentence
    for command in re.findall("`git (fetch .*?)`", sentence):
        git(main, *shlex.split(command))
    assert missing_history(str(main)) == ""
    lane = RealLane(repos.add_worktree(main)).lane
    assert "+0" in git(lane, "log", "-p", "far/a.txt")
    assert git(lane, "blame", "far/a.txt").endswith(" 2")


@pytest.mark.parametrize("options", ["", "--sparse", "--filter=blob:limit=1m"])
def test_nothing_is_said_when_no_history_is_missing(tmp_path, options):
    assert missing_history(str(clone(tmp_path, options))) == ""


def test_files_that_cannot_be_fetched_leave_nothing_behind(tmp_path):
    main = clone(tmp_path, "--filter=blob:none --sparse")
    (tmp_path / "origin").rename(tmp_path / "unreachable")
    with pytest.raises(OperatorError, match=r"(?s)nothing is armed.*promisor remote"):
        Branches(str(main)).add_worktree(str(tmp_path / "nights/one"), repos.BRANCH, "main")
    assert not Path(tmp_path, "nights").exists()
    assert git(main, "branch", "--list", "away/*") == ""


@posix_only  # Git needs a shell to clone from a URL.
def test_a_sparse_partial_shallow_clone_goes_from_arming_to_cleaning(operator, tmp_path):
    operator.repo = clone(tmp_path, "--filter=tree:0 --sparse --depth=2")
    operator.work("write a.txt", ("write b.txt", "test -f far/a.txt", ""))
    operator.away("merge")
    operator.away("clean")
    assert {"a.txt", "b.txt", *TREE} == set(operator.files_on("main"))
    assert files_in(operator.repo).keys() == {"a.txt", "b.txt", "top.txt"}
