"""A Markdown checklist as the cells of rows."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from awayrun.core.queue.ids import Numbering
from awayrun.core.queue.layout import CHECKBOX

MARKS = {"": "pending", "x": "done", "✓": "done", "✔": "done"}
OWN_ID = r"\**(Q-\d+)\**[:.)]?\**\s+(?:[-–—]\s+)?(?=\S)"


class Task(NamedTuple):
    start: int
    stop: int
    cells: dict[str, str]


def read_tasks(lines: list[str], checkboxes: list[int]) -> list[Task]:
    tasks = list(_tasks(lines, checkboxes))
    numbering = Numbering([task.cells["id"] for task in tasks])
    for task in tasks:
        task.cells["id"] = task.cells["id"] or numbering.take()
    return tasks


def _tasks(lines: list[str], checkboxes: list[int]) -> Iterator[Task]:
    for start, limit in zip(checkboxes, [*checkboxes[1:], len(lines)], strict=True):
        first = lines[start].strip()
        box = CHECKBOX.match(first)
        assert box, "the layout found it"
        stop = _end_of_task(lines, start, limit)
        details = filter(None, map(str.strip, lines[start + 1 : stop]))
        item = " ".join([first[box.end() :], *details]).strip()
        if not item:
            continue
        own = re.match(OWN_ID, item, re.I)
        mark = box["mark"].strip().lower()
        cells = {
            "id": own[1] if own else "",
            "item": item[own.end() :] if own else item,
            "status": MARKS.get(mark, f"[{mark}]"),
        }
        yield Task(start, stop, cells)


def _end_of_task(lines: list[str], start: int, limit: int) -> int:
    """A task goes on over the lines that are indented under it, or that it wraps onto."""
    stop = start + 1
    for index in range(stop, limit):
        text = lines[index].strip()
        if not text:
            continue
        is_wrapped = index == stop and (text[0].isalpha() or text[0] == "`")
        if text.startswith(("```", "~~~", "<!--", "|")):
            break
        if not is_wrapped and _indent(lines[index]) <= _indent(lines[start]):
            break
        stop = index + 1
    return stop


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
