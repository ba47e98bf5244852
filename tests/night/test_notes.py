import re
from datetime import timedelta, timezone

import pytest

from awayrun.night import notes
from awayrun.night.events import RowResult
from support.records import T, launch, record


@pytest.mark.parametrize(
    ("result", "ending"),
    [
        (RowResult("done", "verified", "ok", commit="0123456789"), "verified: I did · 0123456"),
        (RowResult("blocked", "blocked", "red"), "blocked: red · no-op"),
    ],
)
def test_the_log_quotes_the_agent_only_for_a_row_that_is_done(result, ending):
    tags = ["iter-001", "iter-002", "iter-003"]
    known = record(run=launch(text="I\ndid"), result=result, settled_at=T, tags=tags)
    line = notes.row_log_line(known, timezone(timedelta(hours=9)))
    assert line == f"17:00 · Q-01 · iter-003 · {ending}\n"


def test_a_ruling_is_one_line_and_never_cut():
    answer = "x" * 2000
    assert notes.ruling_line("Q-01", "", answer) == f"- Q-01: the operator ruled: {answer}\n"
    assert notes.ruling_line("Q-01", "A\nor B?", "A") == (
        "- Q-01: Asked “A or B?”, the operator ruled: A\n"
    )
    assert notes.decision_line("Q-01", "A\nB", "revert") == "- Q-01: A B (to undo: revert)\n"


@pytest.mark.parametrize(
    ("title", "slug"),
    [("../Drop IE 11!", "drop-ie-11"), ("提案", "untitled"), ("x" * 47 + " y", "x" * 47)],
)
def test_a_proposals_file_name_is_safe_and_its_own(title, slug):
    name, text = notes.proposal(title, "Why.", "Q-01")
    assert re.fullmatch(rf"proposal-{slug}-[0-9a-f]{{4}}\.md", name)
    assert text == f"# {title}\n\nProposed by Q-01.\n\nWhy.\n"
    assert notes.proposal(title, "Other.", "Q-01")[0] != name
