"""Takes one row's change back out of the night."""

from awayrun.errors import OperatorError
from awayrun.morning.review import Review
from awayrun.queue.row import DROPPED, Row, is_dropped
from awayrun.text.characters import some_of


def drop(review: Review, row_id: str) -> tuple[Row, list[str]]:
    """Returns the row as it was, and the rows that depend on it."""
    review.require_over()
    row, workspace = review.row(row_id), review.workspace
    if is_dropped(row):
        raise OperatorError(f"{row.id} is already dropped")
    commits = _commits(review, row)
    if not commits:
        raise OperatorError(f"{row.id} has nothing on {review.branch}, so there is nothing to drop")
    if refusal := workspace.refusal():
        raise OperatorError(refusal)
    dependants = _dependants(review, row, commits)
    undoing = workspace.revert(commits, f"revert(away): drop {row.id}\n\n{row.item}")
    if undoing.conflicts:
        advice = f"drop {', '.join(reversed(dependants))} first" if dependants else "use git revert"
        raise OperatorError(
            f"later commits changed the same lines of {some_of(undoing.conflicts)}; {advice}"
        )
    landing = workspace.land(undoing)
    if landing.result != "landed":
        why = f"you have uncommitted edits to {some_of(landing.overlap)}"
        raise OperatorError(
            f"nothing was changed: {why if landing.overlap else 'the branch moved'}"
        )
    evidence = f"{DROPPED}: {commits[-1][:7]} is reverted by {undoing.commit[:7]}"
    review.queue.edit(
        "away-drop", lambda queue: queue.set(row.id, status="blocked", evidence=evidence)
    )
    return row, dependants


def _commits(review: Review, row: Row) -> list[str]:
    record = review.state.rows.get(row.id)
    if row.status != "done" or not record or not record.result:
        return []
    return list(record.result.landed)


def _dependants(review: Review, dropped: Row, commits: list[str]) -> list[str]:
    """By `after`, however far removed, or by a later change to one of its files."""
    rows, later = review.queue.read().rows, review.branches.built_on(commits, review.branch)
    found = {dropped.id} | {row.id for row in rows if later.intersection(_commits(review, row))}
    while more := {row.id for row in rows if found.intersection(row.after)} - found:
        found |= more
    return [row.id for row in rows if row.id in found and row.id != dropped.id]
