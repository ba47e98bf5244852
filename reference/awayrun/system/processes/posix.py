"""Starting and signalling on Linux and macOS."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from subprocess import Popen
from typing import Any

from awayrun.ports.processes import Force

assert sys.platform != "win32"

SIGNALS = {"interrupt": signal.SIGINT, "terminate": signal.SIGTERM, "kill": signal.SIGKILL}
OFTEN_IGNORED = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)


def start(argv: list[str] | str, **options: Any) -> Popen[bytes]:
    with _signals_not_ignored():
        return Popen(argv, start_new_session=True, **options)


def send(pid: int, force: Force, group: bool) -> None:
    with suppress(ProcessLookupError, PermissionError):
        (os.killpg if group else os.kill)(pid, SIGNALS[force])


@contextmanager
def _signals_not_ignored() -> Iterator[None]:
    """`nohup` and `&` ignore signals, and exec passes that on. It resets a handler, though."""
    caught = []
    with suppress(ValueError):  # Only the main thread may set handlers.
        for number in OFTEN_IGNORED:
            if signal.getsignal(number) is signal.SIG_IGN:
                signal.signal(number, lambda *_: None)
                caught.append(number)
    try:
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_IGN)
