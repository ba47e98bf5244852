"""`away answer`."""


def test_an_answer_becomes_a_ruling_and_the_row_goes_on_from_its_work(operator):
    operator.work("ask a.txt")
    assert operator.rows()["Q-01"]["status"] == "blocked"
    assert "away watchdog" in operator.away("answer", "q-01", "Spaces | always.")
    assert "Tabs or spaces?" in (operator.run_dir() / "decisions.md").read_text()
    operator.away("watchdog", operator.scratch() / "away.env")
    assert operator.rows()["Q-01"]["status"] == "done"
    _, resumed = (
        run["prompt"] for run in operator.launches() if run["prompt"].startswith("# work")
    )
    assert "Spaces | always." in resumed
    assert "The work done so far is in the checkout" in resumed
    assert "is done" in operator.away("answer", "Q-01", "Again", status=1)


def test_an_answered_night_stays_over_until_it_is_taken_up(operator):
    operator.work("ask a.txt")
    assert "away watchdog" not in operator.away("status")
    operator.away("answer", "Q-01", "Spaces.")
    assert "To go on: away watchdog" in operator.away("status")
    operator.away("add", "write b.txt", "--check", "test -f b.txt")
    assert list(operator.rows()) == ["Q-01"]
    shown = operator.away("run", "--stop-at", "2h", "--dry-run")
    assert "write b.txt" in shown and "still armed" not in shown
