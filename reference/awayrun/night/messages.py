"""Writes a row's commit message, in the style of the repository's log."""

import re
import textwrap
from collections.abc import Sequence

from awayrun.night.state import RowState
from awayrun.queue import sources
from awayrun.queue.row import goal_of
from awayrun.text.characters import one_line

MAX_LINE_CHARS = 72
MAX_SUBJECT_CHARS = 100  # These two are commitlint's limits.
MAX_TRAILER_CHARS = 100
SUBJECTS_SHOWN = 10

_CONVENTIONAL = re.compile(r"[a-z]+(?:\([^)]*\))?!?: ")
_OURS = re.compile(r"[a-z]+\(away\): ")


def own_subjects(subjects: Sequence[str]) -> list[str]:
    """Return the latest subjects that people wrote, leaving out a night's bookkeeping."""
    kept = [one_line(each, MAX_SUBJECT_CHARS) for each in subjects if not _OURS.match(each)]
    return kept[:SUBJECTS_SHOWN]


def commit_message(row: RowState, subjects: Sequence[str]) -> str:
    """Return the message that the agent proposed, or else one made from the task."""
    queued, answer = row.queued, row.last_work.answer
    subject, _, body = answer.commit_message.strip().partition("\n")
    if not subject:
        subject, body = _subject_from_task(row, subjects), answer.summary
    lines = (line for line in body.strip().splitlines() if not line.startswith("Away-"))
    wrapped = (
        textwrap.fill(line, MAX_LINE_CHARS, break_long_words=False, break_on_hyphens=False)
        for line in lines
    )
    trailers = [f"Away-Row: {queued.id}", *sources.trailers(queued)]
    if queued.check and len(check := f"Away-Check: {queued.check}") <= MAX_TRAILER_CHARS:
        trailers.append(one_line(check, MAX_TRAILER_CHARS))
    parts = (one_line(subject, MAX_SUBJECT_CHARS), "\n".join(wrapped).strip(), "\n".join(trailers))
    return "\n\n".join(filter(None, parts))


def _subject_from_task(row: RowState, subjects: Sequence[str]) -> str:
    goal = goal_of(row.queued.item).rstrip(".")
    if not _CONVENTIONAL.match(goal) and 2 * sum(map(_is_conventional, subjects)) > len(subjects):
        kind = "fix" if re.match(r"(?i)fix\b", goal) else row.queued.kind.commit_type
        goal = f"{kind}: {goal[:1].lower()}{goal[1:]}"
    return one_line(goal, MAX_LINE_CHARS)


def _is_conventional(subject: str) -> bool:
    return bool(_CONVENTIONAL.match(subject))
