"""What may land, and what becomes of the rest."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from awayrun.core.queue.row import Row
from awayrun.ports.workspace import Candidate
from awaysim.fakes.trees import Tree, difference, is_ignored
from awaysim.scenario import setup
from awaysim.sweep.books import Books
from awaysim.sweep.news import Agent, Author, Invariant, Shell


class DoneOnlyAfterACheck(Invariant):
    name = "done only after a passing check"

    def __init__(self, books: Books) -> None:
        super().__init__(books)
        # The row as it stood at its claim. After an edit by the operator, either reading will do.
        self._asked: dict[str, list[Row]] = {}
        self._passes: dict[str, list[Shell]] = {}  # By command.
        self._bootstrapped: set[str] = set()
        self._agents_word: set[str] = set()
        self._base = self.world.repository.history()[0].tree
        self._run_folder = f"{setup.run_folder(self.world.calendar)}/"

    def passed(self, shell: Shell) -> None:
        self._passes.setdefault(shell.line, []).append(shell)
        if shell.line == self.settings.bootstrap:
            self._bootstrapped.update(shell.effect.touched)

    def row_changed(self, before: Row | None, after: Row | None, author: Author) -> None:
        if not after:
            self._agents_word -= {before.id} if before else set()
            return
        if author == "operator" or after.status == "claimed":
            self._asked.setdefault(after.id, []).extend(filter(None, (before, after)))
        self._agents_word.discard(after.id)
        if after.status != "done" or (before and before.status == "done"):
            return
        if author == "agent":
            self._agents_word.add(after.id)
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
        if suite and not self._has_passed(suite, "", tree) and self._was_green(suite):
            self.fail(f"{row_id} has landed, but the suite never passed on that tree")
        paths = [path for _, path in candidate.changes]
        if readings and not any(_is_in_scope(paths, row.scope) for row in readings):
            self.fail(f"{row_id} has landed outside its scope")

    def reported(self, report: str) -> None:
        # A watchdog cannot take an agent's word back in a queue that is not its to write.
        if self.world.repository.refusal() or self.books.actions & {"hold_queue_lock"}:
            return
        for name in sorted(self._agents_word):
            if not self._is_proved(self.books.queue.rows[name]):
                self.fail(f"{name} is left done on its agent's word")

    def _is_proved(self, row: Row) -> bool:
        readings = self._asked.get(row.id, [row])
        return any(self._has_passed(each.check, each.expect) for each in readings)

    def _has_passed(self, line: str, expect: str, tree: Tree | None = None) -> bool:
        return not line or any(
            expect in shell.effect.output and (tree is None or self._is_same(shell.files, tree))
            for shell in reversed(self._passes.get(line, ()))
        )

    def _was_green(self, suite: str) -> bool:
        return self._has_passed(suite, "", self._base)

    def _is_same(self, checked: Tree, tree: Tree) -> bool:
        differing = difference(checked, tree).keys() - self._bootstrapped
        return all(path.startswith(self._run_folder) for path in differing)  # No lane holds it.


def _is_in_scope(paths: Iterable[str], scope: Iterable[str]) -> bool:
    globs = [f"{glob.removeprefix('./').replace('**/', '').strip('/.')}*" for glob in scope]
    return not globs or all(any(fnmatchcase(path, glob) for glob in globs) for path in paths)


class NoWorkLost(Invariant):
    """What an agent wrote is there for the row's next agent, and in the end lands or is kept."""

    name = "no work lost"

    def __init__(self, books: Books) -> None:
        super().__init__(books)
        self._unlanded: dict[str, dict[str, str]] = {}  # By row, then by path.
        self._run_folder = setup.run_folder(self.world.calendar)

    def edited(self, agent: Agent, path: str, text: str | None) -> None:
        if agent.role not in ("work", "orchestrate") or path.startswith(self._run_folder):
            return
        work = self._unlanded.setdefault(agent.row, {})
        rules = self.world.scenario.files.get(".gitignore", "")
        if text is None or is_ignored(path, rules):
            work.pop(path, None)
        else:
            work[path] = text

    def launched(self, agent: Agent) -> None:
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
        if not self.books.has_disk_trouble and not self.world.problems:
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
                self.fail(f"what the agent of {row_id} wrote in {path} is not {where}")
