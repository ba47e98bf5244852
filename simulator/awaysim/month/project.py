"""A repository with a nightly. The deployed code decides, and this carries it out in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from awayrun.night.journal import read_state
from awayrun.nightly.decision import (
    FIRING_MINUTES,
    Decision,
    Facts,
    Memory,
    PastNight,
    decide,
    due,
    refusal,
    remember,
)
from awayrun.nightly.schedule import Schedule, Slot
from awayrun.queue.row import Row, is_open, kept_work, read_row, with_kept_work
from awaysim.fakes.machine import Life
from awaysim.fakes.ports import MemoryFiles
from awaysim.fakes.trees import Edits, Tree, difference, merged
from awaysim.memory.world import World
from awaysim.month.computer import Computer
from awaysim.month.ledger import Ledger
from awaysim.scenario.model import QueueRow, Scenario, Step
from awaysim.scenario.queue_text import filled_cells
from awaysim.scenario.setup import run_folder

BASE = "main"


@dataclass
class Night:
    world: World
    builds_on: Sequence[str]
    ended: PastNight | None = None  # This is how it stood when it ended.
    work: Edits = field(default_factory=dict)  # This is what it has done that is not merged.
    moved: set[str] = field(default_factory=set)


class Project:
    def __init__(
        self, computer: Computer, name: str, schedule: Schedule, settings: Mapping[str, str]
    ) -> None:
        self.name, self.schedule, self._settings = name, schedule, settings
        self._computer, self._agenda = computer, computer.agenda
        self._zone = computer.desk.world.zone
        self.ledger = Ledger(computer.desk, name)
        self.base: Tree = {"README.md": "A project\n"}
        self.nights: dict[str, Night] = {}  # These have not been cleaned. The oldest is first.
        self._queue: dict[str, QueueRow] = {}  # This is what `away add` has collected.
        self._asked: dict[str, QueueRow] = {}
        self._steps: dict[str, tuple[Step, ...]] = {}
        self._memory = Memory(schedule.latest(self._agenda.now, self._zone).start)
        self._agenda.at(self._agenda.now, self._fire)

    def add(self, row: QueueRow, steps: tuple[Step, ...]) -> None:
        self._queue[row.id] = self._asked[row.id] = row
        self._steps[row.id] = steps
        self.ledger.added(row.id)

    def merge(self) -> None:
        """Merge every night that is over, as the operator does in the morning."""
        for name, night in self.nights.items():
            tree, conflicts = merged(night.world.scenario.files, self.base, night.work)
            if conflicts:
                self.ledger.conflicted(name, conflicts)
                return
            if night.ended:
                self.base, night.work = tree, {}
                self.ledger.merged(name)

    def audit(self) -> None:
        """Show the ledger where every row is."""
        places = [*self._queue]
        trees = [self.base]
        for night in self.nights.values():
            rows = night.ended.rows if night.ended else _rows_of(night.world)
            places += [r.id for r in rows if r.status != "done" and r.id not in night.moved]
            trees.append(night.world.repository.worktree_files())
        self.ledger.audit(places, trees)

    def _fire(self) -> None:
        now, every = self._agenda.now, FIRING_MINUTES * 60
        self._agenda.at((now // every + 1) * every, self._fire)
        if not (slot := due(self.schedule, self._memory, now, self._zone)):
            return
        decision = decide(slot, now, self._memory, self._facts())
        if decision.action == "close":
            # Closing takes simulated time, so it is the next firing that decides again.
            for name in decision.close:
                self.nights[name].world.start_watchdog()
            return
        if decision.action == "arm":
            decision = self._arm(slot, decision)
        self._memory = remember(self._memory, slot, decision)
        for name in decision.clean:
            del self.nights[name]
        self.audit()
        self.ledger.decided(slot, decision.action, self.nights)

    def _facts(self) -> Facts:
        nights = []
        for name, night in self.nights.items():
            if night.ended:
                nights.append(
                    night.ended._replace(has_unmerged=bool(night.work), moved=night.moved)
                )
            else:
                world = night.world
                is_abandoned = world.wall_time >= world.settings.stop_at and not world.watchdogs
                nights.append(PastNight(name, BASE, phase="abandoned" if is_abandoned else "live"))
        cells = (filled_cells(row, "") for row in self._queue.values())
        return Facts(BASE, [read_row(each, 0, self._zone) for each in cells], nights)

    def _arm(self, slot: Slot, decision: Decision) -> Decision:
        files = self.base
        for name in decision.builds_on:
            earlier = self.nights[name]
            files, conflicts = merged(earlier.world.scenario.files, files, earlier.work)
            if conflicts:
                self.ledger.conflicted(name, conflicts)
                return refusal(self._memory, f"night {name} conflicts with {BASE}")
        old = [
            (self.nights[name], row)
            for name, ids in decision.carry.items()
            for row in _rows_of(self.nights[name].world)
            if row.id in ids
        ]
        rows = [self._carried(row) for _, row in old]
        rows += [self._queue.pop(row.id) for row in decision.rows]
        ids = {row.id for row in rows}
        scenario = Scenario(
            why=f"The night of {slot.date} in {self.name}.",
            settings={**self._settings, "STOP_AT": f"@{slot.end:.0f}"},
            queue=tuple(replace(r, after=tuple(a for a in r.after if a in ids)) for r in rows),
            files=files,
            claude={row.id: self._steps[row.id] for row in rows},
        )
        name = slot.date + "+" * self.ledger.nights_in(slot)
        world = self._computer.arm(f"{self.name}/{name}", scenario, partial(self._ended, name))
        self.nights[name] = Night(world, decision.builds_on)
        for night, row in old:
            night.moved.add(row.id)
            if ref := kept_work(row):
                world.repository.take_kept(night.world.repository, ref)
        self.ledger.armed(slot, name, world)
        return decision

    def _carried(self, row: Row) -> QueueRow:
        status = "blocked" if row.status == "blocked" else ""
        evidence = row.evidence if status else with_kept_work("carried over", kept_work(row))
        asked = self._asked[row.id]
        return replace(asked, status=status, attempts=str(row.attempts), evidence=evidence)

    def _ended(self, name: str) -> None:
        night = self.nights[name]
        world = night.world
        state = read_state(MemoryFiles(Life(world.machine, False)), world.places.journal)
        is_early = world.wall_time < world.settings.last_launch_at and not state.ran_dry
        night.ended = PastNight(
            name,
            BASE,
            _rows_of(world),
            builds_on=night.builds_on,
            is_nightly=True,
            stopped_at=world.wall_time * is_early,
        )
        changes = difference(world.scenario.files, world.repository.tree(world.repository.tip()))
        records = run_folder(world.calendar)
        night.work = {path: text for path, text in changes.items() if not path.startswith(records)}
        self.ledger.ended(name, world)


def _rows_of(world: World) -> list[Row]:
    """Return a night's rows. One that has no attempt left is given as blocked."""
    queue, most = world.queue.parse(), world.settings.max_attempts
    return [
        row if row.status == "done" or is_open(row, most) else row._replace(status="blocked")
        for row in (queue.rows if queue else ())
    ]
