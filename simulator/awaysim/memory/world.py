"""One machine, one account and one armed night, with a scheduler that fires the watchdog."""

import traceback
from collections.abc import Callable, Mapping
from functools import partial

from awayrun.core.breaker import Breaker
from awayrun.core.config.places import Places
from awayrun.core.config.settings import Settings
from awayrun.errors import OperatorError, WorkspaceError
from awayrun.ports.bundle import Ports
from awayrun.stores.circuit import Circuit
from awayrun.stores.layout import STATE_FILE
from awaysim.claude.actions import Spend
from awaysim.claude.launch import Launch, read_launch
from awaysim.claude.run import Run
from awaysim.claude.script import FakeClaude
from awaysim.fakes.clock import MemoryClock, MemoryWaiter
from awaysim.fakes.files import MemoryFiles
from awaysim.fakes.locks import MemoryLocks
from awaysim.fakes.machine import Killed, Life, Machine, Process
from awaysim.fakes.notifier import MemoryNotifier
from awaysim.fakes.processes import PROGRAM_FOLDER, MemoryProcesses
from awaysim.memory.jobs import MARKER, Crontab
from awaysim.memory.observer import Observer
from awaysim.memory.outside import MemoryOutside
from awaysim.memory.programs import ClaudeHost, run_shell
from awaysim.memory.queue_file import SharedQueue
from awaysim.memory.repository import Repository
from awaysim.scenario import setup
from awaysim.scenario.model import Scenario
from awaysim.scenario.queue_text import armed_cells, queue_text

FIRING_SECONDS = 15 * 60
# Awake time past the hard stop after which the scheduler, and the simulator, give up.
OVERTIME_SECONDS = 6 * 3600
CIRCUIT_PATH = f"{setup.HOME}/{STATE_FILE}"
REVIVING_ACTIONS = ("start", "edit_scratch")

Watchdog = Callable[[Settings, Ports], int]


class World:
    def __init__(
        self, scenario: Scenario, watchdog: Watchdog, observer: Observer | None = None
    ) -> None:
        self.scenario = scenario
        self.observer = observer or Observer()
        self.calendar = calendar = setup.Calendar.of(scenario)
        self.zone = calendar.zone
        self.settings = setup.settings_of(scenario, calendar)
        self.places = Places(self.settings)
        self.machine = Machine(calendar.start, self.zone, self._run_shell, self.observer)
        self.agenda, self.disk = self.machine.agenda, self.machine.disk
        self.claude = FakeClaude(scenario, self.zone, calendar.moment)

        self.watchdogs: list[Life] = []  # Those that are running.
        self.exit_status: int | None = None
        self.launches: list[tuple[float, Process, Run, bytes]] = []  # With wall time and prompt.
        self.spend_usd = self.billed_usd = 0.0  # Of the night, without the jobs.
        self.notes: list[tuple[int, float, str]] = []  # The log's length then, and wall time.
        self.problems: list[str] = []
        self._watchdog = watchdog
        self._is_given_up = self._is_settled = self._start_is_wanted = False
        self._changes_seen = 0  # Of the outside, when the last watchdog started.

        rows = armed_cells(scenario)
        queue = {f"{setup.run_folder(calendar)}/queue.md": queue_text(scenario, rows)}
        files = {**scenario.files, **queue}
        self.repository = Repository(self.machine, self.settings, f"away/{calendar.date}", files)
        self.queue = SharedQueue(self.machine, self.places, rows)
        self.disk.make_folder(self.settings.scratch)
        self.edit_scratch(setup.scratch_files(scenario))
        self.install_claude()
        self.outside = MemoryOutside(self)
        self.crontabs = [Crontab(self, job) for job in scenario.jobs]

    @property
    def wall_time(self) -> float:
        return self.agenda.now + self.agenda.skew

    def run(self) -> None:
        agenda, start, scenario = self.agenda, self.calendar.start, self.scenario
        until = start if scenario.until is None else self.calendar.moment(scenario.until)
        steps = sum(abs(event.by) for event in scenario.events)
        agenda.after(self.settings.stop_at - start + steps + OVERTIME_SECONDS, self._call_time)
        self.observer.began(self)
        firing = start
        while self._may_go_on() or agenda.now < until:
            if self._start_is_wanted and not self._is_given_up:
                self._run_watchdog()
            elif not agenda.step(firing if self._may_go_on() else min(firing, until)):
                if self._needs_firing():
                    self._run_watchdog()
                firing += ((agenda.now - firing) // FIRING_SECONDS + 1) * FIRING_SECONDS
        self.observer.finished()

    def ports(self, life: Life) -> Ports:
        return Ports(
            MemoryClock(life),
            MemoryFiles(life),
            MemoryLocks(life),
            MemoryProcesses(life),
            MemoryWaiter(life),
            self.repository.port(life),
            MemoryNotifier(life),
            CIRCUIT_PATH,
        )

    def circuit(self, life: Life) -> Circuit:
        files, locks = MemoryFiles(life), MemoryLocks(life)
        return Circuit(CIRCUIT_PATH, files, locks, MemoryClock(life), MemoryNotifier(life))

    def update_breaker(self, change: Callable[[Breaker], None]) -> None:
        """As the operator, who tries again if it is locked or the disk is full."""
        try:
            self.circuit(Life(self.machine, is_watchdog=False)).update(change)
        except OSError:
            self.agenda.after(1, partial(self.update_breaker, change))

    def start_by_hand(self) -> None:
        """Beside a running watchdog, the second runs inside one of the first's port calls."""
        if any(not life.is_over for life in self.watchdogs):
            self._run_watchdog()
        else:
            self._start_is_wanted = True

    def install_claude(self) -> None:
        self.machine.programs[f"{PROGRAM_FOLDER}/{self.settings.claude}"] = self._run_claude

    def edit_scratch(self, files: Mapping[str, str | None]) -> None:
        for name, text in files.items():
            if text is None:
                self.disk.remove(f"{self.settings.scratch}/{name}")
            else:
                self.disk.write(f"{self.settings.scratch}/{name}", text.encode())

    def host(self, process: Process, launch: Launch) -> ClaudeHost:
        host = ClaudeHost(self, process, launch)
        prompt = self.disk.read(process.command.stdin)
        self.launches.append((self.wall_time, process, host.run, prompt))
        return host

    def book(self, process: Process, run: Run, spend: Spend) -> None:
        if process.command.marker != MARKER:
            self.spend_usd += spend.usd
            self.billed_usd += spend.usd * spend.billed
        self.observer.spent(process, run, spend)

    def note(self, text: str) -> None:
        """A line for the timeline."""
        self.notes.append((len(self.disk.files.get(self.places.log, b"")), self.wall_time, text))

    def give_up(self, problem: str) -> None:
        self.problems.append(problem)
        self._is_given_up = True
        for life in self.watchdogs:
            life.end()

    def _call_time(self) -> None:
        if self.watchdogs:
            self.give_up("the watchdog was still running hours after the hard stop")
        self._is_given_up = True

    def _needs_firing(self) -> bool:
        return not (self._is_given_up or (self._is_settled and self.places.stop in self.disk.files))

    def _may_go_on(self) -> bool:
        """Whether a watchdog could yet do anything that the last one did not."""
        if self._is_given_up or self._start_is_wanted or not self._is_settled:
            return not self._is_given_up
        if self.places.stop in self.disk.files:
            return any(event.do in REVIVING_ACTIONS for event in self.outside.timed)
        return bool(self.outside.timed) or self.outside.changes != self._changes_seen

    def _run_watchdog(self) -> None:
        life, status = Life(self.machine), None
        self._start_is_wanted, changes = False, self.outside.changes
        self.watchdogs.append(life)
        self.observer.watchdog_started(life)
        is_clean = False
        try:
            status = self._watchdog(self.settings, self.ports(life))
            is_clean = not life.shutting_down
        except Killed:
            pass
        except (OperatorError, WorkspaceError, OSError) as error:
            self.note(f"the watchdog failed: {error}")
            status, is_clean = 1, changes == self.outside.changes and not self.outside.timed
        except Exception:
            self.give_up(traceback.format_exc())
        self.watchdogs.remove(life)
        if life.is_over:
            status, is_clean = None, False
        life.end()
        self.exit_status, self._is_settled, self._changes_seen = status, is_clean, changes
        self.observer.watchdog_ended(life, status)

    def _run_claude(self, process: Process) -> None:
        env = process.command.env
        if self.scenario.account.api_key == "environment":
            env = {"ANTHROPIC_API_KEY": "dummy", **env}
        self.host(process, read_launch(process.command.argv, env)).start()

    def _run_shell(self, process: Process) -> None:
        folder = process.command.cwd
        files = self.repository.files_at(folder)
        effect = run_shell(process, files, lambda path: self.repository.edit_at(folder, path, ""))
        self.observer.checked(process, files, effect)
