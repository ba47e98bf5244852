"""Opens the console, and draws timelines on it. Each kind has its own character and colour."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from math import ceil
from typing import NamedTuple, TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from awayrun.report.timeline import Axis, BarKind, Curve, MarkKind, Timeline, Track, legend_of

WIDEST_CELLS = 80
NAME_CELLS = 8
VALUE_CELLS = 9
LEAST_PLOT_CELLS = 10
CELLS_PER_TICK = 9
LEVELS = ("▁▂▃▄▅▆▇█", "_.,-=+*#")


def open_console(stream: TextIO | None = None) -> Console:
    """Return a console that prints outside text as it is, and follows NO_COLOR and COLUMNS."""
    return Console(file=stream or sys.stdout, markup=False, emoji=False, highlight=False)


def is_ascii_only(console: Console) -> bool:
    return console.options.ascii_only or console.is_dumb_terminal


class Symbol(NamedTuple):
    characters: str  # The first is for Unicode and the second for ASCII.
    style: str


SYMBOLS: dict[BarKind | MarkKind, Symbol] = {
    "done": Symbol("█#", "green"),
    "work": Symbol("▒=", "blue"),
    "failed": Symbol("×x", "red"),
    "parked": Symbol("??", "yellow"),
    "check": Symbol("░:", "cyan"),
    "limit hit": Symbol("▼v", "magenta"),
    "limit": Symbol("━~", "magenta"),
    "wait": Symbol("─-", "dim"),
    "crash": Symbol("!!", "bold red"),
    "silent": Symbol("·.", "red"),
}


def print_timelines(nights: Sequence[Timeline], stream: TextIO | None = None) -> None:
    """Print the nights one above the other, on one time axis."""
    console = open_console(stream)
    for line in draw(nights, min(console.width, WIDEST_CELLS), is_ascii_only(console)):
        console.print(line, no_wrap=True, overflow="crop")


def draw(nights: Sequence[Timeline], width: int, ascii_only: bool) -> list[Text]:
    pen = _Pen(Axis(nights), max(LEAST_PLOT_CELLS, width - NAME_CELLS - VALUE_CELLS), ascii_only)
    lines = []
    for night in nights:
        if night.title:
            lines.append(Text(night.title, "bold"))
        for track in night.tracks:
            lines += pen.track(night, track)
            lines += [pen.curve(night, curve) for curve in track.curves]
        lines += [pen.curve(night, curve) for curve in night.curves]
        lines += [Text(" " * NAME_CELLS + note, "dim") for note in night.notes]
        if not night.tracks:
            lines.append(Text("Nothing has run."))
    lines += pen.scale()
    lines += pen.legend(nights, width)
    for line in lines:
        line.rstrip()
    return lines


class _Pen:
    def __init__(self, axis: Axis, cells: int, ascii_only: bool) -> None:
        self._axis, self._cells, self._ascii = axis, cells, ascii_only

    def track(self, night: Timeline, track: Track) -> list[Text]:
        """Draw a track and its labels. Each cell shows the kind that fills most of it."""
        shares: list[dict[BarKind, float]] = [defaultdict(float) for _ in range(self._cells)]
        labels = []
        for bar in track.bars:
            left, right = (self._axis.across(night, at) * self._cells for at in bar[1:3])
            first = min(int(left), self._cells - 1)
            for cell in range(first, max(ceil(right), first + 1)):
                shares[cell][bar.kind] += min(right, cell + 1) - max(left, cell)
            if bar.label and (bar.kind != "check" or right - left >= len(bar.label)):
                labels.append((min(round(left), self._cells - 1), bar.label))
        kinds: list[BarKind | MarkKind | None] = [
            max(share, key=share.__getitem__, default=None) for share in shares
        ]
        for mark in track.marks:
            kinds[self._cell(self._axis.across(night, mark.at))] = mark.kind
        line = Text.assemble(track.name.ljust(NAME_CELLS), *map(self._sign, kinds))
        return [line, self._labels(labels)] if labels else [line]

    def curve(self, night: Timeline, curve: Curve) -> Text:
        levels = LEVELS[self._ascii]
        changes: dict[int, list[float]] = defaultdict(list)
        for at, value in curve.points:
            changes[self._cell(self._axis.across(night, at))].append(value)
        first, last = min(changes), self._cell(self._axis.across(night, night.end))
        plot, held = " " * first, 0.0
        for cell in range(first, last + 1):
            values = changes.get(cell, [held])
            plot += levels[round(self._axis.height(curve, max(values)) * (len(levels) - 1))]
            held = values[-1]
        name = curve.name.ljust(NAME_CELLS)
        return Text.assemble(name, (plot.ljust(self._cells), "dim"), f" {curve.last}")

    def scale(self) -> list[Text]:
        ticks = self._axis.ticks(self._cells // CELLS_PER_TICK)
        labels = [(self._cell(across), label) for across, label in ticks]
        dash, tick = "-+" if self._ascii else "─┬"
        marked = dict(labels)
        rule = "".join(tick if cell in marked else dash for cell in range(self._cells))
        return [Text(" " * NAME_CELLS + rule, "dim"), self._labels(labels)]

    def legend(self, nights: Sequence[Timeline], width: int) -> list[Text]:
        lines: list[Text] = []
        for kind, words in legend_of(nights).items():
            key = Text.assemble(self._sign(kind), (f" {words}  ", "dim"))
            if not lines or lines[-1].cell_len + key.cell_len > width:
                lines.append(Text(" " * NAME_CELLS))
            lines[-1].append_text(key)
        return lines

    def _labels(self, labels: Sequence[tuple[int, str]]) -> Text:
        """Return a line of the labels that have room, each beginning at its cell."""
        line = ""
        for cell, label in sorted(labels):
            used = cell_len(line)
            fits = cell + cell_len(label) <= self._cells + VALUE_CELLS
            if fits and (cell > used or not line):
                line += " " * (cell - used) + label
        return Text(" " * NAME_CELLS + line, "dim")

    def _sign(self, kind: BarKind | MarkKind | None) -> tuple[str, str]:
        return (SYMBOLS[kind].characters[self._ascii], SYMBOLS[kind].style) if kind else (" ", "")

    def _cell(self, across: float) -> int:
        return min(int(across * self._cells), self._cells - 1)
