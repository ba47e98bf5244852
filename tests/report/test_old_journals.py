"""Journals of release 0.1.0, whose verified rows have no proof and whose runs have no headline."""

import json
from datetime import UTC

import pytest

from awayrun.night.events import from_line
from awayrun.night.state import NightState
from awayrun.report import contents, details
from awayrun.report.contents import Report
from awayrun.report.morning import markdown_of
from awayrun.report.page import report_page
from support.checkout import ROOT
from support.programs import modules_loaded_by

FAILURE = """\
=========================== short test summary info ============================
FAILED tests/test_sum.py::test_sum - assert 3 == 4
========================= 1 failed, 11 passed in 0.31s ========================="""


def lines_of(night):
    text = (ROOT / "fixtures/nights" / night / "journal.jsonl").read_text(encoding="utf-8")
    return [json.loads(line) for line in text.splitlines()]


def report_of(lines):
    state = NightState()
    for line in lines:
        state.apply(line["t"], from_line(line))
    return Report(state, [], state.updated_at, UTC, is_alive=False)


@pytest.mark.parametrize("night", ["real-cli", "self-claiming", "two-lanes-and-a-kill"])
def test_it_opens_and_claims_no_proof_that_was_not_made(night):
    report = report_of(lines_of(night))
    proofs = {details.landing_line(summary) for summary in report.groups["verified"]}
    assert proofs == {"failed at arming, passed after"}
    for text in (markdown_of(report), report_page(report)):
        assert "Release 0.1.0 asked for no proof" in text
        assert "failed before" not in text
        assert "Checks at arming" not in text


def test_a_check_that_passed_at_arming_or_was_not_tried_there_is_told():
    lines = [
        line | {"passed": True} if line.get("purpose") == "check at arming" else line
        for line in lines_of("real-cli")
        if (line.get("purpose"), line.get("row")) != ("check at arming", "Q-02")
    ]
    report = report_of(lines)
    assert "already passing at arming" in report.by_id["Q-01"].warnings[0]
    assert details.proof_of(report.by_id["Q-02"]) == "not tried before, passed after"
    assert (
        "not tried for 1 verified row" in dict(contents.machine_state(report))["Checks at arming"]
    )


def test_a_failure_gets_its_headline_and_the_suite_its_count_from_the_output():
    lines = lines_of("real-cli")
    at = next(at for at, line in enumerate(lines) if line.get("passed") is False)
    failed, settled = lines[at : at + 2]
    evidence = f"check failed (exit 2): {FAILURE.splitlines()[-1]}"
    report = report_of(
        [
            *lines[:at],
            failed | {"row": "", "purpose": "baseline suite", "output": FAILURE},
            failed | {"output": FAILURE},
            settled | {"status": "blocked", "result": "blocked", "evidence": evidence},
        ]
    )
    assert report.by_id["Q-02"].why.startswith("check failed (exit 2): tests/test_sum.py::test_sum")
    assert ("Tests passed", "11", "unknown") in contents.numbers(report)


def test_the_status_starts_without_the_readers_of_test_output():
    assert "awayrun.project.runners" not in modules_loaded_by("import awayrun.commands.status")
