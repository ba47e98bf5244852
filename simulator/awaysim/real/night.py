"""One scenario as real processes, with a scheduler that fires the watchdog."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from awayrun.core.journal.events import log_line
from awayrun.system.processes.port import SystemProcesses
from awayrun.watchdog.context import marker_prefix
from awaysim.claude.script import FakeClaude
from awaysim.memory.world import FIRING_SECONDS, OVERTIME_SECONDS
from awaysim.real.cast import Cast
from awaysim.real.conductor import Conductor, StallError
from awaysim.real.outside import RealOutside
from awaysim.real.stage import Stage
from awaysim.stub.books import BOOKS_VARIABLE, Books
from awaysim.stub.timing import CONDUCTOR_VARIABLE

# Far more than any night needs: a watchdog that gets here is spinning.
MAX_STEPS = 100_000


class RealNight:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.books = Books(str(stage.root / "books"))
        self.books.begin(FakeClaude(stage.scenario, stage.calendar.zone, stage.calendar.moment))
        self.watchdogs: list[subprocess.Popen[bytes]] = []  # Those that are running.
        self.exit_status: int | None = None
        self.timeline: list[str] = []
        self.notices: list[tuple[float, str, str]] = []
        self.problems: list[str] = []
        self.survivors = 0
        self._conductor = Conductor(stage.calendar.start, self._hear)
        self.agenda = self._conductor.agenda
        self.outside = RealOutside(self)
        self._env = stage.env | {
            BOOKS_VARIABLE: self.books.folder,
            CONDUCTOR_VARIABLE: str(self._conductor.port),
        }
        if stage.scenario.account.api_key == "environment":
            self._env["ANTHROPIC_API_KEY"] = "dummy"
        self._stderr = stage.root / "watchdog.err"
        self._is_cut_short = False  # The last watchdog did not end by its own choice.
        self._changes_seen = 0  # Of the outside, when the last watchdog started.

    @property
    def wall_time(self) -> float:
        return self.agenda.now + self.agenda.skew

    def run(self, cast: Cast) -> None:
        conductor = self._conductor
        with closing(conductor), cast.playing(self.stage, self.books, conductor.port) as variables:
            self._env |= variables
            try:
                self._conduct()
            except StallError as error:
                self.problems.append(str(error))
            finally:
                self.end_watchdogs(kill=True)
                self.survivors = self.sweep()

    def start_watchdog(self) -> None:
        argv = [sys.executable, "-P", "-m", "awaysim.real.watchdog", str(self.stage.env_file)]
        with self._stderr.open("ab") as stderr:
            process = subprocess.Popen(
                argv, cwd=self.stage.root, env=self._env, stdin=subprocess.DEVNULL, stderr=stderr
            )
        self.watchdogs.append(process)
        self._is_cut_short, self._changes_seen = False, self.outside.changes
        self._conductor.follow(process.pid)

    def end_watchdogs(self, kill: bool) -> None:
        for process in self.watchdogs:
            self._is_cut_short = True
            if kill:
                process.kill()
                process.wait()
            else:
                process.terminate()

    def sweep(self) -> int:
        return SystemProcesses().kill_tree(marker_prefix(self.stage.settings))

    def note(self, text: str) -> None:
        self.timeline.append(log_line(self.wall_time, f"* {text}", self.stage.calendar.zone))

    def _conduct(self) -> None:
        stage, agenda = self.stage, self.agenda
        scenario, start = stage.scenario, stage.calendar.start
        until = start if scenario.until is None else stage.calendar.moment(scenario.until)
        steps = sum(abs(event.by) for event in scenario.events)
        last = stage.settings.stop_at + steps + OVERTIME_SECONDS
        self._is_cut_short, firing = True, start
        for _ in range(MAX_STEPS):
            may_go_on = bool(self.watchdogs or self.outside.timed) or self._needs_firing()
            if self.problems or not (may_go_on or agenda.now < until):
                return
            if self.watchdogs and agenda.now - agenda.origin > last - start:
                self.problems.append("the watchdog was still running hours after the hard stop")
            elif not self._conductor.step(firing):
                if not self.watchdogs and self._needs_firing():
                    self.start_watchdog()
                    self._conductor.settle()
                firing += ((agenda.now - firing) // FIRING_SECONDS + 1) * FIRING_SECONDS
            self._reap()
        self.problems.append(f"the night took {MAX_STEPS:,} steps; it seems to be spinning")

    def _needs_firing(self) -> bool:
        """Whether a watchdog could do anything that the last one did not."""
        is_over = Path(self.stage.places.stop).exists()
        return self._is_cut_short or (not is_over and self.outside.changes != self._changes_seen)

    def _reap(self) -> None:
        for process in [each for each in self.watchdogs if each.poll() is not None]:
            self.watchdogs.remove(process)
            self.exit_status = process.returncode if process.returncode >= 0 else None
            if complaint := self._stderr.read_text(errors="replace").strip():
                self.problems.append(complaint)

    def _hear(self, message: dict[str, Any]) -> None:
        if message["verb"] == "notice":
            self.notices.append((self.wall_time, message["title"], message["body"]))
        else:
            self.timeline.append(message["line"])
            self.outside.on_line(message["line"])
