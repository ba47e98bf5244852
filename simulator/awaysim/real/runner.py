"""Runs a scenario as real processes, and writes down what came of it."""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from awayrun.account.breaker import Breaker
from awayrun.account.circuit import Circuit
from awayrun.config.settings import MOST_AUTO_LANES
from awayrun.errors import OperatorError
from awayrun.git.names import kept_refs
from awayrun.git.workspace import GitWorkspace
from awayrun.layout import STATE_FILE
from awayrun.night.journal import log_line, read_events, read_state
from awayrun.night.runtime import marker_prefix
from awayrun.report.contents import Report
from awayrun.report.rows import ReadDiff
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemLocks
from awayrun.system.processes.port import SystemProcesses
from awaysim.claude.script import FakeClaude
from awaysim.fakes.firings import Firings
from awaysim.fakes.outside import OutsideEvents, Texts, Undo
from awaysim.judging.record import LaunchRecord, NightRecord
from awaysim.memory.world import OVERTIME_SECONDS
from awaysim.real.armed import ArmedNight, commit_files, write_files
from awaysim.real.clock import SharedClock, StallError
from awaysim.scenario import setup
from awaysim.scenario.model import Event, Scenario
from awaysim.scenario.shell import reached
from awaysim.stub.main import SCENARIO_VARIABLE
from awaysim.stub.state import STATE_VARIABLE, SharedState, files, read_queue, try_edit_queue
from awaysim.stub.timing import CLOCK_VARIABLE

STUB = "awaysim-claude"
DISK_FAULTS = ("fill_disk", "refuse_replace", "tear_append", "crash_before_rename")
# No night needs nearly this many steps, so a watchdog that gets here is spinning.
MAX_STEPS = 100_000
IDLE_STEP_SECONDS = 900


class ClaudeProgram(Protocol):
    """The program that a real night runs as claude: the stub, or the real CLI."""

    def blocker(self, scenario: Scenario) -> str:
        """Return why the scenario cannot run with this program, or an empty text if it can."""

    def adapted(self, scenario: Scenario) -> Scenario: ...

    def installed(
        self, armed: ArmedNight, shared: SharedState, clock_port: int
    ) -> AbstractContextManager[dict[str, str]]:
        """Put the program at `armed.claude`, and yield the variables that it needs."""


class Stub:
    def blocker(self, scenario: Scenario) -> str:
        if scenario.jobs:
            return "scheduled jobs run only in memory"
        if scenario.spare_cores < MOST_AUTO_LANES:
            return "the machine's load is faked only in memory"
        for event in scenario.events:
            if event.do in DISK_FAULTS:
                return f"{event.do} needs the in-memory disk"
            if event.operation is not None:
                return "port calls are counted only in memory"
        rows = [*scenario.queue, *(event.row for event in scenario.events if event.row)]
        lines = [row.check for row in rows] + [
            scenario.settings.get(k) for k in ("SUITE", "BOOTSTRAP")
        ]
        verbs = {part.verb for line in lines if line for part in reached(line, scenario.files)}
        if "sleep" in verbs:
            return "a command that sleeps would do so in real time"
        return "`flaky` counts its runs only in memory" if "flaky" in verbs else ""

    def adapted(self, scenario: Scenario) -> Scenario:
        return scenario

    @contextmanager
    def installed(
        self, armed: ArmedNight, shared: SharedState, clock_port: int
    ) -> Iterator[dict[str, str]]:
        user_scripts = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
        folders = [sysconfig.get_path("scripts"), user_scripts, *os.get_exec_path()]
        if not (program := shutil.which(STUB, path=os.pathsep.join(folders))):
            raise OperatorError(f"{STUB} is not installed; install awayrun again")
        shutil.copy(program, armed.claude)
        shutil.copy(program, armed.codex)
        # The shared state holds the scenario already, so the variable only has to be set.
        yield {SCENARIO_VARIABLE: shared.folder}


class RealNight:
    """A night of real processes. It is also the `Target` of its scenario's outside events."""

    def __init__(self, armed: ArmedNight) -> None:
        self.armed = armed
        self.calendar, self.settings, self.places = armed.calendar, armed.settings, armed.places
        self.shared = SharedState(str(armed.root / "shared"))
        self.shared.begin(FakeClaude(armed.scenario, armed.calendar.zone, armed.calendar.moment))
        self.watchdogs: list[subprocess.Popen[bytes]] = []  # These are running now.
        self.exit_status: int | None = None
        self.timeline: list[str] = []
        self.notices: list[tuple[float, str, str]] = []
        self.problems: list[str] = []
        self.survivors = 0
        self._clock = SharedClock(armed.calendar.start, self._hear)
        self.agenda = self._clock.agenda
        self.firings = Firings(armed.calendar.start)
        self.outside = OutsideEvents(armed.scenario.events, self)
        self._env = armed.env | {
            STATE_VARIABLE: self.shared.folder,
            CLOCK_VARIABLE: str(self._clock.port),
        }
        if armed.scenario.account.api_key == "environment":
            self._env["ANTHROPIC_API_KEY"] = "dummy"
        self._stderr = armed.root / "watchdog.err"
        self._is_cut_short = False  # The last watchdog did not end by its own choice.
        self._changes_seen = 0  # This is `outside.changes` as of the last watchdog's start.

    @property
    def wall_time(self) -> float:
        return self.agenda.now + self.agenda.skew

    def run(self, program: ClaudeProgram) -> None:
        clock = self._clock
        with closing(clock), program.installed(self.armed, self.shared, clock.port) as variables:
            self._env |= variables
            try:
                self._run_to_end()
            except StallError as error:
                self.problems.append(str(error))
            finally:
                self.end_watchdogs(kill=True)
                self.survivors = self.kill_processes()

    def start_watchdog(self) -> None:
        argv = [sys.executable, "-P", "-m", "awaysim.real.watchdog", str(self.armed.env_file)]
        with self._stderr.open("ab") as stderr:
            process = subprocess.Popen(
                argv, cwd=self.armed.root, env=self._env, stdin=subprocess.DEVNULL, stderr=stderr
            )
        if not any(each.poll() is None for each in self.watchdogs):
            self.firings.started(self.agenda.now)
        self.watchdogs.append(process)
        self._is_cut_short, self._changes_seen = False, self.outside.changes
        self._clock.follow(process.pid)

    def end_watchdogs(self, kill: bool) -> None:
        for process in self.watchdogs:
            self._is_cut_short = True
            if kill:
                process.kill()
                process.wait()
                self.firings.died(self.agenda.now)
            else:
                process.terminate()

    def kill_processes(self) -> int:
        return SystemProcesses().kill_tree(marker_prefix(self.armed.settings))

    def note(self, text: str) -> None:
        self.timeline.append(log_line(self.wall_time, f"* {text}", self.armed.calendar.zone))

    def read_file(self, path: str) -> bytes | None:
        return files.read(path)

    def write_file(self, path: str, data: bytes | None) -> None:
        if data is None:
            files.remove(path)
        else:
            files.write(path, data)

    def lock_queue(self, owner: bytes) -> None:
        lock, now = self.places.queue_lock, self.wall_time
        if files.make_folder(lock):
            files.write(f"{lock}/owner", owner)
            os.utime(lock, (now, now))  # The lock must go stale by the night's clock.

    def edit_queue(self, change: Callable[[bytes], bytes]) -> bool:
        return not self.has_worktree() or try_edit_queue(self.places, change)

    def circuit(self) -> Circuit:
        """Return the night's breaker, as the operator reaches it."""
        operator = _Operator(self)
        return Circuit(f"{self.armed.home}/{STATE_FILE}", files, SystemLocks(), operator, operator)

    def update_breaker(self, change: Callable[[Breaker], None]) -> None:
        self.circuit().update(change)

    def has_worktree(self) -> bool:
        return os.path.isdir(self.settings.worktree)

    def edit_worktree(self, texts: Texts) -> None:
        write_files(self.settings.worktree, texts)

    def commit_in_worktree(self, texts: Texts, message: str) -> None:
        commit_files(self.armed.worktree_git, texts, message)

    def switch_branch(self, branch: str) -> None:
        # A checkout would change the files, and git refuses one of `main`, which is in use.
        git = self.armed.worktree_git
        git.attempt("branch", branch)
        git.run("symbolic-ref", "HEAD", f"refs/heads/{branch}")

    def delete_worktree(self) -> None:
        files.remove(self.settings.worktree)

    def remove_claude(self) -> Undo:
        program = self.armed.claude
        aside = program.with_name("set-aside")
        if program.exists():
            program.replace(aside)
        return partial(shutil.copy, aside, program)

    def forget_sessions(self) -> None:
        files.remove(f"{self.armed.home}/.claude/projects")
        with self.shared.edit() as state:
            state.claude.sessions.clear()

    def break_disk(self, event: Event) -> None:
        raise OperatorError(f"{event.do} needs the in-memory disk")

    def _run_to_end(self) -> None:
        armed, agenda = self.armed, self.agenda
        scenario, start = armed.scenario, armed.calendar.start
        until = start if scenario.until is None else armed.calendar.moment(scenario.until)
        steps = sum(abs(event.by) for event in scenario.events)
        last = armed.settings.stop_at + steps + OVERTIME_SECONDS
        self._is_cut_short = True
        for _ in range(MAX_STEPS):
            may_go_on = bool(self.watchdogs or self.outside.timed) or self._needs_firing()
            if self.problems or not (may_go_on or agenda.now < until):
                return
            if self.watchdogs and agenda.now - agenda.origin > last - start:
                self.problems.append("the watchdog was still running hours after the hard stop")
            elif self.watchdogs or not self._needs_firing():
                self._clock.step(agenda.now + IDLE_STEP_SECONDS)
            elif not self._clock.step(self.firings.next(agenda.now)):
                self.start_watchdog()
                self._clock.settle()
            self._reap()
        self.problems.append(f"the night took {MAX_STEPS:,} steps; it seems to be spinning")

    def _needs_firing(self) -> bool:
        """Return whether a watchdog could do anything that the last one did not."""
        is_over = Path(self.armed.places.stop).exists()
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


class _Operator(SystemClock):
    """The Clock and the Notifier of someone who changes the breaker."""

    def __init__(self, night: RealNight) -> None:
        self._night = night

    @property
    def zone(self) -> tzinfo:
        return self._night.calendar.zone

    def now(self) -> float:
        return self._night.wall_time

    def send(self, title: str, body: str, key: str = "") -> None:
        self._night.notices.append((self.now(), title, body))


def run_for_real(scenario: Scenario, program: ClaudeProgram, folder: Path) -> RealNight:
    """Run a scenario as real processes. Everything is made under `folder`, and stays there."""
    night = RealNight(ArmedNight(scenario, folder))
    night.run(program)
    return night


def record_of(night: RealNight) -> NightRecord:
    armed, problems = night.armed, list(night.problems)
    places, git, state = armed.places, armed.git, night.shared.read()
    try:
        events = [event for _, event in read_events(files, places.journal)]
    except OperatorError as error:
        events, problems = [], [*problems, str(error)]
    queue = read_queue(places, armed.calendar.zone)
    paths = git.fields("ls-tree", "-rz", "--name-only", armed.branch)
    refs = git.text("for-each-ref", "--format=%(refname)", kept_refs(armed.branch)).split()
    work = (f"{armed.base}..{armed.branch}", "--", f":!{setup.run_folder(armed.calendar)}")
    run_dir = Path(armed.settings.run_dir)
    return NightRecord(
        finished_at=night.wall_time,
        exit_status=night.exit_status,
        stop=_text(places.stop),
        rows=queue.rows if queue else (),
        events=events,
        log=_text(places.log) or "",
        timeline=night.timeline,
        launches=[
            LaunchRecord(
                start.at,
                start.launch,
                start.row.id if start.row else start.launch.subject,
                _text(f"{places.scratch}/{start.launch.tag}.prompt.md") or "",
                start.arguments,
            )
            for start in night.shared.starts()
        ],
        notifications=night.notices,
        spend_usd=state.spend_usd,
        billed_usd=state.billed_usd,
        files={
            path: git.run("cat-file", "blob", f"{armed.branch}:{path}").decode(errors="replace")
            for path in paths
            if path in armed.scenario.expect.files
        },
        commits=int(git.text("rev-list", "--count", *work)),
        kept={ref: git.fields("diff", "-z", "--name-only", f"{ref}^", ref) for ref in refs},
        report=_text(places.report) or _text(places.stray_report),
        run_files={
            path.relative_to(run_dir).as_posix(): _text(path) or ""
            for path in run_dir.rglob("*")
            if path.is_file()
        },
        breaker_is_open=bool(night.circuit().peek().holds),
        jobs={},
        survivors=night.survivors,
        untriggered=night.outside.untriggered,
        problems=problems,
    )


def story_of(night: RealNight) -> Report:
    places, zone = night.armed.places, night.armed.calendar.zone
    queue = read_queue(places, zone)
    state = read_state(files, places.journal)
    rows, settings = queue.rows if queue else (), night.armed.settings
    return Report(state, rows, night.wall_time, zone, is_alive=False, settings=settings)


def diffs_of(night: RealNight) -> ReadDiff:
    settings = night.armed.settings
    return GitWorkspace(settings.worktree, settings.run_dir, settings.scratch).diff


def _text(path: str | Path) -> str | None:
    data = files.read(os.fspath(path))
    return None if data is None else data.decode(errors="replace")
