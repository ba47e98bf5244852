"""Parses times and durations as people type them, and formats them."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from unicodedata import normalize

LATEST_EPOCH_S = 32_503_680_000  # The year 3000, which Windows cannot convert.
UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
NAMED_DAYS = {"today": 0, "tomorrow": 1}
DATE_FORMATS = ("%Y %m %d", "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y")
EXAMPLES = "write it like 07:00, 8h, tomorrow 07:00 or 2027-01-03 07:00"

# These are compiled on first use, since most commands need none of them.
AMOUNT = r"(\d+(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?) ?"  # noqa: E501
TIME_OF_DAY = (
    r"(?<![\d:.])(?P<hour>\d\d?)(?=:\d\d| ?[ap]\.?m\b)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?)?(?!\d)"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?"
    r"(?: ?(?P<utc>z|utc|gmt)\b)?(?: ?(?P<hours>[+-]\d\d)(?::?(?P<minutes>\d\d))?\b)?"
)


def parse_duration(text: str) -> float:
    """Return the seconds in text such as `90m`, `1.5h`, `1h30m` or `2 days`."""
    words = _plain(text)
    if not re.fullmatch(f"(?:{AMOUNT})+", words):
        raise ValueError(f"{text!r} is not a duration; write it like 90m, 8h or 1h30m")
    seconds = sum(float(count) * UNIT_SECONDS[unit[0]] for count, unit in re.findall(AMOUNT, words))
    if seconds > LATEST_EPOCH_S:
        raise ValueError(f"{text!r} is too long a duration")
    return seconds


def parse_moment(text: str, now: float, zone: tzinfo) -> float:
    """Return epoch seconds. A time with no date is the next such time after `now`.

    A time that the clocks skip falls as long after the change as it would have without it. A
    dated time that they repeat is the first of the two, unless it gives its offset.
    """
    try:
        moment = _read_stamp(text, zone) or _parse_words(_plain(text), now, zone)
        if not 0 <= moment < LATEST_EPOCH_S:
            raise ValueError("it is out of range")
    except (ValueError, OverflowError, OSError) as error:
        raise ValueError(f"cannot read {text!r} as a time: {error}; {EXAMPLES}") from None
    return moment


def duration(seconds: float) -> str:
    """Format a duration for people, in its two largest units."""
    seconds = max(0, round(seconds))
    hours, minutes = divmod(round(seconds / 60), 60)
    if not hours:
        return f"{minutes} min" if seconds >= 60 else f"{seconds} s"
    if hours < 48:
        return f"{hours} h {minutes:02d} min" if minutes else f"{hours} h"
    days, hours = divmod(round(seconds / 3600), 24)
    return f"{days} d {hours} h" if hours else f"{days} d"


@lru_cache(maxsize=8)  # The lines of a log come in bursts.
def format_moment(epoch: float, zone: tzinfo) -> str:
    """Return the local time as `YYYY-MM-DD HH:MM:SS`."""
    return datetime.fromtimestamp(epoch // 1, zone).isoformat(" ")[:19]


def write_stamp(epoch: float, zone: tzinfo) -> str:
    """Return the shortest local form that reads back as the same second.

    Seconds appear unless they are 0, and the offset only in an hour that the clocks repeat.
    """
    local = datetime.fromtimestamp(epoch // 1, zone)
    stamp = local.isoformat(" ", "seconds" if local.second else "minutes")
    if local.utcoffset() != local.replace(fold=1 - local.fold).utcoffset():
        return stamp
    return stamp[: 19 if local.second else 16]


def _read_stamp(text: str, zone: tzinfo) -> float | None:
    """Parse an ISO date and time such as `write_stamp` gives, and return None for other text."""
    if text[13:14] != ":":
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()


def _plain(text: str) -> str:
    return " ".join(normalize("NFKC", text).lower().split())


def _parse_words(words: str, now: float, zone: tzinfo) -> float:
    if re.fullmatch(r"@\d+(\.\d+)?", words):
        return float(words[1:])
    if ahead := re.fullmatch(rf"(?:in |now ?)?\+? ?((?:{AMOUNT})+)", words):
        return now + parse_duration(ahead[1])
    words = words.replace("noon", "12:00").replace("midnight", "24:00")
    clock = re.search(TIME_OF_DAY, words)
    if not clock:
        raise ValueError("it has no time of day")
    zone = _stated_zone(clock) or zone
    since_midnight = _since_midnight(clock)
    rest = f"{words[: clock.start()].removesuffix('t')} {words[clock.end() :]}"
    day_words = [word for word in re.findall(r"[^ ,./-]+", rest) if word != "at"]
    today = datetime.fromtimestamp(now, zone).date()

    def on(day: date, fold: int = 0) -> float:
        local = datetime.combine(day, time(), zone) + since_midnight
        # In a skipped hour the second reading is the earlier one, and is not wanted.
        return max(local.timestamp(), local.replace(fold=fold).timestamp())

    weekdays = [n for n, name in enumerate(WEEKDAYS) if {name, name[:3]} & set(day_words)]
    dated = " ".join(w for w in day_words if not any(w in (d, d[:3]) for d in WEEKDAYS))
    if dated:
        return on(_day(dated, today))
    days = (today + timedelta(days=count) for count in range(8))
    return next(
        moment
        for day in days
        if not weekdays or day.weekday() in weekdays
        for moment in (on(day), on(day, fold=1))
        if moment > now
    )


def _stated_zone(clock: re.Match[str]) -> tzinfo | None:
    if not clock["hours"]:
        return UTC if clock["utc"] else None
    offset = timedelta(hours=int(clock["hours"][1:]), minutes=int(clock["minutes"] or 0))
    return timezone(-offset if clock["hours"][0] == "-" else offset)


def _since_midnight(clock: re.Match[str]) -> timedelta:
    hour, minute, second = (int(clock[part] or 0) for part in ("hour", "minute", "second"))
    if clock["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("with am or pm the hour is from 1 to 12")
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    if minute > 59 or second > 59 or (hour, minute, second) > (24, 0, 0):
        raise ValueError("no day has such a time")
    return timedelta(hours=hour, minutes=minute, seconds=second)


def _day(words: str, today: date) -> date:
    if words in NAMED_DAYS:
        return today + timedelta(days=NAMED_DAYS[words])
    if re.fullmatch(r"\d\d? \d\d? \d+", words):
        raise ValueError("the order of day and month is unclear, so put the year first")
    for form in DATE_FORMATS:
        try:
            return datetime.strptime(words, form).date()
        except ValueError:
            continue
    raise ValueError(f"{words!r} is not a date")
