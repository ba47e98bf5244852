"""What truly happens in a night, observed on the fake machine and never read from the journal.

`Truth` keeps that record, and passes each change on to its listeners, which are the invariants and
the score. Nothing in this package imports the watchdog's rules or their constants, so a wrong rule
cannot excuse itself.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import tzinfo
from functools import cache, partial
from itertools import compress, count
from math import inf
from operator import ne
from typing import Any, Literal, NamedTuple, TypeVar

from awayrun.errors import OperatorError
from awayrun.ports import Candidate, Force
from awayrun.queue.reading import ParsedQueue, row_in
from awayrun.queue.row import Row
from awayrun.text.times import format_moment
from awaysim.claude.run import Run, Spend
from awaysim.fakes.machine import Life, Process
from awaysim.memory.observer import Observer
from awaysim.memory.world import CIRCUIT_PATH, MARKER, World
from awaysim.scenario.model import Event
from awaysim.scenario.shell import Effect

RowChange = tuple[Row | None, Row | None]  # The pair is the row before and after.


class QueueWatch:
    """Follows queue.md from write to write, and reads only the lines that changed."""

    def __init__(self, zone: tzinfo) -> None:
        self.rows: dict[str, Row] = {}  # These come from the last queue that could be read.
        self.is_sound = False
        self._zone = zone
        self._reading: ParsedQueue | None = None
        self._lines: list[bytes] = []
        self._id_at: dict[int, str] = {}  # The keys are indexes of lines.

    def see(self, data: bytes) -> list[RowChange]:
        lines = data.splitlines(keepends=True)
        try:
            changes = list(self._changed_rows(lines))
        except (ValueError, KeyError):
            changes = self._read_whole(data)
        else:
            self.rows.update({after.id: after for _, after in changes if after})
        self._lines = lines
        return changes

    def _changed_rows(self, lines: list[bytes]) -> Iterator[RowChange]:
        """Yield the rows that changed in place. Raise ValueError or KeyError if more did."""
        reading = self._reading
        if not (reading and self.is_sound and reading.layout.columns):
            raise ValueError("there is no table to compare with")
        if len(lines) != len(self._lines):
            raise ValueError("lines have come or gone")
        for index in compress(count(), map(ne, self._lines, lines)):
            before = self.rows[self._id_at[index]]
            after = row_in(lines[index].decode(), before.line, reading.layout.columns, self._zone)
            if (after.id, after.after) != (before.id, before.after):
                raise ValueError("other rows may be affected")
            yield before, after

    def _read_whole(self, data: bytes) -> list[RowChange]:
        try:
            self._reading = reading = ParsedQueue(data, "queue.md", self._zone)
            self.is_sound = not reading.problems
        except OperatorError:
            self.is_sound = False
        if not self.is_sound:
            return []
        before, self.rows = self.rows, {row.id: row for row in reading.rows}
        self._id_at = {row.line - 1: row.id for row in reading.rows}
        pairs = [(before.get(name), self.rows.get(name)) for name in {**before, **self.rows}]
        return [(old, new) for old, new in pairs if not (old and new and old[:-1] == new[:-1])]


Author = Literal["watchdog", "agent", "operator"]
ACCOUNTS_FAULT = ("limit", "transient", "auth", "billing")
GOES_TO_CHECK = ("ok", "max_turns", "context")
# docs/sweeps.md says which row and which stretch of time each of these covers.
Exemption = Literal[
    "race",
    "edited row",
    "lost output",
    "disk trouble",
    "crash",
    "unknown window",
    "locked queue",
    "no final check",
    "late review",
    "clock step",
    "chance failure",
]
Applying = Exemption | Literal[False]


class Violation(NamedTuple):
    invariant: str
    detail: str
    at: float  # This is wall time.

    def describe(self, zone: tzinfo) -> str:
        return f"violates “{self.invariant}” at {format_moment(self.at, zone)}: {self.detail}"


class Agent:
    """One process of claude, as it truly went. Times are seconds that the machine was awake."""

    is_signalled = False
    is_timed_out = False  # When it was first signalled, it had overrun its lease or been silent.
    is_unheard = False  # Some of its output was lost, or was not the usual stream.
    is_on_overage = False
    nears_overage = False  # It has been told of a window that is nearly full, and may be billed.
    window_used: float | None = None  # This is its latest reading of the 5-hour window,
    window_rise = 0.0  # and the most that this has risen between two of them.

    def __init__(self, process: Process, run: Run, awake: float) -> None:
        self.process, self.run, self.launch = process, run, run.launch
        self.role, self.account = run.launch.role, run.launch.account
        self.is_nights = process.command.marker != MARKER
        self.row = run.row.id if run.row else run.launch.subject if self.is_nights else ""
        self.started = self.heard = awake
        self.is_unheard = run.plan.step.stdout is not None

    @property
    def has_failed(self) -> bool:
        """Return whether it failed by its own fault, and so counts toward FAIL_MAX."""
        if self.run.ending in ("budget", "killed", "error"):
            return True
        return self.run.ending not in GOES_TO_CHECK and self.is_timed_out

    @property
    def usd_to_come(self) -> float:
        """Return what it will still spend under the caps, unless it is ended first."""
        run = self.run
        if run.ending or self.account:
            return 0
        return max(
            0, min(run.turns_left * run.plan.turn_usd, self.launch.budget_usd - run.spent_usd)
        )

    @property
    def unsure_usd(self) -> float:
        """Return the spend that it never reported, which the watchdog can at best estimate."""
        # An orchestrator may be ended while it waits for the queue's lock, before its result.
        is_cut_off = self.is_unheard or (self.role == "orchestrate" and self.is_signalled)
        is_reported = self.run.ending not in ("", "killed", "hang") and not is_cut_off
        return 0 if is_reported or self.account else self.run.spent_usd


class Shell(NamedTuple):
    line: str
    folder: str
    files: Mapping[str, str]
    effect: Effect


class Listener:
    """Is told of each change in the truth. Override the hooks that you need."""

    def __init__(self, truth: "Truth") -> None:
        self.truth = truth
        self.world = truth.world
        self.settings = truth.world.settings

    def passing(self, since: float, until: float) -> None:
        """True time is about to pass on a machine that is awake."""

    def launched(self, agent: Agent) -> None: ...

    def spent(self, agent: Agent, spend: Spend) -> None: ...

    def edited(self, agent: Agent, path: str, text: str | None) -> None: ...

    def signalled(self, agent: Agent) -> None:
        """An agent gets its first signal."""

    def ended(self, agent: Agent) -> None: ...

    def ran(self, shell: Shell) -> None:
        """A shell command has run to its end."""

    def passed(self, shell: Shell) -> None:
        """A shell command has exited with status 0."""

    def landed(self, row_id: str, candidate: Candidate) -> None:
        """A commit has landed. `row_id` is empty for a revert."""

    def row_changed(self, before: Row | None, after: Row | None, author: Author) -> None: ...

    def reported(self, report: str) -> None: ...

    def happened(self, event: Event) -> None: ...

    def finished(self) -> None: ...


class Invariant(Listener):
    name: str

    def fail(self, detail: str, *exemptions: Applying) -> None:
        """Record a violation, or count the first of these exemptions that applies."""
        if exemption := next(filter(None, exemptions), None):
            self.truth.exemptions[exemption] += 1
        else:
            self.truth.violations.append(Violation(self.name, detail, self.world.wall_time))

    def is_edited(self, *rows: str) -> Applying:
        return not self.truth.touched.isdisjoint(rows) and "edited row"

    def is_raced(self) -> Applying:
        return self.truth.is_raced and "race"


ACCOUNTS = {"claude": "", "codex": "codex"}
WINDOW_SECONDS = 5 * 3600
NEARLY_FULL = 0.95
LEAST_FREE_BYTES = 50 << 20
# A watchdog notices within this time that its disk works again.
RESTART_SECONDS = 20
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


class Truth(Observer):
    awake = 0.0  # The machine has been awake for this many seconds.
    watched_since = inf  # A watchdog has been able to act without a break since then.
    clock_steps = 0.0  # The wall clock was set by this many seconds in all, either way.
    is_raced = False  # The world changed since the watchdog last waited, maybe after it looked.
    has_had_disk_trouble = False
    spent_usd = 0.0  # This includes what an earlier watchdog left in costs.tsv.
    unsure_usd = 0.0
    _empty_waits = 0

    def __init__(self, kinds: Sequence[type[Listener]]) -> None:
        self.violations: list[Violation] = []
        self.exemptions: Counter[str] = Counter()
        self.disk_troubles: list[tuple[float, float]] = []  # Each has a start and an end.
        self.agents: dict[Process, Agent] = {}  # These are running, for the night or for a job.
        self.shells: dict[Process, Shell] = {}
        self.last_agent: dict[str, Agent] = {}  # The keys are row ids.
        # Each is a true time and the night's dollars spent then.
        self.spending: list[tuple[float, float]] = []
        self.touched: set[str] = set()  # The operator has edited these rows.
        # By account, the holds in its breaker's file.
        self.holds: dict[str, list[dict[str, Any]]] = {account: [] for account in ACCOUNTS.values()}
        # By account, the reset of a window that is too full to use without a risk of being billed.
        self.nearly_full: dict[str, float] = {}
        self.responses = 0  # The night's agents have had this many,
        self.turns: Counter[str] = Counter()  # and this many on each row.
        self.deaths: list[float] = []  # A watchdog ended at each of these times.
        # By account and reset, what each week had used before the night's first response in it.
        self._week_starts: dict[tuple[str, float], float] = {}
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
        for account in self.holds:
            path = CIRCUIT_PATH.replace(".json", f"-{account}.json" if account else ".json")
            world.disk.on_write[path] = partial(self._on_breaker, account, path)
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

    def had_disk_trouble(self, since: float, until: float) -> bool:
        spans = self.disk_troubles
        return self.has_disk_trouble or any(a <= until and since <= b for a, b in spans)

    def week_taken(self, account: str, now: float) -> float:
        """Return the share of the running week that anyone has used since the night first did."""
        week = self.world.claude.services[account].meters["seven_day"]
        first = self._week_starts.get((account, week.resets_at)) if now < week.resets_at else None
        return 0 if first is None or not week.size_usd else (week.used_usd - first) / week.size_usd

    def spent_since(self, moment: float) -> float:
        return sum([usd for at, usd in self.spending if at > moment])

    def holds_on(self, account: str, model: str, at: float) -> list[dict[str, Any]]:
        """Return the holds that stand against a launch of the night at this wall time."""
        ignored = "overage" if self.world.settings.allow_overage and not account else ""
        return [
            hold
            for hold in self.holds[account]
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
        if self.has_had_disk_trouble and self.has_disk_trouble:
            self.disk_troubles.append((self.awake - (until - since), self.awake + RESTART_SECONDS))
            self._break_watch()
        elif not awake:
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
        if exit_status is None or not self.world.watchdogs:
            self.deaths.append(self.awake)

    def happened(self, event: Event) -> None:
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
        agent, now = self.agents[process], self.world.agenda.now
        service = self.world.claude.services[agent.account]
        if agent.is_nights:
            self.responses += 1
            self.turns[agent.row] += 1
            if not agent.account:  # Only claude's work is counted in dollars.
                self.spending.append((now, spend.usd))
                self.spent_usd += spend.usd
            if not spend.billed:
                week = service.meters["seven_day"]
                before = week.used_usd - spend.usd
                self._week_starts.setdefault((agent.account, week.resets_at), before)
            if service.account.overage and (agent.account or not self.world.settings.allow_overage):
                self._look_at_window(agent, *service.meters["five_hour"].stated(now))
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
            self._announce("signalled", agent)

    def exited(self, process: Process) -> None:
        if agent := self.agents.pop(process, None):
            agent.is_unheard |= not self.world.disk.free_bytes
            self.unsure_usd += agent.unsure_usd * agent.is_nights
            self._announce("ended", agent)
        elif (
            shell := self.shells.pop(process, None)
        ) and process.exit_code == shell.effect.exit_code:
            self._announce("ran", shell)
            if process.exit_code == 0:
                self._announce("passed", shell)

    def landed(self, candidate: Candidate) -> None:
        named = _ROW_TRAILER.findall(self.world.repository.history()[-1].message)
        self._announce("landed", named[-1] if named else "", candidate)

    def finished(self) -> None:
        self._announce("finished")

    def _look_at_window(self, agent: Agent, used: float, resets_at: float) -> None:
        before = used if agent.window_used is None else agent.window_used
        agent.window_used, agent.window_rise = used, max(agent.window_rise, used - before)
        if used >= NEARLY_FULL or used + 2 * agent.window_rise >= 1 - 1e-9:
            agent.nears_overage, self.nearly_full[agent.account] = True, resets_at

    def _announce(self, hook: str, *arguments: object) -> None:
        for tell in self._tell[hook]:
            tell(*arguments)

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

    def _on_breaker(self, account: str, path: str, writer: object) -> None:
        data = self.world.disk.read(path)
        self.holds[account] = json.loads(data).get("holds", []) if b'"until"' in data else []

    def _on_report(self, path: str, writer: object) -> None:
        if isinstance(writer, Life):
            self._announce("reported", self.world.disk.read(path).decode())
