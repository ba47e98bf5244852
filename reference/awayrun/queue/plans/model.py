"""Defines what a plan is read into, whatever its format."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

from awayrun.queue.row import Status

USUAL_PRIORITY = 2.0  # A lower number goes first. This one is "medium".


class Edit(NamedTuple):
    """Replaces some characters of one line. Lines count from 0 in this package."""

    line: int
    start: int
    stop: int
    text: str


class Dependency(NamedTuple):
    name: str  # A task's number or id, a group's such as "phase 1", or a title. It is lower case.
    line: int
    must_exist: bool = True  # False for words that may name something other than a task.


@dataclass(eq=False)
class Task:
    line: int
    item: str
    gist: str  # The words of its title, without the numbers and marks that change over time.
    section: tuple[str, ...] = ()  # The headings and group titles above it.
    body: str = ""  # Its steps and criteria, as written.
    wording: str = ""  # The same, without what changes when the task is marked as done.
    status: Status = "pending"
    evidence: str = ""
    left_out: str = ""  # Why it is no row.
    cells: dict[str, str] = field(default_factory=dict)  # Such as its check, or its own id.
    has_check_clause: bool = False  # It is written as a queue's row is: "…; check: `make`".
    names: tuple[str, ...] = ()  # What other tasks may call it.
    groups: tuple[str, ...] = ()  # What they may call the phases and groups that hold it.
    dependencies: list[Dependency] = field(default_factory=list)
    is_in_sequence: bool = False  # It is numbered, or part of a phase.
    lists_all_dependencies: bool = False  # So its place in the sequence adds none.
    is_parallel: bool = False
    priority: float = USUAL_PRIORITY
    edits: list[Edit] = field(default_factory=list)  # These mark it as done.
    spans: list[tuple[int, int]] = field(default_factory=list)  # Its lines in a Markdown file.

    @property
    def is_open(self) -> bool:
        return self.status != "done" and not self.left_out


@dataclass
class Plan:
    title: str = ""
    overview: str = ""
    tasks: list[Task] = field(default_factory=list)  # This includes those that are left out.
    validation: str = ""  # The check of each task that has none.
    is_checklist: bool = False  # It is so plain that a table in its place loses nothing.
    follows_priorities: bool = False  # Priorities set its sequence, and not the order of lines.
    # The lines that look like work and are no tasks. Each has its line, its text and the reason.
    ignored: list[tuple[int, str, str]] = field(default_factory=list)
    problems: list[tuple[str, int]] = field(default_factory=list)  # Each has its cause and line.

    def left_out(self) -> list[tuple[int, str, str]]:
        """Return the line, text and reason of all that looks like work and is no row."""
        tasks = [(task.line, task.item, task.left_out) for task in self.tasks if task.left_out]
        return sorted(tasks + self.ignored)

    def task_keys(self) -> dict[Task, str]:
        """Return a key for each task that stays the same when tasks are ticked or moved.

        Its first part stands for the title, with the section if another task has that title too.
        Its second part stands for the text, which tells the task from a later one of that title.
        """
        titles = Counter(task.gist for task in self.tasks)
        return {
            task: f"{names[titles[task.gist] > 1]}-{_digest([self.title, task.wording])[:4]}"
            for task, names in self._names().items()
        }

    def find(self, key: str) -> Task | None:
        """Return the task that had this key in some version of the plan, if that is clear."""
        name = key.partition("-")[0]
        found = [task for task, names in self._names().items() if name in names]
        if len(found) > 1:
            found = [task for task in found if task.is_open]
        return found[0] if len(found) == 1 else None

    def _names(self) -> dict[Task, tuple[str, str]]:
        seen: Counter[tuple[str, ...]] = Counter()
        names = {}
        for task in self.tasks:
            place = (task.gist, *task.section)
            seen[place] += 1
            names[task] = _digest([task.gist]), _digest([*place, str(seen[place])])
        return names


def _digest(parts: Sequence[str]) -> str:
    return sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:8]
