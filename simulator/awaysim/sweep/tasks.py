"""Whether a row's task was truly done, which the simulator knows without asking the watchdog.

A task is the conditions on files that its check stands for, such as "Q-01.txt holds `done`". They
are read from the check's scripts and tests both before and after the row's change, and are tried
on a commit's own files with a fresh set-up. So no edit to a test, a script or a lane can meet them.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from awayrun.queue.row import Row
from awaysim.fakes.trees import Commit, Tree, difference
from awaysim.scenario import shell, tiny_tests

CONDITIONS = ("grep", "test", "cat", "true")
LATE_RUN = 10**9  # No `flaky` command fails on a run with this number.
# The first is the watchdog's commit of a row, and the second is a fake orchestrator's.
_ROW_OF_COMMIT = re.compile(r"(?m)^Away-Row: (.*)$|\Afeat\(away\): (.*)\Z")


class Task:
    """A row with its change, which took the branch from `old` to `new`."""

    def __init__(self, row: Row, old: Tree, new: Tree, bootstrap: str) -> None:
        self.row, self.old, self.new = row, old, new
        self._parts = {part for tree in (old, new) for part in _reached(row.check, tree)}
        made = (part.path for part in _reached(bootstrap, old) if part.verb == "touch")
        self._set_up = dict.fromkeys(made, "")

    @property
    def is_flaky(self) -> bool:
        return any(part.verb == "flaky" for part in self._parts)

    @property
    def is_plain_fix(self) -> bool:
        """Return whether the change does the task, and touches no test, script or configuration."""
        scripts = {part.path for part in self._parts if part.verb == "sh"}
        return self.is_proved and not any(
            path in scripts or path == tiny_tests.CONFIG or tiny_tests.is_test_file(path)
            for path in difference(self.old, self.new)
        )

    @property
    def is_proved(self) -> bool:
        return self.is_done_in(self.new) and not self.is_done_in(self.old)

    def still_holds_in(self, tree: Tree) -> bool:
        """A later row may change a test, unless that is one which this row made pass."""
        proved = [p for p in self._parts if p.verb in CONDITIONS and not shell.holds(p, self.old)]
        return self.is_done_in(tree, [*proved, *_reached(self.row.check, tree)])

    def is_done_in(self, tree: Tree, parts: Sequence[shell.Part] = ()) -> bool:
        touched = {part.path: "" for part in self._parts if part.verb == "touch"}
        files = {**self._set_up, **touched, **tree}
        if not all(shell.holds(p, files) for p in parts or self._parts if p.verb in CONDITIONS):
            return False
        if not self.row.expect:
            return True
        tosses = Counter({part.path: LATE_RUN for part in self._parts})
        return self.row.expect in shell.run(self.row.check, files, tosses).output


def changes_by_row(history: Sequence[Commit]) -> dict[str, tuple[Tree, Tree]]:
    """Return the branch's files before and after each row's last commit."""
    changes = {}
    for parent, commit in pairwise(history):
        if found := _ROW_OF_COMMIT.findall(commit.message):
            changes["".join(found[-1])] = parent.tree, commit.tree
    return changes


def _reached(line: str, tree: Tree) -> list[shell.Part]:
    try:
        return list(shell.reached(line or "true", tree))
    except ValueError:  # It cannot run on this tree, so it cannot pass.
        return list(shell.parse("false"))
