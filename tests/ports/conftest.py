"""Each test here runs on the real ports and on the fake ones."""

import signal
import uuid
from datetime import UTC

import pytest

from awayrun.ports import Command
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.system.processes.port import SystemProcesses
from awayrun.system.waiter import SystemWaiter
from awaysim.fakes.machine import Life, Machine, MachineHooks
from awaysim.fakes.ports import MemoryClock, MemoryFiles, MemoryLocks, MemoryProcesses, MemoryWaiter
from awaysim.memory.world import run_shell
from awaysim.real.posix_line import runnable


class Side:
    def spawn(self, argv, name="child", **options):
        options = {"cwd": self.root, "stdout": f"{self.root}/{name}.out"} | options
        command = Command(argv, marker=self.prefix + name, **options)
        return self.processes.spawn(runnable(command) if isinstance(self, Real) else command)

    def finish(self, child):
        self.waiter.wait(60, [child], [])
        return child.exit_code


class Real(Side):
    def __init__(self, folder):
        self.root = folder.as_posix()
        self.prefix = f"{uuid.uuid4()}/"
        self.clock = SystemClock()
        self.files = SystemFiles()
        self.locks, self.other_locks = SystemLocks(), SystemLocks()
        self.processes, self.other_processes = SystemProcesses(), SystemProcesses()
        self.waiter = SystemWaiter(self.clock)

    def ask_to_shut_down(self):
        signal.raise_signal(signal.SIGTERM)


class Fake(Side):
    def __init__(self):
        self.root, self.prefix = "/folder", "night/"
        machine = Machine(1.8e9, UTC, lambda process: run_shell(process, {}, print), MachineHooks())
        machine.disk.make_folder(self.root)
        self.life, other = Life(machine), Life(machine)
        self.clock = MemoryClock(self.life)
        self.files = MemoryFiles(self.life)
        self.locks, self.other_locks = MemoryLocks(self.life), MemoryLocks(other)
        self.processes, self.other_processes = MemoryProcesses(self.life), MemoryProcesses(other)
        self.waiter = MemoryWaiter(self.life)

    def ask_to_shut_down(self):
        self.life.shutting_down = True


@pytest.fixture(params=["real", "fake"])
def side(request, tmp_path, default_signals):
    made = Real(tmp_path) if request.param == "real" else Fake()
    yield made
    made.processes.kill_tree(made.prefix)
