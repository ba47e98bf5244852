"""Who may work on a row, and what that may cost it."""

from collections import Counter

from awayrun.core.queue.row import Row
from awayrun.ports.workspace import Candidate
from awaysim.memory.jobs import MARKER
from awaysim.sweep.books import Books
from awaysim.sweep.news import ACCOUNTS_FAULT, Agent, Author, Invariant

STATE_CELLS = ("status", "claimed_by", "lease_until", "attempts", "evidence", "line")
OWN_CELLS = [index for index, name in enumerate(Row._fields) if name not in STATE_CELLS]


class OneAgentPerRow(Invariant):
    name = "one agent per row"

    def launched(self, agent: Agent) -> None:
        if not agent.is_nights or agent.role == "probe":
            return
        ours, agents = agent.process.command, self.books.agents
        for process in self.world.machine.running.values():
            theirs = process.command
            if process is agent.process or theirs.marker == MARKER:
                continue
            if theirs.cwd == ours.cwd or (agent.row and theirs.env.get("AWAY_ROW") == agent.row):
                self.fail(f"{agent.launch.tag} started on {agent.row} beside pid {process.pid}")
        if sum(other.is_nights for other in agents.values()) >= self.settings.lanes:
            self.fail(f"{agent.launch.tag} started with every lane busy")
        row = self.books.queue.rows.get(agent.row)
        if agent.role == "work" and agent.row not in self.books.touched:
            if not row or row.status != "claimed":
                self.fail(f"{agent.launch.tag} started on {agent.row} without a claim")
            elif not self.books.touched & set(row.after):
                self._follows_its_predecessors(row)

    def _follows_its_predecessors(self, row: Row) -> None:
        for name in row.after:
            if self.books.queue.rows[name].status != "done":
                self.fail(f"{row.id} started before {name} was done")


class NoRowLostOrLandedTwice(Invariant):
    name = "no row lost or landed twice"

    def __init__(self, books: Books) -> None:
        super().__init__(books)
        self._landed: set[str] = set()

    def row_changed(self, before: Row | None, after: Row | None, author: Author) -> None:
        if not before:
            return
        if author == "operator":
            self._landed.discard(before.id)
        elif not after:
            self.fail(f"{before.id} has left the queue")
        elif any(before[cell] != after[cell] for cell in OWN_CELLS):
            self.fail(f"what {before.id} asks for was changed")
        elif after.status in ("pending", "blocked") and after.id in self._landed:
            self.fail(f"{before.id} has landed, and is now {after.status}")

    def landed(self, row_id: str, candidate: Candidate) -> None:
        if row_id in self._landed:
            self.fail(f"{row_id} has landed a second time")
        if row_id:
            self._landed.add(row_id)


class FairAttempts(Invariant):
    """A row pays only for runs that it could have got right."""

    name = "attempts are refunded"

    def __init__(self, books: Books) -> None:
        super().__init__(books)
        self._payable = Counter({row.id: row.attempts for row in books.queue.rows.values()})

    def launched(self, agent: Agent) -> None:
        row = self.books.queue.rows.get(agent.row)
        if agent.role == "work" and row and row.attempts > self.settings.max_attempts:
            self.fail(f"{row.id} is on attempt {row.attempts}")

    def ended(self, agent: Agent) -> None:
        if agent.role not in ("work", "orchestrate"):
            return
        run, launch = agent.run, agent.launch
        is_blameless = run.ending in (*ACCOUNTS_FAULT, "session_gone") or (
            run.ending in ("", "hang") and not agent.is_timed_out
        )
        # An estimate may be twice the truth.
        has_used_all = run.spent_usd + agent.unsure_usd >= launch.budget_usd or (
            run.turns >= launch.max_turns - 1
        )
        is_disguised = agent.is_unheard or run.plan.step.says
        self._payable[agent.row] += bool(not is_blameless or has_used_all or is_disguised)

    def row_changed(self, before: Row | None, after: Row | None, author: Author) -> None:
        if not after or after.status == "claimed" or after.id in self.books.touched:
            return
        if author == "watchdog" and after.attempts > self._payable[after.id]:
            owed = self._payable[after.id]
            self.fail(f"{after.id} was charged {after.attempts} attempt(s), and owes {owed}")
