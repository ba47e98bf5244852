"""`away health`. Users' schedulers hold the line `python -m awayrun health --notify`."""

import argparse
import json

from awayrun.guard.machine import Machine
from awayrun.health.checks import LEVELS, Finding, worst
from awayrun.health.checkup import examine, notify, try_channels
from awayrun.text.characters import one_line

MAX_NAME_COLUMNS = 24
MAX_LINE_CHARACTERS = 2000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit code is 0 if all is fine, 1 for a warning, 2 if something is broken."
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.add_argument("--notify", action="store_true", help="send the problems, if there are any")
    parser.add_argument(
        "--recover",
        action="store_true",
        help="make a one-turn call, and close each breaker for which it passes",
    )
    parser.add_argument(
        "--test-notification", action="store_true", help="send a test message to each channel"
    )


def run(args: argparse.Namespace) -> int:
    machine = Machine()
    findings, jobs, breaker = examine(machine, probing=args.recover)
    if args.test_notification:
        findings += try_channels(machine.home)
    status = worst(findings)
    if args.json:
        checks = [finding._asdict() for finding in findings]
        records = [job._asdict() for job in jobs]
        report = {"status": status, "checks": checks, "breaker": breaker, "jobs": records}
        print(json.dumps(report, indent=2))
    else:
        _print_table(findings)
        print(f"\nhealth: {status}")
    if args.notify:
        notify(machine, findings)
    machine.notifier.retry(at_once=True)
    return LEVELS.index(status)


def _print_table(findings: list[Finding]) -> None:
    width = max(len(each.name) for each in findings if len(each.name) <= MAX_NAME_COLUMNS)
    for finding in findings:
        name, level, summary, fix = (one_line(text, MAX_LINE_CHARACTERS) for text in finding)
        print(f"{level:9}{name:{width}}  {summary}")
        if fix:
            print(f"{'':9}{'':{width}}  fix: {fix}")
