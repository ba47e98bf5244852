"""Copies the child's output to ours as it comes, and lets an observer see it go by."""

import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from select import select
from threading import Lock, Thread

from awayrun.guard.child import Child

CHUNK_BYTES = 64 * 1024

Observer = Callable[[bytes], None]


class Relay:
    def __init__(self, child: Child, observers: Mapping[int, Observer]) -> None:
        """`observers` is by stream: 1 and 2."""
        self._child = child
        self._observers = observers
        self._observing = Lock()
        self._has_ended = False
        # A process that the child left behind may hold its output open, so we cannot wait for the
        # end of the pipe. We write this after the child's last byte, and read up to it.
        self._end_mark = os.urandom(16).hex().encode()
        self.was_cut_short = False  # Our own reader went away.
        self.observer_failure: Exception | None = None
        self._pumps = [Thread(target=self._pump, args=[n], daemon=True) for n in child.outputs]
        for pump in self._pumps:
            pump.start()

    def wait(self) -> int:
        exit_code = self._child.wait()
        self._has_ended = True
        for _, writing_end in self._child.outputs.values():
            with suppress(OSError):
                _write_all(writing_end, self._end_mark)
            os.close(writing_end)
        for pump in self._pumps:
            pump.join()
        for stream, (source, _) in self._child.outputs.items():
            if not self.was_cut_short:
                self._child.relay_leftovers(source, stream)
        return exit_code

    def _pump(self, stream: int) -> None:
        source = self._child.outputs[stream][0]
        if sys.platform == "win32":
            import msvcrt

            msvcrt.setmode(stream, os.O_BINARY)
        try:
            while (chunk := os.read(source, CHUNK_BYTES)) and not self._has_ended:
                self._pass_on(chunk, stream)
            while self._end_mark not in chunk and (more := os.read(source, CHUNK_BYTES)):
                chunk += more
            last, _, leftovers = chunk.partition(self._end_mark)
            self._pass_on(last, stream)
            _write_all(stream, leftovers)
        except OSError:
            # The child now meets a broken pipe, as it would have without us.
            self.was_cut_short = True
            os.close(source)

    def _pass_on(self, chunk: bytes, stream: int) -> None:
        try:
            _write_all(stream, chunk)
        finally:
            self._observe(chunk, stream)

    def _observe(self, chunk: bytes, stream: int) -> None:
        try:
            with self._observing:
                if not self.observer_failure:
                    self._observers[stream](chunk)
        except Exception as error:  # A bug of ours must not cost the caller its output.
            self.observer_failure = error


def _write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            # Node makes the pipes that it shares non-blocking.
            select([], [descriptor], [])
