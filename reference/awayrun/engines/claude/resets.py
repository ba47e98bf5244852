"""Reads from a limit's message when the limit resets, and in which time zone."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from awayrun.engines.output import MAX_EPOCH_S, epoch
from awayrun.text.times import MONTHS, UNIT_SECONDS

MAX_PHRASE_CHARS = 90
# The CLI cuts seconds off, so the minute that is running has not passed.
MINUTE_S = 60
# A time with no date that passed this recently means that one, not tomorrow's.
JUST_PASSED_S = 5 * 60
# A five-hour window cannot reset most of a day from now, so more lateness is believed.
SESSION_JUST_PASSED_S = 2 * 3600
MAX_REPEATED_HOUR_S = 2 * 3600

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_END_OF_PHRASE = re.compile(r"[·∙•|;]|(?<=[a-z)]{4})\. ")
_AMOUNT = (
    r"(\d{1,6}(?:\.\d{1,3})? ?|an? )"
    r"(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)(?![a-z])"
)
_MONTH = (
    r"\b(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|(?:sept?|nov|dec)(?:ember)?|september|oct(?:ober)?)\b\.?"
)
_DAY = r"\b(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,? (?P<year>\d{4})\b)?"
# CET, EET and WET are left to the zone database, where they name zones with summer time.
HOURS_BY_ABBREVIATION = {
    "HST": -10, "AKST": -9, "AKDT": -8, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6,
    "CDT": -5, "EST": -5, "EDT": -4, "BRT": -3, "WEST": 1, "BST": 1, "CEST": 2, "SAST": 2,
    "EEST": 3, "MSK": 3, "IST": 5.5, "ICT": 7, "WIB": 7, "SGT": 8, "HKT": 8, "AWST": 8, "JST": 9,
    "KST": 9, "ACST": 9.5, "AEST": 10, "ACDT": 10.5, "AEDT": 11, "NZST": 12, "NZDT": 13,
}  # fmt: skip
ZONES_BY_NICKNAME = {
    "PT": "America/Los_Angeles",
    "Pacific": "America/Los_Angeles",
    "MT": "America/Denver",
    "Mountain": "America/Denver",
    "CT": "America/Chicago",
    "ET": "America/New_York",
    "Eastern": "America/New_York",
}
_ZONE_NAME = re.compile(r"(?<![\w/.])[A-Z][A-Za-z]{1,15}(?:/[A-Z][\w+-]{1,30}){1,2}")
_MISCASED_NAME = re.compile(r" ?\(([a-z]{1,16}/[a-z_/]{1,40})\)")
_OFFSET = re.compile(r"[ (]{0,2}(?:UTC|GMT)? ?([+−-])([01]?\d)(?::?([0-5]\d))?(?!\d)(?! ?[a-z])")
_UTC = re.compile(r"[ (]{0,2}(?:UTC|GMT|Z)\b", re.IGNORECASE)
_ZONE_WORD = re.compile(
    r" ?\(([A-Z][\w+-]{1,15})\)|[ (]{1,2}([A-Z]{1,4}T|[A-Z]{3}|[A-Z][a-z]{6,7})\b"
)


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE | re.ASCII)


_RESET_WORD = _pattern(
    r"(?:\b|_)(?:reset(?:s|ting)?|renews?|refresh(?:es|ed)?|again|retry|until|available|resumes?"
    r"|back|wait|lifts?|regain access)|\|(?= ?\d{10})"
)
_SESSION = _pattern(r"(?:session|(?:5|five).hour) (?:usage )?limit")
_EPOCH = _pattern(r"\W{0,3}(?:at\W{1,3})?(\d{13}|\d{10})(?!\d)")
_AMOUNTS = _pattern(_AMOUNT)
_DURATION = _pattern(
    r"\W{0,3}(?:(?:in|after|for)\W{1,2})?(?:about |approximately |around |~)?"
    rf"(?:{_AMOUNT},? ?(?:and )?){{1,4}}"
)
_CLOCK = _pattern(
    r"(?<![\d:.+])(?:(?P<hour12>1[0-2]|0?[1-9])(?:[:.](?P<minute12>[0-5]\d)(?::(?P<second12>[0-5]\d))?)?"
    r" ?(?P<half>[ap])\.?m\b\.?"
    r"|(?P<hour>2[0-3]|[01]?\d):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:\.\d{1,9})?)?)"
    r"|\b(?P<word>noon|midnight)\b"
)
_DATES = (
    _pattern(r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)"),
    _pattern(rf"{_MONTH} {_DAY}{_YEAR}"),
    _pattern(rf"{_DAY}\.? (?:of )?{_MONTH}{_YEAR}"),
    _pattern(r"\b(?P<month>\d\d?)[/.](?P<day>\d\d?)(?:[/.](?P<year>\d{4}))?\b(?P<either_way>)"),
)
_WEEKDAY = _pattern(r"\b(mon|tue|wed|thu|fri|sat|sun)(?:day|s|sday|nesday|rs?|rsday|urday)?\b")


def read_reset(
    message: str, now: float, zone: tzinfo, *, days_start_utc: bool = False
) -> int | None:
    """Return the reset in epoch seconds, which may have passed, or None if none is stated.

    A date with no time is no instant, unless `days_start_utc`, as billing periods do.
    Of several resets the latest counts, and advice on when to retry only if there is none.
    """
    late_s = SESSION_JUST_PASSED_S if _SESSION.search(message) else JUST_PASSED_S
    resets: list[int] = []
    advised: list[int] = []
    for word in _RESET_WORD.finditer(message):
        phrase = _END_OF_PHRASE.split(message[word.end() : word.end() + MAX_PHRASE_CHARS])[0]
        with suppress(UnknownZoneError, OverflowError, ValueError, OSError):
            instant = int(_read_phrase(phrase, now, zone, late_s, days_start_utc) or 0)
            if 0 < instant <= MAX_EPOCH_S:
                (resets if "reset" in word[0].lower() else advised).append(instant)
    return max(resets or advised, default=None)


def _read_phrase(
    phrase: str, now: float, zone: tzinfo, late_s: int, days_start_utc: bool
) -> float | None:
    if found := _EPOCH.match(phrase):
        return epoch(int(found[1]))
    if found := _DURATION.match(phrase):
        return now + sum(
            (float(amount) if amount[0].isdigit() else 1) * UNIT_SECONDS[unit[0].lower()]
            for amount, unit in _AMOUNTS.findall(found[0])
        )
    if found := _CLOCK.search(phrase):
        clock, zone = _time_of_day(found), stated_zone(phrase[found.end() :], now, zone)
        phrase = f"{phrase[: found.start()]} @ {phrase[found.end() :]}"
    elif days_start_utc:
        clock, zone = time(), UTC
    else:
        return None
    today = datetime.fromtimestamp(now, zone).date()
    if (days := _stated_dates(phrase, today)) is not None:
        nearest = min(days, key=lambda day: abs(day - today))
        return _choose(_instants([nearest], clock, zone), now, 0)
    if not found:
        return None
    if weekday := _WEEKDAY.search(phrase):
        ahead = (WEEKDAYS.index(weekday[1].lower()) - today.weekday()) % 7
        offsets: tuple[int, ...] = (ahead - 7, ahead, ahead + 7)
    elif "tomorrow" in phrase.lower():
        offsets = (1,)
    elif "today" in phrase.lower() and clock != time():
        offsets = (0,)
    else:
        offsets = (-1, 0, 1)
    days = [today + timedelta(days=offset) for offset in offsets]
    return _choose(_instants(days, clock, zone), now, late_s)


def _time_of_day(found: re.Match[str]) -> time:
    if found["word"]:
        return time(12 if found["word"].lower() == "noon" else 0)
    if found["half"]:
        hour = int(found["hour12"]) % 12 + (12 if found["half"] in "pP" else 0)
        return time(hour, int(found["minute12"] or 0), int(found["second12"] or 0))
    return time(int(found["hour"]), int(found["minute"]), int(found["second"] or 0))


def _stated_dates(phrase: str, today: date) -> list[date] | None:
    """Return every date that `phrase` could mean, or None if it holds no date."""
    found = next((match for form in _DATES if (match := form.search(phrase))), None)
    if not found:
        return None
    name, day = found["month"].lower(), int(found["day"])
    month = int(name) if name.isdigit() else MONTHS.index(name[:3]) + 1
    orders = [(month, day), (day, month)] if "either_way" in found.groupdict() else [(month, day)]
    years = [int(found["year"])] if found["year"] else range(today.year - 1, today.year + 2)
    dates = []
    for year in years:
        for order in orders:
            with suppress(ValueError):
                dates.append(date(year, *order))
    return dates


def _instants(days: list[date], clock: time, zone: tzinfo) -> list[float]:
    """Return the instant of `clock` on each day, or both instants where the clocks repeat it."""
    instants = []
    for day in days:
        wall = datetime.combine(day, clock, zone)
        first, second = wall.timestamp(), wall.replace(fold=1).timestamp()
        instants += [first, second] if second > first else [first]
    return instants


def _choose(instants: list[float], now: float, late_s: int) -> float:
    passed = [instant for instant in instants if instant <= now - MINUTE_S]
    if len(passed) == len(instants):
        return passed[-1]
    coming = instants[len(passed)]
    if passed and now - passed[-1] <= late_s and coming - passed[-1] > MAX_REPEATED_HOUR_S:
        return passed[-1]
    return coming


class UnknownZoneError(LookupError):
    """The message names a zone that we do not know, and a guess could be hours out."""


def stated_zone(after_clock: str, now: float, local: tzinfo) -> tzinfo:
    """Return the zone named in the text after a time of day, or `local` if it names none."""
    if name := _ZONE_NAME.search(after_clock):
        return _load_zone(name[0])
    if name := _MISCASED_NAME.match(after_clock):
        return _load_zone(name[1].title())
    if offset := _OFFSET.match(after_clock):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    if _UTC.match(after_clock):
        return UTC
    found = _ZONE_WORD.match(after_clock)
    word = (found[1] or found[2]) if found else ""
    # Abbreviations are not unique: CST is Chicago's and Shanghai's.
    if not word or word == datetime.fromtimestamp(now, local).tzname():
        return local
    if word in HOURS_BY_ABBREVIATION:
        return timezone(timedelta(hours=HOURS_BY_ABBREVIATION[word]))
    if word in ZONES_BY_NICKNAME:
        return _load_zone(ZONES_BY_NICKNAME[word])
    return _load_zone(word) if word.isupper() or "(" in after_clock[:2] else local


def _load_zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError, ImportError, TypeError) as error:
        raise UnknownZoneError(name) from error
