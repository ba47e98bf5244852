"""Judges or lands a parked row's kept work because the operator asked, with no launch.

While a watchdog runs, the request is made through the queue: the row is `pending` again, and its
evidence starts with `RECHECK` or `ACCEPT`. After the night, the tasks here do the same at once.
"""

from itertools import count

from awayrun.errors import OperatorError
from awayrun.night.context import Night
from awayrun.night.events import Request
from awayrun.night.row import claim, resubmit
from awayrun.night.runtime import Task
from awayrun.queue.row import kept_work
from awayrun.queue.table import Queue


def recheck(night: Night, row_id: str) -> Task[None]:
    return _judge(night, row_id, "recheck")


def accept(night: Night, row_id: str) -> Task[None]:
    return _judge(night, row_id, "accept")


def prepare_any_lane(night: Night) -> Task[int]:
    """Return a lane that is set up for the tip of a night that is over."""
    lane = next(each for each in count(1) if each not in night.state.retired_lanes)
    if problem := (yield from night.checker.prepare_lane(lane)):
        raise OperatorError(f"no check can be run, since {problem}")
    return lane


def _judge(night: Night, row_id: str, request: Request) -> Task[None]:
    lane = yield from prepare_any_lane(night)

    def claim_it(queue: Queue) -> None:
        queued, known = queue.get(row_id), night.state.rows.get(row_id)
        if queued and queued.status != "done" and ((known and known.work) or kept_work(queued)):
            queue.set(row_id, status="pending")
            claim(night, queue, queued, lane, request)

    if not (known := night.state.held.get(row_id)):  # An interrupted command leaves it claimed.
        if not night.queue.try_edit(claim_it):
            raise OperatorError(night.queue.problem or "the queue is locked; try again")
        if not (known := night.state.held.get(row_id)):
            raise OperatorError(f"{row_id} has no kept work")
    yield from resubmit(night, known, request)
    night.queue.mark(known)
    night.queue.try_edit()
