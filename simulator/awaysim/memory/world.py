"""One machine, one account and one armed night, with a scheduler that fires the watchdog."""

import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import inf

from awayrun.account.breaker import Breaker
from awayrun.account.circuit import Circuit
from awayrun.config.settings import Places, Settings
from awayrun.errors import OperatorError, WorkspaceError
from awayrun.layout import STATE_FILE
from awayrun.ports import Force, Ports
from awaysim.claude.run import (
    Action,
    Commit,
    Edit,
    Exit,
    MarkRow,
    Orphan,
    Print,
    Record,
    Run,
    Spend,
)
from awaysim.claude.script import FakeClaude, Launch, read_launch
from awaysim.codex import script as codex_script
from awaysim.codex.run import CodexRun
from awaysim.codex.stream import quota_answer
from awaysim.fakes.firings import Firings
from awaysim.fakes.machine import (
    USUAL_FREE_BYTES,
    Killed,
    Life,
    Machine,
    MachineHooks,
    Process,
    Shared,
)
from awaysim.fakes.outside import OutsideEvents, Texts, Undo, write_texts
from awaysim.fakes.ports import (
    PROGRAM_FOLDER,
    MemoryClock,
    MemoryFiles,
    MemoryLocks,
    MemoryNotifier,
    MemoryProcesses,
    MemoryWaiter,
)
from awaysim.judging.record import JobRecord
from awaysim.memory.queue_file import SharedQueue
from awaysim.memory.repository import Repository
from awaysim.scenario import setup, shell
from awaysim.scenario.model import Event, Job, Scenario
from awaysim.scenario.queue_text import armed_cells, next_claimable, queue_text, with_marks
from awaysim.scenario.shell import Effect

# The simulator gives up once the machine has been awake this long after the hard stop.
OVERTIME_SECONDS = 6 * 3600
CIRCUIT_PATH = f"{setup.HOME}/{STATE_FILE}"
# This marks the processes of scheduled jobs, as opposed to those of the night.
MARKER = "job"
# No night needs nearly this many port calls, so a watchdog that gets here is spinning.
MAX_OPERATIONS = 1_000_000
REVIVING_ACTIONS = ("start", "edit_scratch")

Watchdog = Callable[[Settings, Ports], int]
EXIT_NOT_FOUND = 127


class WorldHooks(MachineHooks):
    """What a world tells its observer."""

    def watchdog_started(self, life: Life) -> None: ...

    def watchdog_ended(self, life: Life, exit_status: int | None) -> None:
        """A watchdog has ended. Its exit status is None if it was killed."""

    def launched(self, process: Process, run: Run) -> None:
        """claude has started, for the night or for a job."""

    def spent(self, process: Process, run: Run, spend: Spend) -> None: ...

    def edited(self, process: Process, path: str, text: str | None) -> None:
        """claude has changed a file where it runs. The text is None if it deleted the file."""

    def checked(self, process: Process, files: Mapping[str, str], effect: Effect) -> None:
        """A shell line has started on these files, and will have this effect if it is let run."""

    def happened(self, event: Event) -> None:
        """An outside event has taken effect."""

    def skipped(self, job: Job) -> None: ...


class World:
    """A night in memory. It is also the `Target` of its scenario's outside events."""

    def __init__(
        self,
        scenario: Scenario,
        watchdog: Watchdog,
        observer: WorldHooks,
        shared: Shared | None = None,
        root: str = setup.HOME,
    ) -> None:
        """Nights that have a machine in common each need a `root` folder of their own."""
        self.scenario = scenario
        self.observer = observer
        self.calendar = calendar = setup.Calendar.of(scenario)
        self.zone = calendar.zone
        self.settings = setup.settings_of(scenario, calendar, root)
        self.places = Places(self.settings)
        self.machine = Machine(calendar.start, self.zone, self._run_shell, observer, shared)
        self.agenda, self.disk = self.machine.agenda, self.machine.disk
        self.claude = FakeClaude(scenario, self.zone, calendar.moment)
        self.firings = Firings(calendar.start)
        self.machine.spare_cores, self.machine.answer = scenario.spare_cores, self._answer
        if "codex" in self.settings.engines:
            self.machine.environment = {"HOME": setup.HOME}

        self.watchdogs: list[Life] = []  # These are running now.
        self.exit_status: int | None = None
        # Each has its wall time, its process, its run and its prompt.
        self.launches: list[tuple[float, Process, Run, bytes]] = []
        self.spend_usd = self.billed_usd = 0.0  # Scheduled jobs are not counted.
        # Each has the log's length then, the wall time and the text.
        self.notes: list[tuple[int, float, str]] = []
        self.problems: list[str] = []
        self.jobs = {job.label: JobRecord() for job in scenario.jobs}
        self._watchdog = watchdog
        self._tosses: Counter[str] = Counter()  # How often each `flaky` command has run.
        self._is_given_up = self._is_settled = self._start_is_wanted = False
        self._changes_seen = 0  # This is `outside.changes` as of the last watchdog's start.

        rows = armed_cells(scenario)
        queue = {f"{setup.run_folder(calendar)}/queue.md": queue_text(scenario, rows)}
        files = {**scenario.files, **queue}
        self.repository = Repository(self.machine, self.settings, f"away/{calendar.date}", files)
        self.queue = SharedQueue(self.machine, self.places, rows)
        self.disk.make_folder(self.settings.scratch)
        write_texts(self, self.settings.scratch, setup.scratch_files(scenario))
        self._install_claude()
        self.outside = OutsideEvents(scenario.events, self, observer.happened)
        if any(event.after for event in self.outside.untriggered):
            self.disk.on_append[self.places.log] = self._on_log
        self.machine.on_alarm = self._on_operation
        self._set_alarm(0)

    @property
    def wall_time(self) -> float:
        return self.agenda.now + self.agenda.skew

    def run(self) -> None:
        agenda, start, scenario = self.agenda, self.calendar.start, self.scenario
        until = start if scenario.until is None else self.calendar.moment(scenario.until)
        steps = sum(abs(event.by) for event in scenario.events)
        agenda.after(self.settings.stop_at - start + steps + OVERTIME_SECONDS, self._call_time)
        while self._may_go_on() or agenda.now < until:
            agenda.wait(self._next_start(until))
            if self._may_go_on():
                self._run_watchdog()

    def _next_start(self, until: float) -> Iterator[float]:
        """Yield when the next watchdog is due, or `until` while none could do anything."""
        while self._is_given_up or not self._start_is_wanted:
            if self._may_go_on():
                yield self.firings.next(self.agenda.now) if self._needs_firing() else inf
            elif self.agenda.now < until:
                yield until
            else:
                return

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
        """Change the breaker as the operator, and try again if it is locked or the disk is full."""
        try:
            self.circuit(Life(self.machine, is_watchdog=False)).update(change)
        except OSError:
            self.agenda.after(1, partial(self.update_breaker, change))

    def start_watchdog(self) -> None:
        """Start a watchdog by hand. If one is running, the new one runs inside its port call."""
        if any(not life.is_over for life in self.watchdogs):
            self._run_watchdog()
        else:
            self._start_is_wanted = True

    def _install_claude(self) -> None:
        self.machine.programs[f"{PROGRAM_FOLDER}/{self.settings.claude}"] = self._run_claude
        if "codex" in self.settings.engines:
            self.machine.programs[f"{PROGRAM_FOLDER}/{self.settings.codex}"] = self._run_codex

    def end_watchdogs(self, kill: bool) -> None:
        for life in self.watchdogs:
            if kill:
                life.end()
            else:
                life.shutting_down = True

    def kill_processes(self) -> None:
        for process in list(self.machine.running.values()):
            process.signal("kill")

    def read_file(self, path: str) -> bytes | None:
        return self.disk.read(path) if path in self.disk.files else None

    def write_file(self, path: str, data: bytes | None) -> None:
        if data is None:
            self.disk.remove(path)
        else:
            self.disk.write(path, data)

    def lock_queue(self, owner: bytes) -> None:
        if self.disk.make_folder(self.places.queue_lock):
            self.disk.write(f"{self.places.queue_lock}/owner", owner)

    def edit_queue(self, change: Callable[[bytes], bytes]) -> bool:
        self.queue.edit(change)  # It waits for the lock by itself.
        return True

    def has_worktree(self) -> bool:
        return self.settings.worktree in self.disk.folders

    def edit_worktree(self, texts: Texts) -> None:
        self.repository.edit_worktree(texts)
        self.queue.forget()

    def commit_in_worktree(self, texts: Texts, message: str) -> None:
        if not self.repository.refusal():
            self.edit_worktree(texts)
            self.repository.commit_in_worktree(texts, message)

    def switch_branch(self, branch: str) -> None:
        self.repository.switch_branch(branch)

    def delete_worktree(self) -> None:
        self.repository.delete_worktree()

    def remove_claude(self) -> Undo:
        self.machine.programs.clear()
        return self._install_claude

    def forget_sessions(self) -> None:
        self.claude.sessions.clear()

    def break_disk(self, event: Event) -> Undo | None:
        disk, fault = self.disk, (event.do, event.path)
        if event.do == "fill_disk":
            disk.free_bytes = event.free_mb * 2**20
            return partial(setattr, disk, "free_bytes", USUAL_FREE_BYTES)
        disk.faults.append(fault)
        return partial(disk.faults.remove, fault) if event.do == "refuse_replace" else None

    def host(self, process: Process, launch: Launch) -> "ClaudeHost":
        host = ClaudeHost(self, process, launch)
        prompt = self.disk.read(process.command.stdin)
        self.launches.append((self.wall_time, process, host.run, prompt))
        return host

    def count_spend(self, process: Process, run: Run, spend: Spend) -> None:
        if process.command.marker != MARKER:
            self.spend_usd += spend.usd
            self.billed_usd += spend.usd * spend.billed
        self.observer.spent(process, run, spend)

    def note(self, text: str) -> None:
        """Add a line to the timeline."""
        self.notes.append((len(self.disk.files.get(self.places.log, b"")), self.wall_time, text))

    def give_up(self, problem: str) -> None:
        self.problems.append(problem)
        self._is_given_up = True
        for life in self.watchdogs:
            life.end()

    def _on_log(self, data: bytes) -> None:
        self.outside.on_line(data.decode(errors="replace"))

    def _set_alarm(self, count: int) -> None:
        waiting = (event.operation for event in self.outside.untriggered)
        later = [each for each in waiting if each is not None and each >= count]
        self.machine.alarm = min([*later, MAX_OPERATIONS])

    def _on_operation(self) -> None:
        count = self.machine.operations
        if count >= MAX_OPERATIONS:
            self.give_up(f"the watchdog made {count:,} port calls; it seems to be spinning")
        self._set_alarm(count + 1)
        self.outside.on_operation(count)

    def _call_time(self) -> None:
        if self.watchdogs:
            self.give_up("the watchdog was still running hours after the hard stop")
        self._is_given_up = True

    def _needs_firing(self) -> bool:
        return not (self._is_given_up or (self._is_settled and self.places.stop in self.disk.files))

    def _may_go_on(self) -> bool:
        """Return whether a watchdog could yet do anything that the last one did not."""
        if self._is_given_up or self._start_is_wanted or not self._is_settled:
            return not self._is_given_up
        if self.places.stop in self.disk.files:
            return any(event.do in REVIVING_ACTIONS for event in self.outside.timed)
        return bool(self.outside.timed) or self.outside.changes != self._changes_seen

    def _run_watchdog(self) -> None:
        life, status = Life(self.machine), None
        self._start_is_wanted, changes = False, self.outside.changes
        self.watchdogs.append(life)
        if is_alone := len(self.watchdogs) == 1:
            self.firings.started(self.agenda.now)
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
        if is_alone and status is None:
            self.firings.died(self.agenda.now)
        elif is_alone and status:
            self.firings.refused(self.agenda.now)
        life.end()
        self.exit_status, self._is_settled, self._changes_seen = status, is_clean, changes
        self.observer.watchdog_ended(life, status)

    def _run_claude(self, process: Process) -> None:
        env = process.command.env
        if self.scenario.account.api_key == "environment":
            env = {"ANTHROPIC_API_KEY": "dummy", **env}
        self.host(process, read_launch(process.command.argv, env)).start()

    def _run_codex(self, process: Process) -> None:
        self.host(
            process, codex_script.read_launch(process.command.argv, process.command.env)
        ).start()

    def _answer(self, argv: Sequence[str]) -> bytes:
        if "app-server" not in argv:
            return b""
        service = self.claude.services["codex"]
        return quota_answer(
            service.running_windows(self.agenda.now), service.account.overage
        ).encode()

    def _run_shell(self, process: Process) -> None:
        folder = process.command.cwd
        files = self.repository.files_at(folder)
        touch = partial(self.repository.edit_at, folder, text="")
        effect = run_shell(process, files, touch, self._tosses)
        self.observer.checked(process, files, effect)


def run_shell(
    process: Process,
    files: Mapping[str, str],
    touch: Callable[[str], None],
    tosses: Counter[str] | None = None,
) -> shell.Effect:
    try:
        effect = shell.run(str(process.command.argv), files, tosses)
    except ValueError as error:
        effect = shell.Effect(EXIT_NOT_FOUND, f"{error}\n", 0, ())

    def finish() -> None:
        if process.exit_code is None:
            for path in effect.touched:
                if path not in files:
                    touch(path)
            if effect.output:
                process.print(effect.output.encode())
            process.exit(effect.exit_code)

    process.machine.agenda.after(shell.START_SECONDS + effect.seconds, finish)
    return effect


class ClaudeHost:
    """Carries out one run's actions."""

    def __init__(self, world: World, process: Process, launch: Launch) -> None:
        self._world = world
        self._process = process
        self._edited: set[str] = set()
        self._is_marking = False  # The run is waiting for the queue's lock.
        self._held_up: list[Action] = []  # These actions wait until the row is marked.
        self.on_exit: Callable[[], None] | None = None
        if launch.role == "orchestrate":
            attempts = world.settings.max_attempts
            row = next_claimable(world.queue.parse(), world.wall_time, attempts, launch.model)
        else:
            row = world.queue.row(launch.subject) if launch.role in ("work", "review") else None
        self.run = (CodexRun if launch.account else Run)(world.claude, launch, row)

    def start(self) -> None:
        self._process.on_signal = self._signal
        self._world.observer.launched(self._process, self.run)
        self._go_on(self.run.start(self._world.claude))

    def _advance(self) -> None:
        if self._process.exit_code is None:
            self._go_on(self.run.advance(self._world.claude, self._world.agenda.now))

    def _signal(self, force: Force) -> None:
        self._perform(self.run.signal(self._world.claude, force))

    def _go_on(self, actions: list[Action]) -> None:
        self._perform(actions)
        if self._process.exit_code is None and not self._held_up:
            self._world.agenda.after(self.run.delay, self._advance)

    def _perform(self, actions: list[Action]) -> None:
        world, process = self._world, self._process
        for index, action in enumerate(actions):
            if isinstance(action, Print):
                process.print(*action)
            elif isinstance(action, Record):
                process.append(f"{setup.HOME}/{action.path}", action.data)
            elif isinstance(action, Spend):
                world.count_spend(process, self.run, action)
            elif isinstance(action, Edit):
                self._edit(action)
            elif isinstance(action, Exit):
                process.exit(action.code)
                if self.on_exit:
                    self.on_exit()
            elif isinstance(action, Orphan):
                Process(world.machine, process.command)
            elif isinstance(action, Commit):
                self._commit(action.message)
            else:
                is_next = not self._is_marking
                if is_next:
                    self._mark(action)
                # Work goes on while a claim waits, but the run does not end before its row is
                # marked.
                if self._is_marking and not action.leased:
                    self._held_up = actions[index + is_next :]
                    return

    def _edit(self, edit: Edit) -> None:
        repository, folder = self._world.repository, self._process.command.cwd
        if folder in self._world.disk.folders:
            text = edit.applied_to(repository.files_at(folder))
            repository.edit_at(folder, edit.path, text)
            self._world.observer.edited(self._process, edit.path, text)
            self._edited.add(edit.path)

    def _commit(self, message: str) -> None:
        repository = self._world.repository
        files, tip = repository.worktree_files(), repository.tree(repository.tip())
        edits = {path: files.get(path) for path in self._edited if files.get(path) != tip.get(path)}
        if edits and not repository.refusal():
            repository.commit_in_worktree(edits, message)

    def _mark(self, mark: MarkRow) -> None:
        world = self._world
        lease_until = world.wall_time + world.settings.lease_min * 60
        self._is_marking = True
        world.queue.edit(
            lambda data: with_marks(
                data, mark.row_id, mark.cells, mark.leased * lease_until, world.zone
            ),
            by=self._process,
            then=self._marked,
        )

    def _marked(self) -> None:
        self._is_marking, actions, self._held_up = False, self._held_up, []
        if actions:
            self._go_on(actions)
