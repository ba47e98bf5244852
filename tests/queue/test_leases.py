import pytest

from awayrun.queue.row import (
    free_at,
    is_open,
    kept_work,
    waits_for,
    with_follow_on,
    with_kept_work,
)
from support.records import row


def test_a_row_is_open_until_it_is_settled_or_out_of_attempts():
    statuses = ("pending", "claimed", "done", "blocked")
    assert [s for s in statuses if is_open(row(status=s, attempts=2), 3)] == [*statuses[:2]]
    assert not is_open(row(attempts=3), 3)


def test_a_lease_binds_only_while_the_row_is_claimed():
    assert [free_at(row(status=s, lease_until=9)) for s in ("claimed", "pending")] == [9, 0]


@pytest.mark.parametrize(("last_step", "awaited"), [("pending", "C"), ("done", "D")])
def test_a_row_waits_for_the_last_step_of_a_wave(last_step, awaited):
    rows = [
        row("A", status="done", evidence=with_follow_on("abc", "B")),
        row("B", status="done", evidence=with_follow_on("def", "C")),
        row("C", status=last_step),
        row("D", status="blocked"),
    ]
    lookup = {each.id: each for each in rows}.get
    assert waits_for(row(after=("A", "D")), lookup).id == awaited


@pytest.mark.parametrize("ref", ["", "refs/away/Q-01"])
def test_kept_work_reads_back_from_the_evidence(ref):
    evidence = with_kept_work("red", ref)
    assert (kept_work(row(evidence=evidence)), "kept" in evidence) == (ref, bool(ref))
