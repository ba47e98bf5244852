"""`away edit`, which changes what a row asks for."""

import argparse
import os
from collections.abc import Mapping

from awayrun.arming.row_paths import cells_from_top, scope_cell
from awayrun.commands.add import (
    lanes_have,
    night_with_queue,
    refuse_mistakes,
    unarmed_queue,
    where_typed,
)
from awayrun.commands.help import EVERYDAY, group_options
from awayrun.commands.options import (
    add_night_options,
    checkout_of,
    default_queue,
    find_night,
    nights_of,
    real_path,
)
from awayrun.config.settings import ENGINE_NAMES
from awayrun.errors import OperatorError
from awayrun.morning import NightOnDisk
from awayrun.morning.mending import opened
from awayrun.nights import ArmedNight
from awayrun.queue.row import AGENTS, Row, goal_of, is_dropped, kept_work, scope_text
from awayrun.queue.table import Queue
from awayrun.report.wording import plain
from awayrun.text.shell import quote

# Each column that can be changed, with its option's name.
OPTIONS = {
    "item": "task",
    **{name: name for name in ("check", "expect", "scope", "after", "agent", "default", "model")},
    "engine": "engine",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Each option replaces what the row had, and an empty value removes it."
    option = parser.add_argument
    option("id", metavar="ID", help="the row")
    option("--task", metavar="TEXT", help="what is to be done")
    option("--check", metavar="CMD", help="the shell command that proves it done")
    option("--expect", metavar="TEXT", help="text that the check must print")
    option("--scope", metavar="GLOB", action="append", help="paths that it may change")
    option("--after", metavar="ID", action="append", help="a row to finish first")
    option("--agent", choices=(*AGENTS, ""), metavar="KIND", help=", ".join(AGENTS))
    option("--default", metavar="TEXT", help="the answer to an open question")
    option("--model", help="the model for this row")
    engines = ", ".join(ENGINE_NAMES)
    option(
        "--engine", choices=(*ENGINE_NAMES, ""), metavar="NAME", help=f"its only engine: {engines}"
    )
    option("--queue", metavar="FILE", help="a queue that is not armed yet (default: the night's)")
    add_night_options(parser)
    group_options(parser, "ID", {EVERYDAY: "--task --check --after"})


def run(args: argparse.Namespace) -> int:
    if all(getattr(args, option) is None for option in OPTIONS.values()):
        raise OperatorError("say what to change, such as --check CMD or --scope GLOB")
    path, armed = _target(args)
    edit = _Edit(args, armed)
    if armed:
        with opened(armed) as night:
            night.edit_queue(edit.apply)
            night.record(f"{edit.new.id} edited")
        path = f"night {armed.name}"
    else:
        unarmed_queue(path).edit("away-edit", edit.apply)
    old, new = edit.old, edit.new
    changed = [name for name in OPTIONS if getattr(old, name) != getattr(new, name)]
    print(f"Changed {new.id} of {path}." if changed else f"{new.id} of {path} is so already.")
    for name in changed:
        print(f"  {OPTIONS[name]}: {plain(_cell(new, name)) or 'none'}")
    if armed and (advice := _advice(new)):
        print(advice)
    return 0


def _target(args: argparse.Namespace) -> tuple[str, ArmedNight | None]:
    """Return the file of a queue that is not armed, or else the night that is meant."""
    if args.queue and args.date:
        raise OperatorError("--queue and --date each name a queue; give one of them")
    path = real_path(args.queue or default_queue(args.repo))
    if not args.queue and (args.date or nights_of(args.repo)):
        armed = find_night(args)
        if args.date or not _is_for_the_next_night(args.id, path, armed):
            return "", armed
    if not os.path.exists(path):
        raise OperatorError("there is no such queue file", path)
    return path, night_with_queue(path, os.path.dirname(path))


def _is_for_the_next_night(row_id: str, path: str, armed: ArmedNight) -> bool:
    """Return whether the row is one of those that `away add` has collected since that night."""
    if not os.path.exists(path) or not (waiting := unarmed_queue(path).read().get(row_id)):
        return False
    night = NightOnDisk(armed)
    row = next((row for row in night.rows_left() if row.id == waiting.id), None)
    if row and row.item != waiting.item:
        raise OperatorError(
            f"night {armed.name} and {path} each have a {row.id}; give --date {armed.name} or"
            f" --queue {quote(path)}"
        )
    # A tracked queue stays where it is after arming, so it may be the night's own.
    return not any((each.id, each.item) == (waiting.id, waiting.item) for each in night.rows())


class _Edit:
    old: Row
    new: Row

    def __init__(self, args: argparse.Namespace, night: ArmedNight | None) -> None:
        self._args, self._night = args, night
        checkout = night.checkout if night else checkout_of(args.repo)
        self._top, folder = where_typed(checkout) if checkout else ("", "")
        self._folder = folder if folder and lanes_have(self._top, folder) else ""
        self._trees = [tree for tree in (self._top, checkout) if tree]

    def apply(self, queue: Queue) -> None:
        if not (old := queue.get(self._args.id)):
            raise OperatorError(f"no row has the id {self._args.id}")
        typed = self._typed_cells()
        if "check" in typed and not typed["check"].strip():
            typed.setdefault("expect", "")
        if goal_of(old.item) != old.item and typed.keys() & {"item", "check", "expect"}:
            # The task names its own check, which from now on has a column.
            typed = {"item": goal_of(old.item), "check": old.check, "expect": old.expect} | typed
        try:
            queue.change(old.id, typed)
        except OperatorError as error:
            raise OperatorError(f"{error.cause}. Nothing was changed") from None
        self.old, self.new = old, queue.get(old.id) or old
        refuse_mistakes(self.new, self._trees, self._folder, self._night)

    def _typed_cells(self) -> dict[str, str]:
        """Return the cells that were given, with their paths taken from the repository's top."""
        args = self._args
        typed = {name: getattr(args, option) for name, option in OPTIONS.items()}
        if args.after is not None:
            typed["after"] = ", ".join(filter(None, args.after))
        if args.scope is not None:
            globs = (scope_cell(each, self._trees, self._folder) for each in args.scope if each)
            typed["scope"] = ", ".join(globs)
        cells = {name: text for name, text in typed.items() if text is not None}
        if self._folder:
            moved = cells_from_top({"item": "any", "check": ""} | cells, self._top, self._folder)
            cells |= {name: text for name, text in moved.items() if text}
        if goal_of(item := cells.get("item", "")) != item:
            # The check that the new task names is meant, and a column would override it.
            cells = {"check": "", "expect": ""} | cells
        return cells


def _cell(row: Row, column: str) -> str:
    texts: Mapping[str, str] = {"scope": scope_text(row.scope), "after": ", ".join(row.after)}
    return texts[column] if column in texts else str(getattr(row, column))


def _advice(row: Row) -> str:
    if row.status == "done":
        return f'Its work has landed, and stays. To have it done again: away redo {row.id} "…"'
    if row.status != "blocked" or is_dropped(row):
        return ""
    if kept_work(row):
        return f"It is still parked. To judge its kept work by the change: away recheck {row.id}"
    return f'It is still parked. To queue it again: away answer {row.id} "…"'
