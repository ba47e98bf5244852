import pytest

from awayrun.night import events
from awayrun.night.events import RowResult
from awayrun.night.state import NightState, Spend, Wait, cells_of
from support.records import row

UP = {"branch": "away/a", "base": "abc", "settings": {"lanes": 1}, "permissions": "sandbox"}
PROCESS = {"pid": 7, "zone": "UTC"}
CELLS = {"row": "Q-01", "attempt": 1, "cells": {"item": "Fix the cart"}}
DONE = {"status": "done", "standing": "verified", "evidence": "abc"}
RETRY = {"status": "pending", "standing": "retry", "evidence": "red"}

CHECKED = {"row": "", "command": "make", "commit": "abc", "passed": True, "problem": ""}
CHECKED |= {"output": "", "log": "a.log", "lane": 1, "started_at": 1}


class Night(NightState):
    """A night's state, whose events come a second apart."""

    def tell(self, event, at=None):
        self.apply(at or self.updated_at + 1, event)

    def claim(self, lane=1, **fields):
        self.tell(
            events.Claimed(
                iteration=self.iteration + 1, lane=lane, gates_none=False, **CELLS | fields
            )
        )
        return self.rows["Q-01"]

    def run(self, role, kind="ok", session="", resumed=False, **ending):
        number, whose = self.iteration + 1, "Q-01" if role in ("work", "review") else ""
        self.tell(events.Launched(number, role, whose, session=session, resumed=resumed))
        self.tell(events.Ended(number, kind, 1, **ending))
        return self.launches[number]

    def attempt(self, result, **ending):
        record = self.claim()
        self.run("work", **ending)
        self.tell(events.Settled("Q-01", RowResult(**result)))
        return record


@pytest.fixture
def night():
    return Night()


def test_a_restart_keeps_the_nights_origin_and_takes_the_new_settings(night):
    night.tell(events.WatchdogUp(**PROCESS, **UP))
    night.tell(events.LaneFailed(lane=3, problem="busy", retired=False, others=[1, 2]))
    assert (night.spare_lanes, night.lane_failed_at) == ([1, 2], 2)
    night.tell(
        events.WatchdogUp(
            **PROCESS, branch="b", base="def", settings={"lanes": 2}, permissions="bypass"
        )
    )
    assert (night.started_at, night.branch, night.base) == (1, "away/a", "abc")
    assert (night.settings, night.permissions) == ({"lanes": 2}, "bypass")
    assert night.lane_failed_at < 0
    night.tell(events.WatchdogExit())
    night.tell(events.WatchdogUp(**PROCESS, **UP))
    assert night.crashes == [(2, 3)]


def test_a_lane_is_retired_and_no_lane_at_all_is_fatal(night):
    night.tell(events.LaneFailed(lane=2, problem="unsaved", retired=True))
    assert (night.retired_lanes, night.fatal) == ({2}, "")
    night.tell(events.LaneFailed(lane=1, retired=False, others=[], problem="disk full"))
    assert "disk full" in night.fatal


def test_inherited_spending_counts_against_the_caps(night):
    night.tell(events.Inherited(iteration=7, spending=[[5, 2], [6, 0], [8, 3]]))
    assert (night.iteration, night.spent_usd, night.spending) == (7, 5, [Spend(5, 2), Spend(8, 3)])


@pytest.mark.parametrize(
    ("cause", "planned", "ended"), [("limit", 50, 9), ("limit", 4, 4), ("disk", 4, 9)]
)
def test_a_wait_ends_as_planned_or_at_the_next_event(night, cause, planned, ended):
    night.tell(events.Waiting(cause=cause, why="because", until=planned))
    night.tell(events.Swept(1), at=9)
    assert (night.wait, night.waits) == (None, [Wait(cause, "because", 1, ended)])


def test_resuming_forgets_the_ending_and_every_count_that_led_to_it(night):
    night.attempt(RETRY | {"failure": "error", "changed_nothing": True}, kind="usage_error")
    night.run("orchestrate", "usage_error")
    closeout = night.run("closeout")
    night.tell(events.Checked(**CHECKED, purpose="final suite"))
    night.tell(events.Closing(reason="set-up", exit_status=1, ran_dry=True))
    night.tell(events.NightEnded("set-up", 3), at=50)
    night.tell(events.NightEnded("set-up", 3))
    assert (night.closeout, night.final_suite.purpose) == (closeout, "final suite")
    assert (night.closing, night.exit_status, night.ended_at) == ("set-up", 1, 50)
    night.tell(events.NightResumed())
    for name in (
        *("failures", "usage_errors", "unchanged_rows", "awaits_cli_probe", "fatal", "closing"),
        *("exit_status", "ended_at", "closeout", "final_suite", "ran_dry"),
    ):
        assert getattr(night, name) == getattr(NightState(), name), name


@pytest.mark.parametrize(
    ("runs", "is_fatal"),
    [
        ([("orchestrate", "usage_error")], True),
        ([("orchestrate", "ok"), ("orchestrate", "usage_error")], False),
        ([("probe", "usage_error")], True),
        ([("probe", "error")], True),
        ([("probe", "ok"), ("probe", "error")], False),
    ],
)
def test_a_usage_error_ends_the_night_once_it_is_confirmed(night, runs, is_fatal):
    for role, kind in [("orchestrate", "usage_error"), *runs]:
        night.run(role, kind, reason="bad flag")
    assert ("bad flag" in night.fatal) == is_fatal


def test_a_lost_session_or_an_interrupted_probe_says_nothing_of_the_setup(night):
    night.run("orchestrate", "usage_error", session_is_gone=True, resumed=True)
    assert night.awaits_cli_probe is None
    night.run("orchestrate", "usage_error", resumed=True)
    assert night.awaits_cli_probe == ""
    night.run("probe", "error", cause="shutdown")
    assert not night.fatal


def test_an_attempt_adds_up_its_launches_and_a_refund_keeps_the_sums(night):
    refunded = RETRY | {"refund": True}
    night.attempt(refunded, kind="transient", cost_usd=2, turns=3)
    record = night.attempt(refunded, kind="transient", cost_usd=1, turns=4)
    assert (record.attempt_usd, record.attempt_turns, record.transients) == (3, 7, 2)
    night.attempt(RETRY)
    assert (record.attempt_usd, record.attempt_turns, night.spent_usd) == (0, 0, 3)


def test_a_retry_keeps_work_session_and_feedback_and_done_drops_them(night):
    asked = RETRY | {"feedback": "mend it", "question": "Which?", "decisions": [["a", "b"]]}
    night.attempt(asked, work="w1", has_session=True, session="s1", session_cost_usd=2)
    record = night.attempt(RETRY | {"kept": "ref"}, problem="unsaved", resumed=True)
    assert (record.work, record.session, record.feedback) == ("w1", "s1", "mend it")
    assert (record.session_cost_usd, record.kept, record.default_taken) == (2, "ref", True)
    night.attempt(DONE | {"decisions": [["c", "d"]]}, work="w2")
    assert (record.work, record.session, record.feedback) == ("", "", "")
    assert (record.decisions, record.session_cost_usd) == ((["a", "b"], ["c", "d"]), 0)


@pytest.mark.parametrize("ending", [{"kind": "context"}, {"session_is_gone": True}])
def test_a_full_or_lost_session_is_not_resumed(night, ending):
    assert night.attempt(RETRY, has_session=True, session="s1", **ending).session == ""


def test_a_claim_in_another_lane_keeps_the_work_but_not_the_session(night):
    night.attempt(RETRY, has_session=True, session="s1", work="w1")
    record = night.claim(lane=2, work="older", step=3, attempt=2)
    assert (record.lane, record.session, record.work, record.step) == (2, "", "w1", 3)
    assert (record.result, record.queued.attempts, record.tags[-1]) == (None, 2, "iter-002")


def test_a_first_claim_starts_from_the_work_that_the_queue_kept(night):
    record = night.claim(work="w0")
    assert (record.work, record.step) == ("w0", 0)


def test_a_review_is_remembered_and_only_conflicts_count_as_rounds(night):
    record = night.claim()
    night.run("work")
    night.tell(events.ReviewWanted(row="Q-01", commit="abc", base="def"))
    night.run("review", cost_usd=2)
    assert (record.candidate, record.attempt_usd) == (("abc", "def"), 0)
    night.tell(events.SentBack(row="Q-01", why="review", feedback="again", notes="no test"))
    assert (record.review, record.review_notes, record.candidate) == ("sent back", "no test", None)
    for rounds in (1, 2):
        night.run("work")
        night.tell(events.Landing(row="Q-01", result=RowResult(**DONE)))
        assert record.result == RowResult(**DONE)
        night.tell(events.SentBack(row="Q-01", why="conflict", feedback="merge"))
        assert (record.conflict_rounds, record.feedback, record.result) == (
            rounds,
            "merge",
            None,
        )


def test_failures_and_idle_rows_count_in_succession(night):
    for count in (1, 2):
        night.attempt(RETRY | {"failure": "error", "changed_nothing": True}, kind="error")
        assert (night.failures, night.failure_kind) == (count, "error")
    night.attempt(RETRY, kind="transient")
    assert (night.failures, night.failed_at, night.unchanged_rows) == (2, 8, {"Q-01"})
    night.attempt(DONE)
    assert (night.failures, night.unchanged_rows) == (0, set())


def test_an_orchestrators_rows_are_settled_by_what_was_observed(night):
    run = night.run("orchestrate")
    night.tell(events.Reported(iteration=1, **CELLS))
    night.tell(events.Observed(iteration=1, result=RowResult(**RETRY, kept="ref"), **CELLS))
    record = night.rows["Q-01"]
    assert (record.launches, record.kept, record.settled_at) == ([run], "ref", 4)
    assert night.unsettled is run
    for number in (1, 2):
        night.tell(events.Orchestrated(number, 0, False, f"Q-0{number}", True, ""))
    assert (night.unsettled, len(night.unchanged_rows)) == (None, 2)
    night.tell(events.Orchestrated(3, 0, True, "Q-01", False, ""))
    assert not night.unchanged_rows


def test_a_claim_records_the_cells_that_define_the_work():
    cells = {"item": "i", "agent": "a", "check": "c", "expect": "e", "default": "d", "model": "m"}
    assert cells_of(row(scope=("s",), evidence="old", **cells)) == cells | {"scope": ("s",)}


def test_launches_and_checks_end_at_the_time_of_their_event(night):
    run = night.run("closeout")
    night.tell(events.Checked(**CHECKED, purpose="baseline suite"))
    assert (run.started_at, run.ended_at, night.baseline.ended_at) == (1, 2, 3)


def test_a_row_that_was_landing_may_need_a_review_once_the_tip_has_moved():
    state = NightState()
    for event in (
        events.Claimed("Q-01", 1, 1, 1, False, {"item": "Fix it"}, "work", request="recheck"),
        events.Resubmitted("Q-01", "recheck"),
        events.Landing("Q-01", events.RowResult("done", "verified", "", commit="abc")),
        events.ReviewWanted("Q-01", "def", "tip", ["its check is flaky"]),
    ):
        state.apply(0, event)
    assert (state.rows["Q-01"].stage, state.rows["Q-01"].result) == ("to_review", None)
