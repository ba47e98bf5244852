"""An operator at a terminal, with a repository and a small stand-in for claude."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from awayrun.system.confinement import sandbox_problem
from support.programs import python_program
from support.repos import DATE, git, make_checkout

# The row "write NAME" makes that file; "ask NAME" does so once it has a ruling. A file called
# `hold` in the home folder keeps a launch waiting, and `logged-out` fails the login.
STUB = """
import json, os, re, sys, time
from pathlib import Path
home = Path(os.path.expanduser("~"))
if sys.argv[1] == "--version":
    sys.exit(print("2.1.358 (Claude Code)"))
if sys.argv[1:3] == ["auth", "status"]:
    out = (home / "logged-out").exists() and "IN_TERMINAL" not in os.environ
    print(json.dumps({"loggedIn": not out, "authMethod": "claude.ai", "subscriptionType": "max"}))
    sys.exit(out)
prompt = sys.stdin.buffer.read().decode()
with (home / "launches").open("a") as log:
    print(json.dumps({"prompt": prompt, "argv": sys.argv, "env": dict(os.environ)}), file=log)
while (home / "hold").exists():
    time.sleep(0.01)
answer = {"status": "done", "summary": "Did it."}
if prompt.startswith("# review"):
    answer = {"verdict": "approve", "summary": "It is right."}
elif (home / "answer.json").exists():
    answer = json.loads((home / "answer.json").read_text())
elif task := re.match(r"# work \\S+\\s+([Ww]rite|ask) ([\\w.]+)(?: (\\w+))?", prompt):
    Path(task[2]).write_text((task[3] or "ok") + "\\n")
    if task[1] == "ask" and "Rulings so far" not in prompt:
        answer = {"status": "question", "summary": "Stuck.", "question": "Tabs or spaces?"}
print(json.dumps({"type": "result", "subtype": "success", "is_error": False, "result": "",
                  "total_cost_usd": 0.25, "structured_output": answer}))
"""
# What the rows' checks use, for cmd.exe.
POSIX_PROGRAMS = {"true": "@exit /b 0", "false": "@exit /b 1", "test": "@if not exist %2 exit /b 1"}


class Operator:
    def __init__(self, root, home):
        self.home = home
        self.repo = make_checkout(root / "shop", {"README.md": "A shop.\n"})
        self.queue = root / "tonight.md"
        self.claude = python_program(root / "stub-claude", STUB)

    def command(self, *words):
        return [sys.executable, "-m", "awayrun", *map(str, words)]

    def away(self, *words, status=0, **env):
        env = {**os.environ, "CLAUDE": str(self.claude), **env}
        done = subprocess.run(
            self.command(*words), cwd=self.repo, env=env, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def write_queue(self, *rows, header=""):
        """Each row is an item, or an item with its check and the rows that it follows."""
        lines = [header, "| id | item | check | after |", "|---|---|---|---|"]
        for number, row in enumerate(rows, 1):
            item, check, after = (
                (row, f"test -f {row.split()[1]}", "") if isinstance(row, str) else row
            )
            lines.append(f"| Q-{number:02d} | {item} | {check} | {after} |")
        self.queue.write_text("\n".join(lines) + "\n", encoding="utf-8")

    def options(self, *more):
        return ["--queue", self.queue, "--stop-at", "2h", "--date", DATE, *more]

    def arm(self, *more, status=0, **env):
        """With no scheduler."""
        return self.away("arm", "--no-register", *self.options(*more), status=status, **env)

    def work(self, *rows, options=()):
        self.write_queue(*rows)
        return self.away("run", *self.options(*options))

    def worktree(self, name=DATE):
        return self.repo.parent / f"shop-worktrees/away-{name}"

    def scratch(self, name=DATE):
        return Path(f"{self.worktree(name)}-run")

    def run_dir(self, name=DATE):
        return self.worktree(name) / "my-projects/away" / name

    def rows(self, name=DATE):
        listed = json.loads(self.away("queue", self.run_dir(name) / "queue.md", "--json"))
        return {row["id"]: row for row in listed}

    def launches(self):
        log = self.home / "launches"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    def files_on(self, branch):
        return git(self.repo, "ls-tree", "-r", "--name-only", branch).splitlines()


def use_allowlist_if_no_sandbox(monkeypatch):
    if sandbox_problem():
        monkeypatch.setenv("PERMISSIONS", "allowlist")


@pytest.fixture
def operator(tmp_path, home, monkeypatch):
    if sys.platform == "win32":
        for name, line in POSIX_PROGRAMS.items():
            (tmp_path / f"{name}.cmd").write_text(line)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    use_allowlist_if_no_sandbox(monkeypatch)
    return Operator(tmp_path.resolve(), home)
