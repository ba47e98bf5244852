"""A week of evenings on a real repository. The test plays the scheduler and the watchdog's task."""

import json
import os
import signal
from datetime import UTC, datetime, timedelta
from importlib import import_module

import pytest

from awayrun.arming import building, running
from awayrun.commands.main import AWAY
from awayrun.nightly import firing
from awayrun.nightly.decision import Memory
from awayrun.nightly.records import Nightlies
from awayrun.system.notify.notifier import SystemNotifier
from awayrun.system.schedulers.port import default_scheduler
from support.mornings import Command
from support.polling import eventually
from support.real_processes import posix_only
from support.repos import commit, git

pytestmark = posix_only
import_module("awayrun.commands.overview")  # Each command is forked, and so starts quickly.


class User:
    def __init__(self, operator):
        self.operator, self.repo, self.told = operator, operator.repo, []

    def away(self, *words, status=0, typed=""):
        found, printed = Command(self.repo, words, typed).wait()
        assert found == status, printed
        return printed

    def add(self, task, check=""):
        self.away("add", task, "--check", check or f"grep -q {task.split()[2]} {task.split()[1]}")

    def set_up(self, *more, status=0):
        at = f"{datetime.now(UTC) - timedelta(minutes=2):%H:%M}"
        return self.away("nightly", "--at", at, "--stop-at", "8h", *more, status=status)

    def evening(self, works=True):
        """Fire as on a new evening, work the night if one is armed, and return the outcome."""
        nightlies = Nightlies()
        memory = nightlies.memory(str(self.repo))
        nightlies.remember(str(self.repo), Memory(taken=memory.taken))
        for stop in self.repo.parent.glob("shop-worktrees/*/STOP"):
            os.utime(stop, (1, 1))
        assert AWAY.main(["nightly", "--fire", str(self.repo)]) == 0
        outcome = nightlies.memory(str(self.repo)).outcome
        if outcome == "arm" and works:
            self.away("watchdog", running.armed_nights().list()[-1])
        return outcome

    def nights(self):
        return git(self.repo, "branch", "--list", "--format=%(refname:short)", "away/*").split()

    def worked(self):
        prompts = (launch["prompt"].split("\n") for launch in self.operator.launches())
        return [lines[2] for lines in prompts if lines[0].startswith("# work")]


@pytest.fixture
def user(operator, fake_crontab, monkeypatch):
    user = User(operator)
    monkeypatch.setenv("CLAUDE", str(operator.claude))
    monkeypatch.setenv("PERMISSIONS", "allowlist")
    monkeypatch.setattr(SystemNotifier, "send", lambda _, *words: user.told.append(str(words)))
    monkeypatch.setattr(building, "register", lambda night, task: [])
    monkeypatch.setattr(
        firing, "install_and_try", lambda task, *_: default_scheduler().install(task) or []
    )
    monkeypatch.setattr(firing, "_can_run", lambda *_: True)
    return user


def test_unmerged_nights_build_on_each_other_and_merge_together(user):
    user.set_up()
    assert (user.evening(), user.nights(), user.told) == ("idle", [], [])
    user.add("write a.txt one")
    user.add("write b.txt bad", check="grep -q good b.txt")
    user.add("write c.txt regret")
    assert user.evening() == "arm"
    (first,) = (name.removeprefix("away/") for name in user.nights())
    user.away("drop", "Q-03")
    assert user.evening() == "idle"  # Only a parked row is left.

    commit(user.repo, {"day.txt": "Written by day.\n"})
    user.add("write a.txt two")  # On main alone, it would conflict with the first night.
    assert user.evening() == "arm"
    files = user.operator.files_on(user.nights()[-1])
    assert "day.txt" in files and "c.txt" not in files
    assert f"Builds on    {first}" in user.away("status")
    assert "has moved to night" in user.away("answer", "Q-02", "x", "--date", first, status=1)
    user.away("merge")
    assert git(user.repo, "log", "--format=%s").count("write a.txt") == 2
    assert (user.repo / "a.txt").read_text() == "two\n"

    user.away("edit", "Q-02", "--check", "grep -q bad b.txt")
    (user.repo.parent / f"shop-worktrees/away-{first}-2-run/STOP").write_text("disarmed")
    user.away("answer", "Q-02", "The check was wrong.")
    assert "the nightly" in user.away("clean", status=1)
    assert (user.evening(), len(user.nights())) == ("arm", 1)
    user.away("merge")
    assert (user.evening(), user.nights(), user.told) == ("idle", [], [])
    assert sorted(path.name for path in user.repo.glob("*.txt")) == ["a.txt", "b.txt", "day.txt"]
    assert [task[-3:] for task in user.worked()] == ["one", "bad", "ret", "two", "bad"]


def test_a_tracked_plan_is_worked_once_and_a_conflict_is_a_notification(user):
    plan = "- [ ] write a.txt one — check: `grep -q one a.txt`\n"
    commit(user.repo, {"TODO.md": plan})
    user.set_up("--queue", "TODO.md")
    assert [user.evening(), user.evening()] == ["arm", "idle"]
    assert "The nightly will not see it" in user.away("add", "write c.txt")
    plan += "- [ ] write b.txt two — check: `grep -q two b.txt`\n"
    commit(user.repo, {"TODO.md": plan, "a.txt": "mine\n"})
    assert (user.evening(), len(user.nights())) == ("refuse", 1)
    assert "conflicts with main in a.txt" in user.told[0]
    commit(user.repo, {"a.txt": None})
    assert user.evening() == "arm"
    shown = user.away("review", typed="k\ny\nk\ny\n")
    assert len(user.worked()) == (user.repo / "TODO.md").read_text().count("[x]") == 2, shown


def test_a_refusal_names_its_cause_and_leaves_the_queue_and_nothing_else(user):
    commit(user.repo, {"ready": ""})
    user.set_up("--bootstrap", "test -f ready")
    user.add("write a.txt one")
    commit(user.repo, {"ready": None})
    assert user.evening() == "refuse"
    user.add("write b.txt two", check="grep 'two")
    assert user.evening() == "refuse"
    commit(user.repo, {".claude/project-workflow.json": '{"allow_overage": true}'})
    assert user.evening() == "refuse"
    assert (user.nights(), (user.repo / "queue.md").exists()) == ([], True)
    user.repo.rename(user.repo.with_name("moved"))
    assert user.evening() == "refuse"
    causes = ("set-up failed", "never closed", "ALLOW_OVERAGE", "is gone")
    assert all(cause in told for cause, told in zip(causes, user.told, strict=True)), user.told
    gone, user.repo = user.repo, user.repo.parent
    assert "is off" in user.away("nightly", "--off", "--repo", gone)
    assert default_scheduler().names() == []


def test_a_night_armed_by_hand_gives_its_rows_but_not_its_settings(user):
    user.set_up("--max-turns", "7")
    user.add("write a.txt one")
    user.away("arm", "--no-register", "--stop-at", "2h", "--allow-overage")
    assert user.evening() == "wait"
    user.away("disarm")
    assert user.evening(works=False) == "arm"
    (env,) = user.repo.parent.glob("shop-worktrees/*/away.env")
    assert "MAX_TURNS=7" in env.read_text() and "ALLOW_OVERAGE" not in env.read_text()

    user.away("job", "add", "digest", "--every", "1h", "--", "true")
    everything = json.loads(user.away("status", "--all", "--json"))
    (repository,) = everything["repositories"]
    assert [night["state"] for night in repository["nights"]] == ["armed"]
    assert repository["nightly"]["last"]["outcome"] == "arm"
    assert [job["label"] for job in everything["jobs"]] == ["digest"]
    env.write_text("LANE=2\n")
    screen = user.away("status", "--all")
    assert all(word in screen for word in ("LANE", "every day", "digest", "Account"))
    assert all(len(line) <= 80 or "/" in line for line in screen.splitlines())


@pytest.mark.machine
def test_a_night_that_died_with_no_task_is_closed_and_its_rows_go_on(user):
    user.set_up()
    user.add("write a.txt one")
    assert user.evening(works=False) == "arm"
    (env,) = user.repo.parent.glob("shop-worktrees/*/away.env")
    (hold := user.operator.home / "hold").touch()
    watchdog = Command(user.repo, ("watchdog", env))
    eventually(user.worked)
    os.kill(watchdog._pid, signal.SIGKILL)
    watchdog.wait()
    hold.unlink()
    env.write_text(env.read_text() + "STOP_AT='2020-01-01 07:00'\n")
    assert user.evening() == "arm"
    user.away("merge")
    assert ((user.repo / "a.txt").read_text(), len(user.nights())) == ("one\n", 1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--stop-at", "07:00"], "--at"),
        (["--at", "23:00"], "--stop-at"),
        (["--at", "23:00", "--stop-at", "23:20"], "--reserve-min"),
        (["--at", "23:00", "--stop-at", "8h", "--queue", "none.md"], "no such queue"),
        (["--off", "--at", "23:00"], "--off"),
    ],
)
def test_a_nightly_that_could_not_work_is_not_set(user, words, cause):
    assert cause in user.away("nightly", *words, status=1)
    assert "No nightly" in user.away("nightly")
