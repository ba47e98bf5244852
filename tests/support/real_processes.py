"""Fixtures for tests that start real processes."""

import signal
import subprocess
import sys
import uuid

import psutil
import pytest

from awayrun.ports import Command
from awayrun.system.confinement import sandbox_problem
from awayrun.system.processes.port import SystemProcesses
from awayrun.system.waiter import SHUTDOWN_SIGNALS
from support.polling import eventually

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

SLEEPER = "import os, time; print(os.getpid(), flush=True); time.sleep(120)"


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Nursery:
    """Starts children under a marker prefix of its own, and ends them all afterwards."""

    def __init__(self, folder, table=None):
        self.folder = folder
        self.table = table
        self.processes = SystemProcesses(table)
        self.prefix = f"{uuid.uuid4()}/"
        self._scripts = []

    def spawn(self, argv, name="child", **options):
        options.setdefault("cwd", str(self.folder))
        stdout = str(self.folder / f"{name}.out")
        return self.processes.spawn(
            Command(argv, marker=self.prefix + name, stdout=stdout, **options)
        )

    def python(self, code, name="child", **options):
        return self.spawn([sys.executable, "-c", code], name, **options)

    def run(self, argv, **options):
        child = self.spawn(argv, **options)
        eventually(lambda: not child.is_running())
        return child.exit_code, self.output()

    def output(self, name="child"):
        path = self.folder / f"{name}.out"
        return path.read_text(encoding="utf-8") if path.exists() else ""

    def first_line(self, name="child"):
        eventually(lambda: "\n" in self.output(name))
        return self.output(name).splitlines()[0]

    def script(self, code, *arguments):
        """A Python process outside every tree, with pipes to talk to it."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        argv = [sys.executable, "-u", "-c", code, *map(str, arguments)]
        self._scripts.append(subprocess.Popen(argv, **pipes))
        return self._scripts[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        for script in self._scripts:
            with script:
                script.kill()
        self.processes.kill_tree(self.prefix)


@pytest.fixture
def nursery(tmp_path):
    with Nursery(tmp_path) as made:
        yield made


@pytest.fixture
def sandbox():
    if problem := sandbox_problem():
        pytest.skip(problem)


@pytest.fixture
def default_signals():
    """A real waiter takes over the shutdown signals of the process that makes it."""
    numbers = [getattr(signal, name) for name in SHUTDOWN_SIGNALS if hasattr(signal, name)]
    handlers = {number: signal.signal(number, signal.SIG_DFL) for number in numbers}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)
