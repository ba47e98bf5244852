"""Reads the operator's file for a night. A plan's rows learn their source, and what has landed."""

import os
import re
from datetime import tzinfo
from functools import cached_property
from typing import TYPE_CHECKING

from awayrun.arming.row_paths import check_problem
from awayrun.git.command import Git, decode
from awayrun.queue.reading import ParsedQueue
from awayrun.queue.sources import LANDED, UNDONE, plan_source
from awayrun.queue.table import Queue, unused_parts
from awayrun.text.characters import escape_unprintable
from awayrun.text.shell import quote

if TYPE_CHECKING:
    from awayrun.queue.plans.model import Plan

SHORT_COMMIT_CHARS = 7
MAX_COPIED_OVERVIEW_CHARS = 1500
HISTORY_LINE = re.compile(
    rf"^\s*(?:({LANDED}|{UNDONE}): (.+?)\s*$|This reverts commit ([0-9a-f]{{40,64}}))", re.M
)


class PlanFile:
    """Is the operator's file, as the branch `base` of the working tree `top` knows it.

    `is_default` says that it is the `queue.md` that no option named.
    """

    def __init__(self, path: str, top: str, base: str, is_default: bool) -> None:
        self._path, self._git, self._base, self._is_default = path, Git(top), base, is_default
        real = os.path.realpath(path).replace(os.sep, "/")
        is_inside = real.startswith(f"{top}/")
        name = real.removeprefix(f"{top}/") if is_inside else f"../{os.path.basename(real)}"
        self._name = escape_unprintable(name)
        self._history = (base, "--", f":(literal){self._name}")
        self.notes: list[str] = []  # These are for the operator who arms it.
        self.may_move = is_default  # Whether the night holds all that the file says.

    def queue(self, data: bytes, zone: tzinfo, title: str) -> tuple[Queue, dict[str, int]]:
        """Return the night's queue, which is always a table, and each row's line in the file."""
        reading = ParsedQueue(data, self._path, zone, self._prepare)
        queue = Queue(reading, self._path, zone)
        self.notes += unused_parts(reading)
        lines = {row.id: row.line for row in queue.rows}
        queue.make_table(title)
        return queue, lines

    def recall_history(self, plan: "Plan") -> None:
        """Give each task its source, and mark those as done that the base's commits name."""
        if self._is_default and plan.is_checklist and not self._is_tracked:
            return  # It moves into the night, and the next one of its name is another list.
        landed = self._landed()
        ticking = set()
        if landed and self._is_tracked:
            ticking = set(self._ask("log", "--format=%H", "--full-history", *self._history).split())
        for task, key in plan.task_keys().items():
            task.cells["source"] = source = plan_source(self._name, key)
            commit = landed.get(source, "")
            # A box that the night ticked and the operator cleared asks for the work again.
            # So does a box with a `check:` clause, which may be a chore for every night.
            is_asked_again = task.edits and (commit in ticking or task.has_check_clause)
            if commit and task.is_open and not is_asked_again:
                task.status, task.evidence = "done", f"landed in {commit[:SHORT_COMMIT_CHARS]}"

    def _prepare(self, plan: "Plan") -> None:
        from awayrun.queue.plans.rows import overview_of

        self.recall_history(plan)
        self.may_move &= plan.is_checklist
        tasks = [task for task in plan.tasks if not task.left_out]
        if count := len(plan.left_out()):
            command = f"away queue {quote(self._path)}"
            self.notes.append(f"{count} part(s) of the plan are left out; `{command}` says why")
        for task in tasks:
            task.cells["check"] = self._in_lane(task.cells.get("check", ""))
        plan.validation = self._in_lane(plan.validation)
        is_edited = self._is_tracked and self._git.attempt("diff", "--quiet", *self._history).code
        if is_edited:
            self.notes.append(
                f"{self._name} differs from its copy on {self._base}, which is the one that the"
                " night ticks; commit your edits before you merge"
            )
        if (is_edited or not self._is_tracked) and (plan.overview or not plan.is_checklist):
            # No lane has this version of the plan, so each row carries what its agent needs.
            overview = overview_of(plan, MAX_COPIED_OVERVIEW_CHARS)
            for number, task in enumerate(tasks, 1):
                place = f"This is task {number} of {len(tasks)}."
                task.body = "\n\n".join(filter(None, (task.body, place, overview)))

    def _in_lane(self, check: str) -> str:
        """Return the check with the checkout's own path, which plans often spell out, as `.`."""
        top = re.escape(self._git.folder)
        check = re.sub(rf"^cd ([\"']?){top}/?\1 *&& *", "", check)
        # After a `cd`, a later path is no longer seen from the top.
        if re.search(rf"\bcd [^&;]*[&;].*{top}", check) or not check_problem(
            check, self._git.folder
        ):
            return check
        return re.sub(rf"(?<![\w/.-]){top}(?![\w.-])", ".", check)

    @cached_property
    def _is_tracked(self) -> bool:
        return not self._git.attempt("cat-file", "-e", f"{self._base}:{self._name}").code

    def _landed(self) -> dict[str, str]:
        """Return the commit of each task that has landed on the base and was not undone."""
        marks = (f"{LANDED}: plan:", f"{UNDONE}: plan:", "This reverts commit")
        patterns = [f"--grep={mark}" for mark in marks]
        log = self._ask(
            "log", "-z", "--topo-order", "--format=%H%n%B", "-F", *patterns, self._base, "--"
        )
        newest: dict[str, str] = {}
        reverted: set[str] = set()
        for entry in log.split("\0"):
            commit, _, message = entry.partition("\n")
            if commit in reverted:
                continue
            # A squashed night may both do and undo a task, and then the undoing counts.
            for kind, source, undone in sorted(
                HISTORY_LINE.findall(message), key=lambda m: m[0] != UNDONE
            ):
                reverted.add(undone)
                newest.setdefault(source, commit if kind == LANDED else "")
        return {source: commit for source, commit in newest.items() if commit}

    def _ask(self, *arguments: str) -> str:
        """Return git's output, which is empty in a repository that has no commit."""
        return decode(self._git.attempt(*arguments).output)
