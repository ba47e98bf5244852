"""The observer's own record of a night, kept from what truly happens."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from math import inf
from typing import Any, TypeVar

from awayrun.ports.processes import Force
from awayrun.ports.workspace import Candidate
from awayrun.watchdog.disk import LEAST_FREE_BYTES
from awaysim.claude.actions import Spend
from awaysim.claude.run import Run
from awaysim.fakes.machine import Life, Process
from awaysim.memory.observer import Observer
from awaysim.memory.world import CIRCUIT_PATH, World
from awaysim.scenario.model import Event
from awaysim.scenario.shell import Effect
from awaysim.sweep.news import Agent, Author, Listener, Shell, Violation
from awaysim.sweep.queue_watch import QueueWatch

WINDOW_SECONDS = 5 * 3600
# The journal rounds times, and an adopted run's lease is worked out from them.
TIMING_SLACK_SECONDS = 0.01
# A night that has gone this wrong may take minutes to simulate, and shows nothing more.
MAX_EMPTY_WAITS = 1000
MAX_VIOLATIONS = 50
HOOKS = tuple(name for name in vars(Listener) if not name.startswith("_"))
_COST_LINE = re.compile(r"^(\d+)[ \t]+(\d+(?:\.\d+)?)\s*$", re.MULTILINE)
_ROW_TRAILER = re.compile(r"^Away-Row: (.*)$", re.MULTILINE)

Kind = TypeVar("Kind", bound=Listener)


@cache
def _hooks_of(kind: type) -> list[str]:
    return [name for name in HOOKS if getattr(kind, name) is not getattr(Listener, name)]


class Books(Observer):
    awake = 0.0  # Seconds so far.
    watched_since = inf  # Since when a watchdog has been able to act without a break.
    clock_steps = 0.0  # Seconds by which the wall clock was set, either way.
    is_raced = False  # The world changed since the watchdog last waited, maybe after it looked.
    has_had_disk_trouble = False
    spent_usd = 0.0  # With what an earlier watchdog left in costs.tsv.
    unsure_usd = 0.0
    _empty_waits = 0

    def __init__(self, kinds: Sequence[type[Listener]]) -> None:
        self.violations: list[Violation] = []
        self.agents: dict[Process, Agent] = {}  # Running, for the night or for a job.
        self.shells: dict[Process, Shell] = {}
        self.last_agent: dict[str, Agent] = {}  # By row.
        self.spending: list[tuple[float, float]] = []  # The night's: true time and dollars.
        self.touched: set[str] = set()  # Rows that the operator has edited.
        self.actions: set[str] = set()  # Of the outside events so far.
        self.holds: list[dict[str, Any]] = []  # As the breaker's file has them.
        self.deaths: list[float] = []  # When each watchdog ended.
        self._kinds = kinds
        self._tell: dict[str, list[Callable[..., None]]] = {name: [] for name in HOOKS}

    def began(self, world: World) -> None:
        self.world = world
        self.queue = QueueWatch(world.zone)
        self.queue.see(world.disk.read(world.places.queue))
        earlier = _COST_LINE.findall(world.scenario.scratch.get("costs.tsv", ""))
        self.spending += sorted((float(at), float(usd)) for at, usd in earlier)
        self.spent_usd = self.spent_since(0)
        self._listeners = [kind(self) for kind in self._kinds]
        for listener in self._listeners:
            kind: type = type(listener)
            for name in _hooks_of(kind):
                self._tell[name].append(getattr(listener, name))
        world.disk.on_write[world.places.queue] = self._on_queue
        world.disk.on_write[CIRCUIT_PATH] = self._on_breaker
        for path in (world.places.report, world.places.stray_report):
            world.disk.on_write[path] = partial(self._on_report, path)

    def listener(self, kind: type[Kind]) -> Kind:
        return next(each for each in self._listeners if isinstance(each, kind))

    @property
    def has_disk_trouble(self) -> bool:
        disk = self.world.disk
        if disk.faults and any(kind == "refuse_replace" for kind, _ in disk.faults):
            return True
        return disk.free_bytes < LEAST_FREE_BYTES

    def spent_since(self, moment: float) -> float:
        return sum([usd for at, usd in self.spending if at > moment])

    def holds_on(self, model: str, at: float) -> list[dict[str, Any]]:
        """Those that stand against a launch of the night at this wall time."""
        ignored = "overage" if self.world.settings.allow_overage else ""
        return [
            hold
            for hold in self.holds
            if hold["until"] > at
            and hold["kind"] != ignored
            and not hold["caller"].startswith("job ")
            and (hold["scope"] == "all" or hold["scope"] in model or model in hold["met_by"])
        ]

    def passed(self, since: float, until: float, awake: bool) -> None:
        if awake:
            for tell in self._tell["passing"]:
                tell(since, until)
            self.awake += until - since
        if not awake or (self.has_had_disk_trouble and self.has_disk_trouble):
            self._break_watch()

    def waiting(self, seconds: float) -> None:
        self.is_raced = False
        self._empty_waits = self._empty_waits + 1 if seconds < TIMING_SLACK_SECONDS else 0
        if self._empty_waits == MAX_EMPTY_WAITS:
            self.world.give_up("the watchdog waits for no time, over and over; it is spinning")
        elif len(self.violations) > MAX_VIOLATIONS and not self.world.problems:
            self.world.give_up("the night was cut short after too many violations")

    def watchdog_started(self, life: Life) -> None:
        self.watched_since = min(self.watched_since, self.awake)

    def watchdog_ended(self, life: Life, exit_status: int | None) -> None:
        if not self.world.watchdogs:
            self.watched_since = inf
            self.deaths.append(self.awake)

    def happened(self, event: Event) -> None:
        self.actions.add(event.do)
        self.is_raced |= event.at is None and not event.delay
        self.clock_steps += abs(event.by)
        self.has_had_disk_trouble |= self.has_disk_trouble
        if event.by:
            self._break_watch()
        self._announce("happened", event)

    def launched(self, process: Process, run: Run) -> None:
        agent = Agent(process, run, self.awake)
        self._announce("launched", agent)
        self.agents[process] = agent
        if agent.row:
            self.last_agent[agent.row] = agent

    def spent(self, process: Process, run: Run, spend: Spend) -> None:
        agent = self.agents[process]
        if agent.is_nights:
            self.spending.append((self.world.agenda.now, spend.usd))
            self.spent_usd += spend.usd
        agent.is_on_overage |= spend.billed and not run.by_api_key
        self._announce("spent", agent, spend)
        if self.world.disk.free_bytes:
            agent.heard = self.awake
        else:
            agent.is_unheard = True

    def edited(self, process: Process, path: str, text: str | None) -> None:
        self._announce("edited", self.agents[process], path, text)

    def checked(self, process: Process, files: Mapping[str, str], effect: Effect) -> None:
        command = process.command
        self.shells[process] = Shell(str(command.argv), command.cwd, dict(files), effect)

    def signalled(self, process: Process, force: Force) -> None:
        agent, settings = self.agents.get(process), self.world.settings
        if agent and not agent.is_signalled:
            agent.is_signalled = True
            now = self.awake + TIMING_SLACK_SECONDS
            agent.is_timed_out = (
                now >= agent.started + settings.lease_min * 60
                or now >= agent.heard + settings.idle_min * 60
            )

    def exited(self, process: Process) -> None:
        if agent := self.agents.pop(process, None):
            agent.is_unheard |= not self.world.disk.free_bytes
            self.unsure_usd += agent.unsure_usd * agent.is_nights
            self._announce("ended", agent)
        elif (shell := self.shells.pop(process, None)) and process.exit_code == 0:
            self._announce("passed", shell)

    def landed(self, candidate: Candidate) -> None:
        named = _ROW_TRAILER.findall(self.world.repository.history()[-1].message)
        self._announce("landed", named[-1] if named else "", candidate)

    def finished(self) -> None:
        self._announce("finished")

    def _announce(self, hook: str, *news: object) -> None:
        for tell in self._tell[hook]:
            tell(*news)

    def _break_watch(self) -> None:
        self.watched_since = max(self.watched_since, self.awake)

    def _on_queue(self, writer: object) -> None:
        author: Author = (
            "watchdog" if isinstance(writer, Life) else "agent" if writer else "operator"
        )
        for before, after in self.queue.see(self.world.disk.read(self.world.places.queue)):
            if author == "operator":
                self.touched.update(row.id for row in (before, after) if row)
            self._announce("row_changed", before, after, author)

    def _on_breaker(self, writer: object) -> None:
        data = self.world.disk.read(CIRCUIT_PATH)
        self.holds = json.loads(data).get("holds", []) if b'"until"' in data else []

    def _on_report(self, path: str, writer: object) -> None:
        if isinstance(writer, Life):
            self._announce("reported", self.world.disk.read(path).decode())
