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
