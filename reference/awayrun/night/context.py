"""Puts the parts of one watchdog together. Only `loop`, `row` and `close` use the whole of it."""

from collections.abc import Callable
from math import inf

from awayrun.config.project import read_project
from awayrun.config.settings import Permissions, Settings, is_dry_run
from awayrun.engines.registry import engines_for
from awayrun.errors import OperatorError
from awayrun.night.accounts import Account
from awayrun.night.checks import Checker
from awayrun.night.journal import Log
from awayrun.night.limits import LaunchGate
from awayrun.night.prompts import Prompts
from awayrun.night.queue_sync import QueueSync
from awayrun.night.run import Launcher
from awayrun.night.runtime import Runtime, Task, Tasks
from awayrun.ports import Ports
from awayrun.project.plan import read_plan
from awayrun.text.times import parse_moment


def choose_permissions(
    settings: Settings, self_claiming: bool, sandbox_problem: Callable[[], str | None], is_dry: bool
) -> Permissions:
    """Return the night's posture. Only a dry run, which has no agent, goes without a sandbox."""
    if self_claiming and settings.permissions not in (None, "bypass"):
        raise OperatorError(
            f"PERMISSIONS={settings.permissions} cannot work with a self-claiming template, whose"
            " agent commits in the run's worktree; remove one of the two"
        )
    chosen = settings.permissions or ("bypass" if self_claiming else "sandbox")
    if chosen != "sandbox" or not (problem := sandbox_problem()):
        return chosen
    if is_dry and not settings.permissions:
        return "allowlist"
    raise OperatorError(
        f"PERMISSIONS=sandbox cannot work here: {problem}. To go without a sandbox, so that checks"
        " run the agent's code unconfined, give --permissions allowlist (PERMISSIONS in away.env)"
    )


class Night(Runtime):
    def __init__(self, settings: Settings, ports: Ports, log: Log, is_over: bool = False) -> None:
        """`is_over` is for a command in the morning, which the night's stop files do not halt."""
        super().__init__(settings, ports, log)
        self._is_over = is_over
        checkout, inputs = self.workspace.main_checkout, self.journal.inputs
        self.project = read_project(self.files, checkout)
        self.setup = read_plan(settings, self.project, checkout, self.files, self.processes)
        self.prompts = Prompts(self.setup, self.project, ports)
        self.self_claiming = self.prompts.self_claiming
        self.permissions = choose_permissions(
            settings, self.self_claiming, self.processes.sandbox_problem, is_dry_run(settings)
        )
        engines = engines_for(settings, self.files, self.processes, checkout)
        for engine in engines.values():
            if problem := engine.refusal(self.permissions, in_lane=not self.self_claiming):
                raise OperatorError(problem)
            if self.permissions == "sandbox":
                engine.sandbox_needs()  # A broken settings file is refused before any row starts.
        self.queue = QueueSync(settings, ports, self.state, self.project)
        self.queue.on_news = inputs.note_queue
        inputs.note_start(self.self_claiming)
        self.fresh_at = -inf
        if settings.fresh_at:
            started_at = self.state.started_at or self.clock.now()
            self.fresh_at = parse_moment(settings.fresh_at, started_at, self.clock.zone)
        self.checker = Checker(self, self.setup, self.queue, self.permissions == "sandbox")
        self.accounts = {
            name: Account(self, ports, engine, self.fresh_at) for name, engine in engines.items()
        }
        self.launcher = Launcher(self, self.accounts, self.queue, self.setup, self.permissions)
        self.tasks = Tasks(self.waiter)
        alone = self.self_claiming or (not settings.lanes and self.permissions != "sandbox")
        self.most_lanes = 1 if alone else settings.most_lanes
        self.lanes_looked_at = -inf  # When LANES=auto was last worked out, in elapsed time.

    @property
    def lanes(self) -> int:
        return min(self.settings.lanes or self.state.lanes, self.most_lanes)

    def look_for_halt(self) -> None:
        if self.waiter.shutting_down or not self._is_over:
            super().look_for_halt()

    def finish(self, task: Task[None]) -> None:
        """Run a task to its end, along with any others that are under way."""
        self.tasks.start(task)
        while self.tasks:
            self.wait()

    def gates(self) -> dict[str, LaunchGate]:
        return {name: account.gate() for name, account in self.accounts.items()}

    def publish_spending(self) -> None:
        for account in () if self._is_over else self.accounts.values():
            account.publish()

    def report_broken_queue(self) -> None:
        if self.queue.problem:
            advice = f"{self.queue.problem}\nThe night goes on as soon as the file is mended."
            self.notify_of_pause("the queue cannot be read", advice)

    def wait(self, seconds: float = inf, paths: tuple[str, ...] = ()) -> None:
        """Sleep until there is news, and then let each task act on it."""
        if not self.halt:
            seconds = min(seconds, self.seconds_to_halt())
        self.publish_spending()
        if self.has_news:
            self.has_news = False
        else:
            self.tasks.wait(seconds, (self.places.stop_now, self.places.queue, *paths))
        self.look_for_halt()
        self.queue.refresh()
        self.tasks.advance()
