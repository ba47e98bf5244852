"""One clock for a night's real processes. It jumps only when all of them wait for it.

So a limit, a lease or a hang takes no real time, and falls at the minute that the scenario says.
"""

import json
import selectors
import socket
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from math import inf
from typing import Any

import psutil

from awaysim.fakes.machine import Agenda
from awaysim.fakes.ports import OVERSLEEP_SECONDS
from awaysim.stub.timing import LOOPBACK

POLL_SECONDS = 0.004
STALL_SECONDS = 120
MAX_READ_BYTES = 65536


class StallError(Exception):
    """A process neither ended nor waited."""


class _Line:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.unread = b""
        # These pids wait with it, since on Windows a launcher stands between parent and child.
        self.lineage: set[int] = set()
        # While it waits, this is the elapsed time at which it wakes.
        self.until: float | None = None
        self.children: list[int] | None = None  # These are set while a watchdog waits for them.


class SharedClock:
    def __init__(self, start: float, on_message: Callable[[dict[str, Any]], None]) -> None:
        """Start listening. `on_message` gets each message that is not about time."""
        self.agenda = Agenda(start, lambda *_: None)
        self._on_message = on_message
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port: int = self._listener.getsockname()[1]
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._lines: list[_Line] = []
        self._followed: dict[int, psutil.Process] = {}
        self._has_news = False

    def close(self) -> None:
        for line in list(self._lines):
            self._drop(line)
        self._selector.close()
        self._listener.close()

    def follow(self, pid: int) -> None:
        """Hold the clock until this process waits or ends."""
        if pid not in self._followed:
            self._has_news = True
            with suppress(psutil.NoSuchProcess):
                self._followed[pid] = psutil.Process(pid)

    def step(self, limit: float) -> bool:
        """Go to the next thing that is due, and do it. Return False if `limit` came first."""
        agenda = self.agenda
        waits = [line.until for line in self._lines if line.until is not None]
        due = min(waits, default=inf) + agenda.origin + OVERSLEEP_SECONDS
        found = agenda.step(min(due, limit)) or due <= limit
        self._has_news = True
        self.settle()
        return found

    def settle(self) -> None:
        """Let real time pass until everyone waits, and each watchdog has seen all that happened."""
        elapsed = self.agenda.now - self.agenda.origin
        self._wake(
            line
            for line in self._lines
            if line.children is None and line.until is not None and line.until <= elapsed
        )
        self._await_rest()
        while self._has_news:
            self._has_news = False
            self._wake(line for line in self._lines if line.children is not None)
            self._await_rest()

    def _await_rest(self) -> None:
        deadline = time.monotonic() + STALL_SECONDS
        while busy := self._busy():
            if time.monotonic() > deadline:
                raise StallError(
                    f"process {busy[0]} has been busy for {STALL_SECONDS} real seconds"
                )
            for key, _ in self._selector.select(POLL_SECONDS):
                if key.data:
                    self._read(key.data)
                else:
                    self._accept()

    def _busy(self) -> list[int]:
        for pid, process in list(self._followed.items()):
            if _has_ended(process):
                del self._followed[pid]
                self._has_news = True
                for line in self._lines:
                    if pid in line.lineage:
                        line.until = line.children = None
        waiting = {pid for line in self._lines if line.until is not None for pid in line.lineage}
        return [pid for pid in self._followed if pid not in waiting]

    def _accept(self) -> None:
        line = _Line(self._listener.accept()[0])
        line.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._selector.register(line.connection, selectors.EVENT_READ, line)
        self._lines.append(line)

    def _read(self, line: _Line) -> None:
        data = b""
        with suppress(ConnectionError):
            data = line.connection.recv(MAX_READ_BYTES)
        line.unread += data
        if not data:
            self._drop(line)
        elif line.unread.endswith(b"\n"):
            message, line.unread = json.loads(line.unread), b""
            self._hear(line, message)

    def _hear(self, line: _Line, message: dict[str, Any]) -> None:
        verb = message["verb"]
        if verb in ("sleep", "wait"):
            line.until, line.children = message["until"], message.get("children")
            for pid in line.children or ():
                self.follow(pid)
            return
        if verb == "hello":
            line.lineage = _lineage(message["pid"])
        elif verb == "signalled":
            self._wake(each for each in self._lines if message["pid"] in each.lineage)
        else:
            self._on_message(message)
        self._reply(line)

    def _wake(self, lines: Iterable[_Line]) -> None:
        for line in lines:
            if line.until is not None:
                line.until = line.children = None
                self._reply(line)

    def _reply(self, line: _Line) -> None:
        agenda = self.agenda
        times = [agenda.now, agenda.now + agenda.skew, agenda.now - agenda.origin]
        with suppress(ConnectionError):
            line.connection.sendall(json.dumps(times).encode() + b"\n")

    def _drop(self, line: _Line) -> None:
        self._selector.unregister(line.connection)
        line.connection.close()
        self._lines.remove(line)


def _has_ended(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _lineage(pid: int) -> set[int]:
    """Return the pids of a process and of the launchers that do nothing but wait for it."""
    found = {pid}
    if psutil.WINDOWS:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            ending = process.cmdline()[-1:]
            found |= {each.pid for each in process.parents()[:2] if each.cmdline()[-1:] == ending}
    return found
