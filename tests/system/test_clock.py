import time
import zoneinfo
from datetime import UTC, datetime, timedelta
from importlib.resources import files

from freezegun import freeze_time

from awayrun.system.clock import SystemClock
from awayrun.system.waiter import NoSleepClock
from support.real_processes import posix_only


def test_now_is_the_wall_clock():
    with freeze_time("2027-03-01 23:00:00") as frozen:
        frozen.tick(90)
        assert SystemClock().now() == datetime(2027, 3, 1, 23, 1, 30, tzinfo=UTC).timestamp()


def test_elapsed_ignores_the_wall_clock(monkeypatch):
    clock = SystemClock()
    before = clock.elapsed()
    monkeypatch.setattr(time, "time", lambda: 0.0)
    clock.sleep(0.03)
    assert clock.elapsed() > before


def test_zone_follows_tz(monkeypatch):
    clock = SystemClock()
    monkeypatch.setenv("TZ", ":America/New_York")
    assert datetime(2027, 7, 1, tzinfo=clock.zone).utcoffset() == timedelta(hours=-4)
    assert datetime(2027, 1, 1, tzinfo=clock.zone).utcoffset() == timedelta(hours=-5)
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert clock.zone == zoneinfo.ZoneInfo("Asia/Tokyo")


@posix_only
def test_tz_may_be_a_file(monkeypatch):
    monkeypatch.setenv("TZ", str(files("tzdata") / "zoneinfo/Asia/Tokyo"))
    assert datetime(2027, 1, 1, tzinfo=SystemClock().zone).utcoffset() == timedelta(hours=9)


@posix_only
def test_tz_may_be_a_rule(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        offset = SystemClock().zone.utcoffset(None)
    time.tzset()
    assert offset == timedelta(hours=9)


def test_a_skip_moves_the_wall_clock_forward_and_never_back():
    with freeze_time("2027-03-01"):
        clock = NoSleepClock()
        before = clock.now()
        clock.skip(3600)
        clock.skip(-5)
        assert clock.now() == before + 3600
