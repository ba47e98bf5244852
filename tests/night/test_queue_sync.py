import pytest

from awayrun.night.events import RowResult
from awayrun.night.queue_sync import catch_up, is_behind
from awayrun.night.state import is_ours
from support.queues import PLAIN, parse
from support.records import T, record, row

LEASE = 1000
TAGS = ["iter-001", "iter-002", "iter-003"]
HELD = record(row(attempts=2), stage="working", tags=TAGS)
LANDED = record(row(attempts=2), result=RowResult("done", "verified", "abc"))
BLOCKED = record(row(attempts=2), result=RowResult("blocked", "blocked", "red"))
OVERRUN = record(row(attempts=2), result=RowResult("claimed", "retry", "overrun"))


@pytest.mark.parametrize(
    ("in_file", "known", "ours"),
    [
        (None, HELD, False),
        (row(status="claimed", claimed_by="iter-001", attempts=2, item="Reworded"), HELD, True),
        (row(status="claimed", claimed_by="alice", attempts=2), HELD, False),
        (row(status="claimed", claimed_by="iter-000", attempts=1), HELD, True),
        (row(status="blocked", claimed_by="iter-001", attempts=1), HELD, False),
        (row(attempts=2), HELD, True),
        (row(item="Another row with its id"), HELD, False),
        (row(attempts=1), LANDED, True),
        (row(attempts=2), LANDED, False),
        (row(evidence="answered: once more"), LANDED, False),
        (row(attempts=1), BLOCKED, False),
    ],
)
def test_an_old_copy_of_a_row_is_ours_and_the_operators_edit_is_not(in_file, known, ours):
    assert is_ours(in_file, known) is ours


@pytest.mark.parametrize(
    ("cells", "known", "behind"),
    [
        ({}, HELD, False),
        ({"lease_until": T + 100}, HELD, True),
        ({"claimed_by": "iter-002"}, HELD, True),
        ({"status": "pending"}, HELD, True),
        ({"evidence": "abc"}, LANDED, True),
        ({}, OVERRUN, True),
        ({"evidence": "overrun"}, OVERRUN, False),
    ],
)
def test_a_row_is_rewritten_if_it_differs_or_a_tenth_of_its_lease_is_left(cells, known, behind):
    in_file = row(status="claimed", claimed_by="iter-003", lease_until=T + 101)._replace(**cells)
    assert is_behind(in_file, known, T, LEASE) is behind


def caught_up(*records):
    queue = parse(PLAIN)
    for known in records:
        catch_up(queue, known, T, LEASE)
    return queue


@pytest.mark.parametrize(
    ("result", "cells"),
    [
        (None, ("claimed", "iter-003", T + LEASE + 1, 2, "")),
        (OVERRUN.result, ("claimed", "iter-003", T + LEASE + 1, 2, "overrun")),
        (LANDED.result, ("done", "", 0, 2, "abc")),
        (RowResult("pending", "retry", "529", refund=True), ("pending", "", 0, 1, "529")),
    ],
)
def test_the_state_cells_follow_the_result(result, cells):
    settled = record(row(attempts=2), result=result, tags=TAGS)
    assert caught_up(HELD, settled).get("Q-01")[3:8] == cells


def test_a_row_is_not_done_while_it_is_landing():
    landing = record(stage="landing", result=LANDED.result)
    assert caught_up(landing).get("Q-01").status == "claimed"


@pytest.mark.parametrize(
    ("agent", "order", "evidence"),
    [
        ("discover", ["Q-01", "Q-02", "Q-03"], "abc; added Q-03, Q-02"),
        ("project", ["Q-01", "Q-03", "Q-02"], "abc; continued in Q-03"),
    ],
)
def test_new_rows_are_added_once_and_a_follow_on_comes_next(agent, order, evidence):
    new_rows = [{"item": "Step two"}, {"item": "Compare carriers"}]
    known = record(row(agent=agent), result=LANDED.result._replace(new_rows=new_rows))
    queue = caught_up(known, known)
    assert ([each.id for each in queue.rows], queue.get("Q-01").evidence) == (order, evidence)
