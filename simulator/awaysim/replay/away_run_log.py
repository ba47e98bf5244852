"""away-run's `watchdog.log` and `costs.tsv`, read into iterations with true times."""

import re
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from awayrun.core.text.times import format_moment
from awayrun.errors import OperatorError
from awaysim.replay.recording import fixed_zone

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


@dataclass
class Iteration:
    number: int  # As logged: it starts again with every watchdog.
    stamp: str
    is_closeout: bool
    mechanical: bool
    started_at: float = 0
    seconds: int = 0
    exit_code: int | None = None  # None if the log never saw its end.
    kind: str = ""
    answer: str = ""
    cost_usd: float = 0
    turns: int = 0
    sleep: str = ""  # Why away-run slept after it.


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
    """The log has each start in local time, and costs.tsv has it in epoch seconds."""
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
