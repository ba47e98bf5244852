"""Ends a claim, or pauses it. Either way its work is kept."""

from contextlib import suppress

from awayrun.errors import WorkspaceError
from awayrun.night.context import Night
from awayrun.night.journal import present
from awayrun.night.state import Missing, RowResult, RowState
from awayrun.queue.row import Row, with_kept_work
from awayrun.text.characters import one_line
from awayrun.text.shell import quote

MAX_EVIDENCE_CHARS = 300


def pause(night: Night, record: RowState, why: str) -> None:
    night.journal.record("paused", row=record.row.id, why=why, kept=_keep(night, record))


def settle(night: Night, record: RowState, settlement: RowResult) -> None:
    row = record.row
    nothing_to_land = settlement.result == "no-op"
    kept = "" if settlement.commit or nothing_to_land else _keep(night, record)
    evidence = with_kept_work(one_line(settlement.evidence, MAX_EVIDENCE_CHARS), kept)
    settlement = settlement._replace(evidence=evidence, kept=kept)
    if settlement.result == "checkpoint":
        (cells,) = settlement.new_rows
        handed_on = {**cells, "evidence": with_kept_work(f"continues {row.id}", kept)}
        settlement = settlement._replace(new_rows=[handed_on])
    if settlement.missing:
        missing = Missing(*settlement.missing)
        title, advice = f"awayrun: {missing.what} is missing", f"{row.id} is parked: {missing}"
        night.notifier.send(title, advice, night.notice_key(missing.what))
    elif settlement.status == "blocked":
        announce_parked(night, row, evidence)
    night.journal.record("settled", row=row.id, **present(**settlement._asdict()))
    night.queue.mark(record)


def announce_parked(night: Night, row: Row, why: str) -> None:
    night.notifier.send(
        f"awayrun: {row.id} needs you",
        f'{row.item}\n{why}\nTo go on: away answer {quote(row.id)} "…"',
        night.notice_key(f"{row.id} {why}"),
    )


def _keep(night: Night, record: RowState) -> str:
    if not record.work:
        return ""
    if not record.launches:
        return record.work  # Still the ref that it came with.
    # If git cannot, the lane still has the files and the journal names the commit.
    with suppress(WorkspaceError):
        return night.workspace.keep(f"{record.row.id}-{record.last_work.tag}", record.work)
    return record.kept
