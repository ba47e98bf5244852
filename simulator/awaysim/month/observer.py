"""The sweep's observer, for a night that has the account in common with others.

To it, another night's agents are like jobs. Only the rules on what a cap leaves need to know more.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from awayrun.ports import Force
from awayrun.queue.row import Row
from awaysim.claude.run import Run, Spend
from awaysim.fakes.machine import Process
from awaysim.memory.world import CIRCUIT_PATH, World
from awaysim.sweep.check import INVARIANTS
from awaysim.sweep.invariants.ending import QueueDrains
from awaysim.sweep.invariants.limits import SLACK_USD
from awaysim.sweep.possible_work import (
    DEFAULT_CAP_USD,
    LEAST_LAUNCH_USD,
    sliding_cap,
    waking_window,
)
from awaysim.sweep.score import Idleness
from awaysim.sweep.truth import WINDOW_SECONDS, Agent, Listener, Truth

LOOK_SECONDS = 300


class SharedTruth(Truth):
    def __init__(self, kinds: Sequence[type[Listener]], everyone: list["SharedTruth"]) -> None:
        """`everyone` is the machine's observers, from which a night leaves when it is over."""
        super().__init__(kinds)
        self.everyone = everyone
        # The agents of all the nights, each with the time of its end.
        self.accounted: dict[Agent, float] = everyone[0].accounted if everyone else {}

    def began(self, world: World) -> None:
        super().began(world)
        self.read_breaker = world.disk.on_write[CIRCUIT_PATH]
        self.read_breaker(None)
        for agent in self.everyone[0].agents.values() if self.everyone else ():
            self._see_launch(agent.process, agent.run)

    def owner_of(self, agent: Agent) -> "SharedTruth | None":
        """Return the observer of the agent's night, or None if it is a job's."""
        machine = agent.process.machine
        return next((each for each in self.everyone[1:] if each.world.machine is machine), None)

    def cap_at(self, moment: float) -> tuple[float, float]:
        """Return the cap on a launch then, or 0 if none holds, and since when spending counts."""
        if end := waking_window(self, self.world.agenda.now):
            return DEFAULT_CAP_USD, end - WINDOW_SECONDS
        return sliding_cap(self), moment - WINDOW_SECONDS

    def booked_since(self, moment: float) -> float:
        """Return the most that the nights can hold against a cap for runs that ended since then."""
        ended = takewhile(lambda each: each[1] >= moment, reversed(self.accounted.items()))
        return sum(agent.run.spent_usd + agent.unsure_usd for agent, _ in ended)

    def holds_on(self, account: str, model: str, at: float) -> list[dict[str, Any]]:
        callers = "", f"night {self.world.settings.worktree}"
        return [hold for hold in super().holds_on(account, model, at) if hold["caller"] in callers]

    def launched(self, process: Process, run: Run) -> None:
        super().launched(process, run)
        for other in self._others():
            other._see_launch(process, run)

    def spent(self, process: Process, run: Run, spend: Spend) -> None:
        for each in self.everyone:
            Truth.spent(each, process, run, spend)

    def signalled(self, process: Process, force: Force) -> None:
        for each in self.everyone:
            Truth.signalled(each, process, force)

    def exited(self, process: Process) -> None:
        if (agent := self.agents.get(process)) and agent.is_nights and not agent.account:
            self.accounted[agent] = self.world.agenda.now
        for other in self._others() if agent else ():
            # The breaker learns nothing of a run whose watchdog is dead.
            is_watched = any(not life.is_over for life in self.world.watchdogs)
            other.agents[process].is_unheard |= bool(agent and agent.is_nights and not is_watched)
            Truth.exited(other, process)
        super().exited(process)

    def _others(self) -> list["SharedTruth"]:
        return [each for each in self.everyone if each is not self]

    def _see_launch(self, process: Process, run: Run) -> None:
        agent = Agent(process, run, self.awake)
        agent.is_nights, agent.row = False, ""
        self._announce("launched", agent)
        self.agents[process] = agent


class SharedQueueDrains(QueueDrains):
    truth: SharedTruth

    def _is_window_capped(self, until: float) -> bool:
        cap, since = self.truth.cap_at(until)
        is_spent = cap - self.truth.booked_since(since) < LEAST_LAUNCH_USD + SLACK_USD
        # A night that waits for what another may leave gives up at its last look.
        is_last_look = self.world.wall_time + LOOK_SECONDS >= until and len(self.truth.everyone) > 2
        return (cap > 0 and (is_spent or is_last_look)) or super()._is_window_capped(until)


class SharedIdleness(Idleness):
    truth: SharedTruth

    def _cause(self, row: Row, now: float) -> str:
        truth = self.truth
        cap, since = truth.cap_at(now)
        running = (agent for agent in truth.agents.values() if truth.owner_of(agent))
        promised = sum(agent.launch.budget_usd for agent in running if agent.role != "probe")
        left = cap - truth.booked_since(since) - promised
        own_part = cap / len(truth.everyone[1:]) - truth.spent_since(since)
        is_capped = cap and min(left, own_part) < LEAST_LAUNCH_USD
        return "other nights" if is_capped else super()._cause(row, now)


_SHARED: dict[type, type[Listener]] = {QueueDrains: SharedQueueDrains, Idleness: SharedIdleness}
NIGHT_INVARIANTS = tuple(_SHARED.get(kind, kind) for kind in INVARIANTS)
