"""One row, from its claim until it is settled or has to wait for another launch."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from awayrun.errors import WorkspaceError
from awayrun.night.context import Night
from awayrun.night.journal import present
from awayrun.night.plan import Start
from awayrun.night.row import verify
from awayrun.night.run import follow
from awayrun.night.runtime import Task
from awayrun.night.state import RowState, cells_of
from awayrun.night.verdict import Pause, after_work, lacking, parked, refund_reason, withdrawn
from awayrun.orchestrated import waves
from awayrun.ports.processes import Child
from awayrun.queue.row import kept_work
from awayrun.queue.table import Queue
from awayrun.watchdog.disk import raise_if_disk_is_full
from awayrun.watchdog.lane_config import fill_for_claude
from awayrun.watchdog.lanes import retire_lane, run_trial, trial_commands
from awayrun.watchdog.launching import run_agent
from awayrun.watchdog.projects import step_in
from awayrun.watchdog.settling import pause, settle

MAX_REVIEW_DIFF_BYTES = 150_000


def claim(night: Night, queue: Queue, start: Start) -> None:
    """Under the queue's lock."""
    row, known = start.row, night.ledger.rows.get(start.row.id)
    work = (known and known.work) or kept_work(row)
    wave = waves.wave_of(row)
    night.journal.record(
        "claimed",
        row=row.id,
        iteration=night.ledger.iteration + 1,
        attempt=row.attempts + 1,
        lane=start.lane,
        gates_none=queue.gates_none,
        cells=cells_of(row),
        **present(work=work, step=wave and (step_in(night, work, wave) or wave.step)),
    )


def launch_row(night: Night, start: Start) -> Task[None]:
    record = night.ledger.rows[start.row.id]
    with _parked_if_git_fails(night, record):
        if trial_commands(night, record):
            # Time passes, so the launch is planned anew afterwards.
            if missing := (yield from run_trial(night, record)):
                settle(night, record, lacking(missing))
            return
        workspace, iteration = night.workspace, night.ledger.iteration + 1
        conflicts: tuple[str, ...] = ()
        if start.role == "review":
            assert record.candidate
            fill = partial(workspace.check_out, start.lane, record.candidate[0])
            fill_for_claude(night, start.lane, fill)
            diff = workspace.diff(record.candidate[0], MAX_REVIEW_DIFF_BYTES)
            prompt = night.briefing.review(record, iteration, diff)
        else:
            begin = partial(workspace.start, start.lane, record.work)
            conflicts = fill_for_claude(night, start.lane, begin)
            rows = night.queue.current.rows if night.queue.current else []
            prompt = night.briefing.work(record, iteration, conflicts, rows, night.permissions)
        yield from run_agent(
            night,
            start.role,
            prompt,
            start.turns,
            session=record.session if start.role == "work" else "",
            row=record.row.id,
            lane=start.lane,
            model=start.model,
            budget_usd=start.budget_usd,
            capped=start.capped,
            conflicts=conflicts,
            tip=conflicts and workspace.tip(),
        )
        yield from _carry_on(night, record)


def resume_row(night: Night, record: RowState, child: Child | None = None) -> Task[None]:
    """From wherever the journal leaves it. `child` is its agent, if that is still running."""
    with _parked_if_git_fails(night, record):
        if record.stage in ("working", "reviewing"):
            yield from follow(night, record.launches[-1], child)
        yield from _carry_on(night, record)


def _carry_on(night: Night, record: RowState) -> Task[None]:
    if record.stage == "seen":
        _take_review(night, record)
    if record.stage == "worked":
        if record.last_work.problem:
            retire_lane(night, record.lane, record.last_work.problem)
        ruling = after_work(record, night.settings)
        if night.queue.is_lost(record):
            settle(night, record, withdrawn())
        elif isinstance(ruling, Pause):
            pause(night, record, ruling.why)
        elif ruling:
            settle(night, record, ruling)
    if record.stage in ("worked", "landing"):
        yield from night.landing.guard(verify(night, record))


def _take_review(night: Night, record: RowState) -> None:
    launch, row_id = record.launches[-1], record.row.id
    verdict = launch.answer.verdict if launch.kind == "ok" else ""
    why = refund_reason(launch) if launch.kind not in ("budget", "transient") else ""
    if why:
        pause(night, record, why)
    elif verdict == "send_back":
        feedback = f"Your work passed its check, and a reviewer sent it back:\n\n{launch.summary}"
        night.journal.record(
            "sent_back", row=row_id, why="review", feedback=feedback, notes=launch.summary
        )
    elif verdict == "approve":
        night.journal.record("reviewed", row=row_id, verdict="approved", notes=launch.summary)
    else:
        notes = launch.reason or launch.summary
        night.journal.record("reviewed", row=row_id, verdict="no verdict", notes=notes)


@contextmanager
def _parked_if_git_fails(night: Night, record: RowState) -> Iterator[None]:
    try:
        yield
    except WorkspaceError as error:
        raise_if_disk_is_full(night)
        if not night.is_refused():
            settle(night, record, parked(f"git failed: {error}"))
