"""A night of away-run, told as the journal would have told it.

Its log names no row. A run that finished names its own; for the others, away-run's rules of
claiming say which row it must have had.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import tzinfo
from typing import Any

from awayrun.core.claude.outcome import Outcome
from awayrun.core.config.assignments import read_assignments
from awayrun.core.config.env_file import make_settings
from awayrun.core.config.places import LOG_NAME, tag_of
from awayrun.core.config.settings import Settings
from awayrun.core.journal.events import JOURNAL_VERSION, Event
from awayrun.core.journal.ledger import Ledger, cells_of
from awayrun.core.output.reader import OutputReader
from awayrun.core.policy.planner import MECHANICAL_MODEL
from awayrun.core.queue.row import ID, Row, free_at, is_open
from awayrun.core.queue.table import Queue
from awayrun.core.text.characters import decode
from awayrun.ports.machine import Files
from awayrun.stores.journal import present
from awaysim.replay.away_run_log import Iteration, Log, read_log
from awaysim.replay.recording import Recording, outputs_in

ITS_SETTINGS = (
    *("MAX_TURNS", "BUDGET_USD", "RESERVE_MIN", "WINDOW_CAP_USD", "LEASE_MIN"),
    *("MAX_ATTEMPTS", "NO_PROGRESS_MAX", "FAIL_MAX"),
)
FOLDERS = {"WORKTREE": "/night", "RUN_DIR": "/night/run", "SCRATCH": "/night-run"}
ARMED_QUEUE = "queue.before.md"
LOGGED_KINDS: dict[str, Any] = {kind: kind for kind in ("ok", "limit", "budget", "max_turns")}
STATUS_OF_ANSWER: dict[str, Any] = {"ok": "done", "blocked": "blocked"}


def read_away_run(files: Files, folder: str) -> Recording:
    def text(name: str) -> str:
        # away-run cuts stderr in the middle of a character.
        return (files.read(f"{folder}/{name}") or b"").decode(errors="replace")

    log = read_log(text(LOG_NAME), text("costs.tsv"), f"{folder}/{LOG_NAME}")
    path = f"{folder}/away.env"
    assigned = read_assignments(decode(files.read(path) or b"", path), path, os.environ)
    values = {key: value for key, (value, _) in assigned.items()}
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
    events, ledger = _Telling(log, settings, rows, gates_none).tell(ends), Ledger()
    for event in events:
        ledger.apply(event)
    return Recording(events, ledger, log.zone, outputs, by_away_run=True)


def _end_of(each: Iteration, output: tuple[bytes, bytes] | None, zone: tzinfo) -> dict[str, Any]:
    """The fields of its `ended` event, by today's reader, and the row that it named."""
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
    """As armed: a copy of that, or the morning's queue set back, or the rows that runs named."""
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


class _Telling:
    def __init__(self, log: Log, settings: Settings, rows: list[Row], gates_none: bool) -> None:
        self._log, self._settings = log, settings
        self._rows = {row.id: row for row in rows}
        self._gates_none = gates_none
        self._events: list[Event] = []

    def tell(self, ends: Sequence[dict[str, Any]]) -> list[Event]:
        log, at = self._log, self._log.started_at
        seen = [(at, "start", {"self_claiming": True}), self._news(at, *self._rows.values())]
        about = {"pid": 0, "branch": log.branch, "base": "", "permissions": "bypass"}
        self._add(at, "watchdog_up", settings=self._settings._asdict(), seen=seen, **about)
        for number, (each, end) in enumerate(zip(log.iterations, ends, strict=True), 1):
            self._tell_iteration(number, each, end)
            at = each.started_at + each.seconds
            if each.sleep and number < len(log.iterations):
                cause = "limit" if "limit" in each.sleep else "sleep"
                until = log.iterations[number].started_at
                self._add(at, "waiting", cause=cause, why=each.sleep, until=until)
        if log.ending:
            self._add(at, "closing", reason=log.ending, exit_status=0)
            self._add(at, "night_ended", reason=log.ending, iterations=len(log.iterations))
        return self._events

    def _tell_iteration(self, number: int, each: Iteration, end: dict[str, Any]) -> None:
        role = "closeout" if each.is_closeout else "orchestrate"
        model = MECHANICAL_MODEL if each.mechanical else ""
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
        self._add(at, "ended", iteration=number, seen=[self._news(at, row)], **end)
        if row.status != "claimed":
            result = "unverified" if row.status == "done" else "blocked"
            about = {"row": row.id, "attempt": row.attempts, "cells": cells_of(row)}
            settlement = {"status": row.status, "result": result, "evidence": ""}
            self._add(at, "observed", iteration=number, **about, **settlement)

    def _claimable(self, each: Iteration) -> Row | None:
        for row in self._rows.values():
            is_claimable = is_open(row, self._settings.max_attempts)
            suits = not each.mechanical or row.agent == "mechanical-worker"
            if is_claimable and suits and free_at(row) <= each.started_at + 1:
                return row
        return None

    def _news(self, at: float, *rows: Row) -> tuple[float, str, dict[str, Any]]:
        return at, "queue", {"gates_none": self._gates_none, "rows": [r._asdict() for r in rows]}

    def _add(self, at: float, name: str, **fields: Any) -> None:
        self._events.append({"v": JOURNAL_VERSION, "t": at, "event": name, **fields})
