"""When a task fires, as times of day: the one form that all four schedulers keep exactly."""

import math
from collections.abc import Sequence
from datetime import datetime, time, timedelta, tzinfo
from typing import NamedTuple

from awayrun.errors import OperatorError
from awayrun.ports.scheduler import Task

DAY_MINUTES = 24 * 60
INTERVALS_MINUTES = [n for n in range(1, DAY_MINUTES + 1) if DAY_MINUTES % n == 0]


class Timetable(NamedTuple):
    every_minutes: int
    offset_minutes: int  # From midnight to the day's first firing.
    not_before: float = 0

    def hours_by_minutes(self) -> dict[tuple[int, ...], list[int]]:
        """Hours that fire at the same minutes, together: one calendar entry each."""
        minutes_in: dict[int, list[int]] = {}
        for slot in self._slots():
            minutes_in.setdefault(slot.hour, []).append(slot.minute)
        groups: dict[tuple[int, ...], list[int]] = {}
        for hour, minutes in minutes_in.items():
            groups.setdefault(tuple(minutes), []).append(hour)
        return groups

    def next_after(self, now: float, zone: tzinfo) -> float:
        after = max(now, self.not_before - 1)
        today = datetime.fromtimestamp(after, zone).date()
        moments = (
            datetime.combine(today + timedelta(days), slot, zone).timestamp()
            for days in (0, 1)
            for slot in self._slots()
        )
        return min(moment for moment in moments if moment > after)

    def _slots(self) -> list[time]:
        minutes = range(self.offset_minutes, DAY_MINUTES, self.every_minutes)
        return [time(*divmod(minute, 60)) for minute in minutes]


def timetable_of(task: Task, now: float, zone: tzinfo) -> Timetable:
    first = math.ceil((now + task.first_in_seconds) / 60) * 60 if task.first_in_seconds else 0
    if task.daily_at:
        return Timetable(DAY_MINUTES, task.daily_at[0] * 60 + task.daily_at[1], first)
    every = _exact_minutes(task.every_seconds)
    if not first:
        return Timetable(every, 0)
    local = datetime.fromtimestamp(first, zone)
    return Timetable(every, (local.hour * 60 + local.minute) % every, first)


def calendar_field(values: Sequence[int], of: int) -> str:
    return "*" if len(values) == of else ",".join(map(str, values))


def describe_interval(minutes: float) -> str:
    return f"{minutes / 60:g}h" if minutes and minutes % 60 == 0 else f"{minutes:g}m"


def _exact_minutes(seconds: float) -> int:
    minutes = seconds / 60
    if minutes in INTERVALS_MINUTES:
        return int(minutes)
    nearest = [n for n in INTERVALS_MINUTES if n < minutes][-1:]
    nearest += [n for n in INTERVALS_MINUTES if n > minutes][:1]
    raise OperatorError(
        f"cannot fire exactly every {describe_interval(minutes)}: an interval is whole minutes "
        f"and divides a day; use {' or '.join(map(describe_interval, nearest))}"
    )
