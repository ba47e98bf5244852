"""What the verdict makes of a launch that has ended, before any work is staged."""

import pytest

from awayrun.engines.answers import Answer
from awayrun.night import verdict
from awayrun.night.events import RowResult
from awayrun.night.verdict import Evidence, Finish, Pause, SendBack, Stage, TakeReview
from awayrun.outcomes import OUTCOMES
from awayrun.ports import Candidate
from support.records import launch, record, row, settings, step_for

LAST_ATTEMPT = row(attempts=3)
WITH_DEFAULT = row(attempts=2, default="use EUR")
ASKED = launch(answer=Answer(status="question", question="Which currency?"))


def outcome(run, claimed=None, **fields):
    """Return the next step, or the row's result if that step ends its claim."""
    step = step_for(record(claimed, run, **fields))
    return step.result if isinstance(step, Finish) else step


@pytest.mark.parametrize("kind", ["ok", "max_turns", "context"])
def test_work_that_ran_its_course_is_checked_even_if_it_was_then_interrupted(kind):
    assert isinstance(outcome(launch(kind=kind, cause="hard stop")), Stage)


@pytest.mark.parametrize(
    ("run", "why"),
    [
        (launch(kind="limit", reason="Limit hit"), "Limit hit"),
        (launch(kind="auth"), "auth"),
        (launch(kind="killed", cause="shutdown"), "interrupted (shutdown)"),
        (launch(kind="budget", capped=True, cost_usd=2), "cut short to stay within a cap"),
        (
            launch(kind="usage_error", session_is_gone=True, resumed=True),
            "its session is gone, so it starts a fresh one",
        ),
    ],
)
def test_what_is_not_the_rows_fault_pauses_even_its_last_attempt(run, why):
    assert outcome(run, LAST_ATTEMPT) == Pause(why)


@pytest.mark.parametrize(
    ("run", "why"),
    [
        (launch(kind="killed", cause="idle"), "silent for 15 min"),
        (launch(kind="killed", cause="lease"), "still running after 90 min"),
        (launch(kind="error", reason="boom", capped=True, resumed=True), "error: boom"),
    ],
)
def test_a_run_that_died_spends_the_attempt_and_the_last_one_blocks(run, why):
    retry = RowResult(
        "pending", "retry", why, feedback=f"The last run was cut off: {why}.", failure=run.kind
    )
    assert outcome(run, row(attempts=2)) == retry
    assert outcome(run, LAST_ATTEMPT, tags=["iter-001", "iter-002", "iter-007"]) == retry._replace(
        status="blocked", standing="blocked", evidence=f"attempts cap; last claim iter-007: {why}"
    )


@pytest.mark.parametrize(
    "run", [launch(problem="no such model"), launch(kind="usage_error", reason="no such model")]
)
def test_a_fault_of_the_setup_parks_the_row_with_a_refund(run):
    result = outcome(run)
    assert (result.status, result.standing, result.refund) == ("blocked", "blocked", True)
    assert "no such model" in result.evidence


def test_an_overrun_keeps_its_claim_so_that_the_next_row_goes_first():
    assert outcome(launch(kind="budget")) == RowResult(
        "claimed",
        "retry",
        "budget overrun ($25)",
        feedback="The last attempt ran out of budget.",
        failure="budget",
    )
    assert outcome(launch(kind="budget"), LAST_ATTEMPT).status == "blocked"


def test_pauses_do_not_stretch_an_attempts_budget_or_turns():
    paid, free = launch(kind="limit", cost_usd=1), launch(kind="limit")
    assert outcome(paid, attempt_usd=24.9, attempt_turns=149) == Pause("limit")
    assert outcome(paid, attempt_usd=25).failure == "budget"
    assert outcome(paid, attempt_turns=150) == RowResult("pending", "retry", "used all 150 turns")
    assert outcome(free, attempt_turns=150) == Pause("limit")


def test_after_three_errors_of_the_service_the_row_yields_with_a_refund():
    evidence = "the other rows go first after 3 errors: transient"
    assert outcome(launch(kind="transient"), transients=2) == Pause("transient")
    assert outcome(launch(kind="limit"), transients=3) == Pause("limit")
    assert outcome(launch(kind="transient"), transients=3) == RowResult(
        "pending", "retry", evidence, refund=True, yields=True
    )


def test_without_gates_a_question_takes_the_default_and_records_how_to_undo_it():
    result = outcome(ASKED, WITH_DEFAULT, gates_none=True)
    assert result[:4] == ("pending", "retry", "taking the default: use EUR", False)
    assert result.question == "Which currency?"
    assert result.feedback.endswith("use EUR")
    assert result.decisions == [("Which currency? Took the default: use EUR", "away drop Q-01")]


@pytest.mark.parametrize(
    ("claimed", "fields"),
    [
        (WITH_DEFAULT, {}),
        (row(attempts=1), {"gates_none": True}),
        (WITH_DEFAULT._replace(attempts=3), {"gates_none": True}),
        (WITH_DEFAULT, {"gates_none": True, "default_taken": True}),
    ],
)
def test_any_other_question_waits_for_the_operator(claimed, fields):
    assert outcome(ASKED, claimed, **fields) == RowResult(
        "blocked", "blocked", "question: Which currency?", question="Which currency?"
    )


def test_an_agent_that_was_denied_and_gave_up_made_no_progress():
    run = launch(answer=Answer(status="blocked", summary="No access"), denials=["Bash: curl"])
    assert (outcome(run).question, outcome(run).changed_nothing) == ("No access", True)
    assert not outcome(run, work="abc").changed_nothing


@pytest.mark.parametrize(
    ("runs", "why"),
    [
        ([], "not started"),
        ([launch()], "its check had not passed yet"),
        ([launch(kind="limit")], "limit"),
    ],
)
def test_the_close_out_refunds_what_is_unfinished(runs, why):
    assert verdict.unfinished(record(launches=runs)) == RowResult(
        "pending", "unfinished", f"unfinished at close-out: {why}", refund=True
    )


def test_a_cap_cannot_have_cut_short_a_run_that_cost_nothing():
    """Or it would be launched again at once, for ever."""
    assert outcome(launch(kind="budget", capped=True)).failure == "budget"


def test_a_withdrawn_row_is_released_with_a_refund():
    result = step_for(record(), is_withdrawn=True).result
    assert (result.status, result.standing, result.refund) == (
        "pending",
        "withdrawn",
        True,
    )


@pytest.mark.parametrize("kind", OUTCOMES)
def test_the_table_of_outcomes_says_which_endings_spend_an_attempt(kind):
    known = record(run=launch(kind=kind))
    step = step_for(known)
    if isinstance(step, Stage):
        step = step_for(known, candidate=Candidate("abc", "abc"))
    refunded = isinstance(step, Pause) or step.result.refund
    assert OUTCOMES[kind].attempt == ("refunded" if refunded else "spent")


@pytest.mark.parametrize(
    ("kind", "said", "step"),
    [
        ("ok", "approve", TakeReview("approved", "Fine")),
        ("ok", "", TakeReview("no verdict", "Fine")),
        ("budget", "approve", TakeReview("no verdict", "Fine")),
        ("transient", "", TakeReview("no verdict", "Fine")),
        ("limit", "", Pause("limit")),
    ],
)
def test_only_a_review_that_ended_well_gives_a_verdict(kind, said, step):
    assert after_review(kind, said) == step


def test_a_reviewers_objection_goes_back_to_the_agent():
    step = after_review("ok", "send_back")
    assert isinstance(step, SendBack)
    assert (step.why, step.notes, step.feedback[-4:]) == ("review", "Fine", "Fine")


def after_review(kind, said):
    review = launch(role="review", kind=kind, answer=Answer(summary="Fine", verdict=said))
    known = record(stage="review_done", launches=[launch(), review])
    return verdict.next_step(known, Evidence(settings()))


def test_the_table_alone_decides_whether_a_limit_costs_an_attempt(monkeypatch):
    known = record(run=launch(kind="limit"))
    assert isinstance(step_for(known), Pause)
    monkeypatch.setitem(OUTCOMES, "limit", OUTCOMES["limit"]._replace(attempt="spent"))
    result = step_for(known).result
    assert (result.standing, result.refund) == ("retry", False)
