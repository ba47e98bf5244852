"""Project rows: a wave has seven steps, and one row works one group of them."""

import re
from contextlib import suppress
from typing import NamedTuple

from awayrun.config.project import Project
from awayrun.errors import WorkspaceError
from awayrun.night.state import RowState
from awayrun.ports import Workspace
from awayrun.queue.row import Row, asked_cells

STEP_GROUPS = ((1, 1), (2, 3), (4, 7))
BOUNDARY = 8  # The step after the last.

_ITEM = re.compile(r"\b(\d{3,6})\s+wave\s+(\d{1,4})(?:\s+from\s+step\s+([1-7])\b)?", re.IGNORECASE)
_RESUME = re.compile(r"^#+[ \t]*Resume\b(.*?)(?=^#|\Z)", re.IGNORECASE | re.MULTILINE | re.DOTALL)
_NEXT = re.compile(r"\bnext[*_`]*:(.*)", re.IGNORECASE)
_WAVE = re.compile(r"\bwave\s*(\d{1,4})", re.IGNORECASE)
_STEP = re.compile(r"(?:\bsteps?\s*|^[\s*_`]*)(\d)\b", re.IGNORECASE)
_OVER = re.compile(r"\b(?:close|closed|done|complete|none)\b", re.IGNORECASE)


class Wave(NamedTuple):
    project: str
    number: int
    step: int


def wave_of(row: Row) -> Wave | None:
    found = _ITEM.search(row.item) if row.kind.is_wave else None
    return Wave(found[1], int(found[2]), int(found[3] or 1)) if found else None


def status_glob(projects_dir: str, wave: Wave) -> str:
    return f"{projects_dir}/*{wave.project}*/STATUS.md"


def next_step(status: str, wave: Wave) -> int:
    """Return the step on the `next:` line under `## Resume`, or 0 if it does not say."""
    section = _RESUME.search(status)
    line = _NEXT.search(section[1]) if section else None
    return step_named(line[1], wave) if line else 0


def step_named(text: str, wave: Wave) -> int:
    named_wave, step = _WAVE.search(text), _STEP.search(text)
    if named_wave and int(named_wave[1]) != wave.number:
        return BOUNDARY if int(named_wave[1]) > wave.number else 0
    if step:
        return min(int(step[1]), BOUNDARY)
    return BOUNDARY if _OVER.search(text) else 0


def group_from(step: int) -> tuple[int, int]:
    step = min(step, BOUNDARY - 1)
    return next((step, last) for _, last in STEP_GROUPS if step <= last)


def follow_on(row: Row, started_at: int, reached: int) -> dict[str, str] | None:
    """Return the cells of the row that takes the wave on. Its step is higher, so waves end."""
    wave = wave_of(row)
    if not wave or not max(started_at, wave.step) < reached < BOUNDARY:
        return None
    item = _ITEM.sub(f"{wave.project} wave {wave.number} from step {reached}", row.item, count=1)
    return asked_cells(row._replace(item=item))


def step_at_claim(workspace: Workspace, project: Project, row: Row, work: str) -> int:
    """Return the step at which a row takes up its wave, or 0 if it has no wave."""
    wave = wave_of(row)
    return (_step_in(workspace, project, work, wave) or wave.step) if wave else 0


def follow_on_rows(workspace: Workspace, project: Project, row: RowState) -> list[dict[str, str]]:
    """Return the row that takes the wave on, if this one completed a step short of its end."""
    wave = wave_of(row.queued)
    if not wave or not row.work:
        return []
    reached = _step_in(workspace, project, row.work, wave)
    reached = reached or step_named(row.last_work.answer.follow_on, wave)
    cells = follow_on(row.queued, row.step, reached)
    return [cells] if cells else []


def _step_in(workspace: Workspace, project: Project, work: str, wave: Wave) -> int:
    """Return the next step by `STATUS.md` in that work, or on the branch."""
    with suppress(WorkspaceError):
        status = workspace.read(work or workspace.tip(), status_glob(project.projects_dir, wave))
        return next_step(status or "", wave)
    return 0
