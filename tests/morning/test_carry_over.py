"""`--carry-over` loses no row, check or kept work."""

from support.repos import DATE

CARRY = ("arm", "--no-register", "--carry-over", "--stop-at", "2h", "--date", DATE)


def test_a_row_that_came_after_a_dropped_one_is_carried_and_stays_parked(night):
    night.away("drop", "Q-03")
    night.away("merge", "--no-verify")
    assert "Q-06 is parked, since it came after Q-03, which you dropped" in night.away(*CARRY)
    night.away("disarm")
    night.away(*CARRY)
    for name in (f"{DATE}-2", f"{DATE}-3"):
        row = night.rows(name)["Q-06"]
        assert (row["status"], row["after"]) == ("blocked", ["Q-05"])


def test_rows_of_the_same_text_keep_their_own_checks(night):
    night.away("edit", "Q-06", "--task", "write e.txt five", "--after", "")
    night.away("merge")
    night.write_queue(("write e.txt five", "test -f f.txt", ""), ("write e.txt five", "true", ""))
    night.away(*CARRY, "--queue", night.queue)
    checks = [row["check"] for row in night.rows(f"{DATE}-2").values()]
    assert checks == ["test -f f.txt", "true", "test -f misspelt.txt"]


def test_a_row_that_is_queued_again_gets_its_check_and_kept_work(night):
    night.away("merge")
    night.write_queue(("write e.txt five", "", ""))
    night.away(*CARRY, "--queue", night.queue)
    again, waiting = night.rows(f"{DATE}-2").values()
    assert again["check"] == "test -f misspelt.txt"
    assert f"work kept in refs/away/{DATE}/Q-05" in again["evidence"]
    assert waiting["after"] == [again["id"]]


def test_rows_answers_kept_work_and_settings_are_carried_after_a_clean(night):
    with (night.scratch() / "away.env").open("a") as file:
        file.write("WINDOW_CAP_USD=40\nNIGHT_CAP_USD=7\nDECOY_TOKEN=decoy-4711\n")
    night.away("answer", "Q-05", "Spell it properly.")
    night.away("merge")
    assert "To work them: away arm --carry-over" in night.away("clean")
    assert "add --carry-over" in night.away("run", "--stop-at", "2h", status=1)
    kept = (night.repo / ".git").rglob("away.env")
    assert ["decoy" in path.read_text() for path in kept] == [False]
    night.away(*CARRY)
    rows, name = night.rows(f"{DATE}-2"), f"{DATE}-2"
    assert (list(rows), rows["Q-06"]["after"]) == (["Q-05", "Q-06"], ["Q-05"])
    assert f"work kept in refs/away/{DATE}/Q-05" in rows["Q-05"]["evidence"]
    assert "Spell it properly." in (night.run_dir(name) / "decisions.md").read_text()
    for line in ("NIGHT_CAP_USD=7", "WINDOW_CAP_USD=40", "sh suite.sh"):
        assert line in (night.scratch(name) / "away.env").read_text()


def test_a_question_that_was_cleaned_away_unanswered_is_asked_again(night):
    queue = night.run_dir() / "queue.md"
    queue.write_text(queue.read_text().replace("check failed", "question: Why?"))
    night.away("merge")
    night.write_queue(("write g.txt seven", "test -f g.txt", ""))
    plan = (*CARRY, "--dry-run", "--queue", night.queue)
    assert "still parked" in night.away(*plan)
    night.away("clean")
    assert "still parked" not in night.away(*plan)


def test_only_the_newest_night_is_carried_whichever_was_cleaned_last(night):
    night.away("merge")
    night.away(*CARRY)
    night.away("disarm")
    night.away("clean", "--force")
    assert "no row is left" in night.away(*CARRY, status=1)
    night.away("clean", "--date", DATE)
    assert "no row is left" in night.away(*CARRY, status=1)


def test_work_that_waits_in_a_pull_request_is_not_said_to_need_away_merge_alone(night):
    assert "merge its pull request and pull" in night.away(*CARRY, status=1)


def test_an_id_needs_no_leading_zero(night):
    assert "Q-05 is back in the queue" in night.away("answer", "q-5", "Go on.")


def test_arming_with_only_a_parked_row_says_to_answer_it(night):
    queue = night.run_dir() / "queue.md"
    lines = queue.read_text().replace("check failed", "question: Why?").splitlines(keepends=True)
    queue.write_text("".join(line for line in lines if "Q-06" not in line))
    night.away("merge")
    assert "answer Q-05 with `away answer`" in night.away(*CARRY, status=1)
