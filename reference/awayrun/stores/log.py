"""`watchdog.log`: the night as people read it."""

from collections.abc import Callable

from awayrun.core.journal.events import log_line
from awayrun.ports.machine import Clock, Files

MAX_LOG_LINE_BYTES = 2048


class Log:
    def __init__(
        self, files: Files, clock: Clock, path: str, echo: Callable[[str], None] | None = None
    ) -> None:
        self._files = files
        self._zone = clock.zone
        self._clock = clock
        self._path = path
        self._echo = echo

    def say(self, message: str) -> None:
        line = log_line(self._clock.now(), message, self._zone)
        if self._echo:
            self._echo(line)
        self._files.append(self._path, f"{line}\n".encode())


def last_lines(files: Files, path: str, count: int) -> list[str]:
    tail = files.read(path, -count * MAX_LOG_LINE_BYTES) or b""
    return tail.decode(errors="replace").strip().splitlines()[-count:]
