"""Renders the report, or timelines alone, as one HTML page that needs no network."""

import os
import string
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha256
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from rich.cells import cell_len

from awayrun.errors import WorkspaceError
from awayrun.night.screening import known_secrets
from awayrun.report import checks, contents, details, wording
from awayrun.report.contents import Report
from awayrun.report.rows import CHANGED, LEFT, ReadDiff, RowSummary
from awayrun.report.timeline import Axis, Curve, Timeline, Track, legend_of, timeline_of
from awayrun.report.wording import visible
from awayrun.system.files import SystemFiles
from awayrun.text.secrets import Secrets
from awayrun.text.times import format_moment

TITLE_PX = 30
TRACK_PX = 24
CURVE_PX = 34
GAP_PX = 10
SCALE_PX = 18
LETTER_PX = 6.4
LABEL_MARGIN_PX = 8
WIDE_PLOT_PX = 700  # A plot is at least this wide on what the style sheet calls a wide screen.
NARROW_PLOT_PX = 220
MOST_TICKS = 9
MOST_NARROW_TICKS = 4
MAX_ROW_BYTES = 100_000
WORD_CHARACTERS = f"{string.ascii_letters}{string.digits}_-/=."
MAX_PAGE_BYTES = 2_000_000
MAX_LINE_CHARS = 1000
_LINE_KINDS = {"+": "added", "-": "removed", "@": "hunk"}
_UNINFORMATIVE = ("index ", "--- ", "+++ ")


def report_page(report: Report, read_diff: ReadDiff | None = None) -> str:
    # Kept work may hold the very secret that it was refused for.
    secrets = known_secrets(report.settings, os.environ, SystemFiles())
    return _render(
        "report.html",
        title=f"Morning report — away run {report.name}",
        report=report,
        chart=Chart([timeline_of(report.state, report.zone, now=report.until)]),
        patches=patches_of(report.summaries, read_diff, secrets) if read_diff else {},
        generated=format_moment(report.now, report.zone),
    )


def timelines_page(title: str, nights: Sequence[Timeline]) -> str:
    """Return a page with the nights one above the other, on one time axis."""
    return _render("timelines.html", title=title, chart=Chart(nights))


def _render(template: str, **values: object) -> str:
    page = _environment().get_template(template).render(values)
    return page.encode(errors="replace").decode()


@cache
def _environment() -> Environment:
    loader = PackageLoader("awayrun.report")
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = loader.get_source(environment, "copy.js")[0].replace("\r\n", "\n")
    environment.filters.update(plain=wording.plain, visible=wording.visible)
    environment.globals.update(
        checks=checks,
        contents=contents,
        details=details,
        wording=wording,
        CHANGED=CHANGED,
        LEFT=LEFT,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    return environment


class Shape(NamedTuple):
    kind: str
    left: float
    width: float
    detail: str
    label: str = ""
    needs_room: bool = False  # The label is hidden on a narrow screen.
    is_beside: bool = False  # It is a strip along the foot of its track.


class Band(NamedTuple):
    name: str
    top: int
    height: int
    is_title: bool = False
    bars: Sequence[Shape] = ()
    marks: Sequence[Shape] = ()
    line: str = ""  # Paths in a box of 100 by 100.
    area: str = ""
    value: str = ""


class Tick(NamedTuple):
    left: float
    label: str
    needs_room: bool


class Chart:
    """Lays timelines out for SVG. Widths are percentages, so text keeps its size on a phone."""

    def __init__(self, nights: Sequence[Timeline]) -> None:
        self._axis = Axis(nights)
        self.legend = legend_of(nights)
        self.bands: list[Band] = []
        self.scale_top = 0
        for night in nights:
            if night.title:
                self._add(Band(night.title, 0, TITLE_PX, is_title=True))
            for track in night.tracks:
                self._add(self._track(night, track))
                for curve in track.curves:
                    self._add(self._curve(night, curve))
            for curve in night.curves:
                self._add(self._curve(night, curve))
        self.height = self.scale_top + SCALE_PX
        ticks = self._axis.ticks(MOST_TICKS)
        every = 1 + len(ticks) // (MOST_NARROW_TICKS + 1)
        self.ticks = [
            Tick(_percent(across), label, index % every > 0)
            for index, (across, label) in enumerate(ticks)
        ]

    def _add(self, band: Band) -> None:
        self.bands.append(band._replace(top=self.scale_top))
        self.scale_top += band.height + GAP_PX

    def _track(self, night: Timeline, track: Track) -> Band:
        bars = []
        # Checks are brief, and are drawn first so that they cover no work.
        for bar in sorted(track.bars, key=lambda bar: (bar.is_beside, bar.kind != "check")):
            left = self._axis.across(night, bar.start)
            width = self._axis.across(night, bar.end) - left
            needed = cell_len(bar.label) * LETTER_PX + LABEL_MARGIN_PX
            label = bar.label if width * WIDE_PLOT_PX >= needed else ""
            needs_room = width * NARROW_PLOT_PX < needed
            place = _percent(left), _percent(width)
            bars.append(Shape(bar.kind, *place, bar.detail, label, needs_room, bar.is_beside))
        marks = [
            Shape(mark.kind, _percent(self._axis.across(night, mark.at)), 0, mark.detail)
            for mark in track.marks
        ]
        return Band(track.name, 0, TRACK_PX, bars=bars, marks=marks)

    def _curve(self, night: Timeline, curve: Curve) -> Band:
        (left, top), *rest = (
            (_percent(self._axis.across(night, at)), _percent(1 - self._axis.height(curve, value)))
            for at, value in curve.points
        )
        steps = "".join(f"H{x}V{y}" for x, y in rest)
        line = f"M{left} {top}{steps}H{_percent(self._axis.across(night, night.end))}"
        return Band(
            curve.name, 0, CURVE_PX, line=line, area=f"{line}V100H{left}Z", value=curve.last
        )


def _percent(share: float) -> float:
    return round(share * 100, 3)


class Patch(NamedTuple):
    runs: Sequence[tuple[str, str]] = ()  # Consecutive lines of one kind, and that kind.
    added: int = 0
    removed: int = 0
    is_cut: bool = False
    problem: str = ""


def reading_ahead(
    report: Report, read_many: Callable[[list[str], int], dict[str, str]], read_one: ReadDiff
) -> ReadDiff:
    """Return a reader of diffs that gets those of the landed rows from one run of git."""
    landed = {}
    with suppress(WorkspaceError):  # Each row then says what git said.
        commits = [commit for summary in report.summaries for commit in summary.commits]
        landed = read_many(commits, 2 * MAX_ROW_BYTES)
    return lambda commit, limit: landed.get(commit) or read_one(commit, limit)


def patches_of(
    summaries: Sequence[RowSummary], read_diff: ReadDiff, secrets: Secrets
) -> dict[str, Patch]:
    """Return each row's diff of landed or else kept work, within the page's budget of bytes."""
    wanted = {
        summary.row.id: summary.commits or [summary.kept]
        for summary in summaries
        if summary.commits or summary.kept
    }
    patches, left = {}, MAX_PAGE_BYTES
    for done, (row_id, commits) in enumerate(wanted.items()):
        limit = min(MAX_ROW_BYTES, left // (len(wanted) - done))
        try:
            diff, is_cut = _read_diffs(commits, limit, read_diff)
        except (WorkspaceError, OSError) as error:
            patches[row_id] = Patch(problem=str(error))
        else:
            left -= len(diff)
            text = diff.decode(errors="ignore")
            # The cut may have left part of a secret, which would not be recognised.
            text = secrets.mask(text.rstrip(WORD_CHARACTERS) if is_cut else text)
            patches[row_id] = _parse_diff(text)._replace(is_cut=is_cut)
    return patches


def _read_diffs(commits: Sequence[str], limit: int, read_diff: ReadDiff) -> tuple[bytes, bool]:
    diff = b""
    for commit in commits:
        # Four more bytes are asked for, since the cut may drop part of a character.
        diff += read_diff(commit, limit + 4 - len(diff)).encode(errors="replace")
        if len(diff) > limit:
            return diff[:limit], True
    return diff, False


def _parse_diff(diff: str) -> Patch:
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
