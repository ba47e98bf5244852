"""Follows a night as it goes: one screen on a terminal, the log's lines anywhere else."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from threading import Event, Thread
from typing import TextIO

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from awayrun.errors import OperatorError
from awayrun.report.lookout import Glance, Lookout
from awayrun.report.screen import Screen
from awayrun.report.status import STOP_WORDS, doing, remedy, status_lines
from awayrun.report.terminal import is_ascii_only, open_console
from awayrun.report.wording import plain
from awayrun.stores.journal import Tail

REFRESH_SECONDS = 0.5

Show = Callable[[Glance], None]


@contextmanager
def live_view(lookout: Lookout, stream: TextIO | None = None) -> Iterator[None]:
    """Around a watchdog that runs in this process. The view failing never stops the night."""
    console, done = open_console(stream), Event()
    log = _NewLines(lookout)

    def follow() -> None:
        # The watchdog tells of a damaged journal itself, and nobody reads a closed terminal.
        with suppress(OSError, OperatorError), _view(console, log, is_own=True) as show:
            while not done.is_set():
                show(lookout.look(is_own=True))
                done.wait(REFRESH_SECONDS)

    thread = Thread(target=follow, name="live view", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        with suppress(OSError, OperatorError):
            _sum_up(console, log, lookout)


def watch(lookout: Lookout, stream: TextIO | None = None) -> None:
    """Until the night is over, or Ctrl-C."""
    console, log = open_console(stream), _NewLines(lookout)
    seen = lookout.look()
    if not _has_ended(seen):
        if not _has_screen(console):
            _print(console, [*status_lines(seen), ""])
        with suppress(KeyboardInterrupt), _view(console, log, is_own=False) as show:
            while not _has_ended(seen):
                show(seen)
                time.sleep(REFRESH_SECONDS)
                seen = lookout.look()
    _sum_up(console, log, lookout)


def _has_ended(seen: Glance) -> bool:
    return seen.state in ("over", "disarmed")


def _has_screen(console: Console) -> bool:
    return console.file.isatty() and console.is_terminal and not console.is_dumb_terminal


class _NewLines:
    """Of the log, from now on."""

    def __init__(self, lookout: Lookout) -> None:
        self._tail = Tail(lookout.files, lookout.places.log)
        self._tail.read()

    def take(self) -> list[str]:
        return [plain(line.decode(errors="replace")) for line in self._tail.read().splitlines()]


def _view(console: Console, log: _NewLines, is_own: bool) -> AbstractContextManager[Show]:
    return _screen(console, is_own) if _has_screen(console) else _plain_lines(console, log)


@contextmanager
def _screen(console: Console, is_own: bool) -> Iterator[Show]:
    shown: object = None

    def show(seen: Glance) -> None:
        nonlocal shown
        size = console.size
        lines: list[Text] = Screen(*size, is_ascii_only(console)).lines(seen, is_own)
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

    def show(seen: Glance) -> None:
        """The log has no line for a stop that is asked for, or for its writer's death."""
        nonlocal said
        news = STOP_WORDS[seen.stop] if seen.stop and seen.state != "closing" else ""
        if seen.state == "dead":
            news = plain(f"{doing(seen)}. {remedy(seen)}")
        _print(console, log.take() + ([news] if news and news != said else []))
        said = news

    yield show


def _sum_up(console: Console, log: _NewLines, lookout: Lookout) -> None:
    rest = [] if _has_screen(console) else log.take()
    _print(console, [*rest, *([""] if rest else []), *status_lines(lookout.look())])


def _print(console: Console, lines: list[str]) -> None:
    if lines:
        print("\n".join(lines), file=console.file, flush=True)
