"""The time zone that a message names."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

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

_NAME = re.compile(r"(?<![\w/.])[A-Z][A-Za-z]{1,15}(?:/[A-Z][\w+-]{1,30}){1,2}")
_MISCASED_NAME = re.compile(r" ?\(([a-z]{1,16}/[a-z_/]{1,40})\)")
_OFFSET = re.compile(r"[ (]{0,2}(?:UTC|GMT)? ?([+−-])([01]?\d)(?::?([0-5]\d))?(?!\d)(?! ?[a-z])")
_UTC = re.compile(r"[ (]{0,2}(?:UTC|GMT|Z)\b", re.IGNORECASE)
_WORD = re.compile(r" ?\(([A-Z][\w+-]{1,15})\)|[ (]{1,2}([A-Z]{1,4}T|[A-Z]{3}|[A-Z][a-z]{6,7})\b")


class UnknownZoneError(LookupError):
    """Any guess could be hours out."""


def stated_zone(after_clock: str, now: float, local: tzinfo) -> tzinfo:
    """`after_clock` is the text that follows a time of day. `local` if it names no zone."""
    if name := _NAME.search(after_clock):
        return _load(name[0])
    if name := _MISCASED_NAME.match(after_clock):
        return _load(name[1].title())
    if offset := _OFFSET.match(after_clock):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    if _UTC.match(after_clock):
        return UTC
    found = _WORD.match(after_clock)
    word = (found[1] or found[2]) if found else ""
    # Abbreviations are not unique: CST is Chicago's and Shanghai's.
    if not word or word == datetime.fromtimestamp(now, local).tzname():
        return local
    if word in HOURS_BY_ABBREVIATION:
        return timezone(timedelta(hours=HOURS_BY_ABBREVIATION[word]))
    if word in ZONES_BY_NICKNAME:
        return _load(ZONES_BY_NICKNAME[word])
    return _load(word) if word.isupper() or "(" in after_clock[:2] else local


def _load(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError, ImportError, TypeError) as error:
        raise UnknownZoneError(name) from error
