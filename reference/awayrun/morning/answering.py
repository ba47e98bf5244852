"""The operator's ruling on a parked row."""

from awayrun.errors import OperatorError
from awayrun.morning.review import Review
from awayrun.night.notes import add_line, ruling_line
from awayrun.queue.row import ANSWERED, kept_work, with_kept_work
from awayrun.queue.table import Queue
from awayrun.text.characters import one_line

MAX_EVIDENCE_CHARS = 200


def answer(review: Review, row_id: str, text: str) -> str:
    """Puts the row back in the queue, and returns its id as the queue spells it."""
    if not text.strip():
        raise OperatorError("the answer is empty")
    row_id = review.row(row_id).id
    record = review.state.rows.get(row_id)
    question = record.result.question if record and record.result else ""

    def put_back(queue: Queue) -> None:
        row = queue.get(row_id)
        if not row or row.status in ("claimed", "done"):
            raise OperatorError(f"{row_id} is {row.status if row else 'gone'}, not parked")
        add_line(review.files, review.places.decisions, ruling_line(row_id, question, text))
        queue.set(
            row_id,
            status="pending",
            attempts=min(row.attempts, review.night.settings.max_attempts - 1),
            evidence=with_kept_work(ANSWERED + one_line(text, MAX_EVIDENCE_CHARS), kept_work(row)),
        )

    review.queue.edit("away-answer", put_back)
    return row_id


def reopen_night(review: Review) -> bool:
    """Only a night that ended for want of rows, has time left, and was not stopped by hand."""
    closing, stop = review.state.closing, review.files.read(review.places.stop)
    is_its_own = stop is None or stop.decode(errors="replace").strip() == closing
    ran_dry = is_its_own and review.state.ran_dry
    if not ran_dry or review.clock.now() >= review.night.settings.last_launch_at:
        return False
    review.files.remove(review.places.stop)
    return True
