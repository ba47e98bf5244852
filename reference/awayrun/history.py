"""Keeps each night's summary in the user's state folder, and its report once it is cleaned."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from awayrun.config.settings import Places, is_dry_run
from awayrun.errors import say
from awayrun.layout import HISTORY_FOLDER
from awayrun.night.journal import read_state
from awayrun.night.pace import Pace, mean_pace, pace_of
from awayrun.nights import ArmedNight
from awayrun.queue.file import QueueFile
from awayrun.report.contents import Report
from awayrun.report.forecast import read_pace
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles

SUMMARY = "summary.json"
REPORT = "morning-report.md"
PAGE = "morning-report.html"
NOTES = "notes"
RECENT_NIGHTS = 10


class Summary(NamedTuple):
    repo: str
    night: str
    started_at: float  # It is 0 for a night that never ran.
    ended_at: float | None
    reason: str
    rows: Sequence[Mapping[str, Any]]  # See `summary_of`. Older ones lack `tokens` and `models`.
    cost_usd: float
    cost_is_estimated: bool
    waits: Mapping[str, float]  # Seconds by cause.
    is_cleaned: bool = False
    tokens: int | None = None  # Those of the engines that state no price.
    pace: Pace | None = None  # A dry run has none.

    @property
    def folder(self) -> str:
        # A name is free again after `away clean`, so the start tells two such nights apart.
        return f"{_folder_of(self.repo)}/{self.night}-at-{self.started_at * 1000:.0f}"


def summarize(night: ArmedNight) -> Summary:
    """Return the summary of a night that has just ended, and so has nothing merged."""
    files, clock, places = SystemFiles(), SystemClock(), Places(night.settings)
    rows = QueueFile(files, clock, places.queue, places.queue_lock).read().rows
    state = read_state(files, places.journal)
    report = Report(state, rows, clock.now(), clock.zone, is_alive=False, settings=night.settings)
    return summary_of(report, ())


def summary_of(report: Report, merged: Collection[str]) -> Summary:
    state, waits = report.state, defaultdict[str, float](float)
    for wait in report.waits:
        waits[wait.cause] += wait.until - wait.started_at
    rows = [
        {
            "id": each.row.id,
            "item": each.goal,
            "standing": each.standing,
            "cost_usd": each.cost_usd,
            "merged": each.row.id in merged,
            "tokens": each.usage.tokens,
            "models": each.models,
        }
        for each in report.summaries
    ]
    return Summary(
        report.repo,
        report.night.name,
        state.started_at,
        state.ended_at,
        state.closing,
        rows,
        state.spent_usd,
        report.is_estimated,
        dict(waits),
        tokens=report.usage.tokens,
        pace=None if is_dry_run(report.settings) else pace_of(state, state.updated_at),
    )


def recent_pace(repo: str) -> Pace | None:
    """Return the pace of the repository's latest nights, or None if none has finished a row."""
    paces = [night.pace for night in saved(repo) if night.pace and night.pace.rows]
    return mean_pace(paces[-RECENT_NIGHTS:])


def save(summary: Summary, pages: Mapping[str, str] = {}, notes: Mapping[str, bytes] = {}) -> None:
    """Save a summary with the report's pages, and the run folder's files by their paths."""
    files = SystemFiles()
    os.makedirs(_top(), mode=0o700, exist_ok=True)  # Reports hold diffs and output.
    for name, text in pages.items():
        files.write(f"{summary.folder}/{name}", text.encode(errors="replace"))
    for path, content in notes.items():
        files.write(f"{summary.folder}/{NOTES}/{path}", content)
    files.write(f"{summary.folder}/{SUMMARY}", json.dumps(summary._asdict()).encode())


def saved(repo: str | None) -> list[Summary]:
    """Return the summaries of the nights that ran in one repository or in all, oldest first."""
    files, found = SystemFiles(), []
    folders = [_folder_of(repo)] if repo else [f"{_top()}/{name}" for name in files.names(_top())]
    for path in (f"{top}/{name}/{SUMMARY}" for top in folders for name in files.names(top)):
        try:
            if data := files.read(path):
                fields = json.loads(data)
                night = Summary(**{key: fields[key] for key in Summary._fields if key in fields})
                found.append(night._replace(pace=read_pace(night.pace)))
        except (ValueError, KeyError, TypeError):
            say(f"{path} is damaged, so that night is left out")
    return sorted((each for each in found if each.started_at), key=lambda each: each.started_at)


def _top() -> str:
    return f"{os.path.expanduser('~')}/{HISTORY_FOLDER}"


def _folder_of(repo: str) -> str:
    digest = sha256(os.fsencode(repo)).hexdigest()[:12]
    return f"{_top()}/{os.path.basename(repo)}-{digest}"
