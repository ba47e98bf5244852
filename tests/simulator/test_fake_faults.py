"""What only the fake ports can be made to do."""

from datetime import UTC

import pytest

from awayrun.ports import Command
from awaysim.fakes.machine import Killed, Life, Machine, MachineHooks
from awaysim.fakes.ports import MemoryClock, MemoryFiles, MemoryLocks, MemoryProcesses, MemoryWaiter
from awaysim.memory.world import run_shell

START = 1.8e9


@pytest.fixture
def life():
    machine = Machine(START, UTC, lambda process: run_shell(process, {}, print), MachineHooks())
    machine.disk.write("/folder/file", b"old")
    return Life(machine)


def sleeper(life, seconds):
    return MemoryProcesses(life).spawn(Command(f"sleep {seconds}", "/folder", "night", "/out"))


def test_a_killed_process_changes_nothing_frees_its_locks_and_leaves_its_children(life):
    machine, child = life.machine, sleeper(life, 100)
    MemoryLocks(life).try_hold("/lock")
    machine.agenda.at(START + 10, life.end)
    with pytest.raises(Killed):
        MemoryWaiter(life).wait(60, [child], [])
    for clean_up in (lambda: MemoryFiles(life).remove("/folder"), lambda: child.signal("kill")):
        with pytest.raises(Killed):
            clean_up()
    assert machine.agenda.now == START + 10
    assert machine.disk.read("/folder/file") == b"old"
    assert child.is_running()
    assert MemoryLocks(Life(machine)).try_hold("/lock")


@pytest.mark.parametrize(
    ("fault", "call", "error", "left"),
    [
        ("crash_before_rename", "write", Killed, b"old"),
        ("tear_append", "append", Killed, b"oldne"),
        ("refuse_replace", "write", PermissionError, b"old"),
    ],
)
def test_a_fault_strikes_only_its_own_path(life, fault, call, error, left):
    life.machine.disk.faults.append((fault, "/file"))
    change = getattr(MemoryFiles(life), call)
    change("/folder/other", b"news")
    with pytest.raises(error):
        change("/folder/file", b"news")
    assert life.machine.disk.read("/folder/file") == left
    assert life.is_over == (error is Killed)


def test_a_full_disk_takes_nothing_but_lets_files_go(life):
    life.machine.disk.free_bytes, files = 0, MemoryFiles(life)
    for change in (files.write, files.append):
        with pytest.raises(OSError, match="No space"):
            change("/folder/file", b"new")
    assert files.read("/folder/file") == b"old"
    files.remove("/folder/file")
    assert files.names("/folder") == []


def test_suspend_ends_a_wait_and_stops_elapsed_time_and_children(life):
    agenda, clock, waiter = life.machine.agenda, MemoryClock(life), MemoryWaiter(life)
    child = sleeper(life, 99)
    agenda.at(START + 10, lambda: agenda.suspend(3600))
    waiter.wait(9000, [child], [])
    assert (clock.now(), clock.elapsed(), child.is_running()) == (START + 3610, 10, True)
    waiter.wait(9000, [child], [])
    assert (clock.now(), clock.elapsed()) == (START + 3700, 100)


def test_a_clock_step_ends_a_wait_and_leaves_elapsed_time(life):
    agenda, clock = life.machine.agenda, MemoryClock(life)
    agenda.at(START + 10, lambda: agenda.step_clock(-100))
    MemoryWaiter(life).wait(9000, [], [])
    assert (clock.now(), clock.elapsed()) == (START - 90, 10)
