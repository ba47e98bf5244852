import os
import signal
import subprocess
import sys
import time

import pytest

from awayrun.system.files import SystemLocks
from awayrun.system.schedulers import restart
from support.polling import eventually
from support.real_processes import posix_only

COUNT = "import os, sys; open('starts', 'a').write('x'); "


@pytest.fixture
def slept(monkeypatch):
    delays = []
    monkeypatch.setattr(restart, "sleep", delays.append)
    return delays


def starts(home):
    return len((home / "starts").read_text()) if (home / "starts").exists() else 0


def supervise(home, code):
    return restart.supervise(home.as_posix(), [sys.executable, "-S", "-c", COUNT + code])


def test_a_crash_loop_is_bounded_and_then_gets_one_try_after_each_rest(home, slept, monkeypatch):
    supervise(home, "sys.exit(1)")
    assert (starts(home), slept) == (6, [1, 2, 4, 8, 16])
    supervise(home, "sys.exit(1)")
    assert starts(home) == 6
    later = restart.rests_until(home.as_posix())
    assert later == pytest.approx(time.time() + restart.REST_SECONDS, abs=60)
    monkeypatch.setattr(restart, "time", lambda: later + 1)
    supervise(home, "sys.exit(1)")
    assert starts(home) == 7


def test_a_watchdog_that_ran_steadily_starts_the_count_again():
    assert restart.after_death(5, lived_seconds=1) == (6, None)
    assert restart.after_death(5, lived_seconds=restart.STEADY_SECONDS) == (1, 1)


@pytest.mark.parametrize(
    ("code", "rests"),
    [
        ("pass", False),
        (f"sys.exit({restart.EXIT_REFUSED})", True),
        ("open('STOP', 'w').close(); sys.exit(1)", False),
    ],
)
def test_a_finished_refused_or_stopped_night_is_not_restarted(home, slept, code, rests):
    supervise(home, code)
    assert starts(home) == 1
    assert bool(restart.rests_until(home.as_posix())) == rests


def test_nothing_starts_beside_a_live_watchdog(home):
    locks, lock = SystemLocks(), f"{home.as_posix()}/watchdog.pidlock"
    assert locks.try_hold(lock)
    assert (supervise(home, "pass"), starts(home)) == (0, 0)
    locks.release(lock)


@posix_only
def test_a_shutdown_reaches_the_watchdog_and_ends_both(home):
    child = [sys.executable, "-S", "-c", COUNT + "sys.stdin.read()"]
    argv = [sys.executable, "-m", restart.__name__, home, *child]
    with subprocess.Popen(argv, stdin=subprocess.PIPE) as parent:
        eventually(lambda: starts(home))
        os.kill(parent.pid, signal.SIGTERM)
        parent.wait(20)
    assert starts(home) == 1
