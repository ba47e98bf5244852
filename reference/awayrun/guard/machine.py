"""The guard's decisions, connected to this machine."""

import os
from collections.abc import Callable

from awayrun.core.claude.invocation import METERED_VARIABLES
from awayrun.guard.environment import PinnedClock, complain, read_clock, read_patience
from awayrun.guard.gatekeeper import Gatekeeper, Request, Verdict
from awayrun.stores.circuit import Circuit
from awayrun.stores.jobs import Jobs
from awayrun.stores.layout import STATE_FILE
from awayrun.system.files import SystemFiles
from awayrun.system.locks import SystemLocks
from awayrun.system.notify.notifier import SystemNotifier

POLL_SECONDS = 1.0  # How soon a waiting job notices `--reset`, or the end of a suspend.


class Machine:
    def __init__(self) -> None:
        self.home = os.path.expanduser("~")
        self.clock = read_clock()
        self.is_pinned = isinstance(self.clock, PinnedClock)
        self.files = files = SystemFiles()
        self.locks = locks = SystemLocks()
        self.notifier = SystemNotifier()
        self.jobs = Jobs(self.home, files, locks, self.clock)
        path = f"{self.home}/{STATE_FILE}"
        self.circuit = Circuit(path, files, locks, self.clock, self.notifier, read_patience())

    def gatekeeper(self, request: Request) -> Gatekeeper:
        metered = any(os.environ.get(name) for name in METERED_VARIABLES)
        request = request._replace(metered=metered, pinned=self.is_pinned)
        return Gatekeeper(request, self.circuit, self.jobs, self.locks, self.clock, complain)

    def decide(
        self, gatekeeper: Gatekeeper, on_wait: Callable[[Verdict], None] | None = None
    ) -> Verdict:
        """Ask until the answer is "go" or "skip". `on_wait` hears of the start of a long wait."""
        self.notifier.retry()
        while (verdict := gatekeeper.ask()).action in ("probe", "wait"):
            if verdict.action == "probe":
                from awayrun.guard.probe import run_probe

                gatekeeper.report_probe(*run_probe(verdict.model, os.environ, self.clock))
                continue
            if verdict.reason and on_wait:
                on_wait(verdict)
                on_wait = None
            self.clock.sleep(min(verdict.seconds, POLL_SECONDS))
        return verdict
