from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from awayrun.errors import OperatorError
from awayrun.ports import Task
from awayrun.system.schedulers.records import INTERVALS_MINUTES, timetable_of

ZONE = ZoneInfo("America/New_York")
NOW = datetime(2027, 3, 13, 22, 3, 20, tzinfo=ZONE).timestamp()  # The clocks change tonight.


def timetable(**when):
    return timetable_of(Task("away-x", [], "", {}, "", **when), NOW, ZONE)


@pytest.mark.parametrize(
    ("when", "first"),
    [
        ({"every_seconds": 900}, "13 22:15"),
        ({"every_seconds": 900, "first_in_seconds": 600}, "13 22:14"),
        ({"every_seconds": 900, "first_in_seconds": 7200}, "14 00:04"),
        ({"daily_at": (6, 0)}, "14 06:00"),
        ({"daily_at": (0, 0)}, "14 00:00"),
        ({"daily_at": (2, 30)}, "14 03:30"),
    ],
)
def test_the_first_firing(when, first):
    moment = timetable(**when).next_after(NOW, ZONE)
    assert f"{datetime.fromtimestamp(moment, ZONE):%d %H:%M}" == first


@given(st.sampled_from(INTERVALS_MINUTES), st.integers(0, 100_000))
def test_calendar_entries_keep_the_interval_across_hours_and_midnight(minutes, first_in):
    groups = timetable(every_seconds=minutes * 60, first_in_seconds=first_in).hours_by_minutes()
    slots = sorted(h * 60 + m for ms, hours in groups.items() for h in hours for m in ms)
    following = [*slots[1:], slots[0] + 1440]
    assert {b - a for a, b in zip(slots, following, strict=True)} == {minutes}


@pytest.mark.parametrize(
    ("seconds", "advice"),
    [(420, "6m or 8m"), (5 * 3600, "288m or 6h"), (30, "1m"), (0, "1m"), (7 * 86400, "24h")],
)
def test_an_inexact_interval_is_refused_with_the_nearest(seconds, advice):
    with pytest.raises(OperatorError, match=f"use {advice}$"):
        timetable(every_seconds=seconds)
