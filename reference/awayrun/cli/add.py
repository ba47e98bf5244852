"""`away add`: one more row, under the lock of the night that is working the queue."""

import argparse
import posixpath
import re
import sys

from awayrun.arming.lane_paths import check_problem, relative_scope, scope_problem
from awayrun.cli.night_options import (
    add_night_options,
    checkout_of,
    default_queue,
    find_night,
    next_firing,
    night_under_way,
    nights_of,
    real_path,
)
from awayrun.core.config.places import Places
from awayrun.core.queue.row import AGENTS, AGENTS_WITHOUT_CHECK, Row
from awayrun.core.queue.table import Queue, new_queue
from awayrun.errors import OperatorError
from awayrun.stores.nights import ArmedNight, is_under_way
from awayrun.stores.queue_file import DEFAULT_QUEUE, QueueFile
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from awayrun.system.locks import SystemLocks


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
    cells["scope"] = ", ".join(_scope_cell(globs, checkout) for globs in args.scope)
    cells |= {"default": args.default, "model": args.model}
    added: list[Row] = []

    def add(queue: Queue) -> None:
        queue.add(cells, history=history)
        added.append(queue.rows[-1])
        if added[-1].expect and not added[-1].check:
            raise OperatorError("--expect is text that the check prints, so it needs --check")
        if checkout and (problem := scope_problem(added[-1].scope, checkout)):
            raise OperatorError(f"the scope {problem}")
        if checkout and (problem := check_problem(added[-1].check, checkout)):
            raise OperatorError(f"the check {problem}")

    if not queue_file.try_edit("away-add", add):
        print(f"Waiting for the queue lock ({queue_file.lock_owner()})", file=sys.stderr)
        queue_file.edit("away-add", add)
    row = added[-1]
    print(f"Added {row.id} to {path}")
    if not row.check and row.agent not in AGENTS_WITHOUT_CHECK:
        print(f"{row.id} has no check, so nothing will prove it done.", file=sys.stderr)
    if night and (doubt := _doubt(night)):
        print(doubt, file=sys.stderr)
    return 0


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


def _scope_cell(globs: str, checkout: str | None) -> str:
    """One option is one glob, spaces and all, or several with commas between them."""
    if checkout:
        globs = re.sub(r"[^,\s][^,]*", lambda glob: relative_scope(glob[0], checkout), globs)
    return f"`{globs}`" if " " in globs.strip() and "," not in globs else globs
