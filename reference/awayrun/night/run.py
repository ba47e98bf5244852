"""Follows one run of claude to its end, and records what it came to."""

from math import inf

from awayrun.account.breaker import PROBE_TIMEOUT_SECONDS, Breaker, Call
from awayrun.engines.answers import MAX_TEXT_CHARS, bounded
from awayrun.engines.claude.permissions import command_seconds
from awayrun.engines.claude.reader import OutputReader
from awayrun.errors import WorkspaceError
from awayrun.night import limits
from awayrun.night.context import Night
from awayrun.night.journal import present
from awayrun.night.limits import ENDING_SECONDS, caller_of, usable_until
from awayrun.night.runtime import Task
from awayrun.night.state import Cause, Launch
from awayrun.night.verdict import MAX_TRANSIENTS_IN_TURN
from awayrun.outcomes import Outcome, RunFacts
from awayrun.ports.processes import Child
from awayrun.text.characters import storable
from awayrun.watchdog.disk import raise_if_disk_is_full
from awayrun.watchdog.supervision import supervise

LINGER_SECONDS = 20
CHUNK_BYTES = 1 << 20
CHUNKS_PER_TURN = 32
STDERR_TAIL_BYTES = 65536
SOON_SECONDS = 0.001
# A long run's cost is dated in parts this far apart, so that the window cap frees it in time.
COST_PART_SECONDS = 240


class Watch:
    """Reads a run's output as it comes, and says when the run must be ended."""

    def __init__(self, night: Night, launch: Launch) -> None:
        self._night = night
        self._launch = launch
        self.stdout = night.places.iteration(launch.iteration, "json")
        self.reader = OutputReader()
        self.cost_by: list[tuple[float, float]] = []  # A time, and the least it had cost by then.
        self._offset = 0
        self._heard_at = night.clock.elapsed()
        self._result_at = inf
        settings = night.settings
        allowed = PROBE_TIMEOUT_SECONDS if launch.role == "probe" else settings.lease_min * 60
        self._lease_ends = min(self._heard_at, launch.elapsed) + allowed
        window = night.circuit.peek().window("five_hour") if settings.fresh_at else None
        self._window_ends_at = window[1] if window else 0

    def read(self) -> bool:
        """True once there is no more for now."""
        for _ in range(CHUNKS_PER_TURN):
            chunk = self._night.files.read(self.stdout, self._offset, CHUNK_BYTES)
            if chunk:
                self._offset += len(chunk)
                self._heard_at = self._night.clock.elapsed()
                self.reader.feed(chunk)
            if not chunk or len(chunk) < CHUNK_BYTES:
                return True
        return False

    def patience(self) -> float:
        caught_up = self.read()
        self._date_cost()
        seconds, cause = self._next_deadline()
        cause = self._launch.cause or self._reason_to_end_now() or (cause if seconds <= 0 else None)
        if not cause:
            return seconds if caught_up else SOON_SECONDS
        if not self._launch.cause:
            self._night.journal.record("interrupted", iteration=self._launch.iteration, cause=cause)
        return 0

    def _date_cost(self) -> None:
        now, seen = round(self._night.clock.now(), 3), self.reader.facts.token_cost_usd
        at, before = self.cost_by[-1] if self.cost_by else (self._launch.started_at, 0)
        if now - at >= COST_PART_SECONDS and round(seen, 6) > before:
            self.cost_by.append((now, round(seen, 6)))

    def _reason_to_end_now(self) -> Cause | None:
        night, facts = self._night, self.reader.facts
        if night.halt:
            return night.halt
        if forbidden_key(night, facts):
            return "api key"
        if pays_overage(night, facts) and not facts.has_result:
            return "overage"
        row = self._launch.row
        return "withdrawn" if row and night.queue.is_lost(night.ledger.rows[row]) else None

    def _next_deadline(self) -> tuple[float, Cause | None]:
        night, facts = self._night, self.reader.facts
        elapsed = night.clock.elapsed()
        self._result_at = min(self._result_at, elapsed) if facts.has_result else inf
        silence = night.settings.idle_min * 60
        if facts.awaits_command:
            silence += command_seconds(night.settings)
        deadlines: list[tuple[float, Cause]] = [
            (self._lease_ends - elapsed, "lease"),
            (self._heard_at + silence - elapsed, "idle"),
            (self._result_at + LINGER_SECONDS - elapsed, "linger"),
        ]
        if night.settings.fresh_at:
            now = night.clock.now()
            ends_at = facts.windows.get("five_hour", (0, self._window_ends_at))[1]
            last = usable_until(night.fresh_at, ends_at, now)
            deadlines.append((last - ENDING_SECONDS - now, "fresh window"))
        return min(deadlines)


def forbidden_key(night: Night, facts: RunFacts) -> str:
    return facts.api_key_source if night.settings.billing == "subscription" else ""


def pays_overage(night: Night, facts: RunFacts) -> bool:
    return facts.using_overage and not night.settings.allow_overage


def follow(night: Night, launch: Launch, child: Child | None, failure: str = "") -> Task[None]:
    """`child` is None if it is gone already, or if it could not be started for `failure`."""
    watch = Watch(night, launch)
    if child:
        yield from supervise(night, child, night.marker(launch.tag), watch.patience, watch.stdout)
    while not watch.read():
        pass
    reader, exit_code = watch.reader, child.exit_code if child else None
    stderr = night.places.iteration(launch.iteration, "err")
    if complaints := night.files.read(stderr, -STDERR_TAIL_BYTES):
        reader.feed_stderr(complaints)
    outcome = reader.finish(exit_code, night.clock.now(), night.clock.zone)
    cause = launch.cause
    if failure:
        # As while the CLI replaces itself: probes find out when it is back.
        outcome = Outcome("transient", failure)
    elif not reader.facts.has_result and (cause or not child or night.halt == "shutdown"):
        cause = cause or ("shutdown" if child else "lost")
        outcome = Outcome("killed", f"ended by the watchdog ({cause})")
    _tell_breaker(night, launch, outcome, reader.facts)
    _record_end(night, launch, outcome, reader.facts, exit_code, cause, watch.cost_by)


def _tell_breaker(night: Night, launch: Launch, outcome: Outcome, facts: RunFacts) -> None:
    record = night.ledger.rows.get(launch.row)
    rows_own_trouble = outcome.kind == "error" or (
        outcome.kind == "transient" and record and record.transients >= MAX_TRANSIENTS_IN_TURN - 1
    )
    if rows_own_trouble and launch.role != "probe":
        outcome = Outcome("killed")
    call = Call(launch.model, caller_of(night.settings), launch.started_at, launch.role == "probe")

    def tell(breaker: Breaker) -> None:
        breaker.record(call, outcome, facts)
        ends_at = facts.overage_ends_at
        # Only a reset during the run shows that the paying is over.
        is_over = ends_at is not None and launch.started_at < ends_at <= breaker.now
        if pays_overage(night, facts) and not is_over:
            breaker.hold_for_overage(ends_at)

    night.circuit.update(tell)


def _record_end(
    night: Night,
    launch: Launch,
    outcome: Outcome,
    facts: RunFacts,
    exit_code: int | None,
    cause: Cause | None,
    cost_by: list[tuple[float, float]],
) -> None:
    work = problem = ""
    if launch.role == "work":
        try:
            work = night.workspace.snapshot(launch.lane)
        except WorkspaceError as error:
            raise_if_disk_is_full(night)
            problem = f"{night.workspace.lane_path(launch.lane)}: {error}"
    is_confined = facts.refused and launch.lane and night.permissions == "sandbox"
    refused = night.confinement(launch.lane).reach.denied(facts.refused) if is_confined else []
    earlier = night.ledger.rows[launch.row].session_cost_usd if launch.resumed else 0
    cost, estimated = limits.cost_of(facts, earlier, night.ledger)
    night.journal.record(
        "ended",
        iteration=launch.iteration,
        kind=outcome.kind,
        seconds=round(max(0, night.clock.now() - launch.started_at), 3),
        **({} if exit_code is None else {"exit_code": exit_code}),
        **present(
            reason=outcome.kind != "ok" and outcome.reason,
            scope=outcome.scope,
            resets_at=outcome.resets_at,
            cause=cause,
            cost_usd=round(cost, 6),
            cost_by=cost_by,
            estimated=estimated,
            token_cost_usd=round(facts.token_cost_usd, 6),
            session_cost_usd=facts.session_cost_usd,
            turns=facts.turns,
            has_session=bool(facts.session_id) or outcome.kind == "limit",
            session_is_gone=facts.session_is_gone,
            api_key_source=forbidden_key(night, facts),
            answer=bounded(facts.answer),
            text=outcome.kind == "ok"
            and not facts.answer
            and storable(facts.text[:MAX_TEXT_CHARS]),
            denials=facts.denials,
            refused=refused,
            windows=facts.windows,
            work=work,
            problem=problem,
        ),
    )
    night.files.append(night.places.costs, f"{launch.started_at:.0f} {cost:.3f}\n".encode())
