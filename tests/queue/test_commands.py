import argparse
import json
import subprocess
import sys

import pytest

from awayrun.cli.main import main
from awayrun.cli.night_options import find_night, nights_of
from awayrun.core.config.env_file import render_settings
from awayrun.errors import OperatorError
from awayrun.system.clock import SystemClock
from support.queues import PLAIN, parse


@pytest.fixture(autouse=True)
def repo(tmp_path, monkeypatch):
    folder = tmp_path / "shop"
    (folder / ".git").mkdir(parents=True)
    (folder / ".git/HEAD").touch()
    monkeypatch.chdir(folder)
    return folder


def arm(repo, name, stop_at="8h"):
    """A night's queue and scratch folder."""
    worktree = repo.parent / f"shop-worktrees/away-{name}"
    scratch = worktree.with_name(f"away-{name}-run")
    (worktree / "run").mkdir(parents=True)
    (worktree / "run/queue.md").write_text(PLAIN)
    scratch.mkdir()
    values = {"WORKTREE": worktree, "RUN_DIR": worktree / "run", "SCRATCH": scratch}
    (scratch / "away.env").write_text(render_settings({**values, "STOP_AT": stop_at}), "utf-8")
    return worktree / "run/queue.md", scratch


def ids(path):
    return [row.id for row in parse(path.read_bytes()).rows]


def found(repo=None, date=None):
    return find_night(argparse.Namespace(repo=repo, date=date)).name


def test_queue_as_json(repo, capsys):
    (repo / "q.md").write_text("ID | Item | Owner\nQ-1 | a; check: `b` 2 passed | me\nQ-2 | c\n")
    assert main(["queue", "q.md", "--json"]) == 0
    first, second = json.loads(capsys.readouterr().out)
    assert first == {
        "id": "Q-1",
        "item": "a; check: `b` 2 passed",
        "agent": "",
        "status": "pending",
        "claimed_by": "",
        "lease_until": "",
        "attempts": 0,
        "evidence": "",
        "check": "b",
        "expect": "2 passed",
        "owner": "me",
    }
    assert second["check"] is None


def test_queue_lists_rows_and_every_problem(repo, capsys):
    (repo / "q.md").write_text("id | item | status\nA | a | huh\nB | clear \x1b[2J\nB | c\n")
    assert main(["queue", "q.md"]) == 1
    out, err = capsys.readouterr()
    assert r"B  pending  clear \x1b[2J" in out
    assert [line.split(": ")[0] for line in err.splitlines()] == ["q.md:2", "q.md:4"]


def test_queue_says_when_the_encoding_is_a_guess(repo, capsys):
    (repo / "q.md").write_bytes("- [ ] カートのテストを追加する\n".encode("cp932"))
    assert main(["queue", "q.md"]) == 0
    assert "Read as Shift-JIS" in capsys.readouterr().out


def test_add_makes_a_queue_and_keeps_each_option(repo):
    assert main(["add", "first", "--check", "a | b"]) == 0
    options = ["--check", "c", "--expect", "none", "--agent", "researcher", "--after", "q-01"]
    options += ["--scope", "my docs/*", "--scope", "a/**,b", "--default", "UTC", "--model", "opus"]
    assert main(["add", "second", *options]) == 0
    first, second = parse((repo / "queue.md").read_bytes()).rows
    assert (first.check, second.agent) == ("a | b", "researcher")
    assert second[8:14] == ("c", "none", ("Q-01",), ("my docs/*", "a/**", "b"), "UTC", "opus")
    assert sorted(path.name for path in repo.iterdir()) == [".git", "queue.md"]


@pytest.mark.parametrize(
    "words", [[" "], ["x", "--after", "Q-07"], ["x", "--expect", "ok"], ["x", "--date", "2027"]]
)
def test_a_refused_add_writes_nothing(repo, words):
    assert main(["add", *words]) == 1
    assert not (repo / "queue.md").exists()


def test_add_goes_to_the_night_under_way_until_it_ends(repo):
    queue, scratch = arm(repo, "2027-01-02")
    (scratch / "journal.jsonl").write_text('{"row":"Q-05"}\n')
    main(["add", "tonight"])
    (scratch / "STOP").touch()
    main(["add", "another night"])
    assert (ids(queue), ids(repo / "queue.md")) == (["Q-01", "Q-02", "Q-06"], ["Q-01"])


def test_add_leaves_a_night_past_its_hard_stop_alone(repo):
    queue, _ = arm(repo, "2001-01-02", "2001-01-03 07:00")
    main(["add", "x"])
    assert (ids(queue), ids(repo / "queue.md")) == (["Q-01", "Q-02"], ["Q-01"])


def test_add_by_path_waits_for_the_nights_lock(repo, monkeypatch):
    queue, scratch = arm(repo, "2027-01-02")
    (scratch / "queue.lock").mkdir()
    monkeypatch.chdir(repo.parent)
    monkeypatch.setattr(SystemClock, "sleep", lambda *_: (scratch / "queue.lock").rmdir())
    assert main(["add", "x", "--queue", str(queue)]) == 0
    assert ids(queue)[-1] == "Q-03"
    assert not (scratch / "queue.lock").exists()


def test_adds_at_once_lose_no_row(repo):
    command = [sys.executable, "-m", "awayrun", "add", "--check", "true", "x"]
    children = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(6)]
    assert [child.wait() for child in children] == [0] * 6
    assert ids(repo / "queue.md") == [f"Q-0{n}" for n in range(1, 7)]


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
