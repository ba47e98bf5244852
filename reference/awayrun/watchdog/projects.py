"""Reads where a project's wave stands."""

from contextlib import suppress

from awayrun.errors import WorkspaceError
from awayrun.night.context import Night
from awayrun.night.state import RowState
from awayrun.orchestrated import waves


def step_in(night: Night, work: str, wave: waves.Wave) -> int:
    """The next step by `STATUS.md` in that work, or on the branch; 0 if it does not say."""
    with suppress(WorkspaceError):
        pattern = waves.status_glob(night.project.projects_dir, wave)
        status = night.workspace.read(work or night.workspace.tip(), pattern)
        return waves.next_step(status or "", wave)
    return 0


def follow_on(night: Night, record: RowState) -> list[dict[str, str]]:
    """The row that takes the wave on, if this one completed a step short of the boundary."""
    wave = waves.wave_of(record.row)
    if not wave or not record.work:
        return []
    reached = step_in(night, record.work, wave)
    reached = reached or waves.step_named(record.last_work.answer.follow_on, wave)
    cells = waves.follow_on(record.row, record.step, reached)
    return [cells] if cells else []
