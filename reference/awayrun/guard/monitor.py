"""Ends a guarded call that hangs, and the processes that it leaves behind."""

import time
from collections.abc import Callable
from threading import Event, Thread
from typing import Literal

from awayrun.guard.child import GuardedProcess
from awayrun.guard.program import before_separator, option_value
from awayrun.outcomes import LINGER_SECONDS, RunFacts
from awayrun.system.processes.marks import has_members

TICK_SECONDS = 0.5
TERMINATE_SECONDS = 3
# A server that has lost its input, or a `tee` in a wrapper, gets this long to end by itself.
LEFTOVER_SECONDS = 0.5
LEFTOVER_POLL_SECONDS = 0.05
DEBUG_OPTIONS = {"-d", "--debug"}  # Older releases write their log to stdout.


class CallMonitor:
    """Watches a call from a thread. `cause` says why it ended the call, if it did."""

    def __init__(
        self,
        child: GuardedProcess,
        argv: list[str],
        facts: RunFacts,
        timeout_seconds: float,
        output_idle_seconds: Callable[[], float | None],
    ) -> None:
        """A timeout of 0 is none. The last argument returns None until there is some output."""
        self.cause: Literal["linger", "timeout", ""] = ""
        self._child, self._argv, self._facts = child, argv, facts
        self._timeout_seconds, self._output_idle_seconds = timeout_seconds, output_idle_seconds
        self._has_ended = Event()
        Thread(target=self._watch, daemon=True).start()

    def stop(self) -> None:
        self._has_ended.set()

    def _watch(self) -> None:
        started_at = result_at = time.monotonic()
        # With streamed input, claude waits after each result for the caller's next message.
        is_one_turn = option_value(self._argv, "--input-format") != "stream-json"
        while not self._has_ended.wait(TICK_SECONDS):
            now, idle = time.monotonic(), self._output_idle_seconds()
            if not (is_one_turn and self._facts.has_result and idle):
                result_at = now
            is_done = (
                is_one_turn and (idle or 0) > LINGER_SECONDS and self._prints_only_its_answer()
            )
            if is_done or now - result_at > LINGER_SECONDS:
                self.cause = "linger"
            elif 0 < self._timeout_seconds < now - started_at:
                self.cause = "linger" if now > result_at else "timeout"
            if self.cause:
                # After SIGINT claude would print a second result, which says that it failed.
                self._child.terminate()
                if not self._has_ended.wait(TERMINATE_SECONDS):
                    self._child.kill()
                return

    def _prints_only_its_answer(self) -> bool:
        """Return whether any output is the result. A wrapper script may print a greeting first."""
        is_text = option_value(self._argv, "--output-format") in ("", "text")
        if not is_text or DEBUG_OPTIONS.intersection(before_separator(self._argv)):
            return False
        try:
            with open(self._argv[0], "rb") as program:
                return b"\0" in program.read(16)
        except OSError:
            return False


def end_leftovers(marker: str) -> None:
    deadline = time.monotonic() + LEFTOVER_SECONDS
    while has_members(marker):
        if time.monotonic() > deadline:
            from awayrun.system.processes.port import SystemProcesses

            SystemProcesses().kill_tree(marker)
            return
        time.sleep(LEFTOVER_POLL_SECONDS)
