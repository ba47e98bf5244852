"""Says which hours of which days belong to a nightly. It does no I/O."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple
from unicodedata import normalize

from awayrun.errors import OperatorError
from awayrun.text.times import WEEKDAYS, parse_moment

DAY_MINUTES = 24 * 60
EVERY_DAY = tuple(range(7))
LEAST_WORK_SECONDS = 1800  # A late start needs this long before the close-out reserve.
NAMED_RANGES = {
    r"week ?(?:day|night)s?|work(?:ing)? ?days?": "mon-fri",
    r"week ?ends?": "sat-sun",
    r"daily|nightly|every ?(?:day|night)|all|\*|0-7": "mon-sun",
}


class Slot(NamedTuple):
    """The hours of one night. Times are epoch seconds."""

    date: str  # The day on which it starts, which names the night.
    start: float
    last_start: float  # From this time on it is too late to arm.
    end: float


class Schedule(NamedTuple):
    """Times on the wall clock, so a night is an hour shorter or longer when the clocks change."""

    at_minutes: int  # After midnight.
    length_minutes: int
    days: tuple[int, ...] = EVERY_DAY  # Monday is 0.
    reserve_minutes: float = 30

    def latest(self, now: float, zone: tzinfo) -> Slot:
        """Return the last slot that has begun, which may be over."""
        return [slot for slot in self._around(now, zone) if slot.start <= now][-1]

    def next(self, now: float, zone: tzinfo) -> Slot:
        return next(slot for slot in self._around(now, zone) if slot.start > now)

    def __str__(self) -> str:
        start, end = (
            "{:02}:{:02}".format(*divmod(minutes % DAY_MINUTES, 60))
            for minutes in (self.at_minutes, self.at_minutes + self.length_minutes)
        )
        names = [WEEKDAYS[day][:3].title() for day in self.days]
        is_range = len(names) > 2 and self.days[-1] - self.days[0] == len(names) - 1
        days = f"{names[0]}-{names[-1]}" if is_range else ", ".join(names)
        return f"{start} to {end}, {'every day' if self.days == EVERY_DAY else days}"

    def _around(self, now: float, zone: tzinfo) -> list[Slot]:
        today = datetime.fromtimestamp(now, zone).date()
        days = (today + timedelta(count) for count in range(-8, 9))
        return [self._on(day, zone) for day in days if day.weekday() in self.days]

    def _on(self, day: date, zone: tzinfo) -> Slot:
        local = datetime.combine(day, time(), zone) + timedelta(minutes=self.at_minutes)
        start, end = local.timestamp(), (local + timedelta(minutes=self.length_minutes)).timestamp()
        working = end - start - self.reserve_minutes * 60
        last_start = start + max(working - LEAST_WORK_SECONDS, working / 2)
        return Slot(day.isoformat(), start, last_start, end)


def length_of(stop_at: str, at_minutes: int) -> int:
    """Return the minutes from a night's start to its stop, which is a time of day or a length."""
    start = at_minutes * 60
    with suppress(ValueError):
        minutes = int(parse_moment(stop_at, start, UTC) - start) // 60
        names_a_day_or_zone = re.search(r"(?i)day|tomorrow|utc|gmt|z|@|\d *[+-]\d", stop_at)
        if 0 < minutes < DAY_MINUTES and not names_a_day_or_zone:
            return minutes
    raise OperatorError(
        f"--stop-at takes a local time of day other than --at, such as 07:00, or a length under a"
        f" day, such as 8h, not {stop_at!r}"
    )


def parse_days(text: str) -> tuple[int, ...]:
    """Return the days in a list of names and ranges. Numbers are cron's, with 0 or 7 for Sunday."""
    words = normalize("NFKC", text).lower()
    words = re.sub(r" *(?:[-~\u2010-\u2015]|\.\.+|\b(?:to|through|thru)\b) *", "-", words)
    for pattern, days in NAMED_RANGES.items():
        words = re.sub(rf"(?<!\w)(?:{pattern})(?!\w)", days, words)
    found: set[int] = set()
    with suppress(ValueError):
        for part in set(re.findall(r"[^\s,;/&+]+", words)) - {"and", "every"}:
            first, last = map(_day_number, part.split("-") if "-" in part else (part, part))
            found |= {(first + count) % 7 for count in range((last - first) % 7 + 1)}
        if found:
            return tuple(sorted(found))
    raise OperatorError(f"--days takes days such as mon-fri, sat,sun or weekdays, not {text!r}")


def _day_number(word: str) -> int:
    if re.fullmatch("[0-7]", word):
        return (int(word) - 1) % 7
    stem = word.rstrip(".").removesuffix("s")
    (number,) = (number for number, name in enumerate(WEEKDAYS) if name.startswith(stem))
    return number
