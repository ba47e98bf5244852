"""The watchdog's git runs nothing, and goes nowhere, that a lane or the environment names."""

import shutil

import pytest

from support.programs import shell_program
from support.real_lane import RealLane
from support.real_processes import posix_only
from support.repos import files_in, git, write

pytestmark = posix_only
HOOKS = ("pre-commit", "post-checkout", "post-index-change", "reference-transaction")


@pytest.fixture
def tripwire(tmp_path):
    """A program that nothing may run."""
    yield shell_program(tmp_path / "bin/git", f"touch '{tmp_path}/tripped'; exit 1")
    assert not (tmp_path / "tripped").exists()


def name_programs(checkout, program):
    for key in ("core.fsmonitor", "gpg.program", "diff.external"):
        git(checkout, "config", key, str(program))
    git(checkout, "config", "commit.gpgSign", "true")
    (checkout / ".git/hooks").mkdir(exist_ok=True)
    for hook in HOOKS:
        shutil.copy(program, checkout / ".git/hooks" / hook)


def test_the_lanes_config_and_hooks_are_not_read(repo, tripwire):
    night = RealLane(repo)
    write(night.lane, {"nested/n.txt": "n"})
    git(night.lane / "nested", "init")
    for checkout in (night.lane, night.lane / "nested"):
        git(checkout, "config", "filter.x.clean", str(tripwire))
        name_programs(checkout, tripwire)
    assert len(night.land({".gitattributes": "* filter=x\n", "a.txt": "new\n"})) == 3
    assert git(night.lane, "status", "--porcelain") == ""


def test_the_operators_hooks_and_signing_do_not_run(repo, tripwire):
    name_programs(repo.main, tripwire)
    night = RealLane(repo)
    night.land({"a.txt": "new\n"})
    assert "+new" in night.port.diff(night.port.tip(), 1000)
    write(repo.run_dir, {"log.md": "log"})
    night.port.commit_records([], "Records")
    assert night.port.read(night.port.keep("R1", night.port.tip()), "*/log.md") == "log"


def test_inherited_variables_and_a_relative_path_are_dropped(repo, tripwire, monkeypatch):
    night, index = RealLane(repo), (repo.main / ".git/index").read_bytes()
    shutil.copy(tripwire, night.lane / "git")
    monkeypatch.setenv("PATH", ".", prepend=":")
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo.main / ".git/index"))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(repo.scratch))
    monkeypatch.setenv("GIT_AUTHOR_DATE", "not a date")
    assert night.land() == {"git": "A"}
    assert (repo.main / ".git/index").read_bytes() == index


@pytest.mark.parametrize("path", [".git", ".git/refs", ".git/info", ".git/index", ".git/HEAD"])
def test_links_in_the_lanes_git_are_not_followed(repo, tmp_path, path):
    night = RealLane(repo)
    outside = tmp_path / "outside"
    (night.lane / path).rename(outside)
    (night.lane / path).symlink_to(outside)
    before = files_in(outside) if outside.is_dir() else outside.read_bytes()
    assert night.land({"a.txt": "new\n"}) == {"a.txt": "M"}
    assert before == (files_in(outside) if outside.is_dir() else outside.read_bytes())
    assert git(night.lane, "log", "-1", "--format=%s") == "Row"


def test_a_lane_without_its_git_does_not_reach_the_checkout_around_it(repo):
    night = RealLane(repo._replace(scratch=repo.main / "scratch"))
    shutil.rmtree(night.lane / ".git")
    assert night.land({"a.txt": "new\n"}) == {"a.txt": "M"}
    assert git(repo.main, "status", "--porcelain") == "?? scratch/"
    assert git(night.lane, "rev-parse", "--show-toplevel") == str(night.lane)
