"""One of the night's accounts: its engine, its breaker, and its record of spending."""

from functools import lru_cache, partial

from awayrun.account.breaker import Breaker, Call
from awayrun.account.circuit import Circuit, circuit_file
from awayrun.account.spending import Charge, Cost, SpendingRecord, night_name, spending_file
from awayrun.engines.protocol import Engine
from awayrun.errors import OperatorError
from awayrun.night.limits import (
    BREAKER_SETTINGS,
    UNSEEN_COST_FACTOR,
    LaunchGate,
    caller_of,
    costs_of,
    pays_overage,
)
from awayrun.night.runtime import Runtime
from awayrun.outcomes import RunFacts
from awayrun.ports import Ports

# No more than this is read of a dead watchdog's launch. Its result is at the end.
OUTPUT_TAIL_BYTES = 4 << 20


@lru_cache(maxsize=1024)
def _charge(at: float, usd: float, output: str) -> Charge:
    """The time is rounded down, since another night would take a later one for a running launch."""
    return Charge(int(at), round(usd, 6), output)


class Account:
    def __init__(self, runtime: Runtime, ports: Ports, engine: Engine, fresh_at: float) -> None:
        self.engine, self.fresh_at, self._runtime = engine, fresh_at, runtime
        path, inputs = circuit_file(ports.circuit_path, engine.account), runtime.journal.inputs
        files, clock = ports.files, ports.clock
        self.circuit = Circuit(path, files, ports.locks, clock, ports.notifier, BREAKER_SETTINGS)
        self._record = SpendingRecord(spending_file(path), files, ports.locks, clock)
        self.circuit.on_news = partial(inputs.note_breaker, engine.account)
        self._record.on_news = partial(inputs.note_other_nights, engine.account)
        self._record.unwatched = self._unwatched
        self._read_outputs: dict[tuple[str, float], RunFacts] = {}  # By path and time of change.
        self.paths = self.circuit.path, self._record.path
        self._published: object = None

    def gate(self) -> LaunchGate:
        runtime, others = self._runtime, self._record.others(self._night_name)
        breaker, has_dollars = self.circuit.current(), "budget" in self.engine.enforces
        account = self.engine.account
        return LaunchGate(
            runtime.settings, runtime.state, breaker, self.fresh_at, account, others, has_dollars
        )

    def read_quota(self) -> bool:
        """Ask an engine that can tell of its quota before a launch. Return whether it told any."""
        runtime = self._runtime
        try:
            facts = self.engine.readings(runtime.processes.ask)
        except OperatorError:
            return False  # The launch will show what is wrong.
        if not (facts.windows or facts.nears_overage):
            return False

        def tell(breaker: Breaker) -> Breaker:
            call = Call("", caller_of(runtime.settings), breaker.now)
            breaker.note_windows(call, facts.windows)
            if pays_overage(runtime.settings, self.engine.account, facts):
                breaker.stop_paying(call, facts)
            return breaker

        runtime.journal.inputs.note_breaker(self.engine.account, self.circuit.update(tell).state)
        return True

    def reserve(self, usd: float) -> bool:
        """Tell the other nights of a launch's budget before it starts.

        Return False if one of them has taken money since the last `gate`, so that the launch must
        be planned again.
        """
        lease_ends = self._runtime.clock.now() + self._runtime.settings.lease_min * 60
        self._published = None
        return self._write((lease_ends, usd))

    def publish(self) -> None:
        """Bring the record up to date with the journal."""
        state = self._runtime.state
        budgeted = [number for number, launch in state.running.items() if launch.budget_usd]
        news = state.spent_usd, budgeted, bool(state.closing)
        if news != self._published or not self._record.is_intact(self._night_name):
            self._write()
            self._published = news

    def _write(self, *planned: Cost) -> bool:
        runtime, state, account = self._runtime, self._runtime.state, self.engine.account
        costs = [*costs_of(runtime.settings, state, account, runtime.clock.now()), *planned]
        running = [n for n, it in state.running.items() if it.account == account and it.budget_usd]
        running += [state.iteration + 1] * len(planned)
        # Those launches are the last of the costs.
        outputs = [""] * (len(costs) - len(running))
        outputs += [runtime.places.iteration(number, "json") for number in running]
        charges = [
            _charge(at, usd, output)
            for (at, usd), output in zip(costs, outputs, strict=True)
            if usd
        ]
        lock = "" if state.closing else runtime.places.instance_lock
        return self._record.publish(self._night_name, lock, charges)

    def _unwatched(self, charge: Charge) -> Cost:
        """Return what a dead watchdog's launch has cost, or its budget while it may still run."""
        runtime, path = self._runtime, charge.output
        if (at := runtime.files.modified_at(path)) is None:
            return charge[:2]
        if not (facts := self._read_outputs.get((path, at))):
            reader = self.engine.reader()
            reader.feed(runtime.files.read(path, -OUTPUT_TAIL_BYTES) or b"")
            facts = self._read_outputs[path, at] = reader.facts
        if facts.own_cost_usd is not None:
            return at, facts.own_cost_usd
        if facts.session_cost_usd is not None:  # It includes the session's earlier launches.
            return at, min(charge.usd, facts.session_cost_usd)
        # Its own watchdog would have ended it after this much silence.
        if runtime.clock.now() > at + runtime.settings.idle_min * 60:
            return at, min(charge.usd, facts.token_cost_usd * UNSEEN_COST_FACTOR)
        return charge[:2]

    @property
    def _night_name(self) -> str:
        return night_name(self._runtime.settings.scratch, self._runtime.state.started_at)
