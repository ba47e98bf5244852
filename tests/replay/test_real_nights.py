"""Nights of real processes and real git: away-run's layout works unchanged, and they replay."""

import pytest

from awayrun.night.journal import read_state
from awayrun.system.files import SystemFiles
from support.replays import replay
from support.repos import DATE, git


def assert_replays(night, capsys):
    status, said = replay(capsys, night.scratch)
    assert status == 0, said
    assert "decisions agree" in said


def test_away_runs_orchestrator_runs_unchanged_and_its_lies_are_caught(by_hand, capsys):
    plan = {
        "Q-01": ["limit", "lie"],
        "Q-02": ["crash", "break"],
        "Q-03": ["cheat"],
        "Q-04": ["elsewhere"],
    }
    agents = ["stream-worker", "mechanical-worker", "stream-worker", "project"]
    by_hand.arm(agents, plan, "SUITE='test ! -f broken'", self_claiming=True)
    by_hand.work()

    rows = by_hand.rows()
    assert {name: (row.status, row.attempts) for name, row in rows.items()} == {
        "Q-01": ("done", 2),
        "Q-02": ("done", 3),
        "Q-03": ("blocked", 1),
        "Q-04": ("done", 1),
    }
    assert "its check was rewritten" in rows["Q-03"].evidence
    ledger = read_state(SystemFiles(), f"{by_hand.scratch}/journal.jsonl")
    results = [record.result.standing for record in ledger.rows.values()]
    assert results == ["verified", "verified", "blocked", "unverified"]
    files = git(by_hand.repo, "ls-tree", "--name-only", f"away/{DATE}").split()
    assert files == ["Q-01.txt", "Q-02.txt", "README.md", "my-projects"]
    assert git(by_hand.repo, "show", f"away/{DATE}:Q-01.txt") == "ok"
    assert not git(by_hand.worktree, "status", "--porcelain")
    assert_replays(by_hand, capsys)


def test_two_lanes_with_a_limit_a_crash_a_review_and_a_kill_replay(by_hand, capsys):
    plan = {"Q-01": ["limit"], "Q-02": ["crash", "lie"], "Q-03": ["hold"], "review": ["send back"]}
    by_hand.arm(["stream-worker", "", ""], plan, "LANES=2", "PERMISSIONS=allowlist")
    by_hand.work_through_a_kill()

    assert [row.status for row in by_hand.rows().values()] == ["done"] * 3
    assert "goes back to its agent" in by_hand.log()
    assert_replays(by_hand, capsys)


@pytest.mark.parametrize("act", ["lie and not count", "leave and not count"])
def test_an_orchestrator_that_counts_no_attempts_is_still_held_to_their_cap(by_hand, capsys, act):
    plan = {"Q-01": [act] * 3}
    by_hand.arm(["mechanical-worker"], plan, "MAX_ATTEMPTS=2", self_claiming=True)
    by_hand.work()

    row = by_hand.rows()["Q-01"]
    assert (row.status, row.attempts) == ("blocked", 2)
    assert_replays(by_hand, capsys)
