"""`away review`."""

import pytest

from support.mornings import LANDED
from support.repos import commit


def test_each_row_is_shown_with_its_task_proof_and_diff(night):
    shown = night.away("review", typed="k\nkeep\nwhat\nk\nK\ny\n")
    assert "Not landed, so not shown here: Q-05, Q-06" in shown
    second = shown.partition("Q-02, verified (2 of 4)")[2].partition("Q-03")[0]
    for part in ("write README.md better", "git grep -q better", "failed before", "-A shop."):
        assert part in second
    assert night.merged() == LANDED
    assert "No row" in night.away("review")


def test_the_decisions_are_carried_out_later_rows_first(night):
    shown = night.away("review", typed="d\ns\nb\nk\ns\nr\nUse three.\ny\n")
    assert "away watchdog" in shown
    assert [*night.standings().values()][:4] == ["dropped", "verified", "verified", "answered"]
    assert night.merged() == ["Q-02"]
    assert "Use three." in (night.run_dir() / "decisions.md").read_text()


@pytest.mark.parametrize("typed", ["d\nq\n", "d\nk\n", "k\nd\nk\nk\nn\n", "s\ns\ns\ns\n"])
def test_leaving_changes_nothing(night, typed):
    before = night.git("for-each-ref")
    assert "Nothing was changed" in night.away("review", typed=typed)
    assert night.git("for-each-ref") == before


def test_a_diff_cannot_drive_the_terminal(night):
    commit(night.worktree(), {"a.txt": "\x1b[2J[red]\u202e\n"}, "More\n\nAway-Row: Q-04")
    shown = night.away("review", typed="s\ns\ns\nq\n")
    assert r"+\x1b[2J[red]\u202e" in shown and "\x1b" not in shown
