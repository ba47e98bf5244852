"""The deployed `away watchdog` as a real process, on a real repository and the real clock."""

import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from awayrun.night.journal import read_events
from awayrun.night.runtime import marker_prefix
from awayrun.system.processes.port import SystemProcesses
from awaysim.real.armed import ArmedNight
from awaysim.scenario.model import QueueRow, Scenario
from awaysim.stub.state import files, read_queue
from support.polling import eventually
from support.programs import shell_program

WAIT_SECONDS = 60


class LiveNight:
    def __init__(self, folder, rows=1, files=None, gates="on", **settings):
        """`rows` is a number, or a list of checks."""
        checks = [None] * rows if isinstance(rows, int) else rows
        scenario = Scenario(
            why="a test",
            start=f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}",
            settings={key: str(value) for key, value in settings.items()},
            gates=gates,
            queue=tuple(QueueRow(check=check) for check in checks),
            files=files or {"README.md": "A project.\n"},
        )
        self.armed = armed = ArmedNight(scenario, folder)
        self.home, self.places, self.env = armed.home, armed.places, dict(armed.env)
        self.scratch = Path(armed.settings.scratch)
        self.lane = self.scratch / "lanes/1"
        self._started = []
        # The real one would ask this machine's login manager.
        self.program("systemd-inhibit", "exit 1")

    def program(self, name, script):
        return shell_program(self.armed.claude.with_name(name), script)

    def use_stub(self):
        """As the manual says to."""
        self.env |= {"CLAUDE": "awaysim-claude", "AWAY_NO_SLEEP": "1"}

    def set(self, line):
        with self.armed.env_file.open("a") as file:
            print(line, file=file)

    def start(self):
        argv = [sys.executable, "-m", "awayrun", "watchdog", str(self.armed.env_file)]
        with (self.armed.root / "watchdog.out").open("ab") as out:
            process = subprocess.Popen(argv, env=self.env, stdout=out, stderr=out)
        self._started.append(process)
        return process

    def finish(self, process, status=0):
        code = process.wait(WAIT_SECONDS)
        assert code == status and "Traceback" not in self.output(), self.output()

    def run(self, status=0):
        self.finish(self.start(), status)

    def output(self):
        return (self.armed.root / "watchdog.out").read_text("utf-8")

    def events(self, name, **fields):
        wanted = {"event": name, **fields}.items()
        return [e for _, e in read_events(files, self.places.journal) if wanted <= e.items()]

    def await_event(self, name, **fields):
        return eventually(lambda: self.events(name, **fields), WAIT_SECONDS)[0]

    def agent_pid(self, **fields):
        """Of the first such launch, once the journal knows of it."""
        return int(self.await_event("spawned", **fields)["identity"].partition(":")[0])

    def rows(self):
        """Status and attempts, in order."""
        return [(row.status, row.attempts) for row in read_queue(self.places, UTC).rows]

    def changes(self):
        """Each path outside the run folder, once for each commit of the night that changed it."""
        span = f"{self.armed.base}..{self.armed.branch}"
        log = self.armed.git.text("log", "--format=", "--name-only", span, "--", ":!my-projects")
        return sorted(log.split())

    def report(self):
        return Path(self.places.report).read_text("utf-8")

    def sweep(self):
        """Ends what is left of the night's children, and says how many that was."""
        return SystemProcesses().kill_tree(marker_prefix(self.armed.settings))

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()
        self.sweep()


@pytest.fixture
def arm(tmp_path):
    if not shutil.which("sh"):
        pytest.skip("the stubs and checks need POSIX")
    nights = []

    def make(*arguments, **settings):
        nights.append(LiveNight(tmp_path / f"night-{len(nights)}", *arguments, **settings))
        return nights[-1]

    yield make
    for night in nights:
        night.close()
