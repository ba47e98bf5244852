"""The guarded program on Windows. It shares our console, which gives it Ctrl-C directly."""

import os
import signal
import subprocess
import sys

from awayrun.guard.launchable import launchable

assert sys.platform == "win32"


class Child:
    def __init__(self, argv: list[str], capture: bool) -> None:
        """With `capture`, `outputs` holds both ends of what stands in for stdout and stderr."""
        self.outputs = {stream: os.pipe() for stream in (1, 2) if capture}
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: None)
        stdout, stderr = (self.outputs[stream][1] if capture else stream for stream in (1, 2))
        self._process = subprocess.Popen(launchable(argv), stdin=0, stdout=stdout, stderr=stderr)

    def wait(self) -> int:
        return self._process.wait()

    def relay_leftovers(self, source: int, stream: int) -> None:
        """Windows has no program that copies a pipe unchanged, so that output ends with us."""


def hand_over(argv: list[str]) -> int:
    """Windows cannot replace a process: its `exec` would return to our caller at once."""
    return Child(argv, capture=False).wait()


def is_terminal(stream: int) -> bool:
    """`isatty` is true of NUL as well."""
    try:
        os.get_terminal_size(stream)
    except (OSError, ValueError):
        return False
    return True


def leave(exit_code: int) -> None:
    os._exit(exit_code - (1 << 32) if exit_code >= 1 << 31 else exit_code)
