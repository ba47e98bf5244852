"""`away queue` shows the rows as they were understood, and every problem."""

import argparse
import json
import sys
from collections import Counter
from datetime import tzinfo

from awayrun.commands.main import EXIT_REFUSED
from awayrun.config.settings import Places
from awayrun.queue.file import read_queue_bytes
from awayrun.queue.reading import ParsedQueue
from awayrun.queue.row import Row
from awayrun.queue.table import COLUMNS, OPTIONAL_COLUMNS, other_columns, unused_parts
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from awayrun.text.characters import escape_unprintable
from awayrun.text.times import write_stamp

DETAILS = ("agent", *OPTIONAL_COLUMNS, "claimed_by", "lease_until", "attempts", "evidence")
GUESSED_ENCODINGS = {"cp932": "Shift-JIS", "cp1252": "Windows-1252"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        help="a Markdown table or checklist (default: the one that `away add` adds to)",
    )
    parser.add_argument("--json", action="store_true", help="print the rows as a JSON list")


def run(args: argparse.Namespace) -> int:
    zone, path = SystemClock().zone, args.file or _current_queue()
    reading = ParsedQueue(read_queue_bytes(SystemFiles(), path), path, zone)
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
    from awayrun.commands.options import default_queue, night_under_way

    night = night_under_way(None)
    return Places(night.settings).queue if night else default_queue(None)


def _record(row: Row, reading: ParsedQueue, zone: tzinfo) -> dict[str, object]:
    fields = row._asdict() | {"check": row.check or None, "lease_until": _lease(row, zone)}
    columns = reading.layout.columns
    names = [*COLUMNS, *(n for n in OPTIONAL_COLUMNS if n == "check" or fields[n] or n in columns)]
    record = {name: fields[name] for name in names}
    if others := other_columns(reading):
        cells = reading.cells_of(reading.lines[row.line - 1])
        record |= {name: cells.get(name, "") for name in others}
    return record


def _listing(reading: ParsedQueue, zone: tzinfo) -> list[str]:
    width = max((len(row.id) for row in reading.rows), default=0)
    lines = []
    for row in reading.rows:
        lines.append(f"{row.id:{width}}  {row.status:7}  {row.item}")
        fields = row._asdict() | {"check": row.check or "(none)", "lease_until": _lease(row, zone)}
        for name in DETAILS:
            if value := fields[name]:
                text = ", ".join(value) if isinstance(value, tuple) else value
                lines.append(f"{'':{width}}  {'':7}  {name}: {text}")
    counts = Counter(row.status for row in reading.rows)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items()) or "no rows"
    lines += ["", f"{tally}; gates: {reading.header.get('gates') or 'on'}"]
    lines += unused_parts(reading)
    if guess := GUESSED_ENCODINGS.get(reading.lines.codec):
        lines.append(f"Read as {guess}. If the text above looks wrong, save the file as UTF-8.")
    return lines


def _lease(row: Row, zone: tzinfo) -> str:
    return write_stamp(row.lease_until, zone) if row.lease_until else ""
