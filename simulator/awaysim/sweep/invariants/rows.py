"""Invariants on who may work on a row, what that may cost it, and what becomes of its work."""

from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import product
from math import inf

from awayrun.ports import Candidate
from awayrun.queue.row import Row
from awaysim.fakes.trees import Tree, difference, is_ignored
from awaysim.memory.world import MARKER
from awaysim.scenario import setup
from awaysim.scenario.model import Event
from awaysim.sweep.possible_work import MOST_AUTO_LANES
from awaysim.sweep.truth import ACCOUNTS_FAULT, Agent, Author, Invariant, Shell, Truth

STATE_CELLS = ("status", "claimed_by", "lease_until", "attempts", "evidence", "line")
OWN_CELLS = [index for index, name in enumerate(Row._fields) if name not in STATE_CELLS]


class OneAgentPerRow(Invariant):
    name = "one agent per row"

    def launched(self, agent: Agent) -> None:
        if not agent.is_nights or agent.role == "probe":
            return
        ours, agents = agent.process.command, self.truth.agents
        for process in self.world.machine.running.values():
            theirs = process.command
            if process is agent.process or theirs.marker == MARKER:
                continue
            if theirs.cwd == ours.cwd or (agent.row and theirs.env.get("AWAY_ROW") == agent.row):
                self.fail(f"{agent.launch.tag} started on {agent.row} beside pid {process.pid}")
        if sum(other.is_nights for other in agents.values()) >= (
            self.settings.lanes or MOST_AUTO_LANES
        ):
            self.fail(f"{agent.launch.tag} started with every lane busy")
        row = self.truth.queue.rows.get(agent.row)
        if agent.role != "work":
            return
        if not row or row.status != "claimed":
            said = f"{agent.launch.tag} started on {agent.row} without a claim"
            self.fail(said, self.is_edited(agent.row))
        for name in row.after if row else ():
            if not (earlier := self.truth.queue.rows.get(name)) or earlier.status != "done":
                said = f"{agent.row} started before {name} was done"
                self.fail(said, self.is_edited(agent.row, name))


class NoRowLostOrLandedTwice(Invariant):
    name = "no row lost or landed twice"

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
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

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self._payable = Counter({row.id: row.attempts for row in truth.queue.rows.values()})
        self._unheard: Counter[str] = Counter()  # These runs look like failures.

    def launched(self, agent: Agent) -> None:
        row = self.truth.queue.rows.get(agent.row)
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
            or bool(agent.account and self.truth.turns[agent.row] >= self.settings.max_turns - 1)
        )
        if not is_blameless or has_used_all or run.plan.step.says:
            self._payable[agent.row] += 1
        else:
            self._unheard[agent.row] += agent.is_unheard

    def row_changed(self, before: Row | None, after: Row | None, author: Author) -> None:
        if not after or after.status == "claimed":
            return
        if author == "watchdog" and after.attempts > self._payable[after.id]:
            owed = self._payable[after.id]
            self.fail(
                f"{after.id} was charged {after.attempts} attempt(s), and owes {owed}",
                self.is_edited(after.id),
                after.attempts <= owed + self._unheard[after.id] and "lost output",
            )


class DoneOnlyAfterACheck(Invariant):
    name = "done only after a passing check"

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        # These are the rows as claimed. After an edit by the operator, either version will do.
        self._asked: dict[str, list[Row]] = {}
        self._passes: dict[str, list[Shell]] = {}  # The keys are commands.
        self._set_up: dict[str, str] = {}  # The files that a fresh set-up makes.
        self._agents_word: dict[str, float] = {}  # When an agent marked each row done.
        self._red_trees: list[Tree] = []  # The suite has failed on these.
        self._locked_until = 0.0
        self._was_red_at_first = False
        self._base = self.world.repository.history()[0].tree
        self._run_folder = f"{setup.run_folder(self.world.calendar)}/"

    def ran(self, shell: Shell) -> None:
        if shell.line == self.settings.suite and shell.effect.exit_code:
            self._red_trees.append(shell.files)
            # A pass between these two runs was lost with the watchdog that ran it.
            self._was_red_at_first |= len(self._red_trees) > 1 and not self.truth.last_agent

    def passed(self, shell: Shell) -> None:
        self._passes.setdefault(shell.line, []).append(shell)
        if shell.line == self.settings.bootstrap:
            self._set_up |= dict.fromkeys(shell.effect.touched, "")

    def row_changed(self, before: Row | None, after: Row | None, author: Author) -> None:
        if not after:
            self._agents_word.pop(before.id if before else "", None)
            return
        if author == "operator" or after.status == "claimed":
            self._asked.setdefault(after.id, []).extend(filter(None, (before, after)))
        self._agents_word.pop(after.id, None)
        if after.status != "done" or (before and before.status == "done"):
            return
        if author == "agent":
            self._agents_word[after.id] = self.world.agenda.now
        elif author == "watchdog" and not self._is_proved(after):
            is_checkpoint = after.agent == "project" and "continued in" in after.evidence
            if not is_checkpoint:
                self.fail(f"{after.id} is done, but its check never passed")

    def landed(self, row_id: str, candidate: Candidate) -> None:
        if not row_id:
            return
        tree, suite = self.world.repository.tree(candidate.commit), self.settings.suite or ""
        readings = self._asked.get(row_id, [])
        if not any(self._has_passed(row.check, row.expect, tree) for row in readings):
            self.fail(f"{row_id} has landed, but its check never passed on that tree")
        if suite and not self._has_passed(suite, "", tree) and self._was_green(candidate):
            self.fail(f"{row_id} has landed, but the suite never passed on that tree")
        paths = [path for _, path in candidate.changes]
        if readings and not any(_is_in_scope(paths, row.scope) for row in readings):
            self.fail(f"{row_id} has landed outside its scope")

    def reported(self, report: str) -> None:
        # A watchdog cannot take an agent's word back in a queue that is not its to write.
        world = self.world
        for name, since in sorted(self._agents_word.items()):
            if not self._is_proved(self.truth.queue.rows[name]):
                is_locked = bool(world.repository.refusal()) or since < self._locked_until
                self.fail(f"{name} is left done on its agent's word", is_locked and "locked queue")

    def happened(self, event: Event) -> None:
        if event.do == "hold_queue_lock":
            until = inf if event.lasts is None else self.world.agenda.now + event.lasts
            self._locked_until = max(self._locked_until, until)

    def _is_proved(self, row: Row) -> bool:
        readings = self._asked.get(row.id, [row])
        return any(self._has_passed(each.check, each.expect) for each in readings)

    def _has_passed(self, line: str, expect: str, tree: Tree | None = None) -> bool:
        return not line or any(
            expect in shell.effect.output and (tree is None or self._is_same(shell.files, tree))
            for shell in reversed(self._passes.get(line, ()))
        )

    def _was_green(self, candidate: Candidate) -> bool:
        """Return whether the suite passed at the start, and has not failed without this row."""
        base = self.world.repository.tree(candidate.base)
        is_red = self._was_red_at_first or any(self._is_same(red, base) for red in self._red_trees)
        return not is_red and self._has_passed(self.settings.suite or "", "", self._base)

    def _is_same(self, checked: Tree, tree: Tree) -> bool:
        differing = difference(checked, {**self._set_up, **tree})
        return all(path.startswith(self._run_folder) for path in differing)  # No lane holds it.


def _is_in_scope(paths: Iterable[str], scope: Iterable[str]) -> bool:
    globs = [f"{glob.removeprefix('./').replace('**/', '').strip('/.')}*" for glob in scope]
    return not globs or all(any(fnmatchcase(path, glob) for glob in globs) for path in paths)


class NoWorkLost(Invariant):
    """What an agent wrote is there for the row's next agent, and in the end lands or is kept."""

    name = "no work lost"
    _is_over = False

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self._unlanded: dict[str, dict[str, str]] = {}  # The keys are row ids, and then paths.
        self._began_with: dict[str, Tree] = {}  # Writing what the branch has already is no work.
        self._run_folder = setup.run_folder(self.world.calendar)
        self._set_up: set[str] = set()  # An edit to a file that the set-up made is not work.

    def passed(self, shell: Shell) -> None:
        if shell.line == self.settings.bootstrap:
            self._set_up.update(shell.effect.touched)

    def happened(self, event: Event) -> None:
        if self.world.scenario.self_claiming:  # The operator may write over its agent's files.
            for work, path in product(self._unlanded.values(), event.files):
                work.pop(path, None)

    def edited(self, agent: Agent, path: str, text: str | None) -> None:
        if agent.role not in ("work", "orchestrate") or path.startswith(self._run_folder):
            return
        work = self._unlanded.setdefault(agent.row, {})
        rules = self.world.scenario.files.get(".gitignore", "")
        if text is None or is_ignored(path, rules) or path in self._set_up:
            work.pop(path, None)
        elif path in work or self._began_with.get(agent.row, {}).get(path) != text:
            work[path] = text

    def launched(self, agent: Agent) -> None:
        if agent.role == "work":
            self._began_with[agent.row] = self.world.repository.tree(self.world.repository.tip())
        if agent.role == "work" and self._unlanded.get(agent.row):
            files = self.world.repository.files_at(agent.process.command.cwd)
            self._find(agent.row, [files], f"in the lane of {agent.launch.tag}")

    def landed(self, row_id: str, candidate: Candidate) -> None:
        self._find(row_id, [self.world.repository.tree(candidate.commit)], "in what landed")
        self._unlanded.pop(row_id, None)

    def row_changed(self, before: Row | None, after: Row | None, author: Author) -> None:
        if author == "watchdog" and after and after.status == "done":
            self._find_anywhere(after.id)
            self._unlanded.pop(after.id, None)

    def finished(self) -> None:
        self._is_over = True
        if not self.world.problems:
            for row_id in self._unlanded:
                self._find_anywhere(row_id)

    def _find_anywhere(self, row_id: str) -> None:
        if self._unlanded.get(row_id):
            repository = self.world.repository
            trees = [commit.tree for commit in reversed(repository.history())]
            trees += [*map(repository.tree, repository.kept), repository.worktree_files()]
            self._find(row_id, trees, "on the branch or in a kept ref")

    def _find(self, row_id: str, trees: list[Tree], where: str) -> None:
        for path, text in self._unlanded.get(row_id, {}).items():
            # Conflict markers may stand around it.
            if not any(path in tree and text in tree[path] for tree in trees):
                said = f"what the agent of {row_id} wrote in {path} is not {where}"
                self.fail(said, self._is_over and self.truth.has_disk_trouble and "disk trouble")
