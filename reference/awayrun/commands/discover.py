"""`away discover`."""

import argparse
import os

from awayrun.arming.discovering import ask_claude, discovery_prompt
from awayrun.commands.options import default_queue, nights_of, real_path, require_checkout
from awayrun.config.project import read_project
from awayrun.config.settings import Places
from awayrun.errors import OperatorError
from awayrun.night import discovery
from awayrun.night.notes import proposals_folder, write_proposals
from awayrun.queue.file import DEFAULT_QUEUE, QueueFile
from awayrun.queue.table import Queue, new_queue
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from awayrun.text.characters import one_line

MAX_SHOWN_CHARS = 2000


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--repo", metavar="PATH", help="the repository (default: the current one)")
    option(
        "--queue",
        metavar="FILE",
        help=f"made if need be (default: {DEFAULT_QUEUE})",
    )
    option(
        "--rows", type=int, default=15, metavar="N", help="the most to add (default: %(default)s)"
    )
    option("--budget-usd", type=float, default=5, metavar="USD", help="default: %(default)s")
    option("--model", default="", help="default: your default model")
    option("--claude", metavar="PATH", help="default: $CLAUDE, or claude")
    option("--billed", action="store_true", help="allow an API key or paid overage")


def run(args: argparse.Namespace) -> int:
    files, checkout = SystemFiles(), require_checkout(args.repo)
    path = real_path(args.queue or default_queue(args.repo))
    if any(path == real_path(Places(night.settings).queue) for night in nights_of(checkout)):
        raise OperatorError(
            "this queue belongs to a night, which would run new checks before you had read them;"
            ' give it a row instead: away add "Find more work" --agent discover',
            path,
        )
    project = read_project(files, checkout)
    file = QueueFile(files, SystemClock(), path, f"{path}.lock", blank=new_queue().encode())
    prompt = discovery_prompt(checkout, project, file.read().rows, args.rows)
    claude = args.claude or os.environ.get("CLAUDE") or "claude"
    print("Looking for work…", flush=True)
    answer = ask_claude(claude, checkout, prompt, args.model, args.budget_usd, args.billed)
    known = [row.item for row in file.read().rows]
    found = discovery.sort_suggestions(answer, known, None, args.rows)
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
