"""When staged work may land, and what is then written of it."""

import pytest

from awayrun.engines.answers import Answer, NewRow
from awayrun.night import verdict
from awayrun.night.events import Checked, RowResult
from awayrun.night.proofs import RunCheck, Trees
from awayrun.night.verdict import Finish, Land, Review, SendBack
from awayrun.ports import Candidate
from support.records import launch, record, row, step_for

NOTHING = "the agent changed nothing"
CHECKED = row(check="pytest")

SUGGESTED = NewRow("Test the cart", "pytest", 1, "", (), "")
COMMIT = "0123456789"


def checked(purpose="check", passed=True):
    return Checked(
        "Q-01", purpose, "pytest", COMMIT, passed, "" if passed else "exit 1", "", "", 1, 0
    )


def judged(known, changed=True, checks=None, **evidence):
    """Return the step for a candidate whose check failed before, and has passed or had `checks`."""
    runs = (*[checked("before", False)] * 2, *((checked(),) if checks is None else checks))
    candidate, trees = Candidate(COMMIT if changed else "base", "base"), Trees("base", "base")
    return step_for(known, candidate=candidate, trees=trees, checks=runs, **evidence)


def said(claimed=CHECKED, kind="ok", denials=(), **answer):
    return record(claimed, launch(kind=kind, denials=denials, answer=Answer(**answer)))


@pytest.mark.parametrize(
    ("known", "changed", "objection"),
    [
        (said(), True, ""),
        (said(kind="max_turns"), True, ""),
        (said(row(), "max_turns"), True, "max_turns; it has no check that could show it finished"),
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
        (
            said(row(agent="discover"), denials=["Edit"], status="done", rows=(SUGGESTED,)),
            False,
            "",
        ),
        (said(row(agent="discover")), False, NOTHING),
        (said(row(agent="researcher"), summary="Use DHL"), False, ""),
        (said(row(agent="researcher"), denials=["Edit"], sources=("a",)), False, ""),
        (said(row(agent="researcher")), False, NOTHING),
    ],
)
def test_the_agents_word_alone_finishes_no_row(known, changed, objection):
    known.review = "approved"
    result = judged(known, changed).result
    assert ("" if result.status == "done" else result.evidence) == objection


@pytest.mark.parametrize(
    ("claimed", "status", "changed", "result"),
    [
        (CHECKED, "done", True, "verified"),
        (CHECKED, "no_change_needed", False, "no-op"),
        (row(agent="discover"), "done", False, "unverified"),
        (row(), "no_change_needed", True, "unverified"),
        (row(), "no_change_needed", False, "no-op"),
    ],
)
def test_only_a_checked_change_is_verified(claimed, status, changed, result):
    step = judged(said(claimed, status=status), changed)
    assert (type(step), step.result.standing) == (Land if changed else Finish, result)


def test_evidence_names_the_commit_the_proof_and_the_sources():
    counted = said(CHECKED._replace(expect="9 passed"))
    researched = said(row(agent="researcher"), sources=("a", "b"))
    assert judged(counted).result.evidence == "0123456; 9 passed"
    assert judged(researched, False).result.evidence == "no change; no check; sources: a, b"


def test_a_failed_check_gives_the_row_its_headline_and_the_agent_all():
    output = "FAILED test_tax\n1 failed in 0.1s"
    check = Checked("Q-01", "suite", "make test", "abc", False, "exit 2", output, "", 1, 0, 0)
    evidence, feedback = verdict.failure_of(check._replace(headline="FAILED test_tax"))
    assert evidence == "suite failed (exit 2): FAILED test_tax"
    assert "`make test`" in feedback
    assert feedback.endswith(output)


@pytest.mark.parametrize(
    ("output", "is_blamed"),
    [
        ("Error: Cannot find module 'lib/tax'", True),
        ("Error: Cannot find module 'lib/taxes'", False),
        ("./lib/tax\n1 test failed", False),
    ],
)
def test_an_ignored_file_is_blamed_only_if_the_check_missed_it(output, is_blamed):
    evidence, _ = verdict.failure_of(checked(passed=False)._replace(output=output), ["lib/tax"])
    assert ("git ignores lib/tax" in evidence) == is_blamed


@pytest.mark.parametrize(
    ("kind", "gates_none", "expected"),
    [
        ("ok", False, ("blocked", "blocked", "check failed (exit 1)")),
        ("ok", True, ("pending", "retry", "check failed (exit 1)")),
        ("max_turns", False, ("pending", "retry", "max_turns; check failed (exit 1)")),
    ],
)
@pytest.mark.parametrize("work", ["", "abc"])
def test_rejected_work_is_retried_only_without_gates_or_if_cut_off(
    kind, gates_none, expected, work
):
    known = record(CHECKED, launch(kind=kind), gates_none=gates_none, work=work)
    failed = checked(passed=False)
    assert judged(known, checks=(failed, failed)) == Finish(
        RowResult(*expected, feedback=verdict.failure_of(failed)[1], changed_nothing=not work)
    )


def test_work_lands_only_after_the_check_and_the_suite_have_passed():
    checks, evidence = (), {"suite": "make test"}
    for wanted in (RunCheck("check", "pytest"), RunCheck("suite", "make test")):
        assert judged(said(), checks=checks, **evidence) == wanted
        failure = checked(wanted.purpose, False)
        assert judged(said(), checks=(*checks, failure), **evidence) == wanted
        failures = (failure, failure, checked("suite before"))
        failed = judged(said(), checks=(*checks, *failures), **evidence)
        assert (type(failed), failed.result.status) == (Finish, "blocked")
        checks += (checked(wanted.purpose),)
    assert isinstance(judged(said(), checks=checks, **evidence), Land)


def with_a_failing_suite(failing, failing_before):
    """Return the step for a change with and without which the suite fails in these tests."""
    after = checked("suite", False)._replace(failing=failing)
    before = checked("suite before", False)._replace(failing=failing_before)
    return judged(said(), checks=(checked(), after, after, before), suite="make test")


def test_a_row_is_blamed_only_for_tests_that_pass_without_it():
    assert with_a_failing_suite(("tax", "cart"), ("tax",)).result.status == "blocked"
    innocent = with_a_failing_suite(("tax",), ("tax", "cart"))
    assert (type(innocent), innocent.result.standing) == (Land, "verified")


def test_a_failing_suite_that_names_no_test_leaves_a_doubt():
    doubt = "the suite fails both with and without the change"
    assert with_a_failing_suite((), ()) == Review([doubt])


@pytest.mark.parametrize(("seconds", "purpose"), [(19, "before"), (20, "check")])
def test_only_a_quick_failure_on_the_old_code_is_run_again(seconds, purpose):
    failure = checked("before", False)._replace(ended_at=seconds)
    staged = {"candidate": Candidate(COMMIT, "base"), "trees": Trees("base", "base")}
    assert step_for(said(), checks=(failure,), **staged).purpose == purpose


def test_a_changed_manifest_is_set_up_even_if_the_row_has_no_check():
    known = said(row(agent="researcher"))
    assert judged(known, checks=(), needs_setup=True) == RunCheck("set-up")
    failed = judged(known, checks=(checked("set-up", False),), needs_setup=True)
    assert failed.result.status == "blocked"


def test_a_kind_that_is_reviewed_lands_only_after_its_review():
    known = said(row(agent="stream-worker"))
    assert isinstance(judged(known), Review)
    known.review = "approved"
    assert isinstance(judged(known), Land)


def test_a_conflict_goes_back_to_the_agent_three_times():
    conflicted = Candidate(COMMIT, "base", conflicts=("a.py",))
    why = "it conflicts with the branch in a.py"
    assert step_for(record(conflict_rounds=2), candidate=conflicted) == SendBack(why)
    spent = step_for(record(conflict_rounds=3), candidate=conflicted)
    assert spent == Finish(RowResult("pending", "retry", why))
