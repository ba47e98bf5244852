from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from awayrun.text.times import (
    duration,
    format_moment,
    parse_duration,
    parse_moment,
    write_stamp,
)
from support.output import at

NEW_YORK = ZoneInfo("America/New_York")


NOW = at("2027-01-02 23:00-05:00")  # A Saturday.


@pytest.mark.parametrize(
    "text",
    [
        *("07:00", "7:00", "7am", "7 A.M.", "０７：００", "8h", "480m", "7h60m", "+8 hours"),
        *("in 8 hours", "now + 8 hours", "tomorrow 07:00", "7am tomorrow", "Sunday at 7am"),
        *("2027-01-03 07:00", "2027-01-03 07:00:00", "2027/1/3 7:00 AM", "2027-01-03T07:00"),
        *("2027-01-03T12:00:00Z", "2027-01-03T21:00+09:00", "2027-01-03 21:00 +0900", "12:00 UTC"),
        *("Jan 3, 2027 07:00", "3 January 2027 7am", "Sun Jan  3 12:00:00 UTC 2027", "@1798977600"),
    ],
)
def test_ways_to_say_seven_tomorrow(text):
    assert parse_moment(text, NOW, NEW_YORK) == at("2027-01-03 07:00-05:00")


@pytest.mark.parametrize(
    ("text", "now", "expected"),
    [
        ("23:30", "2027-01-02 23:00-05:00", "2027-01-02 23:30-05:00"),
        ("23:00", "2027-01-02 23:00-05:00", "2027-01-03 23:00-05:00"),
        ("12am", "2027-01-02 23:00-05:00", "2027-01-03 00:00-05:00"),
        ("midnight", "2027-01-02 23:00-05:00", "2027-01-03 00:00-05:00"),
        ("12pm", "2027-01-02 23:00-05:00", "2027-01-03 12:00-05:00"),
        ("02:30", "2027-03-13 23:00-05:00", "2027-03-14 03:30-04:00"),
        ("2027-03-14 02:30", "2027-03-13 23:00-05:00", "2027-03-14 03:30-04:00"),
        ("07:00", "2027-03-13 23:00-05:00", "2027-03-14 07:00-04:00"),
        ("8h", "2027-03-13 23:00-05:00", "2027-03-14 08:00-04:00"),
        ("01:30", "2026-11-01 00:00-04:00", "2026-11-01 01:30-04:00"),
        ("01:30", "2026-11-01 01:45-04:00", "2026-11-01 01:30-05:00"),
    ],
)
def test_the_next_such_time_across_clock_changes(text, now, expected):
    assert parse_moment(text, at(now), NEW_YORK) == at(expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no time of day"),
        ("7", "no time of day"),
        ("2027-01-03", "no time of day"),
        ("25:00", "no day has such a time"),
        ("13pm", "from 1 to 12"),
        ("2027-02-30 07:00", "not a date"),
        ("01/03/2027 07:00", "put the year first"),
        ("07:00 PST", "'pst' is not a date"),
        ("@99999999999999", "out of range"),
        ("0001-01-01 00:00", "cannot read"),
    ],
)
def test_what_is_not_a_moment(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_moment(text, NOW, NEW_YORK)


def test_a_duration_needs_a_number_and_a_unit():
    texts = ["45s", "90m", "1.5h", "1h 30min", "2 Days"]
    assert list(map(parse_duration, texts)) == [45, 5400, 5400, 5400, 172_800]
    for text in ("", "90", "-1h", "1 month", "9" * 400 + "h"):
        with pytest.raises(ValueError, match="duration"):
            parse_duration(text)


def test_format_moment_never_rounds_up():
    assert format_moment(NOW - 1e-7 - 1e-6, NEW_YORK) == "2027-01-02 22:59:59"


@given(st.integers(-7200, 7200), st.sampled_from(["2026-11-01 06:00Z", "2027-03-14 07:00Z"]))
def test_stamps_read_back_around_clock_changes(seconds, change):
    epoch = at(change) + seconds
    assert parse_moment(write_stamp(epoch, NEW_YORK), 0, NEW_YORK) == epoch


@pytest.mark.parametrize(
    ("text", "hours_after_epoch"),
    [("7:00 utc", 7), ("7am z", 7), ("07:00+02", 5), ("7:00 gmt+05:30", 1.5), ("7:00 -0330", 10.5)],
)
def test_a_time_may_state_its_own_offset(text, hours_after_epoch):
    assert parse_moment(text, 0, ZoneInfo("Asia/Tokyo")) == hours_after_epoch * 3600


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (-5, "0 s"),
        (59, "59 s"),
        (60, "1 min"),
        (3590, "1 h"),
        (3900, "1 h 05 min"),
        (47 * 3600, "47 h"),
        (48 * 3600, "2 d"),
        (75 * 3600 + 60, "3 d 3 h"),
    ],
)
def test_a_length_of_time_is_worded_in_its_two_largest_units(seconds, words):
    assert duration(seconds) == words
