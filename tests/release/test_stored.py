"""Today's code opens what release 0.1.0 stored. See fixtures/release-0.1.0."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import tarfile
import time
from datetime import datetime, timedelta
from hashlib import sha256

import pytest

from awaysim.cli.main import main as awaysim
from support.checkout import ROOT
from support.operator import use_allowlist_if_no_sandbox
from support.repos import git

STORED = ROOT / "fixtures/release-0.1.0"
RECORDED_AT = 1799089090
BRANCH = "away/2027-01-04"
EPOCH = re.compile(r"\b1799\d{6}\b")
MOMENT = re.compile(r"2027-01-0\d([ T])\d\d:\d\d:\d\d")
IN_THE_LIMIT, AFTER_THE_RESET = 10 * 60, 150 * 60


class Machine:
    """The recorded machine, `age` seconds after the limit struck."""

    def __init__(self, root, crontab, age):
        self.root, self.crontab = root, crontab
        self._shift = int(time.time()) - age - RECORDED_AT
        with tarfile.open(STORED / "machine.tar.gz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            # The guard's link to itself is named for the old installation's path.
            archive.extractall(root, [each for each in archive if not each.issym()])
        for path in root.rglob("*"):
            # Run folders are committed, and binary files hold no path.
            if path.is_file() and not {"my-projects", "index", "draft-index"} & {*path.parts}:
                data = path.read_bytes()
                if data.isascii() or "objects" not in path.parts:
                    path.write_bytes(self._moved(data.decode(), ".git" in path.parts).encode())
        for entry in list(root.glob("home/.claude/state/awayrun/armed/*")):
            entry.rename(entry.with_name(sha256(entry.read_bytes()).hexdigest()[:16]))
        crontab.write_text((root / "crontab").read_text())

    def _moved(self, text, is_gits):
        if not is_gits:
            shift = timedelta(seconds=self._shift)
            text = EPOCH.sub(lambda at: str(int(at[0]) + self._shift), text)
            text = MOMENT.sub(
                lambda at: (datetime.fromisoformat(at[0]) + shift).isoformat(at[1]), text
            )
        return (
            text.replace("/tmp/RELEASE-ROOT", str(self.root))
            .replace("/tmp/RELEASE-VENV/bin/python", sys.executable)
            .replace("/tmp/RELEASE-VENV/bin", sysconfig.get_path("scripts"))
            .replace("/tmp/RELEASE-DECOYS:", f"{os.environ['PATH']}:")
        )

    def away(self, repo, *words, status=0):
        command = [sys.executable, "-m", "awayrun", *words]
        done = subprocess.run(command, cwd=self.root / repo, capture_output=True, encoding="utf-8")
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def status(self, repo):
        status = json.loads(self.away(repo, "status", "--json"))
        return status | {"rows": [row["standing"] for row in status["rows"]]}

    def health(self, status):
        return json.loads(self.away("shop", "health", "--json", status=status))

    def done_on(self, repo, branch):
        return re.findall(r"awaysim-stub-(Q-\d+)", git(self.root / repo, "ls-tree", branch))

    def fire(self, task):
        """Run the task's line of the crontab, as cron would."""
        (line,) = (line for line in self.crontab.read_text().splitlines() if f":{task} " in line)
        return subprocess.run(["/bin/sh", "-c", line.split(" ", 5)[5]], timeout=120).returncode

    def scratch(self, repo):
        return self.root / f"{repo}-worktrees/away-2027-01-04-run"


@pytest.fixture
def machine(tmp_path, fake_crontab, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path.resolve() / "home"))
    for name in ("CLAUDE", "CLAUDE_REAL_BIN"):
        monkeypatch.setenv(name, f"{sysconfig.get_path('scripts')}/awaysim-claude")
    use_allowlist_if_no_sandbox(monkeypatch)
    return lambda age: Machine(tmp_path.resolve(), fake_crontab, age)


def test_the_finished_night_is_read_merged_and_carried_over(machine):
    old = machine(AFTER_THE_RESET)
    status = old.status("shop")
    assert (status["state"], status["spend_usd"]) == ("over", 4.4)
    assert status["rows"] == ["verified", "blocked", "blocked", "verified"]
    report = old.away("shop", "report")
    assert "Tabs or spaces?" in report
    assert "refs/away/2027-01-04/Q-02-iter-002" in report
    old.away("shop", "report", "--html", str(old.root / "page.html"))
    assert "awaysim-stub-Q-04.txt" in (old.root / "page.html").read_text("utf-8")

    old.away("shop", "merge")
    assert old.done_on("shop", "main") == ["Q-01", "Q-04"]
    (night,) = json.loads(old.away("shop", "history", "--json"))
    assert [row["id"] for row in night["rows"] if row["merged"]] == ["Q-01", "Q-04"]

    old.away("shop", "answer", "Q-03", "Spaces.")
    old.away("shop", "run", "--carry-over", "--stop-at", "2h", "--date", "2027-01-05")
    assert old.done_on("shop", "away/2027-01-05") == ["Q-01", "Q-02", "Q-03", "Q-04"]


@pytest.mark.parametrize("repo", ["shop", "blog"])
def test_a_night_replays_with_no_difference(machine, capsys, repo):
    status = awaysim(["replay", str(machine(AFTER_THE_RESET).scratch(repo)), "--json"])
    assert (status, json.loads(capsys.readouterr().out)["differences"]) == (0, [])


def test_during_the_limit_the_breaker_holds_and_the_dead_watchdog_is_seen(machine):
    old = machine(IN_THE_LIMIT)
    status = old.status("blog")
    assert (status["state"], status["spend_usd"]) == ("dead", 1.5)
    (hold,) = status["accounts"]["claude"]["holds"]
    assert hold["until"] - time.time() == pytest.approx(110 * 60, abs=120)
    assert old.fire("awayjob-digest") == 0
    # The night was armed to start later, and then started by hand.
    health = old.health(status=2)
    assert any("its watchdog is dead" in check["summary"] for check in health["checks"])
    assert counts_of(health) == {"backup": (1, 1, 1), "digest": (2, 2, 0)}


def test_after_the_reset_the_installed_tasks_finish_the_night_and_run_the_jobs(machine):
    old = machine(AFTER_THE_RESET)
    assert old.fire("away-blog-2027-01-04") == 0
    status = old.status("blog")
    assert (status["state"], status["rows"]) == ("over", ["verified"] * 3)
    assert old.done_on("blog", BRANCH) == ["Q-01", "Q-02", "Q-03"]
    assert "Q-02.draft" in git(old.root / "blog", "ls-tree", BRANCH)  # The work before the limit.
    events = map(json.loads, (old.scratch("blog") / "journal.jsonl").read_text().splitlines())
    paused, resumed = (it for it in events if it["event"] == "launched" and it.get("row") == "Q-02")
    assert resumed["session"] == paused["session"]
    assert (old.scratch("blog") / "lanes/1/deps/lib").exists()
    assert "away-blog" not in old.crontab.read_text()

    assert (old.fire("awayjob-digest"), old.fire("awayjob-backup")) == (0, 3)
    assert counts_of(old.health(status=1)) == {"backup": (2, 1, 2), "digest": (3, 1, 0)}


def counts_of(health):
    return {job["label"]: (job["runs"], job["skips"], job["failures"]) for job in health["jobs"]}


def test_the_scenarios_still_pass(capsys):
    assert awaysim(["run", str(STORED / "scenarios")]) == 0
    assert "8 passed" in capsys.readouterr().out
