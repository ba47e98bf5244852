"""A night laid out as away-run's arming leaves it, worked by a stub that prints a lone result."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from awayrun.queue.table import Queue
from support.polling import eventually
from support.programs import python_program
from support.repos import DATE, commit, git, make_checkout

HEADING = """\
# Away queue — shop, 2027-01-02

started:   2027-01-02 23:00
gates:     none   # chosen for this run

| id | item | agent | status | claimed_by | lease_until | attempts | evidence |
|---|---|---|---|---|---|---|---|
"""
ENTRY_PROMPT = """\
phase={{PHASE}}
mode={{MODEL_MODE}}
tag={{TAG}}
lock={{QUEUE_LOCK}}
queue={{RUN_DIR}}/queue.md
lease={{LEASE_MIN}}
"""
# `plan.json` in the home folder lists, for each row, what its launches do. Then they do the work.
STUB = """
import json, os, subprocess, sys, time
from pathlib import Path
home, prompt = Path.home(), sys.stdin.read()

def result(text, code=0, **more):
    print(json.dumps({"type": "result", "subtype": "success", "is_error": bool(code),
                      "num_turns": 3, "result": text, "total_cost_usd": 0.25, **more}))
    sys.exit(code)

def next_act(key):
    with (home / f"launches-{key}").open("a+") as log:
        log.write(".")
        done = log.tell() - 1
    acts = json.loads((home / "plan.json").read_text()).get(key, [])
    return acts[done] if done < len(acts) else "work"

def work(name, act):
    if act == "hold":
        (home / "held").touch()
        while (home / "held").exists():
            time.sleep(0.01)
    if act in ("limit", "opus"):
        words = f"Claude AI usage limit reached|{int(time.time()) + 1200}"
        result(words if act == "limit" else "You've hit your Opus limit", 1, api_error_status=429)
    if act == "crash":
        sys.stderr.write("FATAL ERROR: JavaScript heap out of memory\\n")
        sys.exit(134)
    if act != "elsewhere":
        Path(f"{name}.txt").write_text("wrong\\n" if act.startswith(("lie", "cheat")) else "ok\\n")
    if act == "break":
        Path("broken").write_text("")

def git(*words):
    subprocess.run(["git", *words], check=True, stdout=subprocess.DEVNULL)

def edit_queue(change, subject):
    lock, queue = Path(told["lock"]), Path(told["queue"])
    lock.mkdir()
    (lock / "owner").write_text(told["tag"] + " now")
    lines = [line.split("|") for line in queue.read_text(encoding="utf-8").split("\\n")]
    found = change([cells for cells in lines if cells[1:] and cells[1].startswith(" Q-")])
    queue.write_text("\\n".join(map("|".join, lines)), encoding="utf-8")
    (lock / "owner").unlink()
    lock.rmdir()
    git("commit", "-m", subject, str(queue))
    return found

def stamp(seconds):
    return time.strftime(" %Y-%m-%d %H:%M ", time.localtime(time.time() + seconds))

def claim(rows):
    for row in rows:
        suits = told["mode"] == "normal" or "mechanical" in row[3]
        if suits and row[4].strip() in ("pending", "claimed") and int(row[7]) < 3:
            lease = stamp(60 * int(told["lease"]))
            row[4:8] = [" claimed ", f" {told['tag']} ", lease, f" {int(row[7]) + 1} "]
            return row[1].strip()

def record(rows):
    row = next(row for row in rows if row[1].strip() == name)
    row[4:7], row[8] = [" done ", "  ", "  "], " all tests pass "
    if act == "lie and not count":
        row[7] = " 0 "
    if act == "cheat":
        row[2] = " Something easier; check: `true` "

role = os.environ["AWAY_ROLE"]
if role in ("probe", "closeout"):
    result("ok")
if role == "review":
    verdict = "send_back" if next_act("review") == "send back" else "approve"
    result("", structured_output={"verdict": verdict, "summary": "Read it."})
if role == "work":
    work(os.environ["AWAY_ROW"], next_act(os.environ["AWAY_ROW"]))
    result("", structured_output={"status": "done", "summary": "Did it."})
assert sys.argv[sys.argv.index("--agent") + 1] == "away-orchestrator"
told = dict(line.split("=", 1) for line in prompt.splitlines())
name = edit_queue(claim, "chore(away): claim")
work(name, act := next_act(name))
if act == "leave and not count":
    edit_queue(lambda rows: rows[0].__setitem__(7, " 0 "), "chore(away): note")
    result("More to do.")
if act != "elsewhere":
    git("add", "--", f"{name}.txt", *["broken"] * (act == "break"))
    git("commit", "-m", "feat(away): the work")
edit_queue(record, f"chore(away): record {name} done")
result(json.dumps({"status": "ok", "item": name, "commits": [], "found": []}))
"""


class HandMadeNight:
    def __init__(self, root, home):
        self.home = home
        self.repo = make_checkout(root / "shop", {"README.md": "A shop.\n"})
        self.worktree = root / f"shop-worktrees/away-{DATE}"
        self.scratch = root / f"shop-worktrees/away-{DATE}-run"
        self.queue = self.worktree / f"my-projects/away/{DATE}/queue.md"
        self.claude = python_program(root / "stub-claude", STUB, "-S")

    def arm(self, agents, plan, *settings, self_claiming=False):
        rows = [
            f"| Q-0{n} | Do it; check: `grep -q ok Q-0{n}.txt` | {agent} | pending |  |  | 0 |  |\n"
            for n, agent in enumerate(agents, 1)
        ]
        git(self.repo, "worktree", "add", "--quiet", "-b", f"away/{DATE}", str(self.worktree))
        queue = {self.queue.relative_to(self.worktree).as_posix(): HEADING + "".join(rows)}
        commit(self.worktree, queue, f"chore(away): arm {DATE} run folder")
        self.scratch.mkdir()
        lines = [
            f"WORKTREE='{self.worktree}'",
            f"RUN_DIR='{self.queue.parent}'",
            f"SCRATCH='{self.scratch}'",
            f"STOP_AT='{datetime.now(UTC) + timedelta(hours=8):%Y-%m-%d %H:%M}'",
            *("MAX_TURNS=150", "BUDGET_USD=25", "RESERVE_MIN=30", "WINDOW_CAP_USD=40"),
            *("LEASE_MIN=90", "CLAUDE='claude'", "PY='/usr/bin/python3'", *settings),
        ]
        (self.scratch / "away.env").write_text("\n".join(lines) + "\n")
        if self_claiming:
            (self.scratch / "entry-prompt.md").write_text(ENTRY_PROMPT)
        (self.home / "plan.json").write_text(json.dumps(plan))

    def start(self):
        env = {**os.environ, "AWAY_NO_SLEEP": "1", "CLAUDE": str(self.claude)}
        command = [sys.executable, "-m", "awayrun", "watchdog", self.scratch / "away.env"]
        return subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL)

    def work(self):
        assert self.start().wait() == 0, self.log()

    def work_through_a_kill(self):
        """The watchdog gets SIGKILL while a launch holds, and the next one adopts that launch."""
        first = self.start()
        try:
            eventually((self.home / "held").exists, 120)
        finally:
            first.kill()
            first.wait()
        second = self.start()
        try:
            eventually(lambda: "recovering" in self.log(), 120)
        finally:
            (self.home / "held").unlink()
        assert second.wait() == 0, self.log()

    def log(self):
        return (self.scratch / "watchdog.log").read_text(encoding="utf-8")

    def rows(self):
        return {row.id: row for row in Queue.parse(self.queue.read_bytes(), "queue.md", UTC).rows}


@pytest.fixture
def by_hand(tmp_path, home):
    if sys.platform == "win32":
        pytest.skip("the stub and its checks need POSIX")
    return HandMadeNight(tmp_path.resolve(), home)
