from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from awayrun.errors import OperatorError
from awayrun.nightly.schedule import Schedule, length_of, parse_days

BERLIN = ZoneInfo("Europe/Berlin")
WORKING = (0, 1, 2, 3, 4)


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=BERLIN).timestamp()


@pytest.mark.parametrize(
    ("texts", "days"),
    [
        (["mon-fri", "Mon - Fri", "Monday to Friday", "weekdays", "1-5", "mon..fri"], WORKING),
        (["mon\N{EN DASH}fri", "mo-fr", "MON,TUES,wed,Thurs,fri", "mon-wed, thu & fri"], WORKING),
        (["sat,sun", "weekends", "Saturdays and Sundays", "sat/sun", "6,0", "6-7"], (5, 6)),
        (["sun-thu", "0-4"], (0, 1, 2, 3, 6)),
        (["daily", "every day", "*", "0-7", "0-6", "mon-sun", "weekdays, weekend"], (*range(7),)),
        (["every monday", "Mon.", "mon-mon"], (0,)),
    ],
)
def test_days_are_read_as_people_type_them(texts, days):
    assert [parse_days(text) for text in texts] == [days] * len(texts)


@pytest.mark.parametrize("text", ["", "t", "s", "mon-", "month", "8", "mon-wed-fri", "not sun"])
def test_days_that_are_unclear_are_refused(text):
    with pytest.raises(OperatorError, match="such as mon-fri"):
        parse_days(text)


@pytest.mark.parametrize("text", ["07:00", "7am", "8h", "480m"])
def test_the_stop_is_a_time_of_day_or_a_length(text):
    assert length_of(text, 23 * 60) == 8 * 60


@pytest.mark.parametrize("text", ["23:00", "30h", "2027-01-03 07:00", "tomorrow 07:00", "7:00 UTC"])
def test_a_stop_that_fits_no_other_night_is_refused(text):
    with pytest.raises(OperatorError, match="--stop-at"):
        length_of(text, 23 * 60)


def test_a_night_belongs_to_the_day_on_which_it_starts():
    schedule, saturday = Schedule(23 * 60, 480, WORKING), at("2027-01-09 01:00")
    assert schedule.latest(saturday, BERLIN).date == "2027-01-08"
    assert schedule.next(saturday, BERLIN).start == at("2027-01-11 23:00")
    assert str(schedule) == "23:00 to 07:00, Mon-Fri"


@pytest.mark.parametrize(("day", "hours"), [("2027-03-27", 7), ("2027-10-30", 9)])
def test_the_stop_follows_the_wall_clock_when_that_changes(day, hours):
    slot = Schedule(23 * 60, 480).latest(at(f"{day} 23:00"), BERLIN)
    assert slot.end - slot.start == hours * 3600


@pytest.mark.parametrize("day", ["2027-03-28", "2027-10-31"])
def test_a_start_that_the_clocks_skip_or_repeat_comes_once(day):
    schedule, times = (
        Schedule(150, 270),
        range(int(at(f"{day} 00:00")), int(at(f"{day} 12:00")), 900),
    )
    slots = {schedule.latest(now, BERLIN) for now in times}
    assert [slot.end for slot in slots if slot.date == day] == [at(f"{day} 07:00")]
