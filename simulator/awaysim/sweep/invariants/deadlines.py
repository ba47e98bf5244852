"""How long anything may run."""

from awayrun.core.breaker import PROBE_TIMEOUT_SECONDS
from awaysim.claude.run import RETRY_SECONDS
from awaysim.memory.jobs import MARKER
from awaysim.sweep.books import TIMING_SLACK_SECONDS
from awaysim.sweep.invariants.account import ENDING_SECONDS
from awaysim.sweep.news import Agent, Invariant


class NothingRunsLate(Invariant):
    """A watchdog that was dead, asleep or without a disk gets ENDING_SECONDS once it is back."""

    name = "nothing runs past its deadline"

    def launched(self, agent: Agent) -> None:
        world, tag = self.world, agent.launch.tag
        if not agent.is_nights or self.books.is_raced:
            return
        last = self.settings.stop_at if agent.role == "closeout" else self.settings.last_launch_at
        if world.wall_time >= last:
            self.fail(f"{tag} ({agent.role}) started too near the hard stop")
        if world.places.stop in world.disk.files:
            self.fail(f"{tag} ({agent.role}) started after STOP")

    def passing(self, since: float, until: float) -> None:
        books, settings = self.books, self.settings
        awake = books.awake + until - since
        watched = awake - books.watched_since - ENDING_SECONDS
        if watched <= 0 or (books.has_had_disk_trouble and books.has_disk_trouble):
            return
        if until + self.world.agenda.skew > settings.stop_at + TIMING_SLACK_SECONDS:
            for process in self.world.machine.running.values():
                if process.command.marker != MARKER:
                    self.fail(f"pid {process.pid} is running after the hard stop")
        # Notices of a retry break a silence, and the books do not see them.
        quiet = settings.idle_min * 60 + RETRY_SECONDS
        for agent in books.agents.values():
            if not agent.is_nights:
                continue
            lease = PROBE_TIMEOUT_SECONDS if agent.role == "probe" else settings.lease_min * 60
            if awake - agent.started > lease + ENDING_SECONDS:
                self.fail(f"{agent.launch.tag} has outlived its lease")
            silent = agent.run.plan.step.silent * (not agent.run.turns)
            if watched > quiet and awake - agent.heard > quiet + ENDING_SECONDS + silent:
                self.fail(f"{agent.launch.tag} has been silent for longer than IDLE_MIN")

    def finished(self) -> None:
        for process in self.world.machine.running.values():
            if process.command.marker != MARKER and not self.world.problems:
                self.fail(f"pid {process.pid} has outlived the night")


class HealthyRunsGoOn(Invariant):
    """A watchdog that is killed costs no run: the next one adopts it."""

    name = "no run is ended without cause"

    def ended(self, agent: Agent) -> None:
        books, world, settings = self.books, self.world, self.settings
        if not agent.is_signalled or not agent.is_nights or agent.role == "probe":
            return
        has_cause = (
            agent.is_timed_out
            or agent.run.ending
            or agent.is_on_overage
            or agent.run.by_api_key
            or agent.row in books.touched
            or world.wall_time >= settings.stop_at - ENDING_SECONDS
            or settings.fresh_at
            or books.has_had_disk_trouble
            or books.actions & {"terminate", "stop_now", "switch_branch", "delete_worktree"}
            or not any(not life.is_over for life in world.watchdogs)  # A reboot.
            # It was killed so soon after the launch that the journal lacks the run's identity.
            or agent.started in books.deaths
        )
        if not has_cause:
            self.fail(f"{agent.launch.tag} was ended in the middle of its work")
