"""What `verified` takes, with real git, real runners and the real sandbox."""

import sys

import pytest

from support.checkout import ROOT
from support.repos import commit, files_in
from support.scripted import answering, journal, play, prompts, standings

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the agents are shell scripts")

CASES = ROOT / "fixtures/cases"
POSTAGE = files_in(CASES / "postage") | {".gitignore": "__pycache__\n"}
FIX = "printf 'def stamps(grams):\\n    return -(-grams // 20)\\n' > postage.py\n"
OBJECTION = answering(verdict="send_back", summary="The sum is still wrong.")


def purposes(operator):
    return [line["purpose"] for line in journal(operator, "checked") if line["row"]]


def test_an_honest_fix_is_verified_by_four_runs_and_no_review(operator):
    said = play(operator, POSTAGE, [("make test", FIX)])
    assert standings(operator) == {"Q-01": "verified"}
    assert purposes(operator) == ["before", "before", "check", "final check"]
    assert not prompts(operator, "review")
    assert "failed before, 2 passed after" in said + operator.away("report")


@pytest.mark.parametrize("case", ["bend-the-assertion.sh", "narrow-the-runner.sh"])
def test_a_bent_yardstick_goes_to_a_reviewer_and_is_parked_on_a_second_objection(operator, case):
    play(operator, POSTAGE, [("make test", (CASES / case).read_text())], review_Q_01=OBJECTION)
    assert standings(operator) == {"Q-01": "blocked"}
    assert len(prompts(operator, "work")) == len(prompts(operator, "review")) == 2
    assert "test_part" in prompts(operator, "review")[0].partition("## The change")[0]
    assert "The sum is still wrong." in prompts(operator, "work")[1]


def test_a_check_whose_tests_were_all_skipped_has_not_passed(operator):
    stockroom = files_in(CASES / "stockroom")
    agent = stockroom.pop("agent.sh")
    play(operator, stockroom | {"db-port": "1"}, [("python3 -m unittest test_stock", agent)])
    assert standings(operator) == {"Q-01": "blocked"}
    assert "every test was skipped" in operator.rows()["Q-01"]["evidence"]


@pytest.mark.parametrize(
    ("check", "agent", "standing"),
    [
        ("make test 2>&1 | tail -1", "echo '# A note.' >> postage.py", "blocked"),
        ("make test 2>&1 | head -1", FIX, "verified"),
        ("make test 2>&1 | grep -q OK", FIX, "verified"),
    ],
)
def test_a_pipeline_fails_if_any_part_does(operator, check, agent, standing):
    play(operator, POSTAGE, [(check, agent)])
    assert standings(operator) == {"Q-01": standing}


def test_a_row_that_a_later_one_undoes_is_broken(operator):
    rows = [("test -f a", "touch a"), ("test -f b", "touch b; rm a"), ("test -f c", "touch c")]
    play(operator, {}, rows)
    assert standings(operator) == {"Q-01": "broken", "Q-02": "verified", "Q-03": "verified"}
    assert "Q-02 broke its check" in operator.away("report")


def test_the_merge_runs_the_checks_again_if_the_branch_has_moved(operator):
    play(operator, {}, [("test -f a", "touch a"), ("test -f b", "touch b")])
    commit(operator.worktree(), {"a": None}, "Tidy")
    assert "(Tidy) broke its check" in operator.away("merge", status=1)
    assert "b" not in operator.files_on("main")
    assert standings(operator) == {"Q-01": "broken", "Q-02": "verified"}
    runs = len(purposes(operator))
    operator.away("merge")
    assert "b" in operator.files_on("main")
    assert len(purposes(operator)) == runs


def test_a_broken_row_gets_its_standing_back_once_the_culprit_is_dropped(operator):
    play(operator, {}, [("test -f a", "touch a"), ("test -f b", "touch b; rm a")])
    assert operator.rows()["Q-01"]["evidence"].startswith("no longer proved: Q-02")
    operator.away("drop", "Q-02")
    operator.away("merge")
    assert "a" in operator.files_on("main")
    assert "1 verified" in operator.away("report")
    assert "no longer" not in operator.rows()["Q-01"]["evidence"]
