import os

import pytest

from awayrun.system import files
from awayrun.system.files import SystemLocks
from support.real_processes import SLEEPER, posix_only

PRELUDE = "import sys; from awayrun.system.files import SystemLocks; locks = SystemLocks()\n"
CONTENDER = PRELUDE + "print('ready')\nwhile name := input(): print(locks.try_hold(name))"


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "run/watchdog.pidlock")


def contender(nursery):
    script = nursery.script(CONTENDER)
    script.stdout.readline()
    return script


def takes(script, path):
    print(path, file=script.stdin, flush=True)
    return script.stdout.readline() == "True\n"


def test_a_live_pid_in_the_file_holds_nothing(tmp_path):
    lock = tmp_path / "lock"
    lock.write_text(str(os.getppid()))
    locks = SystemLocks()
    assert not locks.is_held(str(lock))
    assert locks.try_hold(str(lock))
    locks.release(str(lock))


def test_of_simultaneous_starts_one_wins(nursery, path):
    scripts = [contender(nursery) for _ in range(3)]
    for round_number in range(20):
        for script in scripts:
            print(f"{path}{round_number}", file=script.stdin, flush=True)
        assert sorted(s.stdout.readline() for s in scripts) == ["False\n", "False\n", "True\n"]


def test_a_lock_ends_with_its_process(nursery, path):
    locks, holder = SystemLocks(), contender(nursery)
    assert takes(holder, path)
    assert locks.is_held(path)
    assert not locks.try_hold(path)
    holder.kill()
    holder.wait()
    assert not locks.is_held(path)


def test_children_do_not_inherit_a_lock(nursery, path):
    parent = nursery.script(
        PRELUDE + "from awayrun.system.processes.port import *\n"
        "locks.try_hold(sys.argv[1])\n"
        "SystemProcesses().spawn(Command([sys.executable, '-c', sys.argv[2]], '.', *sys.argv[3:]))",
        *(path, SLEEPER, nursery.prefix, nursery.folder / "child.out"),
    )
    assert parent.wait() == 0
    nursery.first_line()
    assert not SystemLocks().is_held(path)


def test_asking_never_makes_a_start_fail(nursery, path):
    asker = nursery.script(PRELUDE + "print()\nwhile True: locks.is_held(sys.argv[1])", path)
    asker.stdout.readline()
    locks = SystemLocks()
    for _ in range(200):
        assert locks.try_hold(path)
        locks.release(path)


def test_asking_makes_no_file(path):
    assert not SystemLocks().is_held(path)
    assert not os.path.exists(path)


def test_exclusive_gives_up(nursery, path, monkeypatch):
    monkeypatch.setattr(files, "LOCK_WAIT_SECONDS", 0.02)
    assert takes(contender(nursery), path)
    with pytest.raises(TimeoutError, match="pidlock"), SystemLocks().exclusive(path):
        pass


@posix_only
def test_exclusive_keeps_out_a_plain_flock(path):
    import fcntl

    with SystemLocks().exclusive(path), open(path) as other, pytest.raises(BlockingIOError):
        fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
