"""`away add`: one more row, under the lock of the night that is working the queue."""

import argparse
import os
import posixpath
import re
import sys
from datetime import UTC
from functools import reduce

from awayrun.arming.lane_paths import check_problem, relative_scope, scope_problem
from awayrun.commands.night_options import (
    add_night_options,
    checkout_of,
    default_queue,
    find_night,
    next_firing,
    night_under_way,
    nights_of,
    real_path,
    top_of,
)
from awayrun.config.places import Places
from awayrun.errors import OperatorError
from awayrun.nights import ArmedNight, is_under_way
from awayrun.queue.file import DEFAULT_QUEUE, QueueFile
from awayrun.queue.row import (
    AGENTS,
    Row,
    cell_text,
    goal_of,
    read_row,
    scope_text,
)
from awayrun.queue.subfolder import check_in, glob_in
from awayrun.queue.table import Queue, new_queue
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.text.shell import quote


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("item", metavar="TASK", help="what is to be done")
    option("--check", metavar="CMD", default="", help="the shell command that proves it done")
    option("--expect", metavar="TEXT", default="", help="text that the check must print")
    option("--agent", choices=AGENTS, default="", help="the kind of row")
    option("--after", metavar="ID", action="append", default=[], help="a row to finish first")
    option("--scope", metavar="GLOB", action="append", default=[], help="paths that it may change")
    option("--default", metavar="TEXT", default="", help="the answer to an open question")
    option("--model", default="", help="the model for this row")
    option(
        "--queue",
        metavar="FILE",
        help=f"made if need be (default: the queue of the night under way, else {DEFAULT_QUEUE})",
    )
    add_night_options(parser)


def run(args: argparse.Namespace) -> int:
    if not args.item.strip():
        raise OperatorError("the task is empty; say what is to be done")
    files, clock = SystemFiles(), SystemClock()
    path, night = _target(args)
    checkout = night.checkout if night else checkout_of(args.repo)
    top, folder = _where_typed(checkout) if checkout else ("", "")
    is_in_lanes = bool(folder) and _lanes_have(top, folder)
    if night:
        places = Places(night.settings)
        queue_file = QueueFile(files, clock, path, places.queue_lock)
        # It remembers the ids of rows that were worked and then deleted.
        history = (files.read(places.journal) or b"").decode(errors="replace")
    else:
        queue_file = QueueFile(files, clock, path, f"{path}.lock", blank=new_queue().encode())
        history = ""
    cells = {name: getattr(args, name) for name in ("item", "agent", "check", "expect")}
    cells["after"] = ", ".join(args.after)
    trees, inner = [tree for tree in (top, checkout) if tree], folder if is_in_lanes else ""
    cells["scope"] = ", ".join(_scope_cell(globs, trees, inner) for globs in args.scope)
    cells |= {"default": args.default, "model": args.model}
    if is_in_lanes:
        cells |= _from_the_top(cells, top, folder)
    added: list[Row] = []

    def add(queue: Queue) -> None:
        queue.add(cells, history=history)
        added.append(queue.rows[-1])
        _refuse_mistakes(added[-1], trees, inner)

    if not queue_file.try_edit("away-add", add):
        print(f"Waiting for the queue lock ({queue_file.lock_owner()})", file=sys.stderr)
        queue_file.edit("away-add", add)
    row = added[-1]
    print(f"Added {row.id} to {path}")
    if folder:
        _say_where(row, folder, is_in_lanes)
    if not args.queue and not night and folder and path == f"{top}/{folder}/{DEFAULT_QUEUE}":
        print(f"{folder} has a queue of its own. Arm it there, or with --queue {quote(path)}")
    if not row.check and row.kind.needs_check:
        print(f"{row.id} has no check, so nothing will prove it done.", file=sys.stderr)
    if night and (doubt := _doubt(night)):
        print(doubt, file=sys.stderr)
    return 0


def _refuse_mistakes(row: Row, trees: list[str], folder: str) -> None:
    if row.expect and not row.check:
        raise OperatorError("--expect is text that the check prints, so it needs --check")
    for tree in trees:
        if problem := scope_problem(row.scope, tree):
            raise OperatorError(f"the scope {problem}")
        if problem := check_problem(row.check, tree, folder):
            raise OperatorError(f"the check {problem}")


def _say_where(row: Row, folder: str, is_in_lanes: bool) -> None:
    if row.check and is_in_lanes:
        print(f"Its check runs in {folder}: {row.check}")
    elif row.check:
        print(f"No lane has {folder}, so its check runs at the repository's top.")
    if row.scope and is_in_lanes:
        print(f"Its scope is {scope_text(row.scope)}")


def _target(args: argparse.Namespace) -> tuple[str, ArmedNight | None]:
    """The file, and the night whose queue it is."""
    if args.queue and args.date:
        raise OperatorError("--queue and --date each name a queue; give one of them")
    if not args.queue and (night := find_night(args) if args.date else night_under_way(args.repo)):
        return real_path(Places(night.settings).queue), night
    path = real_path(args.queue or default_queue(args.repo))
    folder = posixpath.dirname(path)
    for night in nights_of(folder) if SystemFiles().modified_at(folder) is not None else ():
        if real_path(Places(night.settings).queue) == path:
            return path, night
    return path, None


def _doubt(night: ArmedNight) -> str:
    """Why the night may never work the row."""
    if not is_under_way(SystemFiles(), SystemClock(), night.settings):
        return "That night starts no more rows; `away arm --carry-over` takes them to the next."
    if SystemLocks().is_held(Places(night.settings).instance_lock) or next_firing(night):
        return ""
    return f"That night has no watchdog and no task. To work it: {night.watchdog_command}"


def _where_typed(checkout: str) -> tuple[str, str]:
    """Return the top of the working tree that we are in, and the current folder's path in it."""
    here = real_path(".")
    top = top_of(here)
    if not top or checkout_of(None) != checkout:
        return checkout, ""
    return top, here[len(top) + 1 :]


def _lanes_have(top: str, folder: str) -> bool:
    """A lane has the tracked folders, except for the night's run folder."""
    from awayrun.git.command import Git

    here = f"{top}/{folder}"
    if any(f"{here}/".startswith(f"{night.settings.run_dir}/") for night in nights_of(top)):
        return False
    return bool(Git(here).attempt("ls-files").output)


def _from_the_top(cells: dict[str, str], top: str, folder: str) -> dict[str, str]:
    """Return the cells that must change for a row that was typed in `folder`."""

    def exists(path: str) -> bool:
        return os.path.exists(f"{top}/{path}")

    typed = {name: cell_text(name, text) for name, text in cells.items()}
    try:
        row = read_row(typed | {"id": "new"}, 0, UTC)
    except ValueError:
        return {}  # The queue refuses the row, and says why.
    changed = {"scope": scope_text(glob_in(folder, glob, exists) for glob in row.scope)}
    if row.check:
        changed["check"] = check_in(folder, row.check.strip(), exists, os.name == "nt")
        changed["expect"] = row.expect
    if row.check and not cells["check"].strip():
        changed["item"] = goal_of(row.item)
    return changed


def _scope_cell(globs: str, trees: list[str], folder: str) -> str:
    """One option is one glob, spaces and all, or several with commas between them."""

    def relative(found: re.Match[str]) -> str:
        return reduce(lambda glob, tree: relative_scope(glob, tree, folder), trees, found[0])

    globs = re.sub(r"[^,\s][^,]*", relative, globs)
    return f"`{globs}`" if " " in globs.strip() and "," not in globs else globs
