"""Journals the verdict's steps that need no waiting, such as the one that ends a row's claim."""

from contextlib import suppress

from awayrun.errors import WorkspaceError
from awayrun.night import events, verdict
from awayrun.night.context import Night
from awayrun.night.events import RowResult
from awayrun.night.runtime import Runtime
from awayrun.night.screening import ignored_source
from awayrun.night.state import RowState
from awayrun.night.verdict import Finish
from awayrun.ports import Candidate
from awayrun.queue.row import Row, with_kept_work
from awayrun.text.characters import one_line, some_of
from awayrun.text.shell import quote

MAX_EVIDENCE_CHARS = 300


def take_step(
    night: Night, row: RowState, step: verdict.Step, candidate: Candidate | None = None
) -> None:
    """Carry out a step that needs no waiting."""
    match step:
        case Finish():
            settle(night, row, step.result)
        case verdict.Pause():
            night.journal.append(events.Paused(row.id, step.why, _keep(night, row)))
        case verdict.SendBack():
            night.journal.append(events.SentBack(row.id, *step))
        case verdict.TakeReview():
            night.journal.append(events.Reviewed(row.id, *step))
        case verdict.Review() if candidate:
            night.journal.append(
                events.ReviewWanted(row.id, candidate.commit, candidate.base, step.doubts)
            )
        case _:
            raise AssertionError(f"{step} cannot be taken at once")


def settle(night: Night, row: RowState, result: RowResult) -> None:
    """End the row's claim. Work that did not land is kept under a ref."""
    result = result._replace(flags=[*result.flags, *_keep_ignored_source(night, row, result)])
    kept = "" if result.commit or result.standing == "no-op" else _keep(night, row)
    evidence = with_kept_work(one_line(result.evidence, MAX_EVIDENCE_CHARS), kept)
    result = result._replace(evidence=evidence, kept=kept)
    if result.standing == "checkpoint":
        (cells,) = result.new_rows
        handed_on = {**cells, "evidence": with_kept_work(f"continues {row.id}", kept)}
        result = result._replace(new_rows=[handed_on])
    if result.status == "blocked":
        announce_parked(night, row.queued, result)
    night.journal.append(events.Settled(row.id, result))
    night.queue.mark(row)


def _keep_ignored_source(night: Night, row: RowState, result: RowResult) -> list[str]:
    """Save the source that git ignores before another row gets the lane. Return a flag for it."""
    workspace, launch = night.workspace, row.last_work
    if result.status in ("done", "blocked") and launch.lane == row.lane and not launch.problem:
        with suppress(WorkspaceError):
            if not launch.checks and result.status == "blocked":
                # Its work was never checked, so its ignored files have yet to be set aside.
                workspace.check_out(row.lane, workspace.tip())
            if paths := ignored_source(workspace, row.lane, workspace.tip()):
                ref = workspace.keep_aside(row.lane, paths, f"{row.id}-{launch.tag}-ignored")
                return [f"left out {some_of(paths)}, which git ignores and {ref} keeps"]
    return []


def announce_parked(runtime: Runtime, row: Row, result: RowResult) -> None:
    if missing := result.missing:
        title, body = f"awayrun: {missing.what} is missing", f"{row.id} is parked: {missing}"
        runtime.notify(title, body, missing.what)
    else:
        body = f'{row.item}\n{result.evidence}\nTo go on: away answer {quote(row.id)} "…"'
        runtime.notify(f"awayrun: {row.id} needs you", body, f"{row.id} {result.evidence}")


def _keep(runtime: Runtime, row: RowState) -> str:
    """Put the row's work under a ref, and return the ref."""
    if not row.work or not row.launches:
        return row.work  # Without a launch it is still the ref that the row came with.
    # If git cannot, the lane still has the files and the journal names the commit.
    with suppress(WorkspaceError):
        return runtime.workspace.keep(f"{row.id}-{row.last_work.tag}", row.work)
    return row.kept
