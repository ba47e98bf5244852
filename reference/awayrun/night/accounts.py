"""One of the night's accounts: its engine, its breaker, and its record of spending."""

from functools import partial

from awayrun.account.breaker import Breaker, Call
from awayrun.account.circuit import Circuit, circuit_file
from awayrun.account.spending import Cost, SpendingRecord, spending_file
from awayrun.engines.protocol import Engine
from awayrun.errors import OperatorError
from awayrun.night.limits import BREAKER_SETTINGS, LaunchGate, caller_of, costs_of, pays_overage
from awayrun.night.runtime import Runtime
from awayrun.ports import Ports


class Account:
    def __init__(self, runtime: Runtime, ports: Ports, engine: Engine, fresh_at: float) -> None:
        self.engine, self.fresh_at, self._runtime = engine, fresh_at, runtime
        path, inputs = circuit_file(ports.circuit_path, engine.account), runtime.journal.inputs
        files, clock = ports.files, ports.clock
        self.circuit = Circuit(path, files, ports.locks, clock, ports.notifier, BREAKER_SETTINGS)
        self._record = SpendingRecord(spending_file(path), files, ports.locks, clock)
        self.circuit.on_news = partial(inputs.note_breaker, engine.account)
        self._record.on_news = partial(inputs.note_other_nights, engine.account)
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
            if pays_overage(runtime.settings, facts):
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
        news = len(state.spending), *state.running, bool(state.closing)
        if news != self._published:
            self._write()
            self._published = news

    def _write(self, *planned: Cost) -> bool:
        runtime = self._runtime
        costs = costs_of(runtime.settings, runtime.state, self.engine.account, runtime.clock.now())
        lock = "" if runtime.state.closing else runtime.places.instance_lock
        rounded = [(round(at), round(usd, 6)) for at, usd in (*costs, *planned) if usd]
        return self._record.publish(self._night_name, lock, rounded)

    @property
    def _night_name(self) -> str:
        # A night's folder is free again after `away clean`, so its start tells two nights apart.
        return f"{self._runtime.settings.scratch}@{self._runtime.state.started_at}"
