"""Which night a command means."""

import argparse

import pytest

from awayrun.commands.options import find_night, nights_of
from awayrun.errors import OperatorError
from support.night_folders import arm, enter_repository


@pytest.fixture
def repo(tmp_path, monkeypatch):
    return enter_repository(tmp_path, monkeypatch)


def found(repo=None, date=None):
    return find_night(argparse.Namespace(repo=repo, date=date)).name


def test_the_newest_night_is_found_from_anywhere(repo, monkeypatch):
    names = ["2027-01-01-3", "2027-01-02", "2027-01-02-2", "2027-01-02-10"]
    (queue, scratch), *_ = [arm(repo, name) for name in names]
    linked = repo.with_name("feature")
    for folder in (repo / "src/deep", scratch / "lane/.git", linked):
        folder.mkdir(parents=True)
    (scratch / "lane/.git/HEAD").touch()
    (linked / ".git").write_text("gitdir: ../shop/.git/worktrees/feature\n")
    for folder in (repo, repo / "src/deep", queue.parent, scratch / "lane", linked):
        monkeypatch.chdir(folder)
        assert found() == "2027-01-02-10"
    assert found(str(repo), "2027-01-02") == "2027-01-02"
    (scratch / "away.env").write_text("broken")
    assert [night.name for night in nights_of(str(repo))] == names[1:]


def test_no_night_is_explained(repo):
    with pytest.raises(OperatorError, match="no night was armed"):
        found()
    with pytest.raises(OperatorError, match="no such folder"):
        found("missing")
    arm(repo, "2027-01-02")
    with pytest.raises(OperatorError, match="no night 2027-01-03; it has 2027-01-02"):
        found(date="2027-01-03")


def test_the_newest_night_is_the_last_armed_whatever_its_name(operator):
    operator.write_queue("write a.txt")
    for name in ("2999-02-01", "2001-01-02"):
        operator.arm("--date", name)
    (operator.scratch("2999-02-01") / "away.env").touch()
    assert "Night 2001-01-02" in operator.away("status")
