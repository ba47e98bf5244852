"""The diffs that a page shows, within a budget of bytes."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from awayrun.errors import WorkspaceError
from awayrun.report.entries import Entry
from awayrun.report.wording import visible

ReadDiff = Callable[[str, int], str]  # As `Workspace.diff`, though it may give more.

MAX_ROW_BYTES = 100_000
MAX_PAGE_BYTES = 2_000_000
MAX_LINE_CHARS = 1000
_LINE_KINDS = {"+": "added", "-": "removed", "@": "hunk"}
_UNINFORMATIVE = ("index ", "--- ", "+++ ")


class Patch(NamedTuple):
    runs: Sequence[tuple[str, str]] = ()  # Consecutive lines of one kind, and that kind.
    added: int = 0
    removed: int = 0
    is_cut: bool = False
    problem: str = ""


def patches_of(entries: Sequence[Entry], read_diff: ReadDiff) -> dict[str, Patch]:
    """By row: what landed, or else the work that was kept."""
    wanted = {
        entry.row.id: entry.commits or [entry.kept]
        for entry in entries
        if entry.commits or entry.kept
    }
    patches, left = {}, MAX_PAGE_BYTES
    for done, (row_id, commits) in enumerate(wanted.items()):
        limit = min(MAX_ROW_BYTES, left // (len(wanted) - done))
        try:
            diff, is_cut = _read(commits, limit, read_diff)
        except (WorkspaceError, OSError) as error:
            patches[row_id] = Patch(problem=str(error))
        else:
            left -= len(diff)
            patches[row_id] = _parse(diff.decode(errors="ignore"))._replace(is_cut=is_cut)
    return patches


def _read(commits: Sequence[str], limit: int, read_diff: ReadDiff) -> tuple[bytes, bool]:
    diff = b""
    for commit in commits:
        # Four bytes more, since the cut may drop part of a character.
        diff += read_diff(commit, limit + 4 - len(diff)).encode(errors="replace")
        if len(diff) > limit:
            return diff[:limit], True
    return diff, False


def _parse(diff: str) -> Patch:
    runs: list[tuple[str, list[str]]] = []
    for kind, line in _classified(diff):
        if not runs or runs[-1][0] != kind:
            runs.append((kind, []))
        runs[-1][1].append(line if len(line) <= MAX_LINE_CHARS else f"{line[:MAX_LINE_CHARS]}…")
    return Patch(
        [(kind, "\n".join(lines)) for kind, lines in runs],
        sum(len(lines) for kind, lines in runs if kind == "added"),
        sum(len(lines) for kind, lines in runs if kind == "removed"),
    )


def _classified(diff: str) -> Iterator[tuple[str, str]]:
    is_header = False
    for line in visible(diff.removesuffix("\n")).split("\n"):
        if line.startswith("diff --git "):
            is_header = True
            yield "file", line.partition(" b/")[2] or line
        elif not (is_header and line.startswith(_UNINFORMATIVE)):
            is_header &= line[:1] not in _LINE_KINDS
            yield _LINE_KINDS.get(line[:1], "hunk" if is_header else "same"), line
