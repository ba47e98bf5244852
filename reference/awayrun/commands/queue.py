"""`away queue` shows the rows as they were understood, and every problem."""

import argparse
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from datetime import tzinfo
from typing import TYPE_CHECKING

from awayrun.commands.main import EXIT_REFUSED
from awayrun.config.settings import Places
from awayrun.errors import OperatorError
from awayrun.queue.file import read_queue_bytes
from awayrun.queue.reading import ParsedQueue
from awayrun.queue.row import Row, headline
from awayrun.queue.table import COLUMNS, OPTIONAL_COLUMNS, other_columns, unused_parts
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from awayrun.text.characters import escape_unprintable
from awayrun.text.times import write_stamp

if TYPE_CHECKING:
    from awayrun.queue.plans.model import Plan

LISTED = ("agent", *OPTIONAL_COLUMNS, "claimed_by", "lease_until", "attempts", "evidence")
GUESSED_ENCODINGS = {"cp932": "Shift-JIS", "cp1252": "Windows-1252"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        help="a queue, or a plan in Markdown or JSON (default: the one that `away add` adds to)",
    )
    parser.add_argument("--json", action="store_true", help="print the rows as a JSON list")


def run(args: argparse.Namespace) -> int:
    zone, path = SystemClock().zone, args.file or _current_queue()
    data = read_queue_bytes(SystemFiles(), path)
    reading = ParsedQueue(data, path, zone, lambda plan: _recall_history(plan, path, not args.file))
    if args.json:
        print(json.dumps([_record(row, reading, zone) for row in reading.rows], indent=2))
    elif reading.rows or not reading.problems:
        title = [] if args.file else [path, ""]
        print("\n".join(map(escape_unprintable, title + _listing(reading, zone))))
    sys.stdout.flush()
    for problem in reading.problems:
        print(escape_unprintable(str(problem)), file=sys.stderr)
    return EXIT_REFUSED if reading.problems else 0


def _current_queue() -> str:
    """Return the queue that `away add` adds to, or the last night's until there is one."""
    from awayrun.commands.options import default_queue, night_under_way, nights_of

    if night := night_under_way(None):
        return Places(night.settings).queue
    path = default_queue(None)
    paths = [path, *(Places(night.settings).queue for night in reversed(nights_of(None)))]
    if found := next(filter(os.path.exists, paths), None):
        return found
    raise OperatorError('there is no queue yet; start one with `away add "TASK"`', path)


def _recall_history(plan: "Plan", path: str, is_default: bool) -> None:
    """Mark the tasks that have landed, as arming does."""
    from awayrun.arming.plan_queue import PlanFile
    from awayrun.commands.options import real_path, top_of

    if top := top_of(os.path.dirname(real_path(path))) or top_of(real_path(".")):
        PlanFile(path, top, "HEAD", is_default).recall_history(plan)


def _record(row: Row, reading: ParsedQueue, zone: tzinfo) -> dict[str, object]:
    fields = row._asdict() | {"check": row.check or None, "lease_until": _lease(row, zone)}
    columns = reading.layout.columns
    names = [*COLUMNS, *(n for n in OPTIONAL_COLUMNS if n == "check" or fields[n] or n in columns)]
    record = {name: fields[name] for name in names}
    if row.details:
        record["details"] = row.details
    if others := other_columns(reading):
        cells = reading.cells_of(reading.lines[row.line - 1])
        record |= {name: cells.get(name, "") for name in others}
    return record


def _listing(reading: ParsedQueue, zone: tzinfo) -> list[str]:
    width = max((len(row.id) for row in reading.rows), default=0)
    lines = []
    for row in reading.rows:
        lines.append(f"{row.id:{width}}  {row.status:7}  {row.item}")
        lines += (f"{'':{width + 11}}{line}".rstrip() for line in _about(row, reading, zone))
    if reading.plan and (left_out := reading.plan.left_out()):
        lines += ["", "Left out:"]
        lines += (f"  line {line + 1}: {headline(text)} ({why})" for line, text, why in left_out)
    counts = Counter(row.status for row in reading.rows)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items()) or "no rows"
    lines += ["", f"{tally}; gates: {reading.header.get('gates') or 'on'}"]
    lines += unused_parts(reading)
    if guess := GUESSED_ENCODINGS.get(reading.lines.codec):
        lines.append(f"Read as {guess}. If the text above looks wrong, save the file as UTF-8.")
    return lines


def _about(row: Row, reading: ParsedQueue, zone: tzinfo) -> Iterator[str]:
    """Yield the lines under a row's item."""
    is_judged = row.status != "done" and row.kind.needs_check
    no_check = "(none: the agent's test, or else a review)" if is_judged else ""
    fields = row._asdict() | {"check": row.check or no_check, "lease_until": _lease(row, zone)}
    if reading.plan:
        fields["source"] = ""
    for name in LISTED:
        if value := fields[name]:
            yield f"{name}: {', '.join(value) if isinstance(value, tuple) else value}"
    yield from (f"> {line.expandtabs(4)}" for line in row.details.split("\n") if row.details)


def _lease(row: Row, zone: tzinfo) -> str:
    return write_stamp(row.lease_until, zone) if row.lease_until else ""
