"""`away history`, which lists the nights that have run, whether or not they were cleaned up."""

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from awayrun import history
from awayrun.commands.options import add_repo_option, checkout_of, nights_of
from awayrun.errors import OperatorError
from awayrun.history import Summary
from awayrun.morning import NightOnDisk
from awayrun.report.accounts import Usage
from awayrun.report.rows import LANDED
from awayrun.report.wording import counted, plain
from awayrun.text.characters import some_of
from awayrun.text.times import duration


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="the nights of every repository")
    parser.add_argument("--json", action="store_true", help="print a JSON list, oldest first")
    add_repo_option(parser)


def run(args: argparse.Namespace) -> int:
    checkout = checkout_of(args.repo)
    repo = None if args.all else checkout
    found = {summary.folder: summary for summary in history.saved(repo)}
    # A night that is still here may have been merged or mended since its summary was saved.
    for armed in nights_of(checkout) if checkout else ():
        with suppress(OperatorError):
            if (summary := NightOnDisk(armed).summary()).started_at:
                found[summary.folder] = summary
    nights = sorted(found.values(), key=lambda each: each.started_at)
    if args.json:
        print(json.dumps([night._asdict() for night in nights]))
    elif nights:
        print(*_lines(nights, with_repo=not repo), sep="\n")
    else:
        print(f"No night has run {f'in {repo} ' if repo else ''}yet.")
    return 0


def _lines(nights: Sequence[Summary], with_repo: bool) -> Iterator[str]:
    for night in nights:
        span = duration(night.ended_at - night.started_at) if night.ended_at else "not over"
        cost = str(_usage([night]))
        notes = (span, cost, "cleaned up" if night.is_cleaned else "")
        where = f" of {plain(night.repo)}" if with_repo else ""
        yield f"Night {night.night}{where}: {', '.join(filter(None, notes))}"
        standings = Counter(row["standing"] for row in night.rows)
        merged = [plain(row["id"]) for row in night.rows if row["merged"]]
        facts = {
            "Rows": ", ".join(f"{count} {name}" for name, count in standings.items()),
            "Merged": some_of(merged),
            "Waits": ", ".join(f"{cause} {duration(time)}" for cause, time in night.waits.items()),
        }
        yield from (f"  {label:7} {text or 'none'}" for label, text in facts.items())
        yield ""
    rows = [row for night in nights for row in night.rows]
    share = f"{sum(row['merged'] for row in rows)} of {counted(len(rows), 'row')}"
    yield f"{counted(len(nights), 'night')}, {_usage(nights)}: {share} merged"
    if by_model := list(model_lines(nights)):
        yield from ("", "By model", *by_model)


def _usage(nights: Sequence[Summary]) -> Usage:
    tokens = [night.tokens for night in nights if night.tokens is not None]
    is_estimated = any(night.cost_is_estimated for night in nights)
    return Usage(sum(n.cost_usd for n in nights), is_estimated, sum(tokens) if tokens else None)


def model_lines(nights: Sequence[Summary]) -> Iterator[str]:
    """Yield what a kept row has cost on each model, or on each series of them.

    The rows that were not kept are paid for by those that were. Until a night is cleaned, all that
    has landed and was not dropped counts as kept.
    """
    rows, kept = defaultdict[str, list[Mapping[str, Any]]](list), Counter[str]()
    for night in nights:
        for row in (row for row in night.rows if row.get("models")):
            rows[name := plain(", then ".join(row["models"]))].append(row)
            kept[name] += row["merged"] or (not night.is_cleaned and row["standing"] in LANDED)
    for name, group in sorted(rows.items()):
        count, tokens = kept[name] or 1, [r["tokens"] for r in group if r["tokens"] is not None]
        usd = sum(row["cost_usd"] for row in group) / count
        cost = Usage(usd, False, sum(tokens) // count if tokens else None)
        text = (
            f"{kept[name]} of {len(group)} kept, {cost} {'a kept row' if kept[name] else 'spent'}"
        )
        yield f"  {name:{max(map(len, rows))}}  {text}"
