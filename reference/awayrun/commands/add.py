"""`away add` and `away discover`, which append rows to a queue under its lock."""

import argparse
import os
import posixpath
import re
import sys

from awayrun.arming.row_paths import (
    cells_from_top,
    check_problem,
    scope_cell,
    scope_problem,
)
from awayrun.commands.help import EVERYDAY, group_options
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
from awayrun.config.settings import ENGINE_NAMES, Places
from awayrun.errors import OperatorError
from awayrun.nightly.records import Nightlies
from awayrun.nights import ArmedNight, is_under_way
from awayrun.queue.details import tidy_details
from awayrun.queue.file import DEFAULT_QUEUE, QueueFile
from awayrun.queue.row import (
    AGENTS,
    MAX_ITEM_CHARS,
    Row,
    has_check_clause,
    headline,
    is_dropped,
    scope_text,
)
from awayrun.queue.sources import issue_number
from awayrun.queue.table import Queue, new_queue
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.text.characters import decode, one_line
from awayrun.text.shell import quote

MAX_SHOWN_CHARS = 2000
MAX_TASK_BYTES = 200_000


def configure_add(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("item", metavar="TASK", nargs="?", help="what is to be done; - reads standard input")
    option("--from-file", metavar="FILE", help="a file that holds one task, however long")
    option("--issue", metavar="N", type=_issue, action="append", default=[], help="a GitHub issue")
    option(
        "--label",
        metavar="NAME",
        action="append",
        default=[],
        help="all open GitHub issues with this label",
    )
    option(
        "--check",
        metavar="CMD",
        default="",
        help="a command that passes only once it is done (default: the agent's test)",
    )
    option("--expect", metavar="TEXT", default="", help="text that the check must print")
    option("--agent", choices=AGENTS, metavar="KIND", default="", help=", ".join(AGENTS))
    option("--after", metavar="ID", action="append", default=[], help="a row to finish first")
    option("--scope", metavar="GLOB", action="append", default=[], help="paths that it may change")
    option("--default", metavar="TEXT", default="", help="the answer to an open question")
    option("--model", default="", help="the model for this row")
    option("--engine", choices=ENGINE_NAMES, default="", help="the only engine that may work it")
    option(
        "--queue",
        metavar="FILE",
        help=f"made if need be (default: the queue of the night under way, else {DEFAULT_QUEUE})",
    )
    add_night_options(parser)
    group_options(parser, "TASK", {EVERYDAY: "--check --after --from-file --issue --label"})


def _issue(text: str) -> int:
    if not re.fullmatch(r"#?[1-9][0-9]{0,11}", text):
        raise argparse.ArgumentTypeError(f"give the number of an issue of this repository: {text}")
    return int(text.lstrip("#"))


def run_add(args: argparse.Namespace) -> int:
    tasks = _tasks(args)
    files, clock = SystemFiles(), SystemClock()
    path, night = _target(args)
    checkout = night.checkout if night else checkout_of(args.repo)
    top, folder = where_typed(checkout) if checkout else ("", "")
    is_in_lanes = bool(folder) and lanes_have(top, folder)
    if night:
        places = Places(night.settings)
        queue_file = QueueFile(files, clock, path, places.queue_lock)
        # The journal has the ids of rows that were worked and deleted, which must not be reused.
        history = (files.read(places.journal) or b"").decode(errors="replace")
    else:
        queue_file = unarmed_queue(path)
        history = ""
    trees, inner = [tree for tree in (top, checkout) if tree], folder if is_in_lanes else ""
    columns = ("agent", "check", "expect", "default", "model", "engine")
    options = {name: getattr(args, name) for name in columns}
    options["after"] = ", ".join(args.after)
    options["scope"] = ", ".join(scope_cell(globs, trees, inner) for globs in args.scope)
    tasks = [options | task for task in tasks]
    if is_in_lanes:
        tasks = [cells | cells_from_top(cells, top, folder) for cells in tasks]
    added: list[Row] = []

    def add(queue: Queue) -> None:
        count = len(queue.rows)
        for cells in tasks:
            if not _is_queued(cells, queue):
                queue.add(cells, history=history)
                refuse_mistakes(queue.rows[-1], trees, inner, night)
        added[:] = queue.rows[count:]

    if not queue_file.try_edit("away-add", add):
        print(f"Waiting for the queue lock ({queue_file.lock_owner()})", file=sys.stderr)
        queue_file.edit("away-add", add)
    if not added:
        return 0
    _say_what_was_added(added, path)
    if folder:
        _say_where(added[-1], folder, is_in_lanes)
    if not args.queue and not night and folder and path == f"{top}/{folder}/{DEFAULT_QUEUE}":
        print(f"{folder} has a queue of its own. Arm it there, or with --queue {quote(path)}")
    if night and (warning := _why_idle(night)):
        print(warning, file=sys.stderr)
    if not night and checkout and (nightly := Nightlies().find(checkout)) and nightly.queue != path:
        print(f"The nightly will not see it, since it reads {nightly.queue}", file=sys.stderr)
    return 0


def _tasks(args: argparse.Namespace) -> list[dict[str, str]]:
    """Return the cells that say what is to be done, for each row that is to be added."""
    has_issues = bool(args.issue or args.label)
    if (args.item is not None) + (args.from_file is not None) + has_issues != 1:
        raise OperatorError(
            "give one of: a task, - for standard input, --from-file, or --issue and --label"
        )
    if has_issues:
        from awayrun.commands.github_issues import issue_rows

        return issue_rows(args.issue, args.label, require_checkout(args.repo))
    is_long = args.item in (None, "-")
    text = _long_text(args.from_file or "-") if is_long else args.item
    if not text.strip():
        raise OperatorError("the task is empty; say what is to be done", args.from_file or "")
    return [_long_task(text.strip(), args.check) if is_long else {"item": text}]


def _long_text(path: str) -> str:
    if path == "-":
        if sys.stdin.isatty():
            print("Type the task, and end it with Ctrl-D (Ctrl-Z on Windows).", file=sys.stderr)
        data: bytes | None = sys.stdin.buffer.read(MAX_TASK_BYTES + 1)
    else:
        data = SystemFiles().read(os.path.expanduser(path), limit=MAX_TASK_BYTES + 1)
    name = "standard input" if path == "-" else path
    if data is None:
        raise OperatorError("there is no such file", name)
    if len(data) > MAX_TASK_BYTES:
        raise OperatorError("a task holds at most 200 kB; commit the text and name its file", name)
    return tidy_details(decode(data, name))


def _long_task(text: str, check: str) -> dict[str, str]:
    """Return a task's first line as its item, and the rest as its details."""
    from awayrun.queue.plans.commands import check_in

    first, _, rest = text.partition("\n")
    title = re.sub(r"^#+\s+", "", first)
    # The details keep a first line that is cut short, or whose sentence goes on in the next.
    is_whole = len(title) <= MAX_ITEM_CHARS and (title != first or not rest[:1].isalpha())
    if not any(map(str.isalnum, title)):
        title, is_whole = next(filter(str.strip, rest.split("\n")), title), False
    cells = {"item": title if is_whole else headline(title), "details": rest if is_whole else text}
    if not check and not has_check_clause(cells["item"]):
        cells["check"] = check_in(text.split("\n"))
    return cells


def _is_queued(cells: dict[str, str], queue: Queue) -> bool:
    """Return whether the cells are those of an issue that has a row already, and say so."""
    for row in queue.rows:
        if row.source == cells.get("source") and not is_dropped(row):
            print(f"Issue {issue_number(row)} is in the queue already, as {row.id}")
            return True
    return False


def refuse_mistakes(row: Row, trees: list[str], folder: str, night: ArmedNight | None) -> None:
    if row.engine or row.model:
        from awayrun.engines.registry import row_problem

        is_bound = night and is_under_way(SystemFiles(), SystemClock(), night.settings)
        engines = night.settings.engines if night and is_bound else ENGINE_NAMES
        if problem := row_problem(row.engine, row.model, engines):
            raise OperatorError(f"the row {problem}")
    if row.expect and not row.check:
        raise OperatorError("--expect is text that the check prints, so it needs --check")
    for tree in trees:
        if problem := scope_problem(row.scope, tree):
            raise OperatorError(f"the scope {problem}")
        if problem := check_problem(row.check, tree, folder):
            raise OperatorError(f"the check {problem}")


def _say_what_was_added(rows: list[Row], path: str) -> None:
    for row in rows:
        print(f"Added {row.id} to {path}" + (f": {row.item}" if row.source else ""))
    if not rows[0].check and rows[0].kind.needs_check:
        print("With no check given, a test that the agent names will judge it, or else a review.")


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
    return path, night_with_queue(path, folder) if os.path.exists(folder) else None


def night_with_queue(path: str, repo: str) -> ArmedNight | None:
    nights = (night for night in nights_of(repo) if real_path(Places(night.settings).queue) == path)
    return next(nights, None)


def unarmed_queue(path: str) -> QueueFile:
    """Return a queue that no night works. Its file is made when the first row is added."""
    return QueueFile(SystemFiles(), SystemClock(), path, f"{path}.lock", blank=new_queue().encode())


def _why_idle(night: ArmedNight) -> str:
    """Return why the night may never work the new row, or an empty text if it will."""
    if not is_under_way(SystemFiles(), SystemClock(), night.settings):
        return "That night starts no more rows; `away arm --carry-over` takes them to the next."
    if SystemLocks().is_held(Places(night.settings).instance_lock) or next_firing(night):
        return ""
    return f"That night has no watchdog and no task. To work it: {night.watchdog_command}"


def where_typed(checkout: str) -> tuple[str, str]:
    """Return the top of the working tree that we are in, and the current folder's path in it."""
    here = real_path(".")
    top = top_of(here)
    if not top or checkout_of(None) != checkout:
        return checkout, ""
    return top, here[len(top) + 1 :]


def lanes_have(top: str, folder: str) -> bool:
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
    if night_with_queue(path, checkout):
        raise OperatorError(
            "this queue belongs to a night, which would run new checks before you had read them;"
            ' give it a row instead: away add "Find more work" --agent discover',
            path,
        )
    project = read_project(files, checkout)
    file = unarmed_queue(path)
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
