"""`away drop` and `away redo`, which take a landed row back."""

import signal

import pytest

from support.repos import BRANCH, DATE, commit, git


def test_drop_reverts_one_row_and_names_those_that_depend_on_it(night):
    assert "stay as they are: Q-06" in night.away("drop", "Q-03")
    assert [name for name in night.files_on(BRANCH) if ".txt" in name] == ["a.txt", "regret.txt"]
    assert night.rows()["Q-03"]["evidence"].startswith("dropped")
    assert git(night.worktree(), "status", "--porcelain") == ""
    assert "already dropped" in night.away("drop", "Q-03", status=1)


def test_drop_refuses_when_a_later_row_changed_the_same_lines(night):
    tip = night.git("rev-parse", BRANCH)
    assert "drop Q-04 first" in night.away("drop", "Q-01", status=1)
    assert night.git("rev-parse", BRANCH) == tip


def test_drop_follows_a_rename(night):
    git(night.worktree(), "mv", "README.md", "GUIDE.md")
    commit(night.worktree(), {}, "Rename")
    night.away("drop", "Q-02")
    assert (night.worktree() / "GUIDE.md").read_text() == "A shop.\n"


def test_drops_at_once_take_turns(night):
    commands = [night.start_command("drop", row) for row in ("Q-02", "Q-03", "Q-04", "Q-03")]
    assert sorted(command.wait()[0] for command in commands) == [0, 0, 0, 1]
    assert [*night.standings().values()][:4] == ["verified", "dropped", "dropped", "dropped"]
    assert night.git("diff", "--name-only", night.start, BRANCH, "--", ":!my-projects") == "a.txt"
    assert git(night.worktree(), "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("words", "step", "standing"),
    [
        (["drop", "Q-03"], "update-ref", "verified"),
        (["drop", "Q-03"], "update-index", "dropped"),
        (["drop", "Q-03"], "queue.md", "dropped"),
        (["redo", "Q-03", "No."], "queue.md", "answered"),
    ],
)
def test_the_next_command_finishes_one_that_was_killed(night, words, step, standing):
    assert night.start_command(*words, cut=(signal.SIGKILL, step)).wait()[0] == -signal.SIGKILL
    night.away("merge", "--no-verify")
    assert night.standings()["Q-03"] == standing
    assert ("key.txt" in night.files_on("main")) == (standing == "verified")
    assert git(night.worktree(), "status", "--porcelain") == ""


@pytest.mark.parametrize("sparse", ["checkout", "worktree"])
def test_the_run_folder_survives_a_sparse_checkout(night, sparse):
    git(night.repo if sparse == "checkout" else night.worktree(), "sparse-checkout", "set", "src")
    night.away("drop", "Q-03")
    assert night.standings()["Q-03"] == "dropped"
    for name in ("queue.md", "decisions.md", "log.md"):
        assert f"my-projects/away/{DATE}/{name}" in night.files_on(BRANCH)
        assert (night.run_dir() / name).exists()
    night.away("merge", "--no-verify")
    night.away("clean")


def test_a_row_that_is_sent_back_goes_on_from_its_work_tonight(night):
    assert "away watchdog" in night.away("redo", "Q-03", "Use a | placeholder.\nNever a key.")
    assert "key.txt" not in night.files_on(BRANCH)
    night.away("watchdog", night.scratch() / "away.env")
    *_, prompt = (run["prompt"] for run in night.launches() if run["prompt"].startswith("# work"))
    assert "Use a | placeholder. Never a key." in prompt
    assert "The work done so far is in the checkout" in prompt
    night.away("merge", "--no-verify")
    assert night.merged() == ["Q-01", "Q-02", "Q-04", "Q-03"]


def test_a_row_that_is_sent_back_is_carried_over_with_its_work(night):
    night.away("redo", "Q-02", "Say more.")
    night.away("merge")
    night.away("arm", "--no-register", "--carry-over", "--stop-at", "2h", "--date", DATE)
    night.away("clean", "--date", DATE)
    kept = night.rows(f"{DATE}-2")["Q-02"]["evidence"].partition("work kept in ")[2]
    assert night.git("diff", "--name-only", f"{kept}~", kept) == "README.md"
    assert night.git("show", f"{kept}:README.md") == "better"
    assert "Say more." in (night.run_dir(f"{DATE}-2") / "decisions.md").read_text()


@pytest.mark.parametrize(
    ("words", "cause"), [(("Q-05", "Again."), "away answer"), (("Q-02", " "), "comment is empty")]
)
def test_redo_refuses_what_makes_no_sense(night, words, cause):
    assert cause in night.away("redo", *words, status=1)
