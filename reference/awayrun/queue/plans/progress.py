"""Reads how far a task of a Markdown plan has got, and works out the edits that finish it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from awayrun.queue.plans.finding import MARKS
from awayrun.queue.plans.model import Edit, Task
from awayrun.queue.plans.outline import ITEM, Field, Node
from awayrun.queue.plans.wording import LEFT_OUT, state_in, state_named
from awayrun.queue.row import goal_of


class Group(NamedTuple):
    """Holds what a heading or a list item says of all the tasks under it."""

    title: str
    state: str
    priority: float | None
    text: str


def state_of(node: Node) -> str:
    """Return the key in STATES that the node's title or star gives it, or ""."""
    if node.is_starred:
        return "optional"
    is_a_task = node.mark is not None or node.label.is_task
    is_a_title = node.level < ITEM or bool(node.children)
    return state_in(goal_of(node.title), is_group=is_a_title and not is_a_task)


def read_progress(
    task: Task, node: Node, steps: list[Node], status: Field | None, groups: Sequence[Group]
) -> None:
    """Fill in the task's status, why it is parked or left out, and its edits."""
    skipped = {
        inner
        for part in node.descendants()
        if state_of(part) in LEFT_OUT
        for inner in (part, *part.descendants())
    }
    boxes = [node, *steps] if node.mark is not None else steps
    boxes = [box for box in boxes if box not in skipped]
    left = [box for box in boxes if MARKS.get(box.mark or "") != "done"]
    task.edits = [*(Edit(box.start, *box.mark_span, "x") for box in left), *_status_edit(status)]
    states = [(state_of(node), ""), (state_named(status.value) if status else "", "")]
    states += ((group.state, f", under “{group.title}”") for group in reversed(groups))
    if node.mark is not None:
        is_done = node not in left
    else:
        is_done = bool(boxes and not left) or any(state == "done" for state, _ in states)
    parked = next((box.mark for box in left[:1] if _is_parked(box)), "")
    if is_done:
        task.status = "done"
    elif reason := next((pair for pair in states if pair[0] in LEFT_OUT), None):
        task.left_out = task.left_out or "".join(reason)
    elif parked or any(state == "blocked" for state, _ in states):
        task.status = "blocked"
        task.evidence = f"marked {f'[{parked}]' if parked else 'as blocked'} in the plan"


def _is_parked(box: Node) -> bool:
    """Return whether the box has a mark such as `[!]`, or one that means nothing known."""
    return MARKS.get(box.mark or "", "blocked") == "blocked"


def _status_edit(status: Field | None) -> Iterator[Edit]:
    if status and state_named(status.value) in ("pending", "blocked"):
        value = status.value.lstrip("*_`")
        start = status.column + len(status.value) - len(value)
        # In "Status: open | Size: small", only the first part is the status.
        first = re.split(r"[|·`]|\*\*", value)[0].rstrip("*_ \t")
        yield Edit(status.line, start, start + len(first), "Done")
