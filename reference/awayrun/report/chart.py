"""The timeline laid out for SVG. Widths are percentages, so that text keeps its size on a phone."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len

from awayrun.report.axis import Axis
from awayrun.report.timeline import Curve, Timeline, Track, legend_of

TITLE_PX = 30
TRACK_PX = 24
CURVE_PX = 34
GAP_PX = 10
SCALE_PX = 18
LETTER_PX = 6.4
LABEL_MARGIN_PX = 8
WIDE_PLOT_PX = 700  # The least, on a screen that the style sheet takes as wide.
NARROW_PLOT_PX = 220
MOST_TICKS = 9
MOST_NARROW_TICKS = 4


class Shape(NamedTuple):
    kind: str
    left: float
    width: float
    detail: str
    label: str = ""
    needs_room: bool = False  # The label is hidden on a narrow screen.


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
        for bar in sorted(track.bars, key=lambda bar: bar.kind != "check"):
            left = self._axis.across(night, bar.start)
            width = self._axis.across(night, bar.end) - left
            needed = cell_len(bar.label) * LETTER_PX + LABEL_MARGIN_PX
            label = bar.label if width * WIDE_PLOT_PX >= needed else ""
            needs_room = width * NARROW_PLOT_PX < needed
            bars.append(
                Shape(bar.kind, _percent(left), _percent(width), bar.detail, label, needs_room)
            )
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
