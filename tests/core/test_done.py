"""What counts as done, and what is then written of it."""

import pytest

from awayrun.engines.answers import Answer
from awayrun.night import verdict
from awayrun.night.events import Checked
from support.records import launch, record, row

NOTHING = "the agent changed nothing"
CHECKED = row(check="pytest")


def said(claimed=CHECKED, kind="ok", denials=(), **answer):
    return record(claimed, launch(kind=kind, denials=denials, answer=Answer(**answer)))


@pytest.mark.parametrize(
    ("known", "changed", "objection"),
    [
        (said(), True, ""),
        (said(kind="max_turns"), True, ""),
        (said(row(), "max_turns"), True, "it has no check that could show it finished"),
        (said(status="unfinished", summary="half"), True, "the agent left it unfinished: half"),
        (said(row(agent="project"), status="unfinished"), True, ""),
        (said(status="done", summary="All done", sources=("a",)), False, NOTHING),
        (said(status="no_change_needed"), False, ""),
        (
            said(denials=["Edit"], status="no_change_needed"),
            False,
            f"{NOTHING}, and was denied: Edit",
        ),
        (said(row(agent="discover"), status="done"), False, ""),
        (said(row(agent="discover"), denials=["Edit"], status="done", rows=("a",)), False, ""),
        (said(row(agent="discover")), False, NOTHING),
        (said(row(agent="researcher"), summary="Use DHL"), False, ""),
        (said(row(agent="researcher"), denials=["Edit"], sources=("a",)), False, ""),
        (said(row(agent="researcher")), False, NOTHING),
    ],
)
def test_the_agents_word_alone_finishes_no_row(known, changed, objection):
    assert verdict.objection(known, changed) == objection


@pytest.mark.parametrize(
    ("claimed", "status", "changed", "result"),
    [
        (CHECKED, "done", True, "verified"),
        (CHECKED, "done", False, "no-op"),
        (row(), "done", False, "unverified"),
        (row(), "no_change_needed", True, "unverified"),
        (row(), "no_change_needed", False, "no-op"),
    ],
)
def test_only_a_checked_change_is_verified(claimed, status, changed, result):
    assert verdict.result_of(said(claimed, status=status), changed) == result


def test_evidence_names_the_commit_the_proof_and_the_sources():
    counted, researched = said(CHECKED._replace(expect="9 passed")), said(row(), sources=("a", "b"))
    assert verdict.evidence_of(counted, "0123456789") == "0123456; 9 passed"
    assert verdict.evidence_of(researched, "") == "no change; no check; sources: a, b"


@pytest.mark.parametrize(("output", "ending"), [("a\nb\n  1 failed\n\n", ":   1 failed"), ("", "")])
def test_a_failed_check_gives_the_row_its_last_line_and_the_agent_all(output, ending):
    check = Checked("Q-01", "suite", "make test", "abc", False, "exit 2", output, "", 1, 0, 0)
    evidence, feedback = verdict.failure_of(check)
    assert evidence == f"suite failed (exit 2){ending}"
    assert "`make test`" in feedback
    assert feedback.endswith(output)


@pytest.mark.parametrize(
    ("agent", "kind"), [("", "feat"), ("researcher", "docs"), ("mechanical-worker", "chore")]
)
def test_a_commit_names_its_row_and_check(agent, kind):
    claimed = row(item="Fix TAX (check: `make check:all`)", agent=agent, check="make check:all")
    assert verdict.commit_message(said(claimed, summary="Rounded.")) == (
        f"{kind}(away): Q-01 Fix TAX\n\nRounded.\n\nAway-Row: Q-01\nAway-Check: make check:all"
    )


def test_a_commits_subject_is_cut_to_72_characters():
    subject, trailer = verdict.commit_message(said(row(item="x" * 99))).split("\n\n")
    assert (len(subject), trailer) == (72, "Away-Row: Q-01")
