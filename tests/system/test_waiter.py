"""A wait that should end early is given an hour, so missing the reason hangs and fails."""

import os
import signal
import threading

import pytest

from awayrun.system import waiter as waiter_module
from awayrun.system.clock import SystemClock
from awayrun.system.waiter import NoSleepClock, NoSleepWaiter, SystemWaiter
from support.real_processes import SLEEPER, linux_only, posix_only

HOUR = 3600


@pytest.fixture(autouse=True)
def _quick_polls(default_signals, monkeypatch):
    monkeypatch.setattr(waiter_module, "POLL_SECONDS", 0.01)


def returns(waiter, children=(), paths=(), seconds=HOUR, patience=20):
    thread = threading.Thread(target=waiter.wait, args=(seconds, children, paths), daemon=True)
    thread.start()
    thread.join(patience)
    return not thread.is_alive()


def test_an_exit_wakes_it_with_no_polling(nursery, monkeypatch):
    monkeypatch.setattr(waiter_module, "POLL_SECONDS", HOUR)
    children = [nursery.python(SLEEPER, "slow"), nursery.python("pass")]
    adopted = nursery.processes.adopt(children[0].identity)
    waiter = SystemWaiter(SystemClock())
    assert returns(waiter, children)
    assert [child.is_running() for child in children] == [True, False]
    threading.Timer(0.05, adopted.signal, ["kill"]).start()
    assert returns(waiter, [adopted])
    assert not adopted.is_running()


@linux_only
def test_an_exit_is_noticed_without_pidfd(nursery, monkeypatch):
    monkeypatch.delattr(os, "pidfd_open", raising=False)
    assert returns(SystemWaiter(SystemClock()), [nursery.python("pass")])


@pytest.mark.parametrize("change", ["appears", "grows", "goes"])
def test_a_change_between_two_waits_is_not_lost(tmp_path, change):
    path = tmp_path / "STOP"
    if change != "appears":
        path.write_text("a")
    waiter = SystemWaiter(SystemClock())
    waiter.wait(0, [], [str(path)])
    path.unlink() if change == "goes" else path.write_text("ab")
    assert returns(waiter, paths=[str(path)])


def test_a_path_that_appeared_before_it_was_first_named_counts(tmp_path):
    waiter = SystemWaiter(SystemClock())
    waiter.wait(0, [], [])
    (tmp_path / "out").write_text("init")
    assert returns(waiter, paths=[str(tmp_path / "out")])


def test_with_no_news_it_waits_the_whole_time(tmp_path):
    (tmp_path / "queue").write_text("old")
    clock = SystemClock()
    waiter, start = SystemWaiter(clock), clock.now()
    waiter.wait(0.1, [], [str(tmp_path / "queue"), str(tmp_path / "STOP")])
    assert clock.now() >= start + 0.09


def test_first_output_is_looked_for_eagerly(nursery, monkeypatch):
    monkeypatch.setattr(waiter_module, "POLL_SECONDS", HOUR)
    waiter = SystemWaiter(SystemClock())
    child = nursery.python(SLEEPER)
    assert returns(waiter, [child], [str(nursery.folder / "child.out")])


@pytest.mark.parametrize("step", [-600, 600])
def test_a_stepped_wall_clock_wakes_it(step):
    class Stepping(SystemClock):
        offsets = iter([0, 0])

        def now(self):
            return super().now() + next(self.offsets, step)

    assert returns(SystemWaiter(Stepping()))


def test_a_step_just_before_the_wait_ends_it_at_once():
    class Stepped(SystemClock):
        offset = 0

        def now(self):
            return super().now() + self.offset

    waiter = SystemWaiter(clock := Stepped())
    clock.offset = 9 * 3600
    assert returns(waiter)


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_asks_for_shutdown(nursery, name):
    script = nursery.script(
        "from awayrun.system import waiter\n"
        "waiter.POLL_SECONDS = 3600; waiting = waiter.SystemWaiter(waiter.SystemClock())\n"
        "print(waiting.shutting_down); waiting.wait(3600, [], []); print(waiting.shutting_down)"
    )
    assert script.stdout.readline() == "False\n"
    script.send_signal(getattr(signal, name))
    assert script.wait(20) == 0
    assert script.stdout.readline() == "True\n"


@posix_only
def test_nohup_is_honoured():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    SystemWaiter(SystemClock())
    assert signal.getsignal(signal.SIGHUP) is signal.SIG_IGN


def test_a_dry_run_skips_its_sleeps():
    clock = NoSleepClock()
    now, elapsed = clock.now(), clock.elapsed()
    assert returns(NoSleepWaiter(clock))
    assert clock.now() >= now + HOUR
    assert clock.elapsed() >= elapsed + HOUR


def test_a_dry_run_skips_nothing_for_a_child_or_a_stop(nursery, tmp_path):
    clock = NoSleepClock()
    waiter, start = NoSleepWaiter(clock), clock.now()
    child = nursery.python("pass")
    assert returns(waiter, [child])
    assert returns(waiter, [child])
    (tmp_path / "STOP").touch()
    assert returns(waiter, paths=[str(tmp_path / "STOP")])
    assert clock.now() < start + HOUR
