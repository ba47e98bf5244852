"""Reads a Markdown plan: what each of its tasks says, how far it has got, and how to tick it."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from textwrap import dedent
from typing import NamedTuple

from awayrun.queue.plans.commands import check_in, commands_in, joined, listed
from awayrun.queue.plans.finding import MARKS, Finder, Found, clean_title
from awayrun.queue.plans.model import USUAL_PRIORITY, Edit, Plan, Task
from awayrun.queue.plans.ordering import DEPENDENCY_FIELD, dependencies_in, dependencies_named
from awayrun.queue.plans.outline import CAPTION, ITEM, Node, outline_of, without_comments
from awayrun.queue.plans.wording import (
    FIELD,
    LEFT_OUT,
    OVERVIEW,
    PARALLEL,
    gist_of,
    priority_in,
    prose_of,
    state_in,
    state_named,
    words_in,
)
from awayrun.queue.row import (
    CHECK_LABEL,
    MAX_ITEM_CHARS,
    cells_in_item,
    goal_of,
    has_check_clause,
    headline,
    without_check_labels,
)
from awayrun.text.markdown import CHECKBOX, classify, split_code

OWN_ID = re.compile(r"\**(Q-\d+)\**[:.)]?\**\s+(?:[-–—]\s+)?(?=\S)", re.I)
VALIDATION = re.compile(
    r"(?:validation|verification|test|check) commands?|quality gates?|validation"
)


class Group(NamedTuple):
    """Holds what a heading or a list item says of all the tasks under it."""

    title: str
    state: str
    priority: float | None
    text: str


def read_markdown(texts: Sequence[str]) -> Plan:
    return _Reader(without_comments(texts)).plan()


class _Reader:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._kinds = [kind for kind, _ in classify(lines)]
        self._root = outline_of(lines)
        self._finder = Finder(self._root, lines)
        self._found = self._finder.tasks()
        self._nodes = {each.node for each in self._found}
        self._group = cache(self._read_group)
        self._problems: list[tuple[str, int]] = []
        # One numbered heading, such as "4. Tasks", puts nothing in order.
        numbered = {
            n for each in self._found if not each.left_out for n in each.parents if n.label.id
        }
        self._phases = {node for node in numbered if node.label.is_phase or len(numbered) > 1}

    def plan(self) -> Plan:
        tasks = list(map(self._task, self._found))
        title = clean_title(self._finder.title.title) if self._finder.title else ""
        plan = Plan(title, self._overview(), tasks, self._validation(), problems=self._problems)
        plan.is_checklist = not plan.validation and all(
            node.level == ITEM
            and node.mark is not None
            and (task.has_check_clause or node.label.prefix == "Q" or not node.label.id)
            and not task.left_out
            for (node, _, _), task in zip(self._found, tasks, strict=True)
        )
        # Sections by priority say more of the order than the numbers in their lists do.
        plan.follows_priorities = not self._phases and all(
            any(self._group(parent).priority is not None for parent in each.parents)
            for each, task in zip(self._found, tasks, strict=True)
            if task.is_open
        )
        if tasks:
            self._refuse_strays(tasks)
        return plan

    def _task(self, found: Found) -> Task:
        node, parents, left_out = found
        steps, indexes = self._own_parts(node)
        groups = [self._group(parent) for parent in parents]
        title = (
            node.title if node.level == ITEM and node.mark is not None else clean_title(node.title)
        )
        task = Task(node.start, title, gist_of(goal_of(title)), left_out=left_out)
        task.section = tuple(group.title for group in groups if group.title)
        task.spans = list(_spans([*range(node.start, node.body_start), *indexes]))
        body = [self._lines[index] for index in indexes]
        fields = [
            (field["name"].lower(), field, index)
            for index in indexes
            if self._kinds[index] == "text" and (field := FIELD.match(self._lines[index]))
        ]
        status = next(((f, n) for name, f, n in fields if name == "status"), None)
        task.wording = words_in(
            " ".join(_unboxed(self._lines[n]) for n in indexes if not status or n != status[1])
        )
        self._read_text(task, body, bool(steps))
        task.body = "\n\n".join(filter(None, [*(group.text for group in groups), task.body]))
        self._read_state(task, found, steps, state_named(status[0]["value"]) if status else "")
        task.edits = list(self._edits(node, steps, status))
        self._read_order(task, found, fields)
        return task

    def _own_parts(self, node: Node) -> tuple[list[Node], list[int]]:
        """Return the task's inner boxes and its body's lines, without the tasks nested in it."""
        others = [inner for inner in node.descendants() if inner in self._nodes]
        taken = {index for other in others for index in range(other.start, other.stop)}
        steps = [n for n in node.descendants() if n.mark is not None and n.start not in taken]
        return steps, [index for index in range(node.body_start, node.stop) if index not in taken]

    def _read_text(self, task: Task, body: list[str], has_steps: bool) -> None:
        """Fill in the task's item, body and check."""
        if own := OWN_ID.match(task.item):
            task.cells["id"], task.item = own[1], task.item[own.end() :]
        title, task.body = task.item, dedent("\n".join(body)).strip("\n")
        prose = [text for kind, text in classify(body) if kind == "text" and text]
        whole = " ".join([title, *prose])
        task.has_check_clause = has_check_clause(whole)
        if task.has_check_clause:
            is_all_prose = len(prose) == len(list(filter(str.strip, body)))
            if is_all_prose and not has_steps and (len(whole) <= MAX_ITEM_CHARS or not prose):
                task.item, task.body = whole, ""
                return
            try:
                task.cells |= cells_in_item(whole)
            except ValueError as error:
                self._problems.append((str(error), task.line))
        elif check := check_in([title, *body]):
            task.cells["check"] = check
        if len(title) > MAX_ITEM_CHARS:
            task.item, task.body = headline(title), f"{title}\n{task.body}".strip()
        label = CHECK_LABEL.search(task.item)
        if label and not task.has_check_clause and not commands_in(task.item[label.end() :], True):
            task.item = without_check_labels(task.item)

    def _read_state(self, task: Task, found: Found, steps: list[Node], status: str) -> None:
        node = found.node
        own = "optional" if node.is_starred else state_in(goal_of(node.title), is_group=False)
        marked = MARKS.get(node.mark or "", "blocked")
        if node.mark is not None:
            is_done = marked == "done"
        else:
            left = [step for step in steps if MARKS.get(step.mark or "") != "done"]
            is_ticked = bool(steps) and steps != left and all(map(_is_left_out, left))
            is_done = is_ticked or "done" in (own, status)
            marked = "blocked" if any(step.mark == "!" for step in steps) else marked
        states = [(own, ""), (status, "")]
        for parent in reversed(found.parents):
            group = self._group(parent)
            # An open box outweighs a tick on its heading, but not a section of finished work.
            is_outweighed = node.mark is not None and state_named(parent.subject) != "done"
            if group.state == "done" and not is_outweighed:
                is_done = True
            states.append((group.state, f", under “{group.title}”"))
        if is_done:
            task.status = "done"
        elif reason := next((pair for pair in states if pair[0] in LEFT_OUT), None):
            task.left_out = task.left_out or "".join(reason)
        elif marked == "blocked" or any(state == "blocked" for state, _ in states):
            cause = f"marked [{node.mark}]" if marked == "blocked" and node.mark else "blocked"
            task.status, task.evidence = "blocked", f"{cause} in the plan"

    def _edits(
        self, node: Node, steps: list[Node], status: tuple[re.Match[str], int] | None
    ) -> Iterator[Edit]:
        skipped = {
            inner
            for part in node.descendants()
            if _is_left_out(part)
            for inner in (part, *part.descendants())
        }
        for box in (node, *steps):
            if box.mark is not None and MARKS.get(box.mark) != "done" and box not in skipped:
                yield Edit(box.start, *box.mark_span, "x")
        if status and state_named(status[0]["value"]) in ("pending", "blocked"):
            field, index = status
            value = field["value"].rstrip().rstrip("*_")
            start = field.start("value") + len(value) - len(value.lstrip("*_"))
            # In "Status: open | Size: small", only the first part is the status.
            stop = start + len(re.split(r"\s*[|·]|\*\*", value.lstrip("*_"))[0])
            yield Edit(index, start, stop, "Done")

    def _read_order(
        self, task: Task, found: Found, fields: list[tuple[str, re.Match[str], int]]
    ) -> None:
        node, parents, _ = found
        task.names = tuple(
            filter(None, (node.label.name, node.number, task.cells.get("id", "").lower()))
        )
        task.groups = tuple(filter(None, (parent.label.name for parent in parents)))
        is_numbered = any(each.number for each in (node, *parents)) or node.label.is_in_sequence
        task.is_in_sequence = is_numbered or not self._phases.isdisjoint(parents)
        titles = [prose_of(each.title) for each in (node, *parents)]
        task.is_parallel = node.mark == "p" or any(map(PARALLEL.search, titles))
        task.dependencies = dependencies_in(node.title, node.start)
        ranks = [priority_in(node.title), *(self._group(p).priority for p in reversed(parents))]
        for name, field, index in fields:
            value = field["value"]
            if DEPENDENCY_FIELD.fullmatch(name):
                items = next((n.children for n in node.descendants() if n.start == index), [])
                value = value or ", ".join(item.title for item in items)
                named, task.lists_all_dependencies = dependencies_named(value, index)
                task.dependencies += named
            elif name == "priority":
                ranks.insert(0, priority_in(f"priority {value}"))
            elif name.startswith("parallel"):
                task.is_parallel = words_in(value).startswith(("yes", "true"))
        task.priority = next((rank for rank in ranks if rank is not None), USUAL_PRIORITY)

    def _read_group(self, node: Node) -> Group:
        state = "optional" if node.is_starred else state_in(node.title, is_group=node.mark is None)
        fields = {name: field["value"] for name, field, _ in self._finder.fields(node)}
        if node.label.id or node.level == ITEM:
            state = state or state_named(fields.get("status", ""))
        state = state or ("blocked" if node.mark == "!" else "")
        # What a list item says beside its inner tasks holds for each of them.
        own = self._own_parts(node)[1] if node.level == ITEM else []
        text = dedent("\n".join(self._lines[index] for index in own)).strip()
        is_a_caption = node.level == CAPTION and node.subject in ("tasks", "steps")
        title = "" if is_a_caption else headline(goal_of(clean_title(node.title)))
        return Group(title, state, priority_in(node.title), text)

    def _overview(self) -> str:
        """Return the text under the title, and the sections that say what the plan is for."""
        top, title = self._finder.top, self._finder.title
        holders = {node for each in self._found for node in (each.node, *each.parents)}
        first = next((n for n in top if n.level < CAPTION or n in holders), None)
        spans = [(title.body_start if title else 0, first.start if first else 0)]
        spans += [
            (n.start, n.stop)
            for n in top
            if n not in holders and OVERVIEW.fullmatch(n.subject) and n.level < CAPTION
        ]
        texts = (
            "\n".join(self._lines[start:stop]).strip().strip("-").strip() for start, stop in spans
        )
        return "\n\n".join(filter(None, texts))

    def _validation(self) -> str:
        """Return the plan's own validation commands, and not those of one phase or task."""
        work = [each for each in self._found if not each.left_out]
        holders = {node for each in work for node in (each.node, *each.parents)}
        parts = [node for node in holders if node.label.id or node in self._nodes]
        taken = holders.union(*(part.descendants() for part in parts))
        commands = []
        for node in self._root.descendants():
            if node.level < ITEM and node not in taken and VALIDATION.fullmatch(node.subject):
                commands += listed(self._lines[node.body_start : node.stop], may_explain=True)
        first = min((node.start for node in holders), default=0)
        return joined(commands) or check_in(self._lines[:first])

    def _refuse_strays(self, tasks: list[Task]) -> None:
        """Report the lines that were plainly meant as tasks, and are not read as any."""
        taken = {index for task in tasks for span in task.spans for index in range(*span)}
        nodes = {node.start: node for node in self._root.descendants()}
        has_clauses = any(task.has_check_clause for task in tasks)
        for index, line in enumerate(self._lines):
            if index in taken or self._kinds[index] != "text":
                continue
            text, node = line.strip(), nodes.get(index)
            if not node and (box := CHECKBOX.match(text)) and not box["mark"].strip():
                self._problems.append(("this box is in no list; put a blank line above it", index))
            elif has_check_clause(text) and "[ ]" in split_code(text)[0]:
                self._problems.append(("move this task's box to the start of its line", index))
            elif has_clauses and node and node.level == ITEM and has_check_clause(text):
                self._problems.append(
                    ("this has a check but no box; add `[ ]`, or indent it", index)
                )


def _is_left_out(node: Node) -> bool:
    return node.is_starred or state_in(node.title, is_group=node.mark is None) in LEFT_OUT


def _unboxed(line: str) -> str:
    text = line.strip()
    return text[box.end() :] if (box := CHECKBOX.match(text)) else text


def _spans(indexes: list[int]) -> Iterator[tuple[int, int]]:
    """Yield the start and stop of each run of consecutive numbers."""
    start = indexes[0]
    for index, following in zip(indexes, [*indexes[1:], -1], strict=True):
        if following != index + 1:
            yield start, index + 1
            start = following
