"""What every part of one watchdog's night shares."""

from binascii import crc32
from contextlib import suppress
from math import inf

from awayrun.account.breaker import BreakerSettings
from awayrun.account.circuit import Circuit
from awayrun.config.places import Places
from awayrun.config.project_files import read_project
from awayrun.config.settings import Permissions, Settings
from awayrun.engines.claude import permissions
from awayrun.engines.claude.permissions import DenyRules
from awayrun.errors import OperatorError, WorkspaceError
from awayrun.night.journal import Journal, Log
from awayrun.night.limits import ENDING_SECONDS, LaunchGate
from awayrun.night.prompts import Prompts
from awayrun.night.queue_sync import QueueSync
from awayrun.night.runtime import Tasks, Turnstile
from awayrun.night.state import Cause
from awayrun.ports.bundle import Ports
from awayrun.ports.processes import Confinement
from awayrun.project.plan import read_plan
from awayrun.text.times import parse_moment

# The CLI has retried for minutes before it reports an outage, so the night believes the first.
BREAKER_SETTINGS = BreakerSettings(failure_threshold=1)
MAX_CHANGES_NOTED = 20
PATIENCE = BreakerSettings(failure_threshold=1)


def marker_prefix(settings: Settings) -> str:
    return f"{settings.scratch}#"


def choose_permissions(
    settings: Settings, self_claiming: bool, sandbox_problem: str | None
) -> Permissions:
    if self_claiming and settings.permissions not in (None, "bypass"):
        raise OperatorError(
            f"PERMISSIONS={settings.permissions} cannot work with a self-claiming template, whose"
            " agent commits in the run's worktree; remove one of the two"
        )
    if settings.permissions == "sandbox" and sandbox_problem:
        raise OperatorError(f"PERMISSIONS=sandbox cannot work here: {sandbox_problem}")
    if self_claiming:
        return "bypass"
    return settings.permissions or ("allowlist" if sandbox_problem else "sandbox")


class Night:
    def __init__(self, settings: Settings, ports: Ports, log: Log) -> None:
        self.settings = settings
        self.clock, self.files, self.notifier = ports.clock, ports.files, ports.notifier
        self.processes, self.waiter, self.workspace = ports.processes, ports.waiter, ports.workspace
        self.log = log
        self.places = Places(settings)
        self.journal = Journal(self.files, self.clock, self.places, log)
        self.ledger, self.inputs = self.journal.ledger, self.journal.inputs
        self.circuit = Circuit(
            ports.circuit_path, self.files, ports.locks, self.clock, self.notifier, BREAKER_SETTINGS
        )
        self.project = read_project(self.files, self.workspace.main_checkout)
        self.plan = read_plan(settings, self.project, self.workspace.main_checkout, self.files)
        self.suite = self.plan.suite
        self.briefing = Prompts(settings, ports, self.project, self.plan)
        self.permissions = choose_permissions(
            settings, self.briefing.self_claiming, self.processes.sandbox_problem()
        )
        self.lanes = 1 if self.briefing.self_claiming else settings.lanes
        self.queue = QueueSync(settings, ports, self.ledger, self.project)
        self.circuit.on_news, self.queue.on_news = self.inputs.note_breaker, self.inputs.note_queue
        self.inputs.note_start(self.briefing.self_claiming)
        self.tasks = Tasks(self.waiter)
        self.landing = Turnstile()
        self.deny_rules = DenyRules(self.files, self.workspace.main_checkout)
        self.agent_env = permissions.agent_environment(settings)
        started_at = self.ledger.started_at or self.clock.now()
        self.fresh_at = -inf
        if settings.fresh_at:
            self.fresh_at = parse_moment(settings.fresh_at, started_at, self.clock.zone)
        self._notified: dict[str, int] = {}
        self.refusal = ""
        self.halt: Cause | None = None  # Why everything that runs must end now.

    def marker(self, name: str) -> str:
        # Closed, so that sweeping iter-100 spares iter-1000.
        return f"{marker_prefix(self.settings)}{name}#"

    def confinement(self, lane: int) -> Confinement:
        """Return what the agent and the checks in this lane may reach under the sandbox."""
        return self.plan.confinement(self.workspace.lane_path(lane))

    def lane_environment(self, lane: int) -> dict[str, str | None]:
        """Return the changes to our environment for a command that runs in this lane."""
        return self.plan.environment(self.workspace.lane_path(lane), self.permissions == "sandbox")

    def look_for_halt(self) -> None:
        if self.waiter.shutting_down:
            self.halt = "shutdown"
        elif self.seconds_to_halt() <= 0:
            self.halt = "hard stop"
        elif self.files.modified_at(self.places.stop_now) is not None:
            self.halt = "operator"

    def seconds_to_halt(self) -> float:
        return self.settings.stop_at - ENDING_SECONDS - self.clock.now()

    def is_stopped(self) -> bool:
        return self.files.modified_at(self.places.stop) is not None

    def is_refused(self) -> bool:
        self.refusal = self.refusal or self.workspace.refusal() or ""
        return bool(self.refusal)

    def has_sound_lane(self, lane: int) -> bool:
        """A lane that an agent has stripped would fail every later row, so it is made again."""
        if not self.workspace.has_lane(lane):
            return False
        return not (lane in self.ledger.used_lanes and self.workspace.is_damaged(lane))

    def is_set_up_for(self, lane: int, commit: str) -> bool:
        """Return whether the lane's set-up ran on the same manifests as this commit has."""
        if not self.plan.watches_manifests:
            return True
        done_for = self.ledger.set_up_for.get(lane, self.ledger.base)
        with suppress(WorkspaceError):  # Git may have pruned a commit that never landed.
            changed = self.workspace.changed_paths(done_for, commit) if done_for else None
            return changed is not None and not self.plan.has_manifest(changed)
        return False

    def is_lane_ready(self, lane: int) -> bool:
        return self.has_sound_lane(lane) and self.is_set_up_for(lane, self.workspace.tip())

    def notice_key(self, subject: str) -> str:
        """The same if a crash makes us come here again before anything else is launched."""
        what = ascii((self.settings.scratch, self.ledger.closing, subject))
        return f"{self.ledger.started_at}/{self.ledger.iteration}/{crc32(what.encode())}"

    def notify_once(self, trouble: str, advice: str) -> None:
        """Once until the night has launched something again."""
        if self._notified.get(trouble) != self.ledger.iteration:
            self._notified[trouble] = self.ledger.iteration
            self.notifier.send(f"awayrun: paused, {trouble}", advice)

    def report_broken_queue(self) -> None:
        if self.queue.problem:
            advice = f"{self.queue.problem}\nThe night goes on as soon as the file is mended."
            self.notify_once("the queue cannot be read", advice)

    def gate(self) -> LaunchGate:
        return LaunchGate(self.settings, self.ledger, self.circuit.current(), self.fresh_at)

    def wait(self, seconds: float = inf, paths: tuple[str, ...] = ()) -> None:
        """One turn: sleep until there is news, then let each task act on it."""
        if not self.halt:
            seconds = min(seconds, self.seconds_to_halt())
        if self.landing.has_moved:
            self.landing.has_moved = False
        else:
            self.tasks.wait(seconds, (self.places.stop_now, self.places.queue, *paths))
        self.look_for_halt()
        self.queue.refresh()
        self.tasks.advance()

    def drain(self) -> None:
        while self.tasks:
            self.wait()
