"""Reads a plan in either format, and gives the cells of the rows that its tasks become."""

from collections.abc import Iterator

from awayrun.queue.cells import Lines
from awayrun.queue.plans.model import Plan, Task
from awayrun.queue.plans.ordering import in_order
from awayrun.queue.row import Numbering, cell_text
from awayrun.text.characters import cut

MAX_OVERVIEW_CHARS = 4000
MAX_NEIGHBOUR_CHARS = 120


def read_plan(lines: Lines) -> Plan:
    # Only one format's parser is loaded.
    if lines.is_json:
        from awayrun.queue.plans.from_json import read_json

        return read_json(lines.texts)
    from awayrun.queue.plans.from_markdown import read_markdown

    return read_markdown(lines.texts)


def rows_of(plan: Plan) -> Iterator[tuple[Task, dict[str, str]]]:
    """Yield each task that becomes a row, with that row's cells, in the order of work."""
    tasks = [task for task in plan.tasks if not task.left_out]
    numbering = Numbering([task.cells.get("id", "") for task in tasks])
    ids = {task: task.cells.get("id") or numbering.take() for task in tasks}
    for task, earlier in in_order(plan).items():
        cells = task.cells | {"id": ids[task], "item": task.item.strip(), "status": task.status}
        cells |= {"evidence": task.evidence, "after": ", ".join(ids[each] for each in earlier)}
        if task.is_open and not task.has_check_clause:
            cells["check"] = cells.get("check") or plan.validation
        if task.is_open:
            section = f"Section: {' > '.join(task.section)}" if task.section else ""
            cells["details"] = "\n\n".join(filter(None, (section, task.body)))
        yield task, {name: cell_text(name, text) for name, text in cells.items() if text}


def places_in(plan: Plan) -> dict[Task, str]:
    """Return, for each task, a text that tells its agent where in the plan it stands."""
    tasks = [task for task in plan.tasks if not task.left_out]
    places = {}
    for index, task in enumerate(tasks):
        lines = [f"It is task {index + 1} of {len(tasks)}, at line {task.line + 1}."]
        for label, other in (("Before", index - 1), ("After", index + 1)):
            if 0 <= other < len(tasks):
                state = "done" if tasks[other].status == "done" else "not yours"
                lines.append(f"{label} it ({state}): {cut(tasks[other].item, MAX_NEIGHBOUR_CHARS)}")
        places[task] = "\n".join(lines)
    return places


def overview_of(plan: Plan, most_chars: int = MAX_OVERVIEW_CHARS) -> str:
    text = "\n\n".join(filter(None, (plan.title, cut(plan.overview, most_chars))))
    return text and f"The plan's overview:\n\n{text}"
