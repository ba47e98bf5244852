"""Decides which headings and list items of a Markdown plan are its tasks.

A box is a task, and the boxes under it are its steps. A heading such as "Task 2" is a task in the
same way. Either is only a group if what it holds is numbered as tasks. A plan with neither has its
tasks in its numbered headings or lists.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from awayrun.queue.plans.commands import INLINE_CHECK, check_in
from awayrun.queue.plans.outline import CAPTION, ITEM, Node
from awayrun.queue.plans.wording import (
    CRITERIA,
    FIELD,
    LEFT_OUT,
    PROSE,
    STILL_TO_DO,
    WORK,
    state_in,
)
from awayrun.queue.row import has_check_clause

MARKS = {"": "pending"} | dict.fromkeys("-~/>.*…p", "pending")
MARKS |= dict.fromkeys("x✓✔✅☑√×", "done") | dict.fromkeys("!?", "blocked")
TASK_FIELDS = ("status", "verify", "acceptance criteria", "depends on", "done when")


class Found(NamedTuple):
    node: Node
    parents: tuple[Node, ...]  # The document's title is not among them.
    left_out: str = ""  # Why it is no task, though it looks like one.


class Finder:
    def __init__(self, root: Node, lines: list[str]) -> None:
        self._lines = lines
        self._drop_false_boxes(root)
        headings = [node for node in root.children if node.level < CAPTION]
        first = headings[0] if headings else None
        has_title = first and first.level == 1 and all(node.level > 1 for node in headings[1:])
        self.title = first if has_title and first and not first.label.is_task else None
        self.top = [
            part
            for node in root.children
            for part in (node.children if node is self.title else [node])
        ]

    def tasks(self) -> list[Found]:
        """Return the tasks in the order of the file."""
        found = list(self._marked(self.top, ()))
        if all(each.left_out or _is_aside(each.parents) for each in found):
            unmarked = self._unmarked_plan()
            covered = {
                inner for each in unmarked for inner in (each.node, *each.node.descendants())
            }
            found = [each for each in found if each.node not in covered] + unmarked
        return sorted(found, key=lambda each: each.node.start)

    def fields(self, node: Node) -> Iterator[tuple[str, re.Match[str], int]]:
        """Yield the name, match and line of each field above the node's subheadings and boxes."""
        inner = (n for n in node.children if n.level < CAPTION or n.mark is not None)
        stop = next((child.start for child in inner), node.stop)
        for index in range(node.body_start, stop):
            if field := FIELD.match(self._lines[index]):
                yield field["name"].lower(), field, index

    def _drop_false_boxes(self, root: Node) -> None:
        """Make prose of "- [1] A source" and "- [P] marks…", unless they stand among real boxes."""
        for parent in (root, *root.descendants()):
            if not any(child.mark in MARKS and child.mark != "p" for child in parent.children):
                for child in parent.children:
                    if child.mark and not (child.mark == "p" and child.label.id):
                        child.mark = None

    def _marked(self, nodes: Sequence[Node], parents: tuple[Node, ...]) -> Iterator[Found]:
        """Yield the boxes and task headings among the nodes, and inside them."""
        for node in nodes:
            inside = (*parents, node)
            is_box = node.mark is not None
            if is_box and not (node.title or node.children):
                continue
            if not is_box and not self._is_task_heading(node, parents):
                found = list(self._marked(node.children, inside))
                if not found and node.level < ITEM and STILL_TO_DO.fullmatch(node.subject):
                    found = [each for each in self._unmarked(node, parents) if _is_numbered(each)]
                yield from found
            elif self._is_group(node):
                if is_box:
                    yield Found(node, parents, "the title of a group")
                yield from self._marked(node.children, inside)
            else:
                yield Found(node, parents, self._why_no_work(node, parents))
                yield from self._checked_steps(node, inside)

    def _checked_steps(self, node: Node, parents: tuple[Node, ...]) -> Iterator[Found]:
        for child in node.children:
            if self._has_own_check(child):
                yield Found(child, parents)
                yield from self._checked_steps(child, (*parents, child))
            else:
                yield from self._checked_steps(child, parents)

    def _has_own_check(self, node: Node) -> bool:
        """Return whether this is a box with work and a check, unlike a box that is only a check."""
        if node.mark is None or node.label.word == "step":
            return False
        if check_in([node.title]) and not INLINE_CHECK.search(node.title):
            return has_check_clause(node.title) and not FIELD.match(node.title)
        stop = next((n.start for n in node.descendants() if n.mark is not None), node.stop)
        own = [node.title, *self._lines[node.body_start : stop]]
        return has_check_clause(" ".join(own)) or bool(check_in(own))

    def _is_task_heading(self, node: Node, parents: tuple[Node, ...]) -> bool:
        if node.level >= CAPTION or any(_is_prose(each) for each in (*parents, node)):
            return False
        if node.label.is_task:
            return True
        # Any other heading is a task if it is described as one, and holds no tasks itself.
        is_described = any(name in TASK_FIELDS for name, _, _ in self.fields(node)) or any(
            child.subject == "acceptance criteria" for child in node.children
        )
        if not is_described or not (node.label.id or parents):
            return False
        return all(each.left_out for each in self._marked(node.children, (*parents, node)))

    def _is_group(self, node: Node) -> bool:
        inner = list(_work_inside(node))
        boxes = [each for each in inner if each.mark is not None]
        if node.level < ITEM:
            inner = [n for n in inner if n.level < CAPTION and n.label.is_task] + boxes
            # "Step 1" under "Task 1" is a step, and so is a box that is numbered "1.".
            return any(_is_subtask(each, node) for each in inner) or self._has_all_checks(
                node, boxes
            )
        if boxes and (node.label.is_phase or not node.title):
            return True
        return any(_is_subtask(box, node) for box in boxes) or self._has_all_checks(node, boxes)

    def _has_all_checks(self, node: Node, boxes: list[Node]) -> bool:
        return (
            bool(boxes) and all(map(self._has_own_check, boxes)) and not self._has_own_check(node)
        )

    def _why_no_work(self, node: Node, parents: tuple[Node, ...]) -> str:
        # A numbered task is work even in a section that is called "5. Validation checklist".
        is_numbered = node.label.is_task or "." in node.label.id
        if is_numbered and not any("criteria" in parent.subject for parent in parents):
            return ""
        notes = next((each for each in parents if CRITERIA.fullmatch(each.subject)), None)
        if not notes or has_check_clause(node.title):
            return ""
        return f"listed under “{clean_title(notes.title)}”"

    def _unmarked_plan(self) -> list[Found]:
        sections = [node for node in self.top if node.level < CAPTION]
        found = [each for node in _work_sections(sections, ()) for each in self._unmarked(*node)]
        is_a_plan = WORK.search(self.title.subject) if self.title else not sections
        if not is_a_plan or any(not _is_aside(each.parents) for each in found):
            return found
        return list(self._unmarked_among(self.top, ()))

    def _unmarked(self, node: Node, parents: tuple[Node, ...]) -> Iterator[Found]:
        """Yield the tasks of a section that has no boxes. It may be one itself."""
        inner = list(self._unmarked_among(node.children, (*parents, node)))
        if node.label.id and not WORK.fullmatch(node.subject):
            # The lists under a numbered heading are its steps. A phase may list titled tasks.
            inner = [
                each
                for each in inner
                if each.node.label.id
                or (node.label.is_phase and each.node.number and each.node.title.startswith("**"))
            ]
        if inner or not (node.label.id or (parents and _has_text(node))):
            yield from inner
        else:
            yield Found(node, parents)

    def _unmarked_among(self, nodes: Sequence[Node], parents: tuple[Node, ...]) -> Iterator[Found]:
        nodes = [node for node in nodes if node.level == ITEM or not _is_prose(node)]
        sections = [node for node in nodes if node.level < CAPTION]
        if any(node.label.id for node in sections):
            sections = [node for node in sections if node.label.id or _is_aside([node])]
        under_sections = [each for node in sections for each in self._unmarked(node, parents)]
        yield from under_sections
        if any(each.node.label.id for each in under_sections):
            return
        items = [
            Found(item, parents if item is node else (*parents, node))
            for node in nodes
            if node.level >= CAPTION
            for item in (node.children if node.level == CAPTION else [node])
            if item.title and item.mark is None
        ]
        yield from list(filter(_is_numbered, items)) or items


def clean_title(title: str) -> str:
    return title.replace("**", "").strip().rstrip(":")


def _is_prose(node: Node) -> bool:
    if node.label.is_task or node.label.is_phase or node.level == ITEM:
        return False
    return bool(PROSE.fullmatch(node.subject) or CRITERIA.fullmatch(node.subject))


def _is_aside(parents: Sequence[Node]) -> bool:
    return any(state_in(node.title, is_group=True) in LEFT_OUT for node in parents)


def _is_numbered(found: Found) -> bool:
    return bool(found.node.number or found.node.label.id)


def _is_subtask(node: Node, parent: Node) -> bool:
    label = node.label
    if label.word == "step":
        return parent.label.is_phase
    return (label.is_task and label.prefix != "AC") or "." in label.id


def _has_text(node: Node) -> bool:
    return node.stop > node.body_start and not any(n.level < CAPTION for n in node.children)


def _work_inside(node: Node) -> Iterator[Node]:
    """Yield the nodes inside this one, down to the outermost boxes, and without its criteria."""
    for child in node.children:
        if child.mark is not None:
            yield child
        elif not CRITERIA.fullmatch(child.subject):
            yield child
            yield from _work_inside(child)


def _work_sections(
    nodes: Sequence[Node], parents: tuple[Node, ...]
) -> Iterator[tuple[Node, tuple[Node, ...]]]:
    """Yield the outermost sections whose titles say that they list work, with their parents."""
    for node in nodes:
        if node.level >= CAPTION or _is_prose(node):
            continue
        if node.label.is_phase or WORK.search(node.subject) or state_in(node.title, is_group=True):
            yield node, parents
        else:
            yield from _work_sections(node.children, (*parents, node))
