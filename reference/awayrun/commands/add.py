"""`away add` and `away discover`, which append rows to a queue under its lock."""

import argparse
import os
import posixpath
import sys

from awayrun.arming.row_paths import (
    cells_from_top,
    check_problem,
    scope_cell,
    scope_problem,
)
from awayrun.commands.options import (
    add_night_options,
    add_repo_option,
    checkout_of,
    default_queue,
    find_night,
    next_firing,
    night_under_way,
    nights_of,
    real_path,
    require_checkout,
    top_of,
)
from awayrun.config.settings import Places
from awayrun.errors import OperatorError
from awayrun.nights import ArmedNight, is_under_way
from awayrun.queue.file import DEFAULT_QUEUE, QueueFile
from awayrun.queue.row import (
    AGENTS,
    Row,
    scope_text,
)
from awayrun.queue.table import Queue, new_queue
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.text.characters import one_line
from awayrun.text.shell import quote

MAX_SHOWN_CHARS = 2000


def configure_add(parser: argparse.ArgumentParser) -> None:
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


def run_add(args: argparse.Namespace) -> int:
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
        # The journal has the ids of rows that were worked and deleted, which must not be reused.
        history = (files.read(places.journal) or b"").decode(errors="replace")
    else:
        queue_file = _unarmed_queue(path)
        history = ""
    cells = {name: getattr(args, name) for name in ("item", "agent", "check", "expect")}
    cells["after"] = ", ".join(args.after)
    trees, inner = [tree for tree in (top, checkout) if tree], folder if is_in_lanes else ""
    cells["scope"] = ", ".join(scope_cell(globs, trees, inner) for globs in args.scope)
    cells |= {"default": args.default, "model": args.model}
    if is_in_lanes:
        cells |= cells_from_top(cells, top, folder)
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
    if night and (warning := _why_idle(night)):
        print(warning, file=sys.stderr)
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
    """Return the queue file to add to, and the night that works it, if any."""
    if args.queue and args.date:
        raise OperatorError("--queue and --date each name a queue; give one of them")
    if not args.queue and (night := find_night(args) if args.date else night_under_way(args.repo)):
        return real_path(Places(night.settings).queue), night
    path = real_path(args.queue or default_queue(args.repo))
    folder = posixpath.dirname(path)
    return path, _night_with_queue(path, folder) if os.path.exists(folder) else None


def _night_with_queue(path: str, repo: str) -> ArmedNight | None:
    nights = (night for night in nights_of(repo) if real_path(Places(night.settings).queue) == path)
    return next(nights, None)


def _unarmed_queue(path: str) -> QueueFile:
    """Return a queue that no night works. Its file is made when the first row is added."""
    return QueueFile(SystemFiles(), SystemClock(), path, f"{path}.lock", blank=new_queue().encode())


def _why_idle(night: ArmedNight) -> str:
    """Return why the night may never work the new row, or an empty text if it will."""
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
    """Return whether lanes have the folder. They have all tracked ones but the run folder."""
    from awayrun.git.command import Git

    here = f"{top}/{folder}"
    if any(f"{here}/".startswith(f"{night.settings.run_dir}/") for night in nights_of(top)):
        return False
    return bool(Git(here).attempt("ls-files").output)


def configure_discover(parser: argparse.ArgumentParser) -> None:
    add_repo_option(parser)
    option = parser.add_argument
    option("--queue", metavar="FILE", help=f"made if need be (default: {DEFAULT_QUEUE})")
    option(
        "--rows", type=int, default=15, metavar="N", help="the most to add (default: %(default)s)"
    )
    option("--budget-usd", type=float, default=5, metavar="USD", help="default: %(default)s")
    option("--model", default="", help="default: your default model")
    option("--claude", metavar="PATH", help="default: $CLAUDE, or claude")
    option("--billed", action="store_true", help="allow an API key or paid overage")


def run_discover(args: argparse.Namespace) -> int:
    # These are imported here, so that `away add` starts without them.
    from awayrun.arming.discovering import ask_claude, discovery_prompt
    from awayrun.config.project import read_project
    from awayrun.night.discovery import sort_suggestions
    from awayrun.night.notes import proposals_folder, write_proposals

    files, checkout = SystemFiles(), require_checkout(args.repo)
    path = real_path(args.queue or default_queue(args.repo))
    if _night_with_queue(path, checkout):
        raise OperatorError(
            "this queue belongs to a night, which would run new checks before you had read them;"
            ' give it a row instead: away add "Find more work" --agent discover',
            path,
        )
    project = read_project(files, checkout)
    file = _unarmed_queue(path)
    prompt = discovery_prompt(checkout, project, file.read().rows, args.rows)
    claude = args.claude or os.environ.get("CLAUDE") or "claude"
    print("Looking for work…", flush=True)
    answer = ask_claude(claude, checkout, prompt, args.model, args.budget_usd, args.billed)
    known = [row.item for row in file.read().rows]
    found = sort_suggestions(answer, known, None, args.rows)
    write_proposals(files, checkout, project, found.proposals, "away discover")

    def add(queue: Queue) -> None:
        for cells in found.rows:
            print(one_line(f"{queue.add(cells)}  {cells['item']}", MAX_SHOWN_CHARS))
            print(f"        {one_line('check: ' + cells['check'], MAX_SHOWN_CHARS)}")

    if found.rows:
        file.edit("away-discover", add)
        print(f"Added {len(found.rows)} row(s) to {path}. Read the checks: the night runs them.")
    else:
        print("No tier-1 work found.")
    if found.proposals:
        print(f"{len(found.proposals)} proposal(s) are in {proposals_folder(project)}.")
    return 0
