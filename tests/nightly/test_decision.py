from datetime import UTC

import pytest

from awayrun.nightly.decision import (
    Facts,
    Memory,
    PastNight,
    decide,
    due,
    is_news,
    refusal,
    remember,
)
from awayrun.nightly.schedule import Schedule
from awayrun.queue.row import DROPPED, Row

DAY, HOUR = 86_400, 3600
SCHEDULE = Schedule(23 * 60, 480)
START = 100 * DAY + 23 * HOUR
SLOT = SCHEDULE.latest(START, UTC)
NEW, DONE = Row("Q-01", "new"), Row("Q-01", "landed", status="done")
PARKED, LEFT = Row("Q-02", "hard", status="blocked"), Row("Q-03", "left")


def night(name, *rows, **more):
    return PastNight(name, "main", rows, **{"is_nightly": True} | more)


def fired(*nights, queue=(), now=START, memory=None, **more):
    return decide(SLOT, now, memory or Memory(), Facts("main", queue, nights, **more))


def test_it_arms_once_and_not_again_until_the_next_evening():
    memory = remember(Memory(), SLOT, fired(queue=[NEW]))
    assert memory.outcome == "arm"
    assert not any(due(SCHEDULE, memory, START + hours * HOUR, UTC) for hours in range(24))
    assert due(SCHEDULE, memory, START + DAY - 2, UTC).start == START + DAY


def test_with_nothing_to_work_it_goes_on_looking_in_silence():
    memory = remember(Memory(), SLOT, fired(queue=[DONE]))
    assert (memory.outcome, is_news(Memory(), memory)) == ("idle", False)
    assert due(SCHEDULE, memory, START + HOUR, UTC)
    assert not due(SCHEDULE, memory, START + 7.5 * HOUR, UTC)


@pytest.mark.parametrize(("hours", "action"), [(2, "arm"), (7.2, "missed"), (10, "missed")])
def test_a_laptop_that_wakes_late_arms_only_with_time_left(hours, action):
    assert due(SCHEDULE, Memory(), START + hours * HOUR, UTC) == SLOT
    assert fired(queue=[NEW], now=START + hours * HOUR).action == action
    assert fired(now=START + hours * HOUR).action == "idle"


def test_it_waits_for_a_live_night_and_closes_an_abandoned_one():
    assert fired(night("a", LEFT, phase="live"), queue=[NEW]).action == "wait"
    decision = fired(night("a", LEFT, phase="abandoned"))
    assert (decision.action, decision.close) == ("close", ("a",))


@pytest.mark.parametrize(("stopped_at", "action"), [(START + 60, "skip"), (START - 60, "arm")])
def test_a_night_that_was_stopped_tonight_stays_stopped(stopped_at, action):
    assert fired(night("a", LEFT, stopped_at=stopped_at), now=START + HOUR).action == action


def test_parked_rows_travel_with_others_but_never_cause_a_night():
    dropped = Row("Q-09", "bad", status="blocked", evidence=DROPPED)
    waiting = [LEFT._replace(after=("Q-02",)), Row("Q-04", "next", after=("Q-09",))]
    last = night("a", PARKED, dropped, *waiting)
    assert (fired(last).action, fired(last).clean) == ("idle", ())
    decision = fired(last, queue=[NEW])
    assert (decision.carry, decision.clean) == ({"a": ("Q-02", "Q-03", "Q-04")}, ("a",))


def test_rows_are_carried_once_and_only_from_nights_that_it_follows():
    by_hand = night("a", LEFT, is_nightly=False)
    assert fired(by_hand).carry == {"a": ("Q-03",)}
    assert fired(by_hand, night("b", DONE))[:1] == ("idle",)
    assert fired(night("a", LEFT), night("b", DONE, is_nightly=False)).carry == {"a": ("Q-03",)}
    assert fired(night("a", LEFT, moved={"Q-03"})).action == "idle"
    assert fired(night("a", LEFT)._replace(base="feature")).action == "idle"


def test_it_builds_on_unmerged_nights_and_cleans_the_merged():
    decision = fired(
        night("a", DONE),
        night("b", DONE, has_unmerged=True),
        night("c", DONE, builds_on=("b",)),  # Its work may undo b's, and so look merged.
        night("d", DONE, has_unmerged=True)._replace(base="feature"),
        queue=[NEW],
    )
    assert (decision.builds_on, decision.clean) == (("b", "c"), ("a",))


def test_a_row_of_a_file_that_stays_is_armed_once():
    memory = remember(Memory(), SLOT, fired(queue=[NEW], queue_stays=True))
    memory = remember(
        memory, SLOT, fired(memory=memory, queue_stays=True)
    )  # Another branch is out.
    assert fired(queue=[NEW], memory=memory, queue_stays=True).action == "idle"
    assert fired(queue=[NEW, LEFT], memory=memory, queue_stays=True).rows == (LEFT,)
    by_hand = night("a", NEW._replace(status="done"), is_nightly=False)
    assert fired(by_hand, queue=[NEW], queue_stays=True).action == "idle"


def test_a_task_that_is_added_again_is_worked_again():
    memory = remember(Memory(), SLOT, fired(queue=[NEW]))
    assert fired(night("a", NEW._replace(status="done")), queue=[NEW], memory=memory).rows == (NEW,)


def test_a_refusal_is_tried_three_times_and_told_once():
    memory, told = Memory(), []
    while due(SCHEDULE, memory, START, UTC):
        before, memory = memory, remember(memory, SLOT, refusal(memory, "no network"))
        told.append(is_news(before, memory))
    assert told == [True, False, False]


def test_a_repository_that_is_gone_for_a_week_ends_it():
    memory, actions = Memory(), []
    for now in range(START, START + 8 * DAY, DAY):
        slot = due(SCHEDULE, memory, now, UTC)
        memory = remember(memory, slot, decide(slot, now, memory, None))
        actions.append(memory.outcome)
    assert actions == ["refuse"] * 7 + ["end"]
