import json
import os
import subprocess

import pytest

from support.real_processes import posix_only
from support.repos import commit, git, write

pytestmark = posix_only


def saved(operator):
    return json.loads((operator.repo / ".claude/project-workflow.json").read_text())


@pytest.fixture
def needs_env(operator):
    commit(operator.repo, {"Makefile": "test:\n\tcat .env\n", ".gitignore": ".env\n"})
    write(operator.repo, {".env": "A=decoy\n"})


def test_init_shows_what_it_found_and_leaves_nothing(operator):
    commit(operator.repo, {"Makefile": "test:\n\ttrue\n"})
    assert "make test (it passes" in operator.away("init")
    assert git(operator.repo, "status", "--porcelain") == ""
    assert git(operator.repo, "branch", "--list", "away/*") == ""
    assert not operator.worktree().parent.exists()


def test_options_are_saved_once_they_are_proved_and_serve_every_night(operator, needs_env):
    assert "--copy .env" in operator.away("init", "--lanes", "2", status=1)
    assert not (operator.repo / ".claude").exists()
    operator.away("init", "--copy", ".env")
    assert saved(operator) == {"copy": [".env"]}
    assert "make test (it passes" in operator.work("write a.txt")


@pytest.mark.parametrize(("answer", "status"), [("y", 0), ("", 1)])
def test_at_a_terminal_it_offers_the_fix(operator, needs_env, answer, status):
    ours, theirs = os.openpty()
    os.write(ours, f"{answer}\n".encode())
    command = operator.command("init")
    env = {**os.environ, "CLAUDE": str(operator.claude)}
    done = subprocess.run(command, cwd=operator.repo, env=env, stdin=theirs, stdout=theirs)
    os.close(theirs), os.close(ours)
    assert done.returncode == status
    assert (operator.repo / ".claude").exists() == (answer == "y")
