import zoneinfo
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from awayrun.engines.claude.resets import MONTHS, read_reset
from support.output import NOW, at

BERLIN = ZoneInfo("Europe/Berlin")
ZONES = sorted(name for name in available_timezones() if not name.endswith("localtime"))


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [
        ("resets 3pm", "2027-01-02T14:00Z"),
        ("resets at 3:05 P.M.", "2027-01-02T14:05Z"),
        ("resets 17:45", "2027-01-02T16:45Z"),
        ("resets at midnight", "2027-01-02T23:00Z"),
        ("resets 12am (UTC)", "2027-01-03T00:00Z"),
        ("resets 9am", "2027-01-03T08:00Z"),
        ("resets today at 9am", "2027-01-02T08:00Z"),
        ("resets tomorrow at 3pm", "2027-01-03T14:00Z"),
        ("resets 3pm tomorrow", "2027-01-03T14:00Z"),
        ("resets Mon 9:00 AM", "2027-01-04T08:00Z"),
        ("resets Saturday at noon (Asia/Tokyo)", "2027-01-09T03:00Z"),
        ("resets Wed, Jan 6 at 11am", "2027-01-06T10:00Z"),
        ("resets Jan. 6, 11am", "2027-01-06T10:00Z"),
        ("resets 6 January, 18:00", "2027-01-06T17:00Z"),
        ("resets at 6pm on the 6th of January 2028", "2028-01-06T17:00Z"),
        ("resets 06/01/2027 18:00", "2027-01-06T17:00Z"),
        ("resets 1/6 6pm", "2027-01-06T17:00Z"),
        ("resets at 2027-01-06T18:00:30.5Z", "2027-01-06T18:00:30Z"),
        ("resets at: 2027-01-06T18:00:00+0530", "2027-01-06T12:30Z"),
        ("try again after 2027-01-06 18:00:00-08:00", "2027-01-07T02:00Z"),
        ("resets 11pm (UTC+9)", "2027-01-02T14:00Z"),
        ("resets 11pm GMT-3:30", "2027-01-03T02:30Z"),
        ("resets 9am PST", "2027-01-02T17:00Z"),
        ("resets Jul 1, 9am (ET)", "2027-07-01T13:00Z"),
        ("resets 9am Pacific Time", "2027-01-02T17:00Z"),
        ("resets 3pm - 5 minutes of grace", "2027-01-02T14:00Z"),
        ("resets 11pm (asia/tokyo)", "2027-01-02T14:00Z"),
        ("resets Jul 1, 9am (EET)", "2027-07-01T06:00Z"),
        ("resets 3pm · upgrade or wait 5h", "2027-01-02T14:00Z"),
        ("resets in 2h 30m", "2027-01-02T13:30Z"),
        ("try again in 1 day, 2 hours and 5 seconds", "2027-01-03T13:00:05Z"),
        ("available again in about an hour", "2027-01-02T12:00Z"),
        ("limit reached|1798898400", "2027-01-02T14:00Z"),
        ("resets at 1798898400000", "2027-01-02T14:00Z"),
        ("session resets 3pm · week resets Jan 6, 11am", "2027-01-06T10:00Z"),
    ],
)
def test_each_wording_of_a_reset_gives_its_instant(phrase, expected):
    assert read_reset(phrase, NOW, BERLIN) == at(expected)


@pytest.mark.parametrize(
    "phrase",
    [
        "resets soon",
        "resets Jan 6",
        "resets Feb 30, 3pm",
        "resets 25:00",
        "resets 3pm (Mars/Olympus)",
        "resets 3pm (America/Indiana)",
        "resets 3pm (XYZT)",
        "waited 3m on the retry",
        "resets Jan 1, 0001, 3pm",
        "resets Dec 31, 9999, 11pm",
        "resets in 999999 weeks",
    ],
)
def test_no_instant_is_guessed(phrase):
    assert read_reset(phrase, NOW, BERLIN) is None


def test_reset_that_has_just_passed_is_not_tomorrow():
    assert read_reset("resets 11am", NOW + 5, UTC) == NOW
    assert read_reset("resets 11am", NOW + 240, UTC) == NOW
    assert read_reset("resets 11am", NOW + 1800, UTC) == NOW + 86400
    assert read_reset("session limit · resets 11am", NOW + 1800, UTC) == NOW
    assert read_reset("resets 11:59pm", at("2027-01-03T00:01Z"), UTC) == at("2027-01-02T23:59Z")


def test_dated_reset_in_the_past_is_not_next_year():
    assert read_reset("resets Dec 31, 3pm", NOW, UTC) == at("2026-12-31T15:00Z")


@pytest.mark.parametrize(
    ("phrase", "now", "expected"),
    [
        ("resets 2:30am", "2026-10-25T00:10Z", "2026-10-25T00:30Z"),
        ("resets 2:30am", "2026-10-25T00:33Z", "2026-10-25T01:30Z"),
        ("resets 2:30am", "2026-10-25T01:10Z", "2026-10-25T01:30Z"),
        ("resets 2:30am", "2026-10-25T01:32Z", "2026-10-25T01:30Z"),
        ("resets 2:30am", "2027-03-28T00:00Z", "2027-03-28T01:30Z"),
    ],
)
def test_repeated_and_skipped_hours(phrase, now, expected):
    assert read_reset(phrase, at(now), BERLIN) == at(expected)


def test_zones_are_known_without_a_system_database():
    zoneinfo.reset_tzpath([])
    ZoneInfo.clear_cache(only_keys=["Asia/Calcutta"])
    try:
        assert read_reset("resets 7:30pm (Asia/Calcutta)", NOW, UTC) == at("2027-01-02T14:00Z")
    finally:
        zoneinfo.reset_tzpath()


def test_abbreviation_of_the_local_zone_means_that_zone():
    assert read_reset("resets 10pm CST", NOW, ZoneInfo("Asia/Shanghai")) == at("2027-01-02T14:00Z")


def as_the_cli_prints(reset, now, name):
    local = datetime.fromtimestamp(reset, ZoneInfo(name))
    clock = f"{local.hour % 12 or 12}{f':{local:%M}' if local.minute else ''}"
    day = f"{MONTHS[local.month - 1].title()} {local.day}, "
    if local.year != datetime.fromtimestamp(now, local.tzinfo).year:
        day += f"{local.year}, "
    half = "am" if local.hour < 12 else "pm"
    return f"resets {day if reset - now > 86400 else ''}{clock}{half} ({name})"


@settings(max_examples=8, phases=[Phase.generate])
@given(st.integers(at("2025-01-01T00:00Z"), at("2035-01-01T00:00Z")), st.integers(1, 8 * 24 * 60))
def test_round_trip_in_every_zone(now, minutes):
    reset = (now // 60 + minutes) * 60
    for name in ZONES:
        message = as_the_cli_prints(reset, now, name)
        got = read_reset(message, now, BERLIN)
        if got != reset:
            # Only an earlier instant with the same wording will do: a repeated or just passed time.
            assert now - 360 <= got < reset, message
            assert as_the_cli_prints(got, now, name) == message


@given(st.sampled_from(ZONES), st.integers(0, 365 * 24 * 60), st.integers(1, 22 * 60))
def test_round_trip_is_exact_outside_a_repeated_hour(name, start_minutes, minutes):
    now = NOW + start_minutes * 60
    reset = now + minutes * 60
    is_repeat = datetime.fromtimestamp(reset, ZoneInfo(name)).fold
    assert is_repeat or read_reset(as_the_cli_prints(reset, now, name), now, UTC) == reset
