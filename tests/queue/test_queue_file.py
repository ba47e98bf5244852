import os
import re
import subprocess
import sys
import time

import pytest

from awayrun.errors import OperatorError
from awayrun.queue.file import STALE_AFTER_S, QueueFile
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from support.queues import PLAIN, parse


def finish(queue):
    queue.set("Q-01", status="done")


def age(path, seconds):
    os.utime(path, (int(time.time()) - seconds,) * 2)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "queue.md").write_bytes(PLAIN.encode())
    return tmp_path / "queue.md"


@pytest.fixture
def lock(tmp_path):
    return tmp_path / "queue.lock"


@pytest.fixture
def files():
    return SystemFiles()


@pytest.fixture
def store(files, path, lock):
    return QueueFile(files, SystemClock(), str(path), str(lock))


def test_the_same_bytes_give_the_same_object(store, path):
    queue = store.read()
    assert store.try_edit("watchdog", finish)
    assert store.read() is queue
    assert parse(path.read_bytes()).rows[0].status == "done"
    path.write_bytes(PLAIN.encode())
    assert store.read().rows[0].status == "pending"


def test_a_missing_or_broken_file_is_an_error_and_leaves_no_lock(store, path):
    store.read()
    path.write_bytes(b"")
    with pytest.raises(OperatorError, match="empty"):
        store.try_edit("watchdog", finish)
    path.unlink()
    with pytest.raises(OperatorError, match="no such queue"):
        store.read()
    assert store.lock_owner() is None


def test_an_edit_holds_the_lock_and_writes_only_a_change(store, path):
    age(path, 50)
    written_at, owners = path.stat().st_mtime, []
    store.edit("watchdog", lambda _: owners.append(store.lock_owner()))
    assert re.fullmatch(r"watchdog \d{4}-\d\d-\d\d \d\d:\d\d:\d\d", owners[0])
    assert (store.lock_owner(), path.stat().st_mtime) == (None, written_at)


def test_a_raising_change_leaves_nothing(store):
    def change(queue):
        finish(queue)
        raise KeyError

    with pytest.raises(KeyError):
        store.try_edit("watchdog", change)
    assert (store.read().rows[0].status, store.lock_owner()) == ("pending", None)


@pytest.mark.parametrize("method", ["write", "append"], ids=["queue.md", "owner"])
def test_a_failed_write_leaves_nothing(store, files, monkeypatch, method):
    def fail(path, data):
        raise OSError("disk full")

    monkeypatch.setattr(files, method, fail)
    with pytest.raises(OSError, match="disk full"):
        store.try_edit("watchdog", finish)
    assert (store.read().rows[0].status, store.lock_owner()) == ("pending", None)


def test_a_held_lock_is_waited_for_and_then_named(store, lock, monkeypatch):
    lock.mkdir()
    assert store.lock_owner() == ""
    (lock / "owner").write_text("iter-004 23:10\n")
    age(lock, STALE_AFTER_S - 60)
    pauses = []
    monkeypatch.setattr(SystemClock, "sleep", lambda _, seconds: pauses.append(seconds))
    with pytest.raises(OperatorError, match="locked by iter-004 23:10"):
        store.edit("away-add", finish)
    assert sum(pauses) == 120
    store.break_lock()
    assert store.try_edit("watchdog", finish)


def test_a_stale_lock_is_taken_even_if_its_last_taker_died(store, lock, tmp_path):
    lock.mkdir()
    age(lock, 3 * STALE_AFTER_S)
    ticket = tmp_path / f"queue.lock.breaking-{lock.stat().st_mtime:.0f}-0"
    ticket.mkdir()
    assert not store.try_edit("watchdog", finish)
    age(ticket, STALE_AFTER_S + 5)
    assert store.try_edit("watchdog", finish)
    assert os.listdir(tmp_path) == ["queue.md"]


@pytest.mark.parametrize("step", range(1, 9))
def test_two_takers_of_a_stale_lock_never_both_win(store, files, path, lock, monkeypatch, step):
    """The rival takes the lock, if it can, just before each file operation in turn."""
    lock.mkdir()
    age(lock, STALE_AFTER_S + 5)
    rival = QueueFile(SystemFiles(), SystemClock(), str(path), str(lock))
    calls, rival_won = [], []

    def interrupted(method):
        def call(*args):
            calls.append(method)
            if len(calls) == step:
                rival_won.append(rival._take_lock())
            return method(*args)

        return call

    for name in ("make_folder", "modified_at", "remove"):
        monkeypatch.setattr(files, name, interrupted(getattr(files, name)))
    assert store.try_edit("watchdog", finish) != rival_won[0]


def test_a_holder_that_lost_its_lock_writes_nothing(store, path, lock):
    def change(queue):
        finish(queue)
        (lock / "owner").write_text("iter-002 later")

    assert not store.try_edit("watchdog", change)
    assert (path.read_bytes(), store.lock_owner()) == (PLAIN.encode(), "iter-002 later")
    assert store.read().rows[0].status == "pending"


DIES_IN_THE_WRITE = """
import os, sys
from awayrun.queue.file import QueueFile
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles

def change(queue):
    queue.set("Q-01", status="done")
    os.fsync = lambda descriptor: (os.ftruncate(descriptor, 0), os._exit(9))

QueueFile(SystemFiles(), SystemClock(), *sys.argv[1:]).edit("watchdog", change)
"""


def test_kill_during_write_keeps_queue(store, path, lock):
    assert subprocess.run([sys.executable, "-c", DIES_IN_THE_WRITE, path, lock]).returncode == 9
    assert path.read_bytes() == PLAIN.encode()
    assert store.lock_owner().startswith("watchdog ")
