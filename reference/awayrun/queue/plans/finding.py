"""Decides which headings and list items of a Markdown plan are its tasks.

A box is a task, and the boxes under it are its steps. A heading such as "Task 2" is a task in the
same way. Either is only a group if what it holds is numbered as tasks. A plan with neither has its
tasks in its phases, or in the headings and lists of the sections that say they hold work.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from awayrun.queue.plans.commands import check_in, indent_of, is_check_field
from awayrun.queue.plans.outline import CAPTION, ITEM, Document, Node
from awayrun.queue.plans.wording import (
    CLOSING,
    CRITERIA,
    FINISHED,
    LEFT_OUT,
    PLAN_TITLE,
    STILL_TO_DO,
    TICKED_AS_DONE,
    WORK,
    state_in,
)
from awayrun.queue.row import has_check_clause

MARKS = {"": "pending"} | dict.fromkeys("-~/>.*…p", "pending")
MARKS |= dict.fromkeys("x✓✔✅☑√×", "done") | dict.fromkeys("!?", "blocked")
TASK_FIELDS = ("status", "verify", "acceptance criteria", "depends on", "done when")

Parents = tuple[Node, ...]


class Found(NamedTuple):
    node: Node
    parents: Parents  # The document's title is not among them.
    left_out: str = ""  # Why it is no task, though it looks like one.


class Finder:
    def __init__(self, document: Document) -> None:
        self._document, root = document, document.root
        _drop_false_boxes(root)
        first, *others = [node for node in root.children if node.level < CAPTION] or [root]
        is_a_title = first.level == 1 and all(node.level > 1 for node in others)
        self.title = first if is_a_title and not first.label.is_task else None
        self.top = [
            part
            for node in root.children
            for part in (node.children if node is self.title else [node])
        ]

    def tasks(self) -> list[Found]:
        """Return the tasks in the order of the file."""
        found = _without_afterthoughts(list(self._marked(self.top, ())))
        # A heading that is a task only by its status says nothing of the headings beside it.
        marked = [each for each in found if each.node.label.is_task or _has_boxes(each.node)]
        if self._has_phases() and all(_is_closing(each.parents) for each in marked):
            # The work is in the phases, and the boxes only confirm it.
            marked = [each._replace(left_out=_listed_under(each.parents[-1])) for each in marked]
        if all(each.left_out or _is_aside(each.parents) for each in marked):
            unmarked = self._unmarked_plan()
            if not unmarked and self.title and all(each.left_out for each in found):
                is_one_task = any(_has_criteria(each.parents) for each in found)
                unmarked = [Found(self.title, ())] if is_one_task else []
            found = _merged(_merged(found, marked), unmarked)
        return sorted(found, key=lambda each: each.node.start)

    def _marked(self, nodes: Sequence[Node], parents: Parents) -> Iterator[Found]:
        """Yield the boxes and task headings among the nodes, and inside them."""
        for node in nodes:
            inside = (*parents, node)
            is_box = node.mark is not None
            if is_box and not (node.title or node.children):
                continue
            if not is_box and not self._is_task_heading(node, parents):
                found = list(self._marked(node.children, inside))
                if not found and node.level < ITEM and STILL_TO_DO.fullmatch(node.subject):
                    found = list(filter(_is_numbered, _unmarked(node, parents)))
                yield from found
            elif self._is_group(node):
                if is_box:
                    yield Found(node, parents, "the title of a group")
                yield from self._marked(node.children, inside)
            else:
                yield Found(node, parents, _why_no_work(node, parents))
                yield from self._checked_steps(node, inside)

    def _checked_steps(self, node: Node, parents: Parents) -> Iterator[Found]:
        for child in node.children:
            if self._has_own_check(child):
                yield Found(child, parents)
                yield from self._checked_steps(child, (*parents, child))
            else:
                yield from self._checked_steps(child, parents)

    def _has_own_check(self, node: Node) -> bool:
        """Return whether this is a box with work and a check, unlike a box that is only a check."""
        if node.mark is None or node.label.word == "step" or is_check_field(node.title):
            return False
        stop = next((n.start for n in node.descendants() if n.mark is not None), node.stop)
        lines = self._document.lines
        # A `Verify:` line that is not indented belongs to the whole list.
        depth = indent_of(lines[node.start])
        body = (line for line in lines[node.body_start : stop] if indent_of(line) > depth)
        own = [node.title, *body]
        return has_check_clause(node.title) or bool(check_in(own))

    def _is_task_heading(self, node: Node, parents: Parents) -> bool:
        if node.level >= CAPTION:
            return False
        is_in_prose = any(each.is_prose for each in (*parents, node))
        if node.label.is_task:
            return not is_in_prose or (_has_boxes(node) and not _has_criteria(parents))
        if is_in_prose:
            return False
        # Any other heading is a task if it is described as one, and holds no tasks itself.
        is_described = any(child.subject == "acceptance criteria" for child in node.children)
        if node.label.id or any(n.label.id or WORK.fullmatch(n.subject) for n in parents):
            fields = self._document.fields_above_work(node)
            is_described |= any(field.name in TASK_FIELDS for field in fields)
        if not is_described or WORK.fullmatch(node.subject):
            return False
        return all(each.left_out for each in self._marked(node.children, (*parents, node)))

    def _is_group(self, node: Node) -> bool:
        inner = list(_work_inside(node))
        boxes = [each for each in inner if each.mark is not None]
        headings = [each for each in inner if each.level < CAPTION and each.label.is_task]
        if any(_is_subtask(each, node) for each in (*boxes, *headings)):
            return True
        if boxes and node.level == ITEM and (node.label.is_phase or not node.title):
            return True
        return (
            bool(boxes) and all(map(self._has_own_check, boxes)) and not self._has_own_check(node)
        )

    def _has_phases(self) -> bool:
        return sum(node.label.is_phase for node, _ in _sections(self.top, (), True)) > 1

    def _unmarked_plan(self) -> list[Found]:
        """Return the tasks of a plan that has no boxes and no task headings."""
        sections = _sections(self.top, (), phases_only=self._has_phases())
        found = [each for section in sections for each in _unmarked(*section)]
        has_headings = any(node.level < CAPTION for node in self.top)
        is_a_plan = PLAN_TITLE.search(self.title.subject) if self.title else not has_headings
        if not is_a_plan or any(not _is_aside((*each.parents, each.node)) for each in found):
            return found
        return list(_unmarked_among(self.top, ()))


def clean_title(title: str) -> str:
    return title.replace("**", "").strip().rstrip(":")


def _drop_false_boxes(root: Node) -> None:
    """Make prose of "- [1] A source" and "- [P] marks…", unless they stand among real boxes."""
    for parent in (root, *root.descendants()):
        if not any(child.mark in MARKS and child.mark != "p" for child in parent.children):
            for child in parent.children:
                if child.mark and not (child.mark == "p" and child.label.id):
                    child.mark = None


def _why_no_work(node: Node, parents: Parents) -> str:
    if node.mark == "" and TICKED_AS_DONE.search(node.title):
        return "its title says that it is done"
    for parent in parents:
        if node.mark == "" and FINISHED.fullmatch(parent.subject) and not parent.label.id:
            return _listed_under(parent)
    # A numbered task is work even in a section that is called "5. Validation checklist".
    if has_check_clause(node.title) or (_has_task_number(node) and not _has_criteria(parents)):
        return ""
    notes = (each for each in parents if CRITERIA.fullmatch(each.subject))
    return next((_listed_under(each) for each in notes if not each.label.is_phase), "")


def _without_afterthoughts(found: list[Found]) -> list[Found]:
    """Where tasks are numbered, leave out the loose boxes and steps that lie outside them all."""
    if not any(_has_task_number(each.node) and each.node.label.word != "step" for each in found):
        return found
    has_task_headings = any(n.label.word == "task" and n.level < ITEM for n, _, _ in found)
    kept = []
    for node, parents, left_out in found:
        prose = next((parent for parent in parents if parent.is_prose), None)
        if left_out or has_check_clause(node.title):
            pass
        elif node.label.word == "step" and has_task_headings:
            left_out = "a step outside any task"
        elif prose and not node.label.id:
            left_out = _listed_under(prose)
        kept.append(Found(node, parents, left_out))
    return kept


def _merged(found: list[Found], better: list[Found]) -> list[Found]:
    """Return the `better` tasks, and the others that neither lie in one of them nor hold one."""
    covered = {n for node, parents, _ in better for n in (*parents, node, *node.descendants())}
    return [each for each in found if each.node not in covered] + better


def _has_boxes(node: Node) -> bool:
    return any(each.mark is not None for each in (node, *node.descendants()))


def _listed_under(section: Node) -> str:
    return f"listed under “{clean_title(section.title)}”"


def _sections(
    nodes: Sequence[Node], parents: Parents, phases_only: bool
) -> Iterator[tuple[Node, Parents]]:
    """Yield the outermost sections whose titles say that they list work, even work for later."""
    for node in nodes:
        if node.level >= CAPTION or node.is_prose:
            continue
        holds_work = WORK.fullmatch(node.subject) or state_in(node.title, is_group=True)
        if node.label.is_phase or _is_aside([node]) or (holds_work and not phases_only):
            yield node, parents
        else:
            yield from _sections(node.children, (*parents, node), phases_only)


def _unmarked(node: Node, parents: Parents) -> Iterator[Found]:
    """Yield the tasks of a section that has no boxes. It may be one itself."""
    inner = list(_unmarked_among(node.children, (*parents, node)))
    if node.label.id and not WORK.fullmatch(node.subject):
        # The lists under a numbered heading are its steps, but a phase may list titled tasks.
        inner = [
            each
            for each in inner
            if each.node.label.id
            or (node.label.is_phase and each.node.number and each.node.title.startswith("**"))
        ]
    has_text = node.stop > node.body_start and all(n.level >= CAPTION for n in node.children)
    if not inner and (node.label.id or (parents and has_text)):
        yield Found(node, parents)
    yield from inner


def _unmarked_among(nodes: Sequence[Node], parents: Parents) -> Iterator[Found]:
    nodes = [node for node in nodes if not node.is_prose or (parents and _is_a_step(node))]
    sections = [node for node in nodes if node.level < CAPTION]
    if any(node.label.id for node in sections):
        sections = [node for node in sections if node.label.id or _is_aside([node])]
    under_sections = [each for node in sections for each in _unmarked(node, parents)]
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


def _is_a_step(node: Node) -> bool:
    """Return whether a heading such as "2. Install dependencies" is work, despite its last word."""
    return bool(node.label.id) and " " in node.subject and not CRITERIA.fullmatch(node.subject)


def _is_aside(nodes: Sequence[Node]) -> bool:
    return any(state_in(node.title, is_group=True) in LEFT_OUT for node in nodes)


def _is_closing(parents: Parents) -> bool:
    """Return whether these sections lie outside the phases, and list what is to be confirmed."""
    is_a_list = any(node.is_prose or CLOSING.fullmatch(node.subject) for node in parents)
    return is_a_list and not any(node.label.is_phase for node in parents)


def _has_criteria(parents: Parents) -> bool:
    return any("criteria" in parent.subject for parent in parents)


def _is_numbered(found: Found) -> bool:
    return bool(found.node.number or found.node.label.id)


def _has_task_number(node: Node) -> bool:
    """Return whether its label is like "Task 2", "T004" or "1.3", and unlike "1." or "AC-1"."""
    return (node.label.is_task and node.label.prefix != "AC") or "." in node.label.id


def _is_subtask(node: Node, parent: Node) -> bool:
    return parent.label.is_phase if node.label.word == "step" else _has_task_number(node)


def _work_inside(node: Node) -> Iterator[Node]:
    """Yield the nodes inside this one, down to the outermost boxes, and without its criteria."""
    for child in node.children:
        if child.mark is not None:
            yield child
        elif not CRITERIA.fullmatch(child.subject):
            yield child
            yield from _work_inside(child)
