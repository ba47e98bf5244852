"""Reads a Markdown plan: what each of its tasks says and waits for, and what holds for them all."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from textwrap import dedent

from awayrun.queue.plans.commands import check_in, is_command, joined, listed
from awayrun.queue.plans.finding import MARKS, Finder, Found, clean_title
from awayrun.queue.plans.model import USUAL_PRIORITY, Plan, Task
from awayrun.queue.plans.ordering import DEPENDENCY_FIELD, dependencies_in, dependencies_named
from awayrun.queue.plans.outline import CAPTION, ITEM, Document, Field, Node
from awayrun.queue.plans.progress import Group, read_progress, state_of
from awayrun.queue.plans.wording import (
    OVERVIEW,
    PARALLEL,
    WORK,
    gist_of,
    priority_in,
    prose_of,
    state_named,
    words_in,
)
from awayrun.queue.row import (
    MAX_ITEM_CHARS,
    cells_in_item,
    goal_of,
    has_check_clause,
    headline,
    without_check_labels,
)
from awayrun.text.markdown import CHECKBOX, classify, split_code

PROGRAM_PATH = re.compile(r"\w[\w-]*(?:/[\w.-]+)*")  # Neither `/ready` nor `beds.py` is one.
COLOURED_MARK = re.compile(r"(?:\x1b\[[\d;]*m)+\s*(?:[-*+] |#|\[.\]|\d+[.)] )")
OWN_ID = re.compile(r"\**(Q-\d+)\**[:.)]?\**\s+(?:[-–—]\s+)?(?=\S)", re.I)
VALIDATION = re.compile(
    r"(?:validation|verification|test|check) commands?|quality gates?|validation"
)


def read_markdown(texts: Sequence[str]) -> Plan:
    return _Reader(Document(texts)).plan()


class _Reader:
    def __init__(self, document: Document) -> None:
        self._document, self._lines, self._root = document, document.lines, document.root
        self._finder = Finder(document)
        self._found = self._finder.tasks()
        self._nodes = {each.node for each in self._found}
        self._group = cache(self._read_group)
        self._plan = Plan()
        work = [each for each in self._found if not each.left_out]
        self._holders = {node for each in work for node in (each.node, *each.parents)}
        # One numbered heading, such as "4. Tasks", puts nothing in order.
        numbered = {node for each in work for node in each.parents if node.label.is_in_sequence}
        self._phases = {node for node in numbered if node.label.is_phase or len(numbered) > 1}

    def plan(self) -> Plan:
        plan = self._plan
        plan.title = clean_title(self._finder.title.title) if self._finder.title else ""
        plan.overview, plan.validation = self._overview(), self._validation()
        plan.tasks = list(map(self._task, self._found))
        pairs = list(zip(self._found, plan.tasks, strict=True))
        plan.is_checklist = not plan.validation and all(
            node.is_box_item
            and (task.has_check_clause or "id" in task.cells or not node.label.id)
            and not task.left_out
            for (node, _, _), task in pairs
        )
        # Sections by priority say more of the order than the numbers in their lists do.
        plan.follows_priorities = not self._phases and all(
            any(self._group(parent).priority is not None for parent in each.parents)
            for each, task in pairs
            if task.is_open
        )
        if plan.tasks:
            taken = {index for task in plan.tasks for span in task.spans for index in range(*span)}
            self._refuse_strays(taken)
            self._note_what_is_ignored(taken)
        return plan

    def _task(self, found: Found) -> Task:
        node, parents, left_out = found
        steps, indexes = self._own_parts(node)
        groups = [self._group(parent) for parent in parents]
        title = node.title if node.is_box_item else clean_title(node.title)
        task = Task(node.start, title, gist_of(goal_of(title)), left_out=left_out)
        task.section = tuple(group.title for group in groups if group.title)
        task.spans = list(_spans([*range(node.start, node.body_start), *indexes]))
        fields = list(self._document.fields(indexes))
        status = next((f for f in fields if f.name == "status" and state_named(f.value)), None)
        lasting = (self._lines[n] for n in indexes if not status or n != status.line)
        task.wording = words_in(" ".join(map(_unboxed, lasting)))
        self._read_text(task, [self._lines[n] for n in indexes], node.is_box_item and not steps)
        task.body = "\n\n".join(filter(None, [*(group.text for group in groups), task.body]))
        read_progress(task, node, steps, status, groups)
        self._read_order(task, found, fields)
        if task.status == "done":
            still_open = (step for step in steps if MARKS.get(step.mark or "") != "done")
            self._plan.ignored += ((n.start, n.title, "under a finished task") for n in still_open)
        return task

    def _own_parts(self, node: Node) -> tuple[list[Node], list[int]]:
        """Return the task's inner boxes and its body's lines, without the tasks nested in it."""
        others = [inner for inner in node.descendants() if inner in self._nodes]
        taken = {index for other in others for index in range(other.start, other.stop)}
        steps = [n for n in node.descendants() if n.mark is not None and n.start not in taken]
        return steps, [index for index in range(node.body_start, node.stop) if index not in taken]

    def _read_text(self, task: Task, body: list[str], is_plain_box: bool) -> None:
        """Fill in the task's item, body and check."""
        if own := OWN_ID.match(task.item):
            task.cells["id"], task.item = own[1], task.item[own.end() :]
        title, task.body = task.item, dedent("\n".join(body)).strip("\n")
        prose = [text for kind, text in classify(body) if kind == "text" and text]
        whole = " ".join([title, *prose])
        verified = check_in([title, *body])
        task.has_check_clause = has_check_clause(title) or (
            is_plain_box
            and any(map(has_check_clause, [whole, *prose]))
            and _gives_a_check(whole, verified)
        )
        if not task.has_check_clause:
            task.cells["check"] = verified
        elif not task.body or (
            is_plain_box
            and len(whole) <= MAX_ITEM_CHARS
            and len(prose) == sum(bool(line.strip()) for line in body)
        ):
            # It is written as a queue's row is, so it stays as it is.
            task.item, task.body = whole, ""
            return
        else:
            try:
                task.cells |= cells_in_item(whole)
            except ValueError as error:
                self._plan.problems.append((str(error), task.line))
        if len(title) > MAX_ITEM_CHARS:
            task.item, task.body = headline(title), f"{title}\n{task.body}".strip()
        if not (has_check_clause(task.item) or _gives_a_check(task.item, verified)):
            task.item = without_check_labels(task.item)

    def _read_order(self, task: Task, found: Found, fields: list[Field]) -> None:
        node, parents, _ = found
        names = (node.label.name, node.number, task.cells.get("id", "").lower())
        task.names = tuple(filter(None, names))
        task.groups = tuple(filter(None, (parent.label.name for parent in parents)))
        is_numbered = any(each.number for each in (node, *parents)) or node.label.is_in_sequence
        task.is_in_sequence = is_numbered or not self._phases.isdisjoint(parents)
        titles = [prose_of(each.title) for each in (node, *parents)]
        task.is_parallel = node.mark == "p" or any(map(PARALLEL.search, titles))
        notes = [n for n in node.children if n.subject.startswith(("depends on", "blocked by"))]
        task.dependencies = [d for n in (node, *notes) for d in dependencies_in(n.title, n.start)]
        ranks = [priority_in(node.title), *(self._group(p).priority for p in reversed(parents))]
        inner = {each.start: each for each in node.descendants()}
        for name, value, line, _ in fields:
            if DEPENDENCY_FIELD.fullmatch(name):
                items = inner[line].children if line in inner else []
                named, is_all = dependencies_named(value or ", ".join(n.title for n in items), line)
                task.dependencies += named
                task.lists_all_dependencies = is_all
            elif name == "priority":
                ranks.insert(0, priority_in(f"priority {value}"))
            elif name.startswith("parallel"):
                task.is_parallel = words_in(value).startswith(("yes", "true"))
        task.priority = next((rank for rank in ranks if rank is not None), USUAL_PRIORITY)

    def _read_group(self, node: Node) -> Group:
        fields = {field.name: field.value for field in self._document.fields_above_work(node)}
        state = state_of(node) or ("blocked" if node.mark == "!" else "")
        if node.label.id or node.level == ITEM:
            state = state or state_named(fields.get("status", ""))
        priority = priority_in(node.title)
        if priority is None:
            priority = priority_in(f"priority {fields.get('priority')}")
        # What a list item says beside its inner tasks holds for each of them.
        own = self._own_parts(node)[1] if node.level == ITEM else []
        text = dedent("\n".join(self._lines[index] for index in own)).strip()
        is_a_caption = node.level == CAPTION and node.subject in ("tasks", "steps")
        title = "" if is_a_caption else headline(goal_of(clean_title(node.title)))
        return Group(title, state, priority, text)

    def _overview(self) -> str:
        """Return the text under the title, and the sections that say what the plan is for."""
        title = self._finder.title
        parts = [n for n in self._finder.top if n.level < CAPTION or n in self._holders]
        spans = [range(title.body_start if title else 0, parts[0].start if parts else 0)]
        sections = (n for n in parts if n not in self._holders and OVERVIEW.fullmatch(n.subject))
        spans += (range(node.start, node.stop) for node in sections)
        settings = {
            field.line for field in self._document.fields(spans[0]) if field.name == "gates"
        }
        texts = ("\n".join(self._lines[n] for n in span if n not in settings) for span in spans)
        return "\n\n".join(
            filter(None, (text.rstrip().removesuffix("---").strip() for text in texts))
        )

    def _validation(self) -> str:
        """Return the plan's own validation commands, and not those of one phase or task."""
        parts = [node for node in self._holders if node.label.id or node in self._nodes]
        taken = self._holders.union(*(part.descendants() for part in parts))
        commands = []
        for node in self._root.descendants():
            if node.level < ITEM and node not in taken and VALIDATION.fullmatch(node.subject):
                commands += listed(self._lines[node.body_start : node.stop], may_explain=True)
        first = min((node.start for node in self._holders), default=0)
        return joined(commands) or check_in(self._lines[:first])

    def _refuse_strays(self, taken: set[int]) -> None:
        """Report the lines that were plainly meant as tasks, and are not read as any."""
        plan = self._plan
        items = {node.start for node in self._root.descendants() if node.level == ITEM}
        has_clauses = any(task.has_check_clause for task in plan.tasks)
        for index, line in enumerate(self._lines):
            text, cause = line.strip(), ""
            is_coloured = COLOURED_MARK.match(text)
            if self._document.kinds[index] != "text" or (index in taken and not is_coloured):
                continue
            if is_coloured:
                cause = "a terminal's colour code hides the start of its line; remove it"
            elif index not in items and (box := CHECKBOX.match(text)) and not box["mark"].strip():
                cause = "this box is in no list; put a blank line above it"
            elif has_check_clause(text) and "[ ]" in split_code(text)[0]:
                cause = "move this task's box to the start of its line"
            elif has_clauses and index in items and has_check_clause(text):
                cause = "this has a check but no box; add `[ ]`, or indent it"
            plan.problems += [(cause, index)] if cause else []

    def _note_what_is_ignored(self, taken: set[int]) -> None:
        plan = self._plan
        holding = {parent for each in self._found for parent in each.parents}
        for parent in (self._root, *self._root.descendants()):
            is_a_phase = parent.level < CAPTION and parent.label.is_phase
            if is_a_phase and parent not in holding and parent.start not in taken:
                plan.ignored.append((parent.start, parent.title, "a phase with no task in it"))
            has_boxes = any(node.is_box_item and node in self._nodes for node in parent.children)
            if parent.level < ITEM and (has_boxes or WORK.fullmatch(parent.subject)):
                plan.ignored += (
                    (node.start, node.title, "it has no box")
                    for node in parent.children
                    if node.level == ITEM
                    and node.title
                    and not (node.start in taken or node in self._holders)
                )


def _gives_a_check(text: str, verified: str) -> bool:
    """Return whether the code after "check:" can be run, and is all that the task verifies."""
    try:
        check = cells_in_item(text)["check"]
    except ValueError:
        return has_check_clause(text)  # The row is then refused, with the reason.
    is_runnable = is_command(check) or bool(PROGRAM_PATH.fullmatch(check))
    return is_runnable and verified in ("", check)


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
