"""The notes that a night leaves for people: `log.md`, `decisions.md` and the proposals."""

import re
from collections.abc import Iterable, Sequence
from datetime import tzinfo
from zlib import crc32

from awayrun.config.project import Project
from awayrun.night.state import RowState
from awayrun.ports import Files
from awayrun.text.characters import codec_of, decode, one_line
from awayrun.text.times import format_moment

MAX_LINE_CHARS = 1000
MAX_SLUG_CHARS = 48


def row_log_line(record: RowState, zone: tzinfo) -> str:
    result = record.result
    assert result
    summary = record.last_work.summary if result.status == "done" else ""
    what = one_line(f"{result.standing}: {summary or result.evidence}", MAX_LINE_CHARS)
    clock = format_moment(record.settled_at, zone)[11:16]
    parts = (clock, record.id, record.tags[-1], what, result.commit[:7] or "no-op")
    return " · ".join(parts) + "\n"


def decision_line(row_id: str, decision: str, undo: str) -> str:
    return one_line(f"- {row_id}: {decision} (to undo: {undo})", MAX_LINE_CHARS) + "\n"


def ruling_line(row_id: str, question: str, answer: str) -> str:
    asked = f" Asked “{one_line(question, MAX_LINE_CHARS)}”," if question else ""
    # The answer is never cut short, since all of it binds the next attempt.
    return f"- {row_id}:{asked} the operator ruled: {one_line(answer, len(answer))}\n"


def proposal(title: str, body: str, origin: str) -> tuple[str, str]:
    """Return a proposal's file name and text. The same proposal always gets the same name."""
    words: Sequence[str] = re.findall(r"[a-z0-9]+", title.lower())
    slug = "-".join(words)[:MAX_SLUG_CHARS].strip("-") or "untitled"
    text = f"# {one_line(title, MAX_LINE_CHARS)}\n\nProposed by {origin}.\n\n{body}\n"
    return f"proposal-{slug}-{crc32(text.encode()) & 0xFFFF:04x}.md", text


RECENT_BYTES = 65536


def proposals_folder(project: Project) -> str:
    return f"{project.projects_dir}/proposals/open"


def write_proposals(
    files: Files, root: str, project: Project, proposals: Iterable[Sequence[str]], origin: str
) -> None:
    for title, body in proposals:
        name, text = proposal(title, body, origin)
        files.remove(path := f"{root}/{proposals_folder(project)}/{name}")  # It may be a link.
        files.write(path, text.encode())


def read_rulings(files: Files, path: str) -> str:
    """Return `decisions.md` without its title."""
    data = files.read(path)
    text = decode(data, path) if data else ""
    return (text.partition("\n")[2] if text.startswith("# ") else text).strip()


def add_line(files: Files, path: str, line: str) -> None:
    """Append a line, unless it is there already because a crash brought us here twice."""
    data, recent = line.encode(), files.read(path, -RECENT_BYTES) or b""
    if data in recent:
        return
    whole_lines = recent.partition(b"\n")[2] if len(recent) == RECENT_BYTES else recent
    if b"\0" not in recent and codec_of(whole_lines) == "utf_8":
        files.append(path, data if recent[-1:] in b"\n" else b"\n" + data)
        return
    # The operator's editor may have saved it in another encoding, which ours must not join.
    text = decode(files.read(path) or b"", path)
    files.write(path, text.removesuffix("\n").encode() + b"\n" + data)
