"""`awaysim month`."""

import argparse
import time

from awayrun.errors import OperatorError
from awaysim.judging.judge import printable
from awaysim.month.days import Month

MAX_DAYS = 366


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seed", type=int, default=0, metavar="N", help="what decides the month (default 0)")
    add("--days", type=int, default=30, metavar="N", help="how long it is (default 30)")


def run(args: argparse.Namespace) -> int:
    if args.seed < 0:
        raise OperatorError("--seed must be 0 or more")
    if not 1 <= args.days <= MAX_DAYS:
        raise OperatorError(f"--days must be from 1 to {MAX_DAYS}")
    began, month = time.perf_counter(), Month(args.seed, args.days)
    violations = month.run()
    print(f"{'repository':<12}{'nights':>7}{'rows':>7}{'landed':>8}{'parked':>8}{'spent':>8}")
    for project in month.projects:
        it = project.ledger
        usd = f"${sum(world.spend_usd for world in it.nights.values()):,.0f}"
        rows = f"{len(it.rows):>7}{len(it.landed):>8}{len(it.parked):>8}"
        print(f"{project.name:<12}{len(it.nights):>7}{rows}{usd:>8}")
    jobs = month.computer.desk.world.jobs.values()
    runs, skips = sum(job.runs for job in jobs), sum(job.skips for job in jobs)
    print(f"\n{len(jobs)} jobs: {runs:,} runs, {skips:,} skips. WINDOW_CAP_USD={month.cap}.")
    print(", ".join(f"{name} {count}" for name, count in sorted(month.happenings.items())))
    for violation in violations:
        print(printable(f"\nFAIL seed {args.seed} {violation.describe(month.zone)}"))
    seconds = time.perf_counter() - began
    print(f"\n{args.days} days, {len(violations)} violations in {seconds:.1f} s")
    return int(bool(violations))
