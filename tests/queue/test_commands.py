import json
import subprocess
import sys

import pytest

from awayrun.commands.main import main
from awayrun.system.clock import SystemClock
from support.night_folders import arm, enter_repository
from support.queues import parse


@pytest.fixture(autouse=True)
def repo(tmp_path, monkeypatch):
    return enter_repository(tmp_path, monkeypatch)


def ids(path):
    return [row.id for row in parse(path.read_bytes()).rows]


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
    (scratch / "journal.jsonl").write_text('{"v":1,"row":"Q-05"')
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


def test_add_leaves_a_night_that_can_start_nothing_more_alone(repo):
    queue, _ = arm(repo, "2027-01-02", "20m")
    main(["add", "x"])
    assert (ids(queue), ids(repo / "queue.md")) == (["Q-01", "Q-02"], ["Q-01"])


def test_add_says_when_nothing_is_working_the_night(repo, capsys):
    arm(repo, "2027-01-02")
    main(["add", "x", "--check", "true"])
    assert "no watchdog and no task" in capsys.readouterr().err


def test_add_makes_a_scope_in_the_repository_relative(repo):
    assert main(["add", "x", "--scope", f"{repo}/sub/,{repo}/*.py", "--scope", "/docs"]) == 0
    assert parse((repo / "queue.md").read_bytes()).rows[0].scope == ("sub/", "*.py", "/docs")


@pytest.mark.parametrize("words", [("--scope", "{}-other/src"), ("--check", "test -f {}/new")])
def test_add_refuses_a_path_that_no_lane_has(repo, words):
    assert main(["add", "x", words[0], words[1].format(repo)]) == 1
    assert not (repo / "queue.md").exists()


def test_queue_with_no_file_shows_the_one_that_add_adds_to(repo, capsys):
    main(["add", "for later"])
    assert main(["queue"]) == 0
    assert "for later" in capsys.readouterr().out
    queue, _ = arm(repo, "2027-01-02")
    assert main(["queue"]) == 0
    assert queue.as_posix() in capsys.readouterr().out


def test_a_path_that_cannot_be_read_is_named_plainly(repo, capsys):
    assert main(["queue", ".git"]) == 1
    assert capsys.readouterr().err.startswith("away queue: .git: ")


def test_queue_with_no_file_shows_the_last_night_once_it_is_over(repo, capsys):
    assert main(["queue"]) == 1
    assert "away add" in capsys.readouterr().err
    queue, _ = arm(repo, "2001-01-02", "2001-01-03 07:00")
    assert main(["queue"]) == 0
    assert queue.as_posix() in capsys.readouterr().out


def test_queue_says_what_a_plan_leaves_out(repo, capsys):
    (repo / "q.md").write_text("- [ ] Sow\n  - thinly\n## Later\n- [ ] Mow\n")
    assert main(["queue", "q.md"]) == 0
    shown = capsys.readouterr().out
    assert "> - thinly" in shown
    assert "line 4: Mow (future work, under “Later”)" in shown


def test_a_task_needs_no_check(repo, capsys):
    assert main(["add", "Reject negative quantities"]) == 0
    assert capsys.readouterr().err == ""


def test_a_long_task_stays_readable(repo):
    text = "# Import orders\n\n| a | b |\n- [ ] skip blanks\n\nVerify: `make import`\n"
    (repo / "task.md").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert main(["add", "--from-file", "task.md"]) == 0
    command = [sys.executable, "-m", "awayrun", "add", "-"]
    subprocess.run(command, input=b"Make the export\nstream its rows.\n", check=True)
    first, second = parse((repo / "queue.md").read_bytes()).rows
    assert (first.item, first.check) == ("Import orders", "make import")
    assert (second.item, second.details) == ("Make the export", "Make the export\nstream its rows.")
    assert "\n> | a | b |\n> - [ ] skip blanks\n" in (repo / "queue.md").read_text()


@pytest.mark.parametrize("data", [None, b" \n", b"x" * 200_001], ids=["missing", "empty", "huge"])
def test_a_long_task_that_cannot_be_used_is_refused(repo, capsys, data):
    if data:
        (repo / "task.md").write_bytes(data)
    assert main(["add", "--from-file", "task.md"]) == 1
    assert "task.md: " in capsys.readouterr().err
    assert not (repo / "queue.md").exists()
