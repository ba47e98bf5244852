"""The lines that a night adds to `log.md`, `decisions.md` and the proposals."""

import re
from collections.abc import Sequence
from datetime import tzinfo
from zlib import crc32

from awayrun.core.journal.records import RowRecord
from awayrun.core.text.characters import one_line
from awayrun.core.text.times import format_moment

MAX_LINE_CHARS = 1000
MAX_SLUG_CHARS = 48


def row_log_line(record: RowRecord, zone: tzinfo) -> str:
    settlement = record.settlement
    assert settlement
    summary = record.last_work.summary if settlement.status == "done" else ""
    what = one_line(f"{settlement.result}: {summary or settlement.evidence}", MAX_LINE_CHARS)
    clock = format_moment(record.settled_at, zone)[11:16]
    parts = (clock, record.row.id, record.tags[-1], what, settlement.commit[:7] or "no-op")
    return " · ".join(parts) + "\n"


def decision_line(row_id: str, decision: str, undo: str) -> str:
    return one_line(f"- {row_id}: {decision} (to undo: {undo})", MAX_LINE_CHARS) + "\n"


def ruling_line(row_id: str, question: str, answer: str) -> str:
    asked = f" Asked “{one_line(question, MAX_LINE_CHARS)}”," if question else ""
    # However long, all of it binds the next attempt.
    return f"- {row_id}:{asked} the operator ruled: {one_line(answer, len(answer))}\n"


def proposal(title: str, body: str, origin: str) -> tuple[str, str]:
    """Its file name and text. The name is the same each time, and no other proposal's."""
    words: Sequence[str] = re.findall(r"[a-z0-9]+", title.lower())
    slug = "-".join(words)[:MAX_SLUG_CHARS].strip("-") or "untitled"
    text = f"# {one_line(title, MAX_LINE_CHARS)}\n\nProposed by {origin}.\n\n{body}\n"
    return f"proposal-{slug}-{crc32(text.encode()) & 0xFFFF:04x}.md", text
