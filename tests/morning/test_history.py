"""`away history`, and `away report` after `away clean`."""

import json
from pathlib import Path

from support.repos import DATE


def test_a_night_is_remembered_as_soon_as_it_ends(operator):
    assert "No night has run" in operator.away("history")
    operator.work("write a.txt")
    operator.repo = operator.home
    assert f"Night {DATE} of " in operator.away("history")


def test_history_shows_rows_cost_waits_and_what_was_kept(night):
    journal = night.scratch() / "journal.jsonl"
    first, *rest = journal.read_text().splitlines(keepends=True)
    at = json.loads(first)["t"]
    wait = {"v": 1, "t": at - 600, "event": "waiting", "cause": "limit", "why": "", "until": at}
    journal.write_text("".join([f"{json.dumps(wait)}\n", first, *rest]))
    night.away("drop", "Q-03")
    night.away("merge", "Q-01", "--no-verify")
    assert "Merged  Q-01\n" in night.away("history")
    night.away("merge", "--no-verify")
    night.away("clean")
    assert night.away("history").splitlines()[1:] == [
        "  Rows    3 verified, 1 dropped, 1 blocked, 1 untouched",
        "  Merged  Q-01, Q-02, Q-04",
        "  Waits   limit 10 min",
        "",
        "1 night, $1.50: 3 of 6 rows merged",
        "",
        "By model",
        "  claude's default  3 of 5 kept, $0.42 a kept row",
    ]
    (summary,) = json.loads(night.away("history", "--json"))
    assert (summary["night"], summary["is_cleaned"]) == (DATE, True)


def test_the_report_and_the_notes_outlast_the_night(night):
    night.away("merge")
    night.away("clean")
    for options in ((), ("--date", DATE)):
        report = night.away("report", *options)
        assert "write e.txt five" in report and "away drop" not in report
    notes = Path(report.partition("Its notes are in ")[2].split()[0].replace("\\", ""))
    assert "write f.txt six" in next(notes.rglob("queue.md")).read_text()
    night.away("report", "--html", night.home / "page.html")
    assert "+better" in (night.home / "page.html").read_text()
    night.write_queue("write b.txt")
    night.arm()
    assert "has not started" in night.away("report", status=1)
    assert "write e.txt five" in night.away("report", "--date", DATE)


def test_a_damaged_summary_is_named_and_left_out(night):
    night.away("clean", "--force")
    (path,) = night.home.rglob("summary.json")
    path.write_text("[1")
    assert f"{path} is damaged" in night.away("history")
