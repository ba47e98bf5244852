from datetime import UTC

import pytest

from awayrun.account.circuit import Circuit
from awayrun.guard.gatekeeper import Gatekeeper, Request
from awayrun.guard.jobs import Jobs
from awayrun.outcomes import Outcome, RunFacts
from awaysim.fakes.machine import Life, Machine, MachineHooks
from awaysim.fakes.ports import MemoryClock, MemoryFiles, MemoryLocks, MemoryNotifier
from support.guarding import NOON
from support.records import HOUR


class World:
    def __init__(self):
        self.machine = Machine(NOON, UTC, lambda _: None, MachineHooks())
        self.complaints = []
        life = Life(self.machine)
        self.clock, self.files = MemoryClock(life), MemoryFiles(life)
        self.jobs = Jobs("/home", self.files, MemoryLocks(life), self.clock)

    def guard(self, request=None, **fields):
        life = Life(self.machine)
        locks = MemoryLocks(life)
        circuit = Circuit("/home/state", self.files, locks, self.clock, MemoryNotifier(life))
        request = (request or Request("cron"))._replace(**fields)
        return Gatekeeper(request, circuit, self.jobs, locks, self.clock, self.complaints.append)

    def meet(self, outcome, times=1, **fields):
        for _ in range(times):
            self.guard(**fields).report_call(outcome, RunFacts(), int(outcome.kind != "ok"))

    def limit(self, hours, scope="all", **fields):
        self.meet(Outcome("limit", "spent", scope, NOON + hours * HOUR), **fields)

    def titles(self):
        return [title for _, title, _ in self.machine.notices]


@pytest.fixture
def world():
    return World()
