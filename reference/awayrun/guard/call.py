"""Runs one guarded call of claude: relays its output, judges it and tells the breaker."""

import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from select import select
from threading import Lock, Thread

from awayrun.engines.claude.reader import OutputReader
from awayrun.errors import say
from awayrun.guard.child import GuardedProcess
from awayrun.guard.gatekeeper import TERMINAL, Gatekeeper, Request
from awayrun.guard.machine import JOB_VARIABLE, Machine, caller, complain
from awayrun.guard.program import EXIT_CANNOT_RUN, NAME, model_of
from awayrun.outcomes import Outcome, RunFacts

EXIT_CIRCUIT_OPEN = 75
DAY_SECONDS = 86_400
CHUNK_BYTES = 64 * 1024
Observer = Callable[[bytes], None]


def admit_call(argv: list[str]) -> int:
    """Ask the breaker, run claude if it allows that, and return the exit code."""
    machine = Machine()
    gatekeeper = machine.gatekeeper(_request(argv[1:]))
    decision = machine.decide(gatekeeper)
    if decision.action == "skip":
        say(f"CLAUDE_QUOTA_CIRCUIT_OPEN reason={decision.reason} remaining={decision.remaining}s")
        return EXIT_CIRCUIT_OPEN
    try:
        child = GuardedProcess(argv, capture=True)
    except OSError as error:
        return report_unstartable(error)
    return _relay_and_record(child, machine, gatekeeper)


def follow_call(child: GuardedProcess, arguments: list[str], started_at: float) -> int:
    """Finish a call that was started at once because the breaker had no holds."""
    machine = Machine()
    gatekeeper = machine.gatekeeper(_request(arguments))
    if not machine.is_pinned:
        gatekeeper.started_at = started_at
    machine.notifier.retry()
    return _relay_and_record(child, machine, gatekeeper)


def report_unstartable(error: Exception) -> int:
    """Report that claude cannot start, and return the exit code.

    The breaker stays closed, since other callers may be fine. Nobody reads a scheduler's log, so
    the operator is also notified, once a day.
    """
    complain(error)
    machine = Machine()
    request = _request([])
    machine.gatekeeper(request).report_call(Outcome("usage_error"), RunFacts(), EXIT_CANNOT_RUN)
    today = str(machine.clock.now() // DAY_SECONDS)
    try:
        if request.caller != TERMINAL and machine.circuit.update(
            lambda breaker: breaker.is_news("cannot start", today)
        ):
            machine.notifier.send(f"🚨 {NAME} cannot start claude", f"{request.caller}: {error}")
    except OSError as trouble:
        complain(trouble)
    return EXIT_CANNOT_RUN


def _request(arguments: list[str]) -> Request:
    model = model_of(arguments) or os.environ.get("ANTHROPIC_MODEL", "")
    return Request(caller(), model, in_job=bool(os.environ.get(JOB_VARIABLE)))


def _relay_and_record(child: GuardedProcess, machine: Machine, gatekeeper: Gatekeeper) -> int:
    reader = OutputReader()
    relay = Relay(child, {1: reader.feed, 2: reader.feed_stderr})
    zone = machine.clock.zone  # This is slow, so it is loaded while claude still runs.
    exit_code = relay.wait()
    try:
        if relay.observer_failure:
            raise relay.observer_failure
        outcome = reader.finish(exit_code, machine.clock.now(), zone)
        if relay.was_cut_short and outcome.kind == "error":
            outcome = Outcome("killed", "Its reader went away")
        gatekeeper.report_call(outcome, reader.facts, exit_code)
    except Exception as error:  # A bug of ours must not change the exit code.
        complain(f"could not judge this call: {error!r}")
    return exit_code


class Relay:
    """Copies the child's output to ours as it comes, and shows each chunk to an observer."""

    def __init__(self, child: GuardedProcess, observers: Mapping[int, Observer]) -> None:
        """`observers` maps 1 (stdout) and 2 (stderr) to the function that sees that stream."""
        self._child = child
        self._observers = observers
        self._observing = Lock()
        self._has_ended = False
        # A process that the child left behind may hold its output open, so we cannot wait for the
        # end of the pipe. We write this after the child's last byte, and read up to it.
        self._end_mark = os.urandom(16).hex().encode()
        self.was_cut_short = False  # Whoever reads our output has closed it.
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
