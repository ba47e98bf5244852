"""Decides whether a call or a job may go ahead, and records how it ended. It uses only ports.

Make one `Gatekeeper` per firing and call `ask` until it says "go" or "skip". No step blocks.

- "probe": run `probe_arguments(decision.model)`, then `report_probe`, and ask again.
- "wait": ask again after `decision.seconds`, or sooner.
- "skip": it is on record; run nothing. With `decision.catch_up`, start the same job again in the
  background with `on_open="wait"`.
- "go": run it, then `report_call` for a call of claude or `report_job` for a job.

Each call of claude inside a job has its own gatekeeper, with the job's `caller` and `in_job=True`.
That one tells the breaker what claude said, while the job's gatekeeper keeps the job's log.
"""

from collections.abc import Callable
from math import ceil
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from awayrun.account.breaker import Breaker, Call, Gate, HoldKind
from awayrun.account.circuit import Circuit
from awayrun.guard.jobs import CALLS, STILL_RUNNING, TIMEOUT, Event, EventKind, Jobs, OnOpen
from awayrun.outcomes import Outcome, RunFacts

if TYPE_CHECKING:  # Loading the ports would delay every call of the guard.
    from awayrun.ports import Clock, Locks

TERMINAL = "terminal"  # This is the caller's name when a person is there.
ALREADY_WAITING = "already-waiting"
# Jobs fire together on the hour. Those that did not get the probe wait this long for its answer.
PROBE_ANSWER_SECONDS = 15
PROBE_POLL_SECONDS = 0.25
MAX_WAIT_SECONDS = 8 * 86_400  # This outlasts a weekly limit.
MAX_MISSED_FIRINGS = 1000
JOB_CALLER = "job "

Result = TypeVar("Result")


class Request(NamedTuple):
    caller: str  # Whose login it uses: `job_caller(label)`, a scheduler's name, or TERMINAL.
    model: str = ""
    label: str = CALLS  # Only a job has a label of its own.
    on_open: OnOpen = "skip"
    in_job: bool = False
    metered: bool = False  # It pays by API key, so its probe says nothing of the plan's limit.
    pinned: bool = False  # CLAUDE_GUARD_NOW is set.
    may_bill: bool = False  # CLAUDE_GUARD_BILLING is "api".


class Decision(NamedTuple):
    action: Literal["go", "probe", "wait", "skip"]
    reason: str = ""
    remaining: int = 0  # Seconds until the breaker closes at the latest.
    seconds: float = 0
    model: str = ""
    catch_up: bool = False


def job_caller(label: str) -> str:
    return JOB_CALLER + label


class Gatekeeper:
    def __init__(
        self,
        request: Request,
        circuit: Circuit,
        jobs: Jobs,
        locks: "Locks",
        clock: "Clock",
        complain: Callable[[str], None],
    ) -> None:
        """`complain` is called when a record cannot be read or written, and work goes on."""
        self._request = request
        self._circuit = circuit
        self._jobs = jobs
        self._locks = locks
        self._clock = clock
        self._complain = complain
        self._probe_lock = f"{circuit.path}.probe"
        self._waiter_lock = jobs.path(request.label, "waiter")
        # A person who has just logged in should not have to wait for a probe.
        self._ignored: HoldKind | None = "auth" if request.caller == TERMINAL else None
        self._asked_at = self._running_since = clock.elapsed()
        self._has_probed = self._is_waiting = False
        self.started_at = clock.now()

    def ask(self) -> Decision:
        request = self._request
        breaker = self._try(self._read_breaker) or self._try(self._circuit.peek)
        gate = breaker.gate(request.model, request.caller, self._ignored) if breaker else None
        self.started_at = self._clock.now()
        if self._is_waiting and self._try(lambda: self._jobs.find(request.label)) is None:
            self._locks.release(self._waiter_lock)
            return Decision("skip", "job-removed")
        if gate:
            return self._seek_probe(gate) or self._wait(gate) or self._skip(gate)
        if self._another_waits():
            return self._skip(None)
        if request.label:
            self._running_since = self._clock.elapsed()
            self._log("start")
        return Decision("go")

    def report_probe(self, outcome: Outcome, facts: RunFacts) -> None:
        call = Call(self._request.model, self._request.caller, self.started_at, is_probe=True)
        self._try(lambda: self._circuit.update(lambda b: b.record(call, outcome, facts)))
        self._locks.release(self._probe_lock)

    def report_call(
        self,
        outcome: Outcome,
        facts: RunFacts,
        exit_code: int,
        payer: str = "",
        timed_out: bool = False,
    ) -> None:
        request = self._request
        call = Call(request.model, request.caller, self.started_at)

        def record(breaker: Breaker) -> None:
            breaker.record(call, outcome, facts)
            if facts.using_overage and request.in_job and not request.may_bill:
                breaker.stop_paying(call, facts)
            breaker.check_silence()

        self._try(lambda: self._circuit.update(record))
        reason = TIMEOUT if timed_out else outcome.kind
        self._log("end", exit_code, reason)
        if request.in_job and payer:
            cost = facts.session_cost_usd if facts.own_cost_usd is None else facts.own_cost_usd
            event = Event(int(self._clock.now()), "call", exit_code, reason)
            event = event._replace(payer=payer, cost_usd=cost, may_bill=request.may_bill)
            self._try(lambda: self._jobs.record(request.caller.removeprefix(JOB_CALLER), event))

    def report_overlap(self) -> None:
        """Log a firing that does not run, because the job's last one still does."""
        self._log("skip", reason=STILL_RUNNING)

    def report_job(self, exit_code: int) -> None:
        for _ in range(self._try(self._count_unlogged_overlaps) or 0):
            self.report_overlap()
        self._log("end", exit_code)
        if exit_code:
            self._try(lambda: self._circuit.update(Breaker.check_silence))
        self._locks.release(self._waiter_lock)

    def _count_unlogged_overlaps(self) -> int:
        """Count the firings of this run's time that a scheduler other than cron has dropped."""
        label = self._request.label
        job = self._jobs.find(label)
        if not (job and job.interval_seconds):
            return 0
        due = int((self._clock.elapsed() - self._running_since) // job.interval_seconds)
        if not due:
            return 0
        logged = sum(event.kind != "end" for event in self._jobs.events(label, self.started_at + 1))
        return min(due - logged, MAX_MISSED_FIRINGS)

    def _read_breaker(self) -> Breaker:
        if not self._circuit.is_corrupt():
            return self._circuit.current()
        self._complain(f"{self._circuit.path} is corrupt, so the breaker starts afresh, closed")
        return self._circuit.update(lambda afresh: afresh)

    def _seek_probe(self, gate: Gate) -> Decision | None:
        request, hold = self._request, gate.hold
        if gate.probe_at is None or (self._has_probed and not self._is_waiting):
            return None
        may_probe = gate.probe_at <= self.started_at and not self._cannot_test(gate)
        if may_probe and self._try(lambda: self._locks.try_hold(self._probe_lock)):
            taken = self._try(lambda: self._circuit.update(self._take_probe))
            if taken:
                self._has_probed = True
                model = request.model or (hold.scope if hold.scope != "all" else "")
                return Decision("probe", model=model)
            self._locks.release(self._probe_lock)
            overtaken = taken is False
        else:
            overtaken = may_probe or bool(self._try(lambda: self._locks.is_held(self._probe_lock)))
        if overtaken and self._clock.elapsed() - self._asked_at < PROBE_ANSWER_SECONDS:
            return Decision("wait", seconds=PROBE_POLL_SECONDS)
        return None

    def _cannot_test(self, gate: Gate) -> bool:
        return self._request.metered and gate.hold.kind == "limit"

    def _take_probe(self, breaker: Breaker) -> bool:
        return breaker.take_probe(self._request.model, self._request.caller, self._ignored)

    def _wait(self, gate: Gate) -> Decision | None:
        """Return a wait if this firing is the job's one waiter, and None otherwise.

        The waiter keeps its lock while it runs, so firings in the meantime are skipped.
        """
        patient = self._clock.elapsed() - self._asked_at < MAX_WAIT_SECONDS
        if self._request.on_open != "wait" or not patient:
            return None
        if not self._is_waiting:
            if not self._try(lambda: self._locks.try_hold(self._waiter_lock)):
                return None
            self._is_waiting = True
            self._log("wait", reason=gate.hold.reason)
        probe_at = None if self._cannot_test(gate) else gate.probe_at
        seconds = min(gate.changes_at, probe_at or gate.changes_at) - self.started_at
        remaining = ceil(gate.hold.until - self.started_at)
        return Decision("wait", gate.hold.reason, remaining, max(seconds, PROBE_POLL_SECONDS))

    def _another_waits(self) -> bool:
        if self._request.on_open == "skip" or self._is_waiting:
            return False
        return bool(self._try(lambda: self._locks.is_held(self._waiter_lock)))

    def _skip(self, gate: Gate | None) -> Decision:
        request = self._request
        reason = gate.hold.reason if gate else ALREADY_WAITING

        def note(breaker: Breaker) -> None:
            if not request.in_job:
                breaker.note_skip(request.label or f"claude ({request.caller})")
            breaker.check_silence()

        self._log("skip", reason=reason)
        self._locks.release(self._waiter_lock)
        if not gate:
            return Decision("skip", reason)
        self._try(lambda: self._circuit.update(note))
        catch_up = request.on_open == "catch-up" and not self._another_waits()
        return Decision("skip", reason, ceil(gate.hold.until - self.started_at), catch_up=catch_up)

    def _log(self, kind: EventKind, exit_code: int | None = None, reason: str = "") -> None:
        event = Event(int(self._clock.now()), kind, exit_code, reason, self._request.pinned)
        self._try(lambda: self._jobs.record(self._request.label, event))

    def _try(self, step: Callable[[], Result]) -> Result | None:
        try:
            return step()
        except OSError as error:
            self._complain(f"cannot use its records: {error}")
            return None
