"""What can be wrong with a scenario whose every value has the right type."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from datetime import datetime
from difflib import get_close_matches
from typing import Any, get_args
from zoneinfo import ZoneInfo, available_timezones

from awayrun.errors import OperatorError
from awayrun.night.events import BY_NAME
from awayrun.queue.row import Row
from awayrun.queue.table import Queue
from awaysim.scenario import shell
from awaysim.scenario.expect import EventExpected
from awaysim.scenario.model import Event, Job, Scenario
from awaysim.scenario.queue_text import NAME, armed_cells, queue_text
from awaysim.scenario.setup import RUNNERS_KEYS, Calendar, settings_of
from awaysim.scenario.steps import Caller

Place = tuple[str | int, ...]
Mistakes = Iterator[tuple[Place, str]]

MAX_LISTED_CHOICES = 30
MIN_JOB_INTERVAL_SECONDS = 60
YEARS = range(1971, 2900)
TIME_KEYS = ("at", "first", "until", "ended_at")
FILE_KEYS = ("files", "scratch", "writes")
EVENT_KEYS = ("lasts", "by", "free_mb", "row", "files", "branch", "path")
# Each action has the key that it needs, if any, followed by the keys that it may have.
TAKES = {
    "kill": ("", "lasts"),
    "reboot": ("", "lasts"),
    "suspend": ("lasts",),
    "step_clock": ("by",),
    "fill_disk": ("", "lasts", "free_mb"),
    "refuse_replace": ("", "lasts", "path"),
    "tear_append": ("", "path"),
    "crash_before_rename": ("", "path"),
    "hold_queue_lock": ("", "lasts"),
    "add_row": ("row",),
    "edit_row": ("row",),
    "remove_row": ("row",),
    "edit_worktree": ("files",),
    "commit": ("files",),
    "switch_branch": ("", "lasts", "branch"),
    "edit_scratch": ("files",),
    "remove_claude": ("", "lasts"),
    "open_breaker": ("lasts",),
}


def suggestion(word: str, choices: Iterable[str]) -> str:
    known = list(choices)
    if close := get_close_matches(word, known, 1):
        return f"did you mean {close[0]}?"
    return f"use one of {', '.join(known[:MAX_LISTED_CHOICES])}" if known else "remove it"


def mistakes(scenario: Scenario) -> Mistakes:
    if found := next(_in_calendar(scenario), None):
        yield found
        return
    calendar = Calendar.of(scenario)
    for place, value in _walk(scenario, ()):
        try:
            _vet(place, value, calendar)
        except ValueError as error:
            yield place, str(error)
    try:
        settings_of(scenario, calendar)
    except OperatorError as error:
        yield ("settings", error.cause.partition(" ")[0]), error.cause
    for key in ("SUITE", "BOOTSTRAP"):
        try:
            list(shell.reached(scenario.settings.get(key) or "true", scenario.files))
        except ValueError as error:
            yield ("settings", key), str(error)
    yield from _in_queue(scenario, calendar)


def _in_calendar(scenario: Scenario) -> Mistakes:
    try:
        ZoneInfo(scenario.zone)
    except (KeyError, ValueError, OSError):
        close = get_close_matches(scenario.zone, sorted(available_timezones()), 1)
        yield ("zone",), f"unknown zone {scenario.zone!r}; write it like {(close or ['UTC'])[0]}"
    try:
        is_sound = datetime.fromisoformat(scenario.start).year in YEARS
    except ValueError:
        is_sound = False
    if not is_sound:
        yield ("start",), f"start cannot be {scenario.start!r}; write it like 2027-01-04 23:00"


def _walk(value: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    parts: Iterable[tuple[str | int, Any]] = ()
    if is_dataclass(value):
        parts = [(field.name, getattr(value, field.name)) for field in fields(value)]
    elif isinstance(value, Mapping):
        parts = value.items()
    elif isinstance(value, tuple):
        parts = enumerate(value)
    for key, part in parts:
        yield (*place, key), part
        yield from _walk(part, (*place, key))


def _vet(place: Place, value: Any, calendar: Calendar) -> None:
    key, parent = place[-1], place[-2] if len(place) > 1 else ""
    if parent in FILE_KEYS and isinstance(key, str):
        if not shell.is_inside(key):
            raise ValueError(f"{key!r} is not a plain relative path; write it like src/main.py")
    elif key in FILE_KEYS and isinstance(value, Mapping):
        folders = {path[:end] for path in value for end, mark in enumerate(path) if mark == "/"}
        if both := sorted(folders & value.keys()):
            raise ValueError(f"{both[0]} is both a file and a folder; rename one")
    elif parent == "settings" and key in RUNNERS_KEYS:
        raise ValueError(f"{key} is set by the simulator; remove it")
    elif isinstance(value, str) and value and parent != "fields":
        if key == "check":
            shell.parse(value)
        elif (key in TIME_KEYS or parent == "resets") and calendar.moment(value) < calendar.start:
            raise ValueError(f"{value} is before the start; give a later time")
    else:
        _vet_part(value)


def _vet_part(part: object) -> None:
    if isinstance(part, Job) and part.every < MIN_JOB_INTERVAL_SECONDS:
        raise ValueError("a job's `every` must be 1m or more")
    if isinstance(part, EventExpected) and part.event and part.event not in BY_NAME:
        raise ValueError(
            f"the journal has no event {part.event!r}; {suggestion(part.event, BY_NAME)}"
        )
    if isinstance(part, Event):
        _vet_event(part)


def _vet_event(event: Event) -> None:
    if (event.at is not None) + bool(event.after) + (event.operation is not None) != 1:
        raise ValueError(f"say when to {event.do} with one of `at`, `after` and `operation`")
    if event.delay and not event.after:
        raise ValueError("`delay` goes with `after`; remove it")
    takes, plain = TAKES.get(event.do, ("",)), Event(do=event.do)
    if takes[0] and not getattr(event, takes[0]):
        raise ValueError(f"{event.do} needs `{takes[0]}`; add it")
    for key in EVENT_KEYS:
        if key not in takes and getattr(event, key) != getattr(plain, key):
            raise ValueError(f"{event.do} takes no `{key}`; remove it")
    if event.do != "add_row" and event.row and not event.row.id:
        raise ValueError(f"{event.do} needs the row's `id`; add it")


def _in_queue(scenario: Scenario, calendar: Calendar) -> Mistakes:
    if scenario.queue and scenario.queue_markdown:
        yield ("queue_markdown",), "give `queue` or `queue_markdown`, not both"
    text = queue_text(scenario, armed_cells(scenario))
    try:
        rows = Queue.parse(text.encode(), NAME, calendar.zone).rows
    except OperatorError as error:
        # A scenario may give a broken queue on purpose.
        if not scenario.queue_markdown:
            index = error.line - 1 - text.count("\n") + len(scenario.queue)
            yield ("queue", max(index, 0)), error.cause
        return
    for index, row in enumerate(rows):
        try:
            list(shell.reached(row.check or "true", scenario.files))
        except ValueError as error:
            yield ("queue", index) if scenario.queue else ("queue_markdown",), str(error)
    yield from _in_names(scenario, rows)


def _in_names(scenario: Scenario, rows: Sequence[Row]) -> Mistakes:
    labels = [job.label for job in scenario.jobs]
    for index, label in enumerate(labels):
        if label in labels[:index]:
            yield ("jobs", index), f"two jobs have the label {label}; rename one"
    grows = any(row.agent in ("discover", "project") for row in rows)
    if grows or any(event.do in ("add_row", "edit_worktree") for event in scenario.events):
        return
    ids = [row.id for row in rows]
    keys = [*ids, *get_args(Caller), *map("review {}".format, ids), *map("job {}".format, labels)]
    for key in scenario.claude.keys() - keys:
        yield ("claude", key), f"{key} names no row, role or job; {suggestion(key, keys)}"
    for index, event in enumerate(scenario.events):
        if event.row and event.row.id not in ids:
            cause = f"no row has the id {event.row.id}; {suggestion(event.row.id, ids)}"
            yield ("events", index, "row"), cause
