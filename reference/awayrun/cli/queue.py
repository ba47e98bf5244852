"""`away queue`: the rows as understood, and every problem."""

import argparse
import json
import sys
from collections import Counter
from datetime import tzinfo

from awayrun.cli.dispatch import EXIT_REFUSED
from awayrun.core.queue.reading import Reading
from awayrun.core.queue.row import Row
from awayrun.core.queue.table import COLUMNS
from awayrun.core.text.one_line import spelled_out
from awayrun.core.text.times import write_stamp
from awayrun.stores.queue_file import read_queue_bytes
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles

DETAILS = ("check", "expect", "after", "scope", "default", "model")
GUESSED_ENCODINGS = {"cp932": "Shift-JIS", "cp1252": "Windows-1252"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a Markdown table or checklist")
    parser.add_argument("--json", action="store_true", help="print the rows as a JSON list")


def run(args: argparse.Namespace) -> int:
    zone = SystemClock().zone
    reading = Reading(read_queue_bytes(SystemFiles(), args.file), args.file, zone)
    if args.json:
        print(json.dumps([_record(row, reading, zone) for row in reading.rows], indent=2))
    elif reading.rows or not reading.problems:
        print("\n".join(map(spelled_out, _listing(reading, zone))))
    sys.stdout.flush()
    for problem in reading.problems:
        print(spelled_out(str(problem)), file=sys.stderr)
    return EXIT_REFUSED if reading.problems else 0


def _record(row: Row, reading: Reading, zone: tzinfo) -> dict[str, object]:
    fields = row._asdict() | {"check": row.check or None, "lease_until": _lease(row, zone)}
    columns = reading.layout.columns
    names = [*COLUMNS, *(n for n in DETAILS if n == "check" or fields[n] or n in columns)]
    record = {name: fields[name] for name in names}
    if others := _other_columns(reading):
        cells = reading.cells_of(reading.lines[row.line - 1])
        record |= {name: cells.get(name, "") for name in others}
    return record


def _listing(reading: Reading, zone: tzinfo) -> list[str]:
    width = max((len(row.id) for row in reading.rows), default=0)
    lines = []
    for row in reading.rows:
        lines.append(f"{row.id:{width}}  {row.status:7}  {row.item}")
        fields = row._asdict() | {"check": row.check or "(none)", "lease_until": _lease(row, zone)}
        for name in ("agent", *DETAILS, "claimed_by", "lease_until", "attempts", "evidence"):
            if value := fields[name]:
                text = ", ".join(value) if isinstance(value, tuple) else value
                lines.append(f"{'':{width}}  {'':7}  {name}: {text}")
    counts = Counter(row.status for row in reading.rows)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items()) or "no rows"
    lines += ["", f"{tally}; gates: {reading.header.get('gates') or 'on'}"]
    if others := _other_columns(reading):
        lines.append(f"Columns that are kept but not used: {', '.join(others)}")
    if guess := GUESSED_ENCODINGS.get(reading.lines.codec):
        lines.append(f"Read as {guess}. If the text above looks wrong, save the file as UTF-8.")
    if reading.layout.columns and reading.layout.checkboxes:
        line = reading.layout.checkboxes[0] + 1
        lines.append(f"The table is the queue, so the checklist at line {line} is not worked.")
    return lines


def _other_columns(reading: Reading) -> list[str]:
    return [name for name in reading.layout.columns if name and name not in (*COLUMNS, *DETAILS)]


def _lease(row: Row, zone: tzinfo) -> str:
    return write_stamp(row.lease_until, zone) if row.lease_until else ""
