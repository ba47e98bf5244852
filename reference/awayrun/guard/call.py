"""Runs one guarded call of claude: relays its output, judges it and tells the breaker."""

import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from select import select
from threading import Lock, Thread

from awayrun.engines.claude.reader import TIMEOUT_EXIT, OutputReader
from awayrun.errors import say
from awayrun.guard.billing import BILLING_VARIABLE, Billing
from awayrun.guard.child import GuardedProcess, start_call
from awayrun.guard.gatekeeper import Gatekeeper, Request
from awayrun.guard.jobs import CREDITS, OWN_LOGIN, SUBSCRIPTION, TIMEOUT
from awayrun.guard.machine import (
    JOB_VARIABLE,
    TIMEOUT_VARIABLE,
    Machine,
    caller,
    complain,
    read_may_bill,
    read_timeout,
)
from awayrun.guard.monitor import CallMonitor, end_leftovers
from awayrun.guard.program import EXIT_CANNOT_RUN, option_value
from awayrun.outcomes import Outcome, RunFacts

EXIT_CIRCUIT_OPEN = 75
CHUNK_BYTES = 64 * 1024
Observer = Callable[[bytes], None]


def admit_call(billing: Billing) -> int:
    """Ask the breaker, run claude if it allows that, and return the exit code."""
    machine = Machine()
    gatekeeper = machine.gatekeeper(_request(billing.argv, bool(billing.key)))
    decision = machine.decide(gatekeeper)
    if decision.action == "skip":
        say(f"CLAUDE_QUOTA_CIRCUIT_OPEN reason={decision.reason} remaining={decision.remaining}s")
        return EXIT_CIRCUIT_OPEN
    try:
        child, marker = start_call(billing.argv, billing.env)
    except OSError as error:
        return report_unstartable(error)
    return _relay_and_record(child, marker, billing, machine, gatekeeper)


def follow_call(child: GuardedProcess, marker: str, billing: Billing, started_at: float) -> int:
    """Finish a call that was started at once because the breaker had no holds."""
    machine = Machine()
    gatekeeper = machine.gatekeeper(_request(billing.argv, bool(billing.key)))
    if not machine.is_pinned:
        gatekeeper.started_at = started_at
    machine.notifier.retry()
    return _relay_and_record(child, marker, billing, machine, gatekeeper)


def report_unstartable(error: Exception) -> int:
    """Report that claude cannot start, and return the exit code.

    The breaker stays closed, since other callers may be fine. Nobody reads a scheduler's log, so
    the operator is also notified, once a day.
    """
    complain(error)
    machine = Machine()
    gatekeeper = machine.gatekeeper(_request([], metered=False))
    gatekeeper.report_call(Outcome("usage_error"), RunFacts(), EXIT_CANNOT_RUN)
    machine.notify_daily("cannot start", "cannot start claude", str(error))
    return EXIT_CANNOT_RUN


def _request(argv: list[str], metered: bool) -> Request:
    model = option_value(argv, "--model") or os.environ.get("ANTHROPIC_MODEL", "")
    in_job = bool(os.environ.get(JOB_VARIABLE))
    return Request(caller(), model, in_job=in_job, metered=metered, may_bill=read_may_bill())


def _relay_and_record(
    child: GuardedProcess, marker: str, billing: Billing, machine: Machine, gatekeeper: Gatekeeper
) -> int:
    if billing.withheld:
        complain(
            f"withheld {billing.withheld}, so the subscription pays for this call;"
            f" to be billed per token, set {BILLING_VARIABLE}=api"
        )
    reader, timeout = OutputReader(), read_timeout()
    relay = Relay(child, {1: reader.feed, 2: reader.feed_stderr})
    monitor = CallMonitor(child, billing.argv, reader.facts, timeout, relay.stdout_idle_seconds)
    zone = machine.clock.zone  # This is slow, so it is loaded while claude still runs.
    exit_code = child.wait()
    monitor.stop()
    try:
        end_leftovers(marker)
    except Exception as error:  # A bug of ours must not cost the caller its output.
        complain(f"could not end what claude left running: {error!r}")
    relay.finish()
    if monitor.cause == TIMEOUT:
        exit_code = TIMEOUT_EXIT
        why = f"claude was ended after {timeout} s; {TIMEOUT_VARIABLE} sets that limit"
        complain(why)
        machine.notify_daily(f"timeout {caller()}", "ended a call that timed out", why)
    try:
        if relay.observer_failure:
            raise relay.observer_failure
        has_lingered = monitor.cause == "linger"
        outcome = reader.finish(None if has_lingered else exit_code, machine.clock.now(), zone)
        if has_lingered:
            exit_code = int(outcome.kind != "ok")
            complain("claude was ended, because it had not exited after its result")
        if relay.was_cut_short and outcome.kind == "error":
            outcome = Outcome("killed", "Its reader went away")
        payer = _payer(billing, reader.facts)
        gatekeeper.report_call(outcome, reader.facts, exit_code, payer, monitor.cause == TIMEOUT)
        if reader.facts.cli_is_too_old:
            machine.notify_daily("too old", "found claude too old", outcome.reason)
    except Exception as error:  # A bug of ours must not change the exit code.
        complain(f"could not judge this call: {error!r}")
    return exit_code


def _payer(billing: Billing, facts: RunFacts) -> str:
    if key := facts.api_key_source or billing.key:
        return key
    if facts.using_overage:
        return CREDITS
    # Only a stream's first event, which gives the version, would name a key that claude has stored.
    return SUBSCRIPTION if billing.withheld or facts.cli_version else OWN_LOGIN


class Relay:
    """Copies the child's output to ours as it comes, and shows each chunk to an observer."""

    def __init__(self, child: GuardedProcess, observers: Mapping[int, Observer]) -> None:
        """`observers` maps 1 (stdout) and 2 (stderr) to the function that sees that stream."""
        self._child = child
        self._observers = observers
        self._observing = Lock()
        self._has_ended = False
        self._is_writing, self._wrote_at = False, 0.0
        # A process that we could not end may hold the output open, so we cannot wait for the
        # end of the pipe. We write this after the child's last byte, and read up to it.
        self._end_mark = os.urandom(16).hex().encode()
        self.was_cut_short = False  # Whoever reads our output has closed it.
        self.observer_failure: Exception | None = None
        self._pumps = [Thread(target=self._pump, args=[n], daemon=True) for n in child.outputs]
        for pump in self._pumps:
            pump.start()

    def stdout_idle_seconds(self) -> float | None:
        """Return the time since the last output: 0 while a reader holds it up, None before any."""
        if self._is_writing:
            return 0
        return time.monotonic() - self._wrote_at if self._wrote_at else None

    def finish(self) -> None:
        """Pass on the rest of the output, once the child has ended."""
        self._has_ended = True
        for _, writing_end in self._child.outputs.values():
            with suppress(OSError):
                _write_all(writing_end, self._end_mark)
            os.close(writing_end)
        for pump in self._pumps:
            pump.join()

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
            self._pass_on(chunk.replace(self._end_mark, b""), stream)
        except OSError:
            # The child now meets a broken pipe, as it would have without us.
            self.was_cut_short = True
            os.close(source)

    def _pass_on(self, chunk: bytes, stream: int) -> None:
        if stream == 1:
            self._is_writing = True
        try:
            _write_all(stream, chunk)
        finally:
            if stream == 1:
                self._wrote_at, self._is_writing = time.monotonic(), False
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
