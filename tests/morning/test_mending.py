"""`away edit`, `away recheck` and `away accept`, which mend a row with no launch."""

import json
import re
import signal

import pytest

from support.mornings import LANDED
from support.polling import eventually
from support.repos import BRANCH, DATE, git


def test_a_row_with_a_wrong_check_lands_once_that_is_mended(night):
    launches = night.launches()
    assert night.away("recheck", "Q-05", status=1).startswith("Q-05 has not landed: check failed")
    assert "away recheck Q-05" in night.away("edit", "q-05", "--check", "cat e.txt | grep five")
    assert "Q-05 is verified: failed before" in night.away("recheck", "Q-05")
    assert night.launches() == launches
    assert night.standings()["Q-05"] == "verified"
    assert git(night.worktree(), "status", "--porcelain") == ""
    assert "is done" in night.away("recheck", "Q-05", status=1)
    night.away("merge", "--no-verify")
    assert night.merged() == [*LANDED, "Q-05"]


@pytest.mark.parametrize("verb", ["recheck", "accept"])
def test_judging_kept_work_is_not_reported_as_an_attempt(night, verb):
    def attempts():
        return re.findall(r"(\d+) attempts?", night.away("report"))

    night.away("recheck", "Q-05", status=1)
    assert attempts() == ["1"] * 5
    night.away("edit", "Q-05", "--check", "test -f e.txt")
    night.away(verb, "Q-05")
    assert attempts() == ["1"] * 5


def test_an_accepted_row_says_so_and_its_check_does_not_stop_the_merge(night):
    assert "on your word" in night.away("accept", "Q-05")
    assert night.standings()["Q-05"] == "accepted"
    night.away("report", "--html", night.home / "page.html")
    for view in (night.away("report"), (night.home / "page.html").read_text()):
        assert "landed on your word" in view and "0.1.0" not in view
    night.away("merge", "Q-05")
    assert (night.repo / "e.txt").read_text() == "five\n"


@pytest.mark.parametrize("verb", ["recheck", "accept"])
def test_a_row_without_kept_work_cannot_be_judged(night, verb):
    assert "no kept work" in night.away(verb, "Q-06", status=1)


@pytest.mark.parametrize(
    ("step", "standing"), [("update-ref -m", "blocked"), ("checkout-index", "accepted")]
)
def test_an_accept_that_was_killed_leaves_no_claim(night, step, standing):
    command = night.start_command("accept", "Q-05", cut=(signal.SIGKILL, step))
    assert command.wait()[0] == -signal.SIGKILL
    night.away("merge", "--no-verify")
    assert night.standings()["Q-05"] == standing
    assert ("e.txt" in night.files_on("main")) == (standing == "accepted")
    assert ("Q-05" in night.away("clean")) == (standing == "blocked")


def test_rows_are_mended_while_the_watchdog_runs(night):
    night.away("answer", "Q-06", "Go on.")
    night.away("add", "write g.txt", "--check", "test -f g.txt", "--date", DATE)
    (night.home / "hold").touch()
    launches = len(night.launches())
    watchdog = night.start_command("watchdog", night.scratch() / "away.env")
    try:
        eventually(lambda: len(night.launches()) > launches, 30)
        night.away("edit", "Q-05", "--check", "test -f e.txt")
        assert "The watchdog will check" in night.away("recheck", "Q-05")
        night.away("redo", "Q-02", "Once more.")
        assert "is not over" in night.away("merge", status=1)
    finally:
        (night.home / "hold").unlink()
        assert watchdog.wait()[0] == 0
    assert {*night.standings().values()} == {"verified"}
    worked = [run["prompt"] for run in night.launches()[launches:] if "# work" in run["prompt"]]
    assert sorted(prompt.split()[4] for prompt in worked) == ["README.md", "f.txt", "g.txt"]
    assert "e.txt" in night.files_on(BRANCH)


def test_edit_changes_only_what_is_named(night):
    def cells():
        return {(row["id"], *cell) for row in night.rows().values() for cell in texts_of(row)}

    def texts_of(row):
        return ((name, str(value)) for name, value in row.items() if value)

    before = cells()
    options = ("--scope", "src/**", "--scope", "my docs", "--after", "Q-01", "--model", "haiku")
    night.away("edit", "Q-06", *options)
    assert cells() - before == {
        ("Q-06", "scope", "['src/**', 'my docs']"),
        ("Q-06", "after", "['Q-01']"),
        ("Q-06", "model", "haiku"),
    }
    night.away("edit", "Q-06", "--scope", "", "--after", "", "--model", "")
    assert cells() ^ before == {("Q-06", "after", "['Q-03', 'Q-05']")}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["Q-05"], "say what to change"),
        (["Q-09", "--check", "true"], "no row has the id Q-09"),
        (["Q-05", "--after", "Q-06"], "Q-06"),
        (["Q-05", "--after", "Q-77"], "Q-77"),
        (["Q-05", "--task", " "], "no item"),
        (["Q-05", "--scope", "../x"], "outside the repository"),
        (["Q-05", "--check", "", "--expect", "ok"], "needs --check"),
    ],
)
def test_a_bad_edit_changes_nothing(night, words, cause):
    before = (night.run_dir() / "queue.md").read_bytes()
    assert cause in night.away("edit", *words, status=1)
    assert (night.run_dir() / "queue.md").read_bytes() == before


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--check", ""], ("Add tax", "", "")),
        (["--check", "make t"], ("Add tax", "make t", "3 passed")),
        (["--task", "Add VAT"], ("Add VAT", "pytest", "3 passed")),
        (["--task", "Add VAT; check: `tox`"], ("Add VAT; check: `tox`", "tox", "")),
    ],
)
def test_a_check_that_the_task_names_is_edited_before_arming_too(night, words, expected):
    night.queue.write_text("| id | item |\n|-|-|\n| A | Add tax; check: `pytest` 3 passed |\n")
    night.away("edit", "A", "--queue", night.queue, *words)
    (row,) = json.loads(night.away("queue", night.queue, "--json"))
    assert (row["item"], row["check"] or "", row.get("expect", "")) == expected


def test_edit_tells_the_next_nights_rows_from_the_last_ones(night):
    for number in range(5):
        night.away("add", f"Task {number}")
    assert "queue.md" in night.away("edit", "Q-01", "--check", "true")
    assert "each have a Q-05" in night.away("edit", "Q-05", "--check", "true", status=1)
    assert f"night {DATE}" in night.away("edit", "Q-06", "--check", "true")
