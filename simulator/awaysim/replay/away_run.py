"""Reads a night of away-run from its log and its costs, and writes it as journal events.

Its log names no row. A run that finished names its own; for the others, away-run's rules of
claiming say which row it must have had.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from awayrun.config.env_file import make_settings, read_assignments
from awayrun.config.settings import LOG_NAME, Settings, tag_of
from awayrun.engines.claude.engine import ClaudeEngine
from awayrun.engines.claude.reader import OutputReader
from awayrun.errors import OperatorError
from awayrun.night.events import JOURNAL_VERSION, JournalLine
from awayrun.night.state import NightState, cells_of
from awayrun.outcomes import Outcome
from awayrun.ports import Files
from awayrun.queue.row import ID, Row, free_at, is_open
from awayrun.queue.table import Queue
from awayrun.text.characters import decode
from awayrun.text.times import format_moment
from awaysim.replay.decisions import loosely, present
from awaysim.replay.recording import Recording, fixed_zone, outputs_in

# The stamp and the line in costs.tsv are taken one after the other.
STAMP_SLACK_SECONDS = 60

_STAMP = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
_LINE = re.compile(rf"^({_STAMP}) \| (.*?)\r?$", re.MULTILINE)
_UP = re.compile(rf"watchdog up \(pid \d+\); branch (.*); hard stop ({_STAMP})")
_START = re.compile(r"iteration (\d+) starting: phase=(\w+) mode=(\S+)")
_END = re.compile(
    r"iteration (\d+) rc=(-?\d+) (\d+)s kind=(\w*) orch=(\S*) .*cost=\$(\d+(?:\.\d+)?)? turns=(\d*)"
)
_SLEEP = re.compile(rf"sleeping until {_STAMP} \((.*)\)")
_DONE = re.compile(r"watchdog done after [1-9]\d* iterations: (.*)")
_COST = re.compile(r"^(\d{9,11})[ \t]", re.MULTILINE)
ITS_SETTINGS = (
    *("MAX_TURNS", "BUDGET_USD", "RESERVE_MIN", "WINDOW_CAP_USD", "LEASE_MIN"),
    *("MAX_ATTEMPTS", "NO_PROGRESS_MAX", "FAIL_MAX"),
)
FOLDERS = {"WORKTREE": "/night", "RUN_DIR": "/night/run", "SCRATCH": "/night-run"}
ARMED_QUEUE = "queue.before.md"
LOGGED_KINDS: dict[str, Any] = {kind: kind for kind in ("ok", "limit", "budget", "max_turns")}
STATUS_OF_ANSWER: dict[str, Any] = {"ok": "done", "blocked": "blocked"}


@dataclass
class Iteration:
    number: int  # The log's numbers start again with every watchdog.
    stamp: str
    is_closeout: bool
    mechanical: bool
    started_at: float = 0
    seconds: int = 0
    exit_code: int | None = None  # It is None if the log never saw the end.
    kind: str = ""
    answer: str = ""
    cost_usd: float = 0
    turns: int = 0
    sleep: str = ""  # This is why away-run slept afterwards.


class Log(NamedTuple):
    branch: str
    zone: tzinfo
    started_at: float
    stop_at: float
    iterations: list[Iteration]
    ending: str


def read_log(text: str, costs: str, path: str) -> Log:
    lines = _LINE.findall(text)
    up = next(((stamp, found) for stamp, line in lines if (found := _UP.match(line))), None)
    iterations = _iterations(lines)
    if not up or not iterations:
        raise OperatorError("has no iteration of away-run, and no journal.jsonl is beside it", path)
    stamps = [each.stamp for each in iterations if each.exit_code is not None]
    zone = _zone(stamps, [int(at) for at in _COST.findall(costs)], path)
    started_at = latest = _epoch(up[0], zone, 0)
    for each in iterations:
        each.started_at = _epoch(each.stamp, zone, latest)
        latest = each.started_at + each.seconds
    endings = [found[1] for _, line in lines if (found := _DONE.match(line))]
    stop_at = _epoch(up[1][2], zone, started_at)
    return Log(up[1][1], zone, started_at, stop_at, iterations, endings[-1] if endings else "")


def _iterations(lines: list[tuple[str, str]]) -> list[Iteration]:
    found: list[Iteration] = []
    for stamp, line in lines:
        if start := _START.match(line):
            modes = start[2] == "closeout", start[3] == "mechanical-only"
            found.append(Iteration(int(start[1]), stamp, *modes))
        elif found and (end := _END.match(line)):
            last = found[-1]
            last.exit_code, last.seconds = int(end[2]), int(end[3])
            last.kind, last.answer = end[4], end[5]
            last.cost_usd, last.turns = float(end[6] or 0), int(end[7] or 0)
        elif found and (sleep := _SLEEP.match(line)):
            found[-1].sleep = sleep[1]
    return found


def _zone(stamps: list[str], epochs: list[int], path: str) -> tzinfo:
    """Work out the zone from starts, which the log has in local time and costs.tsv as epochs."""
    if not stamps or not epochs:
        raise OperatorError("its time zone is unknown without costs.tsv; put that beside it", path)
    # A line may be lost from either, but the first and the last seldom are.
    pairs = [(stamps[0], epochs[0]), (stamps[-1], epochs[-1])][: 1 + (len(stamps) == len(epochs))]
    zone = fixed_zone(*pairs[0])
    if all(_fits(zone, *pair) for pair in pairs):
        return zone
    if len(stamps) == len(epochs):
        pairs = list(zip(stamps, epochs, strict=True))
    for named in map(ZoneInfo, sorted(available_timezones())):
        if all(_fits(named, *pair) for pair in pairs):
            return named
    raise OperatorError("no time zone makes it agree with costs.tsv; are both of one night?", path)


def _fits(zone: tzinfo, stamp: str, epoch: int) -> bool:
    off = datetime.fromisoformat(stamp) - datetime.fromisoformat(format_moment(epoch, zone))
    return abs(off.total_seconds()) <= STAMP_SLACK_SECONDS


def _epoch(stamp: str, zone: tzinfo, not_before: float) -> float:
    local = datetime.fromisoformat(stamp).replace(tzinfo=zone)
    is_repeated = local.timestamp() < not_before - STAMP_SLACK_SECONDS
    return local.replace(fold=int(is_repeated)).timestamp()


def read_away_run(files: Files, folder: str) -> Recording:
    def text(name: str) -> str:
        # away-run cuts stderr in the middle of a character.
        return (files.read(f"{folder}/{name}") or b"").decode(errors="replace")

    log = read_log(text(LOG_NAME), text("costs.tsv"), f"{folder}/{LOG_NAME}")
    path = f"{folder}/away.env"
    assigned = read_assignments(decode(files.read(path) or b"", path), path, os.environ)
    values = {key: given.text for key, given in assigned.items()}
    texts = {key: values[key] for key in ITS_SETTINGS if key in values}
    texts |= FOLDERS | {"STOP_AT": f"@{log.stop_at:.0f}"}
    settings = make_settings(texts, {}, log.started_at, log.zone)
    outputs = outputs_in(files, folder)
    # A later watchdog has written over the files of an earlier one.
    owners = {each.number: each for each in log.iterations}
    ends = [
        _end_of(each, outputs(each.number) if owners[each.number] is each else None, log.zone)
        for each in log.iterations
    ]
    worked = [(each, end["item"]) for each, end in zip(log.iterations, ends, strict=True)]
    rows, gates_none = _queue(files, folder, values.get("RUN_DIR", folder), log.zone, worked)
    events, state = _EventWriter(log, settings, rows, gates_none).write(ends), NightState()
    for event in events:
        state.apply(event["t"], loosely(event))
    return Recording(events, state, log.zone, outputs, by_away_run=True)


def _end_of(each: Iteration, output: tuple[bytes, bytes] | None, zone: tzinfo) -> dict[str, Any]:
    """Return the fields of the `ended` event by today's reader, and the row that the run named."""
    outcome, item = Outcome(LOGGED_KINDS.get(each.kind, "error")), ""
    if output and any(output):
        reader = OutputReader()
        reader.feed(output[0])
        reader.feed_stderr(output[1])
        outcome = reader.finish(each.exit_code, each.started_at + each.seconds, zone)
        item = str((reader.facts.answer or {}).get("item", ""))
    known = present(**outcome._asdict(), cost_usd=each.cost_usd, turns=each.turns)
    return known | {"item": item, "logged_kind": each.kind, "seconds": each.seconds}


def _queue(
    files: Files, folder: str, run_dir: str, zone: tzinfo, worked: Sequence[tuple[Iteration, str]]
) -> tuple[list[Row], bool]:
    """Return the queue as armed: from a copy, the morning's queue, or the rows that runs named."""
    named = {item: each for each, item in worked if item and not each.is_closeout}
    for path in (f"{folder}/{ARMED_QUEUE}", f"{folder}/queue.md", f"{run_dir}/queue.md"):
        with suppress(OSError):
            if data := files.read(path):
                queue = Queue.parse(data, path, zone)
                is_morning = not path.endswith(ARMED_QUEUE)
                rows = [_set_back(row, named) if is_morning else row for row in queue.rows]
                return rows, queue.gates_none
    return [
        Row(item, item, "mechanical-worker" if each.mechanical else "")
        for item, each in sorted(named.items())
        if ID.fullmatch(item)
    ], False


def _set_back(row: Row, named: dict[str, Iteration]) -> Row:
    if row.status == "done" and row.id not in named:
        return row
    return row._replace(status="pending", attempts=0, claimed_by="", lease_until=0)


class _EventWriter:
    def __init__(self, log: Log, settings: Settings, rows: list[Row], gates_none: bool) -> None:
        self._log, self._settings = log, settings
        self._rows = {row.id: row for row in rows}
        self._gates_none = gates_none
        self._events: list[JournalLine] = []

    def write(self, ends: Sequence[dict[str, Any]]) -> list[JournalLine]:
        log, at = self._log, self._log.started_at
        seen = [(at, "start", {"self_claiming": True}), self._queue_input(at, *self._rows.values())]
        about = {"pid": 0, "branch": log.branch, "base": "", "permissions": "bypass"}
        self._add(at, "watchdog_up", settings=self._settings._asdict(), seen=seen, **about)
        for number, (each, end) in enumerate(zip(log.iterations, ends, strict=True), 1):
            self._write_iteration(number, each, end)
            at = each.started_at + each.seconds
            if each.sleep and number < len(log.iterations):
                cause = "limit" if "limit" in each.sleep else "sleep"
                until = log.iterations[number].started_at
                self._add(at, "waiting", cause=cause, why=each.sleep, until=until)
        if log.ending:
            self._add(at, "closing", reason=log.ending, exit_status=0)
            self._add(at, "night_ended", reason=log.ending, iterations=len(log.iterations))
        return self._events

    def _write_iteration(self, number: int, each: Iteration, end: dict[str, Any]) -> None:
        role = "closeout" if each.is_closeout else "orchestrate"
        model = ClaudeEngine.cheap_model if each.mechanical else ""
        self._add(each.started_at, "launched", iteration=number, role=role, **present(model=model))
        at = each.started_at + each.seconds
        row = None if each.is_closeout else self._rows.get(end["item"]) or self._claimable(each)
        if not row or each.answer == "queue-empty":
            self._add(at, "ended", iteration=number, **end)
            return
        lease_until = each.started_at + self._settings.lease_min * 60
        self._rows[row.id] = row = row._replace(
            status=STATUS_OF_ANSWER.get(each.answer, "claimed"),
            attempts=row.attempts + 1,
            claimed_by=tag_of(number),
            lease_until=lease_until if each.kind in ("budget", "") else at,
        )
        self._add(at, "ended", iteration=number, seen=[self._queue_input(at, row)], **end)
        if row.status != "claimed":
            standing = "unverified" if row.status == "done" else "blocked"
            about = {"row": row.id, "attempt": row.attempts, "cells": cells_of(row)}
            result = {"status": row.status, "result": standing, "evidence": ""}
            self._add(at, "observed", iteration=number, **about, **result)

    def _claimable(self, each: Iteration) -> Row | None:
        for row in self._rows.values():
            is_claimable = is_open(row, self._settings.max_attempts)
            suits = not each.mechanical or row.agent == "mechanical-worker"
            if is_claimable and suits and free_at(row) <= each.started_at + 1:
                return row
        return None

    def _queue_input(self, at: float, *rows: Row) -> tuple[float, str, dict[str, Any]]:
        return at, "queue", {"gates_none": self._gates_none, "rows": [r._asdict() for r in rows]}

    def _add(self, at: float, name: str, **fields: Any) -> None:
        self._events.append({"v": JOURNAL_VERSION, "t": at, "event": name, **fields})
