"""Changes what became of a row: answer, drop, redo, recheck and accept.

The branch is changed first and the queue second. If a command is killed between the two,
`catch_up` makes the queue agree with the branch.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from awayrun.errors import OperatorError
from awayrun.git import names
from awayrun.morning.night import NightOnDisk, locked
from awayrun.morning.work import REVERT, Change, Work
from awayrun.night.events import RowResult
from awayrun.night.notes import add_line, ruling_line
from awayrun.nights import ArmedNight, is_under_way
from awayrun.ports import Candidate
from awayrun.queue.row import ANSWERED, DROPPED, Row, is_dropped, kept_work, with_kept_work
from awayrun.queue.sources import undoing_trailers
from awayrun.queue.table import Queue
from awayrun.text.characters import one_line, some_of

MAX_EVIDENCE_CHARS = 200
MAX_TIP_MOVES = 5


@contextmanager
def opened(armed: ArmedNight) -> Iterator[NightOnDisk]:
    """Open a night to change it, with its queue and branch in agreement."""
    with locked(armed) as night:
        # A command that needs the queue or the branch says for itself what is wrong with them.
        with suppress(OperatorError):
            if night.is_over() and not night.workspace.refusal():
                catch_up(night)
        yield night


def catch_up(night: NightOnDisk) -> None:
    """Make the queue say what the branch shows of each landed row: that it stands, or does not."""
    claimed = {row.id for row in night.rows() if row.status == "claimed"}
    if night.state.held or claimed & night.state.rows.keys():
        _release_claims(night)
    work, behind = night.work(), []
    for row in night.rows():
        record = night.state.rows.get(row.id)
        changes = [change for change in work.changes if row.id in change.rows]
        if not (changes and record and record.result and record.result.landed):
            continue
        if changes[-1].reverts and row.status == "done":
            _note_revert(night, row, changes[-1])
        elif not changes[-1].reverts and is_dropped(row):
            _note_landed(night, row, record.result)
        else:
            continue
        behind.append(row.id)
    if behind:
        night.record(f"where {some_of(behind)} stand")


def _release_claims(night: NightOnDisk) -> None:
    """Settle a row that a `recheck` or `accept` was judging when it was cut short."""
    from awayrun.morning.checks import working_on
    from awayrun.night import close, verdict
    from awayrun.night.settling import settle

    with working_on(night) as reopened:
        for row in list(reopened.state.held.values()):
            has_landed = row.result and night.work().of_row(row.id)
            result = row.result if has_landed else None
            settle(reopened, row, result or verdict.parked(f"its {row.request} was interrupted"))
        reopened.queue.refresh()
        reopened.queue.try_edit()
        close.write_report(reopened)


def answer(night: NightOnDisk, row_id: str, text: str) -> str:
    """Record the answer and requeue the parked row. Return its id as the queue spells it."""
    if not text.strip():
        raise OperatorError("the answer is empty")
    row_id = night.own_row(row_id).id
    record = night.state.rows.get(row_id)
    question = record.result.question if record and record.result else ""

    def put_back(queue: Queue) -> None:
        row = _parked(queue, row_id)
        add_line(night.files, night.places.decisions, ruling_line(row_id, question, text))
        _requeue(night, queue, row, ANSWERED + text, kept_work(row))

    night.edit_queue(put_back)
    night.record(f"{row_id} answered")
    return row_id


def reopen_night(night: NightOnDisk) -> bool:
    """Let a night go on if it ran out of rows and has time left. Return whether it may."""
    closing, stop = night.state.closing, night.files.read(night.places.stop)
    stopped_itself = stop is None or stop.decode(errors="replace").strip() == closing
    ran_out_of_rows = stopped_itself and night.state.ran_dry
    if not ran_out_of_rows or night.clock.now() >= night.settings.last_launch_at:
        return False
    night.files.remove(night.places.stop)
    return True


def drop(night: NightOnDisk, row_id: str) -> tuple[Row, list[str]]:
    """Revert a row. Return the row as it was, and the ids of those that depend on it."""
    night.require_over()
    row = night.row(row_id)
    if is_dropped(row):
        raise OperatorError(f"{row.id} is already dropped")
    return row, _take_back(night, row, "drop", row.item)


def redo(night: NightOnDisk, row_id: str, comment: str) -> tuple[Row, list[str]]:
    """Revert a row and requeue it, to go on from its commit. Return what `drop` does."""
    if not comment.strip():
        raise OperatorError("the comment is empty; say what should be done differently")
    if not is_under_way(night.files, night.clock, night.settings):
        night.require_over()
    row = night.row(row_id)
    if row.status != "done":
        raise OperatorError(f'{row.id} has not landed. To queue it again: away answer {row.id} "…"')
    return row, _take_back(night, row, "redo", comment)


def judge_again(night: NightOnDisk, row_id: str, accepts: bool) -> tuple[str, RowResult | None]:
    """Check or accept a parked row's kept work. The result is None if a watchdog is to do it."""
    from awayrun.morning.checks import working_on
    from awayrun.night import by_hand, close
    from awayrun.night.events import ACCEPT, RECHECK

    row_id, is_over = night.own_row(row_id).id, night.is_over()
    if is_over:
        night.require_worktree()
    elif not is_under_way(night.files, night.clock, night.settings):
        night.require_over()

    def ask(queue: Queue) -> None:
        row, record = _parked(queue, row_id), night.state.rows.get(row_id)
        if is_dropped(row):
            raise OperatorError(
                f'{row_id} was dropped. To queue it again: away answer {row_id} "…"'
            )
        if not (kept := kept_work(row) or (record.kept if record else "")):
            raise OperatorError(f"{row_id} has no kept work, so there is nothing to land")
        _requeue(night, queue, row, ACCEPT if accepts else RECHECK, kept)

    night.edit_queue(ask)
    if not is_over:
        return row_id, None
    with working_on(night) as checked:
        checked.queue.refresh()
        checked.finish((by_hand.accept if accepts else by_hand.recheck)(checked, row_id))
        close.write_report(checked)
    return row_id, night.state.rows[row_id].result


def _parked(queue: Queue, row_id: str) -> Row:
    row = queue.get(row_id)
    if not row or row.status in ("claimed", "done"):
        raise OperatorError(f"{row_id} is {row.status if row else 'gone'}, not parked")
    return row


def _requeue(night: NightOnDisk, queue: Queue, row: Row, why: str, kept: str) -> None:
    attempts = min(row.attempts, night.settings.max_attempts - 1)
    evidence = with_kept_work(one_line(why, MAX_EVIDENCE_CHARS), kept)
    queue.set(row.id, status="pending", attempts=attempts, evidence=evidence)


def _take_back(night: NightOnDisk, row: Row, verb: Literal["drop", "redo"], body: str) -> list[str]:
    """Revert the row on the night's branch, and return the ids of the rows that depend on it."""
    night.require_worktree()
    paragraphs = f"revert(away): {verb} {row.id}", one_line(body, len(body)), *undoing_trailers(row)
    message = "\n\n".join(paragraphs)
    for _ in range(MAX_TIP_MOVES):
        work = night.work()
        if not work.of_row(row.id):
            raise OperatorError(
                f"{row.id} has nothing on {night.branch}, so there is nothing to {verb}"
            )
        dependants = _dependants(night, work, row)
        revert = _revert(night, work, row, message, dependants)
        landing = night.workspace.land(revert)
        if landing.overlap:
            edits = some_of(landing.overlap)
            raise OperatorError(f"nothing was changed: you have uncommitted edits to {edits}")
        if landing.result == "landed":
            changes = night.work().changes
            _note_revert(night, row, next(each for each in changes if each.id == revert.commit))
            night.record(f"{row.id} {'dropped' if verb == 'drop' else 'sent back'}")
            return dependants
    raise OperatorError("nothing was changed: the branch kept moving")


def _revert(
    night: NightOnDisk, work: Work, row: Row, message: str, dependants: list[str]
) -> Candidate:
    repository = work.repository
    tree = tip_tree = repository.find(work.tip).tree
    for change in reversed(work.of_row(row.id)):
        tree, conflicts = work.apply(change.inverse, tree)
        if conflicts:
            later = [name for name in reversed(dependants) if work.of_row(name)]
            advice = f"drop {', '.join(later)} first" if later else "use git revert"
            raise OperatorError(
                f"later commits changed the same lines of {some_of(conflicts)}; {advice}"
            )
    if tree == tip_tree:
        raise OperatorError(f"a later commit has undone {row.id} already")
    changes = tuple(night.workspace.changes(tip_tree, tree))
    return Candidate(repository.commit(tree, work.tip, message), work.tip, changes)


def _note_revert(night: NightOnDisk, row: Row, revert: Change) -> None:
    """Mark the row as dropped, or requeue it, as its revert on the branch says."""
    commit, repository = revert.commits[-1], night.repository
    found = REVERT.match(commit.subject)
    if not found or found["verb"] != "redo":
        evidence = f"{DROPPED}: {revert.reverts[-1][:7]} is reverted by {commit.id[:7]}"
        night.edit_queue(lambda queue: queue.set(row.id, status="blocked", evidence=evidence))
        return
    # The kept work is the row's whole change in one commit, with nothing that came after it.
    before = repository.find(commit.parents[0]).tree
    kept = names.kept_ref(night.branch, f"{row.id}-redo-{commit.id[:7]}")
    work = repository.commit(before, commit.id, f"The work of {row.id}, which was sent back")
    repository.git.run("update-ref", kept, work)
    comment = commit.message.split("\n\n")[1]
    add_line(night.files, night.places.decisions, ruling_line(row.id, "", comment))
    night.edit_queue(lambda queue: _requeue(night, queue, row, ANSWERED + comment, kept))


def _note_landed(night: NightOnDisk, row: Row, result: RowResult) -> None:
    night.edit_queue(lambda queue: queue.set(row.id, status="done", evidence=result.evidence))


def _dependants(night: NightOnDisk, work: Work, taken: Row) -> list[str]:
    """Return the rows that built on this one's files, or follow it through `after`."""
    rows, found, paths = night.rows(), {taken.id}, set[str]()
    for change in work.kept:
        if taken.id in change.rows:
            paths |= change.paths
        elif change.paths & paths - work.plans:
            found.update(change.rows)
    while more := {row.id for row in rows if found.intersection(row.after)} - found:
        found |= more
    return [row.id for row in rows if row.id in found - {taken.id} and not is_dropped(row)]
