"""Reads the operator's file for a night. A plan's rows learn their source, and what has landed."""

import os
import re
from datetime import tzinfo
from typing import TYPE_CHECKING

from awayrun.git.command import Git, decode
from awayrun.queue.reading import ParsedQueue
from awayrun.queue.sources import LANDED, UNDONE, plan_source
from awayrun.text.characters import escape_unprintable

if TYPE_CHECKING:
    from awayrun.queue.plans.model import Plan

SHORT_COMMIT_CHARS = 7
MAX_COPIED_OVERVIEW_CHARS = 1500
HISTORY_LINE = re.compile(
    rf"^\s*(?:({LANDED}|{UNDONE}): (.+?)\s*$|This reverts commit ([0-9a-f]{{40,64}}))", re.M
)


class PlanFile:
    """Is the operator's file, as the branch `base` of the working tree `top` knows it."""

    def __init__(self, path: str, top: str, base: str) -> None:
        self._path, self._git, self._base = path, Git(top), base
        real = os.path.realpath(path).replace(os.sep, "/")
        self._is_inside = real.startswith(f"{top}/")
        name = real.removeprefix(f"{top}/") if self._is_inside else f"../{os.path.basename(real)}"
        self._name = escape_unprintable(name)
        self.notes: list[str] = []

    def read(self, data: bytes, zone: tzinfo, is_default: bool = False) -> ParsedQueue:
        """Read the file. A checklist that `is_default` and untracked moves into the night."""

        def amend(plan: "Plan") -> None:
            is_tracked = self._is_inside and not self._ask("cat-file", "-e", f"{self._base}:{self._name}")[0]
            if plan.tasks and (is_tracked or not (is_default and plan.is_checklist)):
                self._amend(plan, is_tracked)

        return ParsedQueue(data, self._path, zone, amend)

    def _amend(self, plan: "Plan", is_tracked: bool) -> None:
        from awayrun.queue.plans.rows import overview_of

        literal = f":(literal){self._name}"
        is_edited = is_tracked and self._ask("diff", "--quiet", self._base, "--", literal)[0]
        if is_edited:
            self.notes.append(
                f"{self._name} differs from its copy on {self._base}, which is the one that the"
                " night ticks; commit your edits before you merge"
            )
        landed = self._landed()
        ticking = set()
        if landed and is_tracked:
            ticking = set(self._ask("log", "--format=%H", "--full-history", self._base, "--", literal)[1].split())
        overview = overview_of(plan, MAX_COPIED_OVERVIEW_CHARS)
        keys = plan.keys()
        tasks = [task for task in plan.tasks if not task.left_out]
        for number, task in enumerate(tasks, 1):
            task.cells["source"] = source = plan_source(self._name, keys[task])
            commit = landed.get(source, "")
            # A box that the night ticked and the operator cleared asks for the work again.
            # So does a row with a `check:` clause, which may be a chore for every night.
            is_asked_again = task.edits and (commit in ticking or task.has_check_clause)
            if commit and task.is_open and not is_asked_again:
                task.status, task.evidence = "done", f"landed in {commit[:SHORT_COMMIT_CHARS]}"
            elif (is_edited or not is_tracked) and not plan.is_checklist:
                # No lane has this version of the plan, so the row carries what its agent needs.
                place = f"This was task {number} of {len(tasks)} when the night was armed."
                task.body = "\n\n".join(filter(None, (task.body, place, overview)))

    def _landed(self) -> dict[str, str]:
        """Return the commit of each task that has landed on the base and was not undone."""
        marks = (f"{LANDED}: plan:", f"{UNDONE}: plan:", "This reverts commit")
        patterns = [f"--grep={mark}" for mark in marks]
        log = self._ask("log", "-z", "--topo-order", "--format=%H%n%B", "-F", *patterns, self._base, "--")[1]
        newest: dict[str, str] = {}
        reverted: set[str] = set()
        for entry in log.split("\0"):
            commit, _, message = entry.partition("\n")
            if commit in reverted:
                continue
            # A squashed night may both do and undo a task, and then the undoing counts.
            for kind, source, undone in sorted(HISTORY_LINE.findall(message), key=lambda m: m[0] != UNDONE):
                reverted.add(undone)
                newest.setdefault(source, commit if kind == LANDED else "")
        return {source: commit for source, commit in newest.items() if commit}

    def _ask(self, *arguments: str) -> tuple[int, str]:
        answer = self._git.attempt(*arguments)
        return answer.code, decode(answer.output)
