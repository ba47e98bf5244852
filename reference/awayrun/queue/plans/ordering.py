"""Works out which task of a plan waits for which, from what it states and how it is numbered."""

import re
from collections import defaultdict
from collections.abc import Iterator

from awayrun.queue.plans.model import Dependency, Plan, Task
from awayrun.queue.plans.wording import PHASE_WORDS, TASK_WORDS, prose_of, words_in

DEPENDENCY_FIELD = re.compile(
    r"depends(?: on)?|dependenc(?:y|ies)|deps|blocked by|after|requires|prerequisites?"
)
INLINE = re.compile(
    r"(?:\bdepends on|\bblocked by|\b(?:depends|deps):|[(\[;,—] ?(?:after|requires|needs))\b:?",
    re.I,
)
_ID = r"(?:[a-z]{1,8}-?){0,2}?\d{1,9}(?:\.\d+)*[a-z]?"
REFERENCE = re.compile(
    rf"(?:(?P<word>{TASK_WORDS}|{PHASE_WORDS})s? )?#?(?P<first>{_ID})"
    rf"(?: ?(?:[-–]|\.\.|to|through) ?(?P<last>{_ID}))?(?![\w-])"
)
NONE = re.compile(r"(?:none|nothing|no|n a)\b.*|")
MAX_RANGE = 1000
MAX_LINKS = 200_000


def dependencies_in(title: str, line: int) -> list[Dependency]:
    """Return those that a title states, as in "Add the form (depends on T002, T003)"."""
    found = INLINE.search(prose_of(title))
    rest = re.split(r"[)\];]", title[found.end() :])[0] if found else ""
    return dependencies_named(rest, line)[0]


def dependencies_named(text: str, line: int) -> tuple[list[Dependency], bool]:
    """Return the dependencies that a field lists, and whether it was understood as a whole."""
    if NONE.fullmatch(words_in(text)):
        return [], bool(text.strip())
    found: list[Dependency] = []
    is_understood, word = True, ""
    for part in re.split(r"[,;&+]|\band\b", re.sub(r"\([^()]*\)", "", text.lower())):
        reference = REFERENCE.match(name := part.strip(" *_`[:"))
        # A bare number that counts something names no task: "Retry (after 3 failures)".
        if not reference or re.match(r"\d+ (?!to |through )[a-z]", name):
            is_understood &= not part.strip()
            found.append(Dependency(words_in(part), line, must_exist=False))
            continue
        word = reference["word"] or word
        kind = f"{word} " if word in PHASE_WORDS.split("|") else ""
        names = _range(reference["first"], reference["last"])
        must_exist = word == "task" and not reference["last"]
        found += (Dependency(kind + name, line, must_exist) for name in names)
    return found, is_understood


def _range(first: str, last: str | None) -> list[str]:
    ends = [re.fullmatch(r"(.*?)(\d+)", name) for name in (first, last or "")]
    if not (ends[0] and ends[1]) or not 0 < int(ends[1][2]) - int(ends[0][2]) <= MAX_RANGE:
        return [first, last] if last else [first]
    numbers = range(int(ends[0][2]), int(ends[1][2]) + 1)
    return [f"{ends[0][1]}{number:0{len(ends[0][2])}}" for number in numbers]


def in_order(plan: Plan) -> dict[Task, list[Task]]:
    """Return the tasks that become rows, in the order of work, each with those that it awaits."""
    rows = [task for task in plan.tasks if not task.left_out]
    stated = dict(_stated(plan))
    left = [task for task in rows if task.is_open]
    if plan.follows_priorities or not any(task.is_in_sequence for task in left):
        ranked = iter(sorted(left, key=lambda task: task.priority))
        rows = [next(ranked) if task.is_open else task for task in rows]
    waits = {task: stated.get(task, []) for task in rows}
    before: list[Task] = []  # What the current run of parallel tasks waits for.
    loose: dict[Task, None] = {}  # The tasks that no later one waits for yet.
    previous, links = None, 0
    for task in _after_their_dependencies(waits):
        if not (task.is_in_sequence and task.is_open):
            continue
        if not task.lists_all_dependencies:
            is_beside = previous and previous.is_parallel and previous.section == task.section
            before = before if task.is_parallel and is_beside else list(loose)
            waits[task] = list(dict.fromkeys([*waits[task], *before]))
            previous = task
        for earlier in waits[task]:
            loose.pop(earlier, None)
        loose[task] = None
        if (links := links + len(waits[task])) > MAX_LINKS:
            plan.problems.append(
                (f"a plan has at most {MAX_LINKS:,} dependencies; split it", task.line)
            )
            return {}
    return waits


def _stated(plan: Plan) -> Iterator[tuple[Task, list[Task]]]:
    """Yield each open task with the open tasks that it names. Park it if one is left out."""
    named, grouped = defaultdict(list), defaultdict(list)
    for task in plan.tasks:
        for name in dict.fromkeys((*task.names, task.gist)):
            named[name].append(task)
        for name in task.groups:
            grouped[name].append(task)
    prefixes = {re.sub(r"[\d.]+$", "", name) for task in plan.tasks for name in task.names} - {""}
    for task in filter(lambda task: task.is_open, plan.tasks):
        needed: list[Task] = []
        for name, line, must_exist in task.dependencies:
            if name in grouped:
                needed += (
                    [] if name in task.groups else [n for n in grouped[name] if not n.left_out]
                )
            elif name in named:
                # Lists may each count from 1, and then the nearest task of that number is meant.
                needed.append(
                    min(named[name], key=lambda n: (n.section != task.section, abs(n.line - line)))
                )
            elif must_exist or (name[-1:].isdigit() and re.sub(r"[\d.]+$", "", name) in prefixes):
                cause = f"this depends on task {name.upper()}, but the plan has no such task"
                plan.problems.append((cause, line))
            else:
                task.lists_all_dependencies = False
        for earlier in needed:
            if earlier.left_out and earlier.status != "done":
                task.status = "blocked"
                task.evidence = (
                    f"it depends on line {earlier.line + 1} of the plan, which is left out"
                )
        yield task, [each for each in dict.fromkeys(needed) if each.is_open and each is not task]


def _after_their_dependencies(waits: dict[Task, list[Task]]) -> list[Task]:
    """Return the tasks in order, except that each follows those that it names."""
    ordered: list[Task] = []
    seen: set[Task] = set()
    for root in waits:
        trail = [] if root in seen else [(root, iter(waits[root]))]
        seen.add(root)
        while trail:
            earlier = next((task for task in trail[-1][1] if task not in seen), None)
            if earlier:
                seen.add(earlier)
                trail.append((earlier, iter(waits[earlier])))
            else:
                ordered.append(trail.pop()[0])
    return ordered
