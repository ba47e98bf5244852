"""`awaysim sweep`."""

import argparse
import json
import os
import shlex
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from awayrun.errors import OperatorError
from awaysim.judging.judge import printable
from awaysim.sweep.families import night_of
from awaysim.sweep.summary import lines_of, summary_of, total_of
from awaysim.sweep.tally import EVERYTHING, Failure, Tally, sweep

# Windows allows no more processes in a pool.
MAX_JOBS = 61
MAX_NIGHTS = 10**9
BOUNDED = {"idle": "the time is possible but idle", "repeated-spend": "the spend is repeated"}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--first-seed", type=int, default=0, metavar="N", help="the first night's seed (default 0)")
    add("--nights", type=int, default=1000, metavar="N", help="how many (default 1000)")
    add("--jobs", type=int, metavar="N", help="processes to use (default: one for each core)")
    add("--json", action="store_true", help="print the result as JSON")
    add(
        "--reach-all",
        action="store_true",
        help="fail unless every kind of event, outcome, interruption and result is reached",
    )
    add(
        "--out",
        default=".",
        metavar="FOLDER",
        help="where to write the first failing night, shrunk (default: here)",
    )
    for name, what in BOUNDED.items():
        add(f"--max-{name}", type=float, metavar="PCT", help=f"fail if more of {what}")
    add("--print", action="store_true", help="print the nights as scenarios; run nothing")


def run(args: argparse.Namespace) -> int:
    seeds, jobs = _seeds_and_jobs(args)
    if args.print:
        from awaysim.scenario.dump import dump

        for seed in seeds:
            print(f"---\n{dump(night_of(seed))}", end="")
        return 0
    began = time.perf_counter()
    families = _sweep_with_progress(seeds, jobs, args.reach_all)
    seconds, total, summary = time.perf_counter() - began, total_of(families), summary_of(families)
    if args.reach_all:
        summary["never_reached"] = sorted(EVERYTHING - total.reached)
    summary["too_high"] = [
        f"{key}_pct is {summary[f'{key}_pct']}, and may be {most:g}"
        for key in (name.replace("-", "_") for name in BOUNDED)
        if (most := getattr(args, f"max_{key}")) is not None and summary[f"{key}_pct"] > most
    ]
    if total.failures:
        summary["failures"][0]["scenario"] = _write_shrunk(total.failures[0], Path(args.out))
    if args.json:
        print(json.dumps(summary, indent=2))
    else:
        print(*lines_of(summary), sep="\n")
        _print_faults(summary)
        print(f"\n{total.nights:,} nights, {len(total.failures):,} violations in {seconds:.1f} s")
    return int(bool(total.failures or summary.get("never_reached") or summary["too_high"]))


def _seeds_and_jobs(args: argparse.Namespace) -> tuple[range, int]:
    if args.first_seed < 0:
        raise OperatorError("--first-seed must be 0 or more")
    if not 1 <= args.nights <= MAX_NIGHTS:
        raise OperatorError(f"--nights must be from 1 to {MAX_NIGHTS:,}")
    if args.jobs is not None and not 1 <= args.jobs <= MAX_JOBS:
        raise OperatorError(f"--jobs must be from 1 to {MAX_JOBS}")
    cores = os.cpu_count() or 1
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0))
    return range(args.first_seed, args.first_seed + args.nights), args.jobs or min(cores, MAX_JOBS)


def _sweep_with_progress(seeds: range, jobs: int, with_reach: bool) -> dict[str, Tally]:
    if not sys.stderr.isatty():
        return sweep(seeds, jobs, with_reach)
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    # The progress bar gets no thread of its own, since the workers may be forked.
    with Progress(
        *columns, console=Console(stderr=True), transient=True, auto_refresh=False
    ) as progress:
        task = progress.add_task("nights", total=len(seeds))
        return sweep(
            seeds, jobs, with_reach, lambda done: progress.update(task, advance=done, refresh=True)
        )


def _write_shrunk(failure: Failure, folder: Path) -> str:
    """Write the shrunk scenario and return its path, or an empty text if that fails."""
    from awaysim.scenario.dump import dump
    from awaysim.sweep.shrink import shrink

    seed, invariant = failure.seed, failure.violation.invariant
    print(f"seed {seed} violates “{invariant}”; shrinking it", file=sys.stderr)
    why = f"Seed {seed}, shrunk, violates “{invariant}”."
    path, text = (
        folder / f"seed-{seed}.yaml",
        dump(replace(shrink(night_of(seed), invariant), why=why)),
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        print(f"cannot write it ({error}), so here it is:\n{text}", file=sys.stderr)
        return ""
    return str(path)


def _print_faults(summary: dict[str, Any]) -> None:
    for failure in summary["failures"]:
        print(f"\nFAIL seed {failure['seed']} violates “{failure['invariant']}”")
        for line in failure["detail"].splitlines():
            print(printable(f"     {line}"))
        print(f"     replay: {failure['replay']}")
        if path := failure.get("scenario"):
            print(f"     shrunk: awaysim run {shlex.quote(path)}")
    for figure in summary["too_high"]:
        print(f"\nFAIL {figure}")
    if missing := summary.get("never_reached"):
        print(f"\nFAIL never reached: {', '.join(missing)}")
