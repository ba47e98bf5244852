"""The invariants on one repository's rows and nights, over many nights.

It keeps its own record of what was added, launched, landed and merged.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from awayrun.nightly.schedule import Slot
from awaysim.fakes.trees import Tree
from awaysim.memory.world import World
from awaysim.sweep.tasks import changes_by_row
from awaysim.sweep.truth import Truth, Violation

NONE_LOST = "no row is lost between nights"
NONE_TWICE = "no row is landed or paid for again in a later night"
NO_EMPTY_NIGHT = "no night for an empty queue"
ONE_NIGHT = "one night a slot while rows wait"
NO_CONFLICT = "unmerged nights do not conflict"
CLEANED = "merged nights are cleaned"


class Ledger:
    def __init__(self, truth: Truth, project: str) -> None:
        self._truth, self._project = truth, project
        self.rows: list[str] = []
        self.landed: set[str] = set()
        self.parked: set[str] = set()
        self.nights: dict[str, World] = {}
        self._slots: Counter[float] = Counter()
        self._attempts: dict[str, int] = {}
        self._awaited: dict[str, Sequence[str]] = {}
        self._over: set[str] = set()
        self._merged: set[str] = set()

    def nights_in(self, slot: Slot) -> int:
        return self._slots[slot.start]

    def added(self, row_id: str) -> None:
        self.rows.append(row_id)

    def armed(self, slot: Slot, name: str, world: World) -> None:
        self.nights[name] = world
        self._slots[slot.start] += 1
        if self.nights_in(slot) > 1:
            self._fail(ONE_NIGHT, f"{slot.date} has a second night")
        if not self._waiting():
            self._fail(NO_EMPTY_NIGHT, f"night {name} has no row to work")
        for row in world.scenario.queue:
            if int(row.attempts or 0) < self._attempts.get(row.id, 0):
                self._fail(NONE_TWICE, f"{row.id} has its attempts back in night {name}")

    def ended(self, name: str, world: World) -> None:
        self._over.add(name)
        landed = changes_by_row(world.repository.history()).keys()
        paid = {run.launch.subject for _, _, run, _ in world.launches if run.spent_usd}
        for row_id in sorted((paid | landed) & (self.landed | self.parked)):
            self._fail(NONE_TWICE, f"{row_id} was settled, and night {name} worked it again")
        self.landed |= landed
        for row in queue.rows if (queue := world.queue.parse()) else ():
            self._attempts[row.id], self._awaited[row.id] = row.attempts, row.after
            is_spent = row.status != "done" and row.attempts >= world.settings.max_attempts
            if row.status == "blocked" or is_spent:
                self.parked.add(row.id)

    def merged(self, name: str) -> None:
        self._merged.add(name)

    def conflicted(self, name: str, paths: Sequence[str]) -> None:
        self._fail(NO_CONFLICT, f"night {name} conflicts in {', '.join(paths)}")

    def decided(self, slot: Slot, action: str, kept: Collection[str]) -> None:
        """A firing has decided about its slot, and left these nights uncleaned."""
        if self.nights.keys() - self._over - {slot.date}:
            return  # The last night is not over.
        is_in_time = self._truth.world.wall_time < slot.last_start
        if is_in_time and not self.nights_in(slot) and (rows := self._waiting()):
            self._fail(ONE_NIGHT, f"{slot.date} has no night ({action}), though {rows[0]} waits")
        # The last night holds the rows that are left until another takes them.
        holds_rows = not self.nights_in(slot) and self._attempts.keys() - self.landed
        spared = [*self.nights][-1:] if holds_rows else []
        for name in sorted(self._merged.intersection(kept).difference(spared)):
            self._fail(CLEANED, f"night {name} is merged, and still there")

    def audit(self, places: Sequence[str], trees: Sequence[Tree]) -> None:
        """`places` has a row's id for each queue that it waits in. `trees` are the branches."""
        found = Counter(places)
        for row_id in self.rows:
            is_done = any(f"{row_id}.txt" in tree for tree in trees)
            if not (is_done or found[row_id]):
                self._fail(NONE_LOST, f"{row_id} is in no queue, and its work is on no branch")
            elif found[row_id] > 1:
                self._fail(NONE_TWICE, f"{row_id} waits in {found[row_id]} queues")

    def _waiting(self) -> list[str]:
        """Return the rows that have not landed, and that need nothing from the operator."""
        held = set(self.parked)
        for row_id in self.rows:  # A row comes only after earlier ones.
            if held.intersection(self._awaited.get(row_id, ())):
                held.add(row_id)
        return [row_id for row_id in self.rows if row_id not in self.landed and row_id not in held]

    def _fail(self, invariant: str, detail: str) -> None:
        at = self._truth.world.wall_time
        self._truth.violations.append(Violation(invariant, f"{self._project}: {detail}", at))
