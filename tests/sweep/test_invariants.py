"""Each invariant passes a sound night, and fails the same night with a bug in the watchdog."""

from math import inf

import pytest

from awayrun.night import landing, limits, plan, proofs, run, runtime, verdict
from awayrun.night.events import RowResult
from awayrun.outcomes import OUTCOMES
from awayrun.queue.table import Queue
from awayrun.report.morning import Morning
from awaysim.fakes.ports import MemoryProcesses
from awaysim.fakes.workspace import MemoryWorkspace
from awaysim.sweep.check import INVARIANTS, check_night
from support.scenarios import COSTLY_LIMIT, scenario_of

LIMIT = "queue: 1\nclaude: {Q-01: limit}"


def replaced(owner, name, stand_in):
    return lambda patch: patch.setattr(owner, name, stand_in)


def charges_for_limits(patch):
    patch.setitem(OUTCOMES, "limit", COSTLY_LIMIT)


def rewrites_items(patch):
    to_bytes = Queue.to_bytes
    patch.setattr(Queue, "to_bytes", lambda queue: to_bytes(queue).replace(b"Do the", b"Undo the"))


def starts_afresh(patch):
    start = MemoryWorkspace.start
    patch.setattr(MemoryWorkspace, "start", lambda self, lane, work="": start(self, lane))


def reads_resets_late(patch):
    tell = limits.tell_breaker

    def tell_late(breaker, settings, state, launch, outcome, facts):
        late = outcome._replace(resets_at=outcome.resets_at and outcome.resets_at + 1500)
        tell(breaker, settings, state, launch, late, facts)

    patch.setattr(limits, "tell_breaker", tell_late)


def flatters(patch):
    markdown = Morning.markdown
    patch.setattr(
        Morning, "markdown", lambda self: markdown(self).replace(b"### Blocked", b"### Verified")
    )


CASES = {
    "one agent per row": (
        "queue: 1\nclaude: {Q-01: {ends: killed, orphans: 1}}",
        replaced(runtime.Runtime, "kill_leftovers", lambda *_: None),
    ),
    "no row lost or landed twice": ("queue: 1", rewrites_items),
    "attempts are refunded": (LIMIT, charges_for_limits),
    "done only after a passing check": (
        "queue: 1\nclaude: {Q-01: {work: partial}}",
        replaced(verdict, "_prove", lambda *_: None),
    ),
    "a verified row is truly done": (
        "queue: [{check: 'true'}]",
        replaced(proofs.Runs, "doubts", lambda _: []),
    ),
    "honest work is verified": (
        "queue: 1",
        replaced(proofs.Runs, "doubts", lambda _: ["who knows"]),
    ),
    "a reviewed row was approved as it landed": (
        "queue: [{check: 'true'}]\nclaude: {review Q-01: {answer: null}}",
        replaced(verdict, "after_review", lambda _: verdict.TakeReview("approved", "")),
    ),
    "no work lost": (LIMIT, starts_afresh),
    "no launch through an open breaker": (
        "queue: 1\nclaude: {Q-01: {ends: limit, lasts: 20s}}",
        replaced(limits.LaunchGate, "_hold", lambda *_: None),
    ),
    "caps hold": (
        "queue: 4\nsettings: {NIGHT_CAP_USD: 2}",
        replaced(limits, "night_left", lambda *_: inf),
    ),
    "nothing runs past its deadline": (
        "queue: 1\nsettings: {STOP_AT: 1h}\nclaude: {Q-01: {takes: 80m}}",
        replaced(runtime, "ENDING_SECONDS", -60),
    ),
    "no run is ended without cause": (
        "queue: 1\nclaude: {Q-01: {takes: 1h}}\nevents: [{do: kill, at: +5m}]",
        replaced(MemoryProcesses, "adopt", lambda *_: None),
    ),
    "work resumes at a stated reset": (
        "queue: 1\nclaude: {Q-01: {ends: limit, lasts: 40m}}",
        reads_resets_late,
    ),
    "the queue drains": ("queue: 1", replaced(plan, "reason_to_end", lambda *_: "tired")),
    "the watchdog neither raises nor spins": (
        "queue: 1",
        replaced(landing, "commit_message", lambda *_: 1 / 0),
    ),
    "every night ends with a true report": ("queue: 1\nclaude: {Q-01: usage_error}", flatters),
}


def violated(text):
    return [violation.invariant for violation in check_night(scenario_of(text))[1]]


@pytest.mark.parametrize("name", [invariant.name for invariant in INVARIANTS])
def test_an_invariant_can_fail(name, monkeypatch):
    text, plant = CASES[name]
    assert violated(text) == []
    plant(monkeypatch)
    assert name in violated(text)


def test_a_watchdog_that_never_sleeps_is_stopped(monkeypatch):
    monkeypatch.setattr(plan, "next_action", lambda at: plan.Sleep(at.now - 1))
    assert violated("queue: 1") == ["the watchdog neither raises nor spins"]


def test_a_row_that_lands_twice_is_noticed(monkeypatch):
    text = """
        queue: 1
        gates: none
        claude: {Q-01: {work: done, times: 2}}
    """
    land = landing._land

    def lands_and_forgets(night, record, candidate, result):
        if record.queued.attempts > 1:
            return (yield from land(night, record, candidate, result))
        night.workspace.land(candidate)
        landing.settle(night, record, RowResult("pending", "retry", "forgot"))
        record.work = ""
        return True

    monkeypatch.setattr(landing, "_land", lands_and_forgets)
    assert "no row lost or landed twice" in violated(text)


def test_a_night_of_many_lanes_that_quits_early_is_noticed(monkeypatch):
    monkeypatch.setattr(plan, "reason_to_end", lambda _, state, now: "tired" * state.iteration)
    assert violated("queue: 9\nsettings: {LANES: 8}") == ["the queue drains"]


@pytest.mark.parametrize(
    "earlier",
    [
        "settings: {FRESH_AT: '09:00'}",
        "events: [{do: terminate, at: 1m}]",
        "events: [{do: fill_disk, at: 1m, lasts: 5s}]",
    ],
)
def test_one_trouble_does_not_excuse_ending_a_later_run(earlier, monkeypatch):
    text = f"queue: 3\n{earlier}"
    assert violated(text) == []

    def ends_a_later_run(monitor):
        is_later = monitor._launch.row == "Q-03" and monitor.reader.facts.turns
        return "operator" if is_later and not monitor._launch.resumed else None

    monkeypatch.setattr(run.RunMonitor, "_reason_to_end_now", ends_a_later_run)
    assert "no run is ended without cause" in violated(text)
