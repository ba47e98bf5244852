"""`away explain` says how the output of one run is judged."""

import argparse
import json
import sys
from collections.abc import Callable
from datetime import datetime, tzinfo
from typing import BinaryIO

from awayrun.engines.output import SLICE_BYTES
from awayrun.engines.registry import BY_NAME
from awayrun.errors import OperatorError
from awayrun.outcomes import Outcome
from awayrun.system.clock import SystemClock
from awayrun.text.times import duration

EXAMPLE_TIME = "2027-01-02T23:30:00+09:00"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: away explain --exit-code 1 < run.out"
    parser.add_argument(
        "--engine", choices=BY_NAME, default="claude", help="whose output it is (default: claude)"
    )
    parser.add_argument(
        "--exit-code", type=int, metavar="N", help="the run's exit code (default: judge without it)"
    )
    parser.add_argument(
        "--at", metavar="ISO", help=f"when the run ended, such as {EXAMPLE_TIME} (default: now)"
    )
    parser.add_argument("--stderr", metavar="F", help="a file that holds the run's stderr")
    parser.add_argument("--json", action="store_true", help="print kind, scope, resets_at, reason")


def run(args: argparse.Namespace) -> int:
    clock = SystemClock()
    now = clock.now() if args.at is None else _parse_time(args.at, clock.zone)
    if sys.stdin is None or sys.stdin.isatty():
        raise OperatorError("give the run's stdout on stdin: away explain < FILE")
    reader = BY_NAME[args.engine].reader()
    if args.stderr:
        try:
            with open(args.stderr, "rb") as file:
                _feed_all(file, reader.feed_stderr)
        except OSError as error:
            raise OperatorError(f"cannot read --stderr: {error.strerror}", args.stderr) from error
    _feed_all(sys.stdin.buffer, reader.feed)
    outcome = reader.finish(args.exit_code, now, clock.zone)
    if args.json:
        print(json.dumps(outcome._asdict()))
    else:
        print(_describe(outcome, now, clock.zone))
    return 0


def _parse_time(text: str, zone: tzinfo) -> float:
    try:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(zone).timestamp()
    except (ValueError, OverflowError):
        raise OperatorError(f"--at {text!r} is no ISO time; write it like {EXAMPLE_TIME}") from None


def _feed_all(source: BinaryIO, feed: Callable[[bytes], None]) -> None:
    while chunk := source.read(SLICE_BYTES):
        feed(chunk)


def _describe(outcome: Outcome, now: float, zone: tzinfo) -> str:
    fields = {"kind": outcome.kind, "scope": outcome.scope, "resets": "", "reason": outcome.reason}
    if outcome.resets_at is not None:
        local = datetime.fromtimestamp(outcome.resets_at, zone)
        fields["resets"] = f"{local:%a %Y-%m-%d %H:%M %Z} ({_distance(outcome.resets_at - now)})"
    elif outcome.kind == "limit":
        fields["resets"] = "not stated"
    return "\n".join(f"{name + ':':8}{value}" for name, value in fields.items() if value)


def _distance(seconds: float) -> str:
    if abs(seconds) < 30:
        return "about now"
    return f"in {duration(seconds)}" if seconds > 0 else f"{duration(-seconds)} ago"
