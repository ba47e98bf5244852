"""Follows a night as it goes: one screen on a terminal, the log's lines anywhere else."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from heapq import nlargest
from threading import Event, Thread
from typing import TextIO

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from awayrun.errors import OperatorError
from awayrun.night.journal import Tail
from awayrun.report import details
from awayrun.report.contents import flaky
from awayrun.report.rows import FINISHED, RowSummary, Standing
from awayrun.report.status import STOP_WORDS, Status, StatusReader, doing, remedy, status_lines
from awayrun.report.terminal import is_ascii_only, open_console
from awayrun.report.wording import plain

REFRESH_SECONDS = 0.5

Show = Callable[[Status], None]
MAX_ID_CELLS = 14
MAX_LINE_CHARS = 400
STYLES: dict[Standing, str] = {
    "verified": "green",
    "reviewed": "cyan",
    "accepted": "yellow",
    "unverified": "magenta",
    "broken": "red",
    "checkpoint": "magenta",
    "in progress": "blue",
    "blocked": "yellow",
    "unfinished": "blue",
}
STATE_STYLES = {"waiting": "magenta", "dead": "red", "armed": "yellow", "disarmed": "yellow"}
KEY_HINTS = {
    None: "Ctrl-C: finish what is running, then stop",
    "STOP": "Ctrl-C again: stop now and keep the work",
    "STOP_NOW": "",
}


@contextmanager
def live_view(reader: StatusReader, stream: TextIO | None = None) -> Iterator[None]:
    """Show the night while its watchdog runs in this process. A failing view stops nothing."""
    console, done = open_console(stream), Event()
    log = _NewLines(reader)

    def follow() -> None:
        # The watchdog tells of a damaged journal itself, and nobody reads a closed terminal.
        with suppress(OSError, OperatorError), _view(console, log, is_watchdog=True) as show:
            while not done.is_set():
                show(reader.status(is_watchdog=True))
                done.wait(REFRESH_SECONDS)

    thread = Thread(target=follow, name="live view", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        with suppress(OSError, OperatorError):
            _sum_up(console, log, reader)


def watch(reader: StatusReader, stream: TextIO | None = None) -> None:
    """Show the night until it is over or Ctrl-C is pressed."""
    console, log = open_console(stream), _NewLines(reader)
    status = reader.status()
    if not _has_ended(status):
        if not _has_screen(console):
            _print(console, [*status_lines(status), ""])
        with suppress(KeyboardInterrupt), _view(console, log, is_watchdog=False) as show:
            while not _has_ended(status):
                show(status)
                time.sleep(REFRESH_SECONDS)
                status = reader.status()
    _sum_up(console, log, reader)


def _has_ended(status: Status) -> bool:
    return status.state in ("over", "disarmed")


def _has_screen(console: Console) -> bool:
    return console.file.isatty() and console.is_terminal and not console.is_dumb_terminal


class _NewLines:
    """Reads the lines that are added to the log from now on."""

    def __init__(self, reader: StatusReader) -> None:
        self._tail = Tail(reader.files, reader.places.log)
        self._tail.read()

    def take(self) -> list[str]:
        return [plain(line.decode(errors="replace")) for line in self._tail.read().splitlines()]


def _view(console: Console, log: _NewLines, is_watchdog: bool) -> AbstractContextManager[Show]:
    return _screen(console, is_watchdog) if _has_screen(console) else _plain_lines(console, log)


@contextmanager
def _screen(console: Console, is_watchdog: bool) -> Iterator[Show]:
    shown: object = None

    def show(status: Status) -> None:
        nonlocal shown
        size = console.size
        lines: list[Text] = Screen(*size, is_ascii_only(console)).lines(status, is_watchdog)
        if shown != (size, lines):
            shown = size, lines
            live.update(Group(*lines), refresh=True)

    with Live(
        console=console,
        screen=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as live:
        yield show


@contextmanager
def _plain_lines(console: Console, log: _NewLines) -> Iterator[Show]:
    said = ""

    def show(status: Status) -> None:
        """Print new log lines, and what the log lacks: a requested stop or a dead watchdog."""
        nonlocal said
        news = STOP_WORDS[status.stop] if status.stop and status.state != "closing" else ""
        if status.state == "dead":
            news = plain(f"{doing(status)}. {remedy(status)}")
        _print(console, log.take() + ([news] if news and news != said else []))
        said = news

    yield show


def _sum_up(console: Console, log: _NewLines, reader: StatusReader) -> None:
    rest = [] if _has_screen(console) else log.take()
    width = console.width if _has_screen(console) else 0
    _print(console, [*rest, *([""] if rest else []), *status_lines(reader.status(), width)])


def _print(console: Console, lines: list[str]) -> None:
    if lines:
        print("\n".join(lines), file=console.file, flush=True)


class Screen:
    """Fits a night on one screen, however many rows it has."""

    def __init__(self, width: int, height: int, ascii_only: bool) -> None:
        self._width, self._height, self._ascii = width, height, ascii_only

    def lines(self, status: Status, is_watchdog: bool) -> list[Text]:
        head = self._head(status)
        keys = KEY_HINTS[status.stop] if is_watchdog else "Ctrl-C: stop watching; the night goes on"
        rows = self._rows(status, self._height - len(head) - 2)
        return [*head, *rows, Text(), self._line(keys, "dim")][: self._height]

    def _head(self, status: Status) -> list[Text]:
        report = status.report
        title = f"{report.repo_name}, night {report.night.name}"
        lines = [self._ends(Text(plain(title), "bold"), f"hard stop {status.hard_stop}")]
        lines += Text(), self._line(doing(status), STATE_STYLES.get(status.state, ""))
        stopping = STOP_WORDS[status.stop] if status.stop and report.is_alive else ""
        notices = (stopping, remedy(status), report.queue_problem)
        # These hold commands and causes, so they are wrapped rather than cut.
        pieces = (piece for notice in notices for piece in chop_cells(plain(notice), self._width))
        lines += [Text(piece, "yellow") for piece in pieces if piece]
        lines += self._bar(status), self._line(report.tally)
        if flakes := flaky(report):
            lines.append(self._line(" ".join(note.text for note in flakes), "yellow"))
        used = status.utilization
        is_one = len(report.accounts) == 1
        lines.append(self._ends(Text(status.spend, "dim"), "".join(used) * is_one))
        lines += [self._line(each, "dim") for each in ([] if is_one else used)]
        if status.forecast and (words := status.outlook):
            lines.append(self._line(f"Forecast: {words}", "dim"))
        return [*lines, Text()]

    def _bar(self, status: Status) -> Text:
        report, bar, count = status.report, Text(), 0
        full, empty = "#-" if self._ascii else "━─"
        for standing, group in report.groups.items():
            count += len(group)
            cells = round(count / len(report.summaries) * self._width) - len(bar)
            is_settled = standing in (*FINISHED, "blocked", "done otherwise")
            bar.append((full if is_settled else empty) * cells, STYLES.get(standing, "dim"))
        return bar

    def _rows(self, status: Status, room: int) -> list[Text]:
        summaries = status.report.summaries
        if len(summaries) > room or sum(_height(status, each) for each in summaries) > room:
            summaries = _rows_to_show(status, room - 1)
        ids = min(MAX_ID_CELLS, max((cell_len(summary.row.id) for summary in summaries), default=0))
        standings = max((len(summary.standing) for summary in summaries), default=0)
        lines = []
        for summary in summaries:
            line = Text.assemble(
                (set_cell_size(plain(summary.row.id), ids), "bold"),
                (f"  {summary.standing:{standings}}  ", STYLES.get(summary.standing, "dim")),
                plain(summary.goal, MAX_LINE_CHARS),
            )
            usage = summary.usage
            lines.append(self._ends(line, usage.brief if usage.usd or usage.tokens else ""))
            for detail in _details(status, summary):
                words = " " * (ids + 2) + plain(detail, MAX_LINE_CHARS)
                lines.append(self._fit(Text(words, "dim"), self._width))
        if hidden := len(status.report.summaries) - len(summaries):
            lines.append(self._line(f"and {hidden} more", "dim"))
        return lines

    def _line(self, words: str, style: str = "") -> Text:
        return self._fit(Text(plain(words, MAX_LINE_CHARS), style), self._width)

    def _ends(self, left: Text, right: str) -> Text:
        """Return a line with text at both ends, or without `right` on a narrow screen."""
        right = plain(right)
        if not right or cell_len(right) > self._width // 2:
            return self._fit(left, self._width)
        left = self._fit(left, self._width - cell_len(right) - 2)
        gap = self._width - left.cell_len - cell_len(right)
        return Text.assemble(left, " " * gap, (right, "dim"))

    def _fit(self, line: Text, width: int) -> Text:
        if line.cell_len > width:
            line.truncate(width - 1, overflow="crop")
            line.append("~" if self._ascii else "…")
        return line


def _height(status: Status, summary: RowSummary) -> int:
    return 1 + len(_details(status, summary))


def _details(status: Status, summary: RowSummary) -> list[str]:
    """Return the lines that stand below a row's own."""
    if summary.standing == "in progress":
        return [_progress(status, summary)]
    if summary.standing == "blocked":
        return [summary.why, *map(str, details.left_to_do(summary))]
    facts = (summary.demotion, details.landing_line(summary), *details.doubts(summary))
    return [str(fact) for fact in facts if fact]


def _progress(status: Status, summary: RowSummary) -> str:
    if not status.report.is_alive:
        return "no watchdog is following it"
    for launch in status.report.state.running.values():
        if launch.row == summary.row.id or launch.tag == summary.row.claimed_by:
            return status.progress_of(launch)
    return summary.why


def _rows_to_show(status: Status, room: int) -> list[RowSummary]:
    """Pick the running rows, and share the rest among stuck, just ended and next rows."""
    report = status.report
    groups, aside = report.groups, ("in progress", "broken", "blocked")
    past = (
        summary for summary in report.summaries if summary.record and summary.standing not in aside
    )
    latest = nlargest(
        room, past, key=lambda summary: summary.record.settled_at if summary.record else 0
    )
    ahead = [each for each in groups.get("untouched", ())[:room] if not each.record]
    pools = [[*groups.get("broken", ()), *groups.get("blocked", ())], latest, ahead]
    running = groups.get("in progress", [])[: max(0, room // 2)]
    room -= 2 * len(running)
    taken: list[list[RowSummary]] = [[], [], []]
    for _ in range(room):
        for pool, chosen in zip(pools, taken, strict=True):
            if len(chosen) < len(pool) and (height := _height(status, pool[len(chosen)])) <= room:
                chosen.append(pool[len(chosen)])
                room -= height
    return [*taken[0], *reversed(taken[1]), *running, *taken[2]]
