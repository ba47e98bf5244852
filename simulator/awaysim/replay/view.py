"""Shows a replay's result, for people and as JSON."""

import shutil
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

from awayrun.night.state import NightState
from awayrun.report.contents import waits_of
from awayrun.report.terminal import WIDEST_CELLS, print_timelines
from awayrun.report.timeline import Timeline, timeline_of
from awayrun.report.wording import counted, dollars, plain, time_of_day
from awayrun.text.times import duration
from awaysim.replay.result import ReplayResult


class Totals(NamedTuple):
    done: int
    blocked: int
    attempts: int  # Only rows that are done or blocked count.
    spend_usd: float
    waiting_seconds: float
    ended_at: float


def totals_of(state: NightState) -> Totals:
    settled = [(each.queued, each.result) for each in state.rows.values() if each.result]
    closed = [(row, end) for row, end in settled if end.status in ("done", "blocked")]
    done = sum(end.status == "done" for _, end in closed)
    return Totals(
        done,
        len(closed) - done,
        sum(row.attempts - end.refund for row, end in closed),
        round(state.spent_usd, 2),
        round(sum(wait.until - wait.started_at for wait in waits_of(state, state.updated_at))),
        state.ended_at or state.updated_at,
    )


def timelines_of(result: ReplayResult, asked: str, prefix: str = "") -> list[Timeline]:
    """Return the recorded timeline and today's. `asked` is what `--set` gave."""
    recording = result.recording
    theirs = "away-run, as recorded" if recording.by_away_run else "As recorded"
    ours = "Today's code" + (f" with {asked}" if asked else "")
    ours += " (estimated)" if result.is_estimated else ""
    today = timeline_of(result.today, recording.zone, prefix + ours)
    if result.is_estimated:  # The simulated account's utilization says nothing of the real one.
        today = today._replace(curves=[curve for curve in today.curves if curve.is_money])
    return [timeline_of(recording.state, recording.zone, prefix + theirs), today]


def show(name: str, result: ReplayResult, asked: str) -> None:
    print(f"{plain(name)}: {_headline(result)}\n")
    print_timelines(timelines_of(result, asked))
    for line in _account(result):
        print(line)


def as_json(name: str, result: ReplayResult) -> dict[str, Any]:
    return {
        "night": name,
        "recorded_by": "away-run" if result.recording.by_away_run else "awayrun",
        "agrees": not result.findings,
        "decisions_agreed": None if result.recording.by_away_run else result.agreed,
        "differences": [finding._asdict() for finding in result.findings],
        "recorded": totals_of(result.recording.state)._asdict(),
        "today": totals_of(result.today)._asdict() | {"estimated": result.is_estimated},
        "assumptions": list(result.estimates),
    }


def _headline(result: ReplayResult) -> str:
    if result.recording.by_away_run:
        return f"{counted(len(result.findings), 'difference')} from away-run"
    if result.findings:
        return f"differs after {counted(result.agreed, 'decision')}"
    unfinished = "" if result.recording.state.ended_at else ", as far as the night has got"
    return f"all {result.agreed} decisions agree{unfinished}"


def _account(result: ReplayResult) -> Iterator[str]:
    if result.findings and result.recording.by_away_run:
        yield "\nWhere this watchdog would have acted otherwise"
        yield from (_bullet(finding.text) for finding in result.findings)
    elif result.findings:
        yield "\nThe first difference"
        yield from (f"  {plain(line)}" for line in result.findings[0].text.split("\n"))
    if result.is_estimated:
        yield f"\n{'':18}{'recorded':>14}{'estimated':>14}"
        columns = [_cells(result, state) for state in (result.recording.state, result.today)]
        yield from (f"  {key:16}{columns[0][key]:>14}{columns[1][key]:>14}" for key in columns[0])
    if result.estimates:
        yield "\nWhat had to be assumed"
        yield from map(_bullet, result.estimates)


def _cells(result: ReplayResult, state: NightState) -> dict[str, str]:
    totals = totals_of(state)
    return {
        "rows done": str(totals.done),
        "rows blocked": str(totals.blocked),
        "their attempts": str(totals.attempts),
        "spend": dollars(totals.spend_usd),
        "waiting": duration(totals.waiting_seconds),
        "ended": time_of_day(totals.ended_at, result.recording.zone),
    }


def _bullet(text: str) -> str:
    width = min(shutil.get_terminal_size().columns, WIDEST_CELLS)
    return textwrap.fill(
        plain(text), width, initial_indent="  - ", subsequent_indent="    ", break_on_hyphens=False
    )
