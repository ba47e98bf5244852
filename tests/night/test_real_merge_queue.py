"""Rows that are checked on top of each other before they land, with real git and real checks."""

import sys

import pytest

from support.repos import DATE, git
from support.scripted import journal, play, prompts, script_night, standings

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the agents are shell scripts")

BRANCH = f"away/{DATE}"
# It is quick on the night's first commit, and outlasts the next lane's start on a row's work.
SUITE = "if ls | grep -q '^[ab]$'; then sleep 3; fi; test -f keep.txt"
FILES = {"keep.txt": "kept\n"}


def suite_runs(operator, row):
    runs = journal(operator, "checked")
    return [run for run in runs if (run["row"], run["purpose"]) == (row, "suite")]


def test_suites_overlap_and_each_lands_with_its_box_ticked_on_what_it_was_checked_on(operator):
    plan = "".join(f"- [ ] Make {name}; check: `test -f {name}`\n" for name in "ab")
    script_night(operator, FILES | {"plan.md": plan}, [("", "touch a"), ("", "touch b")])
    operator.queue = operator.repo / "plan.md"
    operator.away("run", *operator.options("--lanes", "2", f"--suite={SUITE}"))
    assert standings(operator) == {"Q-01": "verified", "Q-02": "verified"}
    first, second = journal(operator, "settled")
    (run,) = suite_runs(operator, second["row"])
    assert run["started_at"] < first["t"]
    assert git(operator.repo, "rev-parse", f"{run['commit']}^").strip() == first["commit"]
    changed = git(operator.repo, "diff", "--name-only", run["commit"], second["commit"])
    assert changed.split() == ["plan.md"]
    assert git(operator.repo, "show", f"{BRANCH}:plan.md").count("[x]") == 2


def test_a_row_is_not_blamed_for_one_ahead_of_it_that_never_lands(operator):
    rows = [("test -f a", "touch a; rm keep.txt"), ("test -f b", "touch b")]
    play(operator, FILES, rows, "--lanes", "2", f"--suite={SUITE}")
    assert standings(operator) == {"Q-01": "blocked", "Q-02": "verified"}
    assert len(prompts(operator, "work")) == 2
    landed = git(operator.repo, "ls-tree", "--name-only", BRANCH).split()
    assert {"a", "b", "keep.txt"} & {*landed} == {"b", "keep.txt"}
