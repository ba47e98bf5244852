"""What time it is for a fake claude, and how it waits."""

import json
import os
import socket
import time
from collections.abc import Callable
from math import inf
from typing import Any

from awayrun.system.waiter import OFFSET_VARIABLE

CLOCK_VARIABLE = "AWAYSIM_CLOCK_PORT"
LOOPBACK = "127.0.0.1"
HANG_POLL_SECONDS = 0.02


class DryRunTime:
    """The clock of the watchdog that started this process. Only a hang takes any time."""

    def __init__(self) -> None:
        self._offset = float(os.environ.get(OFFSET_VARIABLE) or 0)

    @property
    def true(self) -> float:
        return time.time() + self._offset

    @property
    def wall(self) -> float:
        return self.true

    def pause(self, seconds: float, is_signalled: Callable[[], object]) -> float:
        """Wait, and return the seconds that are left if a signal cut the wait short."""
        while seconds == inf and not is_signalled():
            time.sleep(HANG_POLL_SECONDS)
        return seconds if is_signalled() else 0


class ClockClient:
    """A connection to the shared clock, which stands still until every process waits for it."""

    true: float  # This is in epoch seconds, whatever the machine's clock says.
    wall: float
    elapsed: float

    def __init__(self, port: int, pid: int) -> None:
        """Connect on behalf of `pid`, which counts as waiting whenever this client waits."""
        with socket.socket() as line:
            line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            line.connect((LOOPBACK, port))
            self._line = line.makefile("rwb")
        self.ask("hello", pid=pid)

    def ask(self, verb: str, **fields: Any) -> None:
        self._line.write(json.dumps({"verb": verb, **fields}).encode() + b"\n")
        self._line.flush()
        if not (reply := self._line.readline()):
            raise SystemExit("the simulator that ran this night is gone")
        self.true, self.wall, self.elapsed = json.loads(reply)

    def pause(self, seconds: float, is_signalled: Callable[[], object]) -> float:
        """Wait, and return the seconds that are left if a signal cut the wait short."""
        until = self.elapsed + seconds
        if not is_signalled():
            self.ask("sleep", until=until)
        return max(until - self.elapsed, 0)

    def close(self) -> None:
        self._line.close()


def night_time() -> ClockClient | DryRunTime:
    port = os.environ.get(CLOCK_VARIABLE)
    return ClockClient(int(port), os.getpid()) if port else DryRunTime()
