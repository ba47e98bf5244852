"""A recorded night. Its folder is only ever read."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from awayrun.config.settings import Settings, tag_of
from awayrun.errors import OperatorError
from awayrun.night.events import JournalLine
from awayrun.night.journal import read_events, read_state
from awayrun.night.state import NightState, settings_of
from awayrun.ports import Files
from awaysim.replay.decisions import loosely

JOURNAL_NAME = "journal.jsonl"
ZONE_STEP_SECONDS = 900

# This returns an iteration's stdout and stderr.
Outputs = Callable[[int], tuple[bytes, bytes]]


class Recording(NamedTuple):
    events: Sequence[JournalLine]
    state: NightState
    zone: tzinfo
    outputs: Outputs
    by_away_run: bool = False  # If so, its events were worked out from its log.

    @property
    def self_claiming(self) -> bool:
        return is_self_claiming(self.events[0])


def is_self_claiming(start: JournalLine) -> bool:
    """Return whether the watchdog that began with this event ran an orchestrator."""
    return bool(first_input(start, "start")["self_claiming"])


def watchdogs_in(events: Sequence[JournalLine]) -> Iterator[Sequence[JournalLine]]:
    """Yield the events of each watchdog in turn."""
    starts = [index for index, event in enumerate(events) if event["event"] == "watchdog_up"]
    for start, end in zip(starts, [*starts[1:], len(events)], strict=True):
        yield events[start:end]


def read_journal(files: Files, folder: str) -> Recording:
    path = f"{folder}/{JOURNAL_NAME}"
    state = read_state(files, path)
    events = [event for _, event in read_events(files, path)]
    if not events or events[0]["event"] != "watchdog_up":
        raise OperatorError("no watchdog starts at the top of this journal", path)
    for launch in state.launches.values():
        output = f"{folder}/{launch.tag}.json"
        if launch.identity and launch.ended_at and files.modified_at(output) is None:
            raise OperatorError("is missing; a replay needs the output of each launch", output)
    return Recording(events, state, _zone_of(events[0]), outputs_in(files, folder))


def outputs_in(files: Files, folder: str) -> Outputs:
    def outputs(iteration: int) -> tuple[bytes, bytes]:
        stem = f"{folder}/{tag_of(iteration)}"
        return files.read(f"{stem}.json") or b"", files.read(f"{stem}.err") or b""

    return outputs


def nights_in(folder: Path, is_night: Callable[[Path], bool]) -> list[Path]:
    """Return the folder itself if it is a night, or else the nights directly inside it."""
    if folder.is_file():
        folder = folder.parent
    inside = sorted(filter(is_night, folder.iterdir())) if folder.is_dir() else []
    return [folder] if is_night(folder) or not inside else inside


def inputs(events: Sequence[JournalLine], wanted: str) -> Iterator[tuple[float, Any]]:
    for event in events:
        yield from ((at, value) for at, what, value in event.get("seen", ()) if what == wanted)


def first_input(event: JournalLine, wanted: str) -> Any:
    for _, value in inputs([event], wanted):
        return value
    raise KeyError(wanted)


def settings_in(start: JournalLine) -> Settings:
    state = NightState()
    state.apply(start["t"], loosely(start))
    return settings_of(state)._replace(writable=())


def fixed_zone(local_time: str, at: float) -> tzinfo:
    """Return the zone with the fixed offset at which `at` reads as `local_time`."""
    ahead = datetime.fromisoformat(local_time).replace(tzinfo=UTC).timestamp() - at
    return timezone(timedelta(seconds=round(ahead / ZONE_STEP_SECONDS) * ZONE_STEP_SECONDS))


def named_zone(name: str) -> tzinfo | None:
    try:
        return ZoneInfo(name) if re.fullmatch(r"\w[\w/+-]*", name) else None
    except (KeyError, ValueError, OSError):
        return None


def _zone_of(start: JournalLine) -> tzinfo:
    local_time = first_input(start, "start")["local_time"]
    return named_zone(start["zone"]) or fixed_zone(local_time, start["t"])
