"""One machine and one account, on which several nights and the scheduled jobs run at once.

Each night is a `World` with its own processes, repository and observer. The jobs run in a world
that has no watchdog, whose observer holds the invariants that span nights.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from awayrun.night.loop import run_night
from awaysim.fakes.machine import Disk, Shared
from awaysim.memory.jobs import Crontab
from awaysim.memory.turns import TurnTakingAgenda
from awaysim.memory.world import CIRCUIT_PATH, World
from awaysim.month.account_invariants import ACCOUNT_INVARIANTS
from awaysim.month.observer import NIGHT_INVARIANTS, SharedTruth
from awaysim.scenario.model import Event, Scenario
from awaysim.scenario.setup import HOME, Calendar
from awaysim.sweep.truth import Listener, Violation


class Computer:
    def __init__(self, scenario: Scenario) -> None:
        """The scenario gives the start, the zone, the accounts and the jobs."""
        self.agenda = TurnTakingAgenda(Calendar.of(scenario).start, self._passed)
        self.disk = Disk(self.agenda)
        self._shared = Shared(self.agenda, self.disk, {})
        self._violations: list[Violation] = []
        # The observer of the jobs is first, and those of the nights that are not over follow.
        self._observers: list[SharedTruth] = []
        self.desk = self._world(scenario, "desk", ACCOUNT_INVARIANTS)
        self.service = self.desk.world.claude.service
        self.disk.on_write[CIRCUIT_PATH] = self._on_breaker
        for job in scenario.jobs:
            Crontab(self.desk.world, job)

    @property
    def nights(self) -> list[World]:
        return [truth.world for truth in self._observers[1:]]

    def arm(self, name: str, night: Scenario, then: Callable[[], None] = lambda: None) -> World:
        """Start a night now, whatever its own start and account are. `then` follows its end."""
        desk = self.desk.world
        start = datetime.fromtimestamp(self.agenda.now, desk.zone).isoformat()
        night = replace(night, start=start, zone=desk.scenario.zone, account=desk.scenario.account)
        truth = self._world(night, name, NIGHT_INVARIANTS)
        self.disk.on_write[CIRCUIT_PATH] = self._on_breaker

        def run() -> None:
            truth.world.run()
            truth.finished()
            self._observers.remove(truth)
            self._violations += [v._replace(detail=f"{name}: {v.detail}") for v in truth.violations]
            then()

        self.agenda.start(run)
        return truth.world

    def sleep(self, seconds: float, reboots: bool = False) -> None:
        """Suspend the machine, or turn it off, for that long."""
        event = Event(do="reboot" if reboots else "suspend", at=0.0, lasts=seconds)
        for truth in self._observers if reboots else ():
            truth.world.firings.rebooted()
            truth.world.end_watchdogs(kill=True)
        for truth in self._observers if reboots else ():
            truth.world.kill_processes()
        self.agenda.suspend(seconds)
        for truth in self._observers:
            truth.happened(event)

    def run(self, until: float = 0) -> list[Violation]:
        """Run until then, and until no night runs. Return each invariant's first violation."""
        self.agenda.run(until)
        self.desk.finished()
        first: dict[str, Violation] = {}
        for each in sorted([*self._violations, *self.desk.violations], key=lambda each: each.at):
            first.setdefault(each.invariant, each)
        return list(first.values())

    def _world(self, scenario: Scenario, name: str, kinds: Sequence[type[Listener]]) -> SharedTruth:
        truth = SharedTruth(kinds, self._observers)
        world = World(scenario, run_night, truth, self._shared, f"{HOME}/{name}")
        if self._observers:
            claude = self._observers[0].world.claude
            world.claude.service, world.claude.services = claude.service, claude.services
        truth.began(world)
        self._observers.append(truth)
        return truth

    def _passed(self, since: float, until: float, awake: bool) -> None:
        for truth in self._observers:
            truth.passed(since, until, awake)

    def _on_breaker(self, writer: object) -> None:
        for truth in self._observers:
            truth.read_breaker(writer)
