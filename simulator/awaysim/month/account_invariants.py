"""Invariants on what all the nights and jobs of one account do together."""

from awaysim.claude.run import Spend
from awaysim.memory.world import CIRCUIT_PATH
from awaysim.month.observer import SharedTruth
from awaysim.scenario.model import Event
from awaysim.sweep.invariants.limits import HOUR_SECONDS, SLACK_USD
from awaysim.sweep.possible_work import DEFAULT_CAP_USD, sliding_cap, waking_window
from awaysim.sweep.truth import WINDOW_SECONDS, Agent, Invariant, Truth

MAX_STATE_BYTES, MAX_LOG_BYTES = 16 << 10, 260 << 10
MAX_FILES_PER_JOB, MAX_OTHER_FILES = 5, 8


class _OnAccount(Invariant):
    truth: SharedTruth


class CapsHoldTogether(_OnAccount):
    name = "caps hold for all nights together"

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self._spending: list[tuple[float, float, Agent]] = []  # It has the last five hours.

    def launched(self, agent: Agent) -> None:
        night = self._paying_night(agent)
        if night and (cap := sliding_cap(night)):
            running = filter(self._paying_night, (agent, *self.truth.agents.values()))
            promised = sum(max(0, each.launch.budget_usd - each.run.spent_usd) for each in running)
            usd = sum(self._known_since(self.world.agenda.now - WINDOW_SECONDS + 1)) + promised
            if usd > cap + SLACK_USD:
                self.fail(f"{agent.launch.tag} may take five hours to ${usd:.2f}, over ${cap:g}")

    def spent(self, agent: Agent, spend: Spend) -> None:
        if not (night := self._paying_night(agent)):
            return
        now, end = self.world.agenda.now, waking_window(night, self.world.agenda.now)
        # A run that has slept or gone unwatched may outlast the window that it was granted.
        if end and night.agents[agent.process].started < night.watched_since:
            return
        self._spending = [each for each in self._spending if each[0] > now - WINDOW_SECONDS]
        self._spending.append((now, spend.usd, agent))
        if end and (costs := self._known_since(end - WINDOW_SECONDS)):
            # Each run may pass its budget by one response.
            slack = max(costs) * len(self.truth.agents) + SLACK_USD
            if sum(costs) > DEFAULT_CAP_USD + slack:
                self.fail(f"the nights have spent ${sum(costs):.2f} of the waking window")

    def _paying_night(self, agent: Agent) -> SharedTruth | None:
        return None if agent.role == "probe" or agent.account else self.truth.owner_of(agent)

    def _known_since(self, moment: float) -> list[float]:
        """Return the cost of each response, but for runs that ended and never reported theirs."""
        return [
            usd
            for at, usd, agent in self._spending
            if at >= moment and (agent.process.exit_code is None or not agent.unsure_usd)
        ]


class ReserveHoldsTogether(_OnAccount):
    name = "the weekly reserve holds for all nights together"

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self._told: dict[Agent, tuple[int, float]] = {}  # Each has a reset and a utilization.
        self._week = 0, 0.0  # No run that has ended was told of a later week, or a fuller one.

    def spent(self, agent: Agent, spend: Spend) -> None:
        if not agent.account:
            week = self.world.claude.service.meters["seven_day"]
            self._told[agent] = week.stated(self.world.agenda.now)[::-1]

    def ended(self, agent: Agent) -> None:
        if (told := self._told.pop(agent, None)) and not agent.is_unheard:
            self._week = max(self._week, told)

    def launched(self, agent: Agent) -> None:
        night, (resets_at, used) = self.truth.owner_of(agent), self._week
        if not night or agent.role == "probe" or agent.account:
            return
        reserve = night.world.settings.weekly_reserve_pct
        if self.world.agenda.now < resets_at and round(100 - used * 100, 6) < reserve:
            self.fail(f"{agent.launch.tag} started with {used:.0%} of the week used")


class JobsHeedTheBreaker(Invariant):
    name = "no job runs through an open breaker"

    def launched(self, agent: Agent) -> None:
        callers = "", f"job {agent.launch.subject}"
        for hold in self.truth.holds[""] if agent.role == "job" else ():
            applies = hold["caller"] in callers and hold["scope"] == "all"
            if applies and hold["until"] > self.world.wall_time:
                self.fail(f"{agent.launch.subject} ran while it was open for {hold['reason']}")


class JobsGoOn(Invariant):
    """A job is served within two of its intervals and an hour, while nothing is refused."""

    name = "no job stays stopped"

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self._served_at: dict[str, float] = {}
        self._calm_since = self._next_look = 0.0

    def spent(self, agent: Agent, spend: Spend) -> None:
        if agent.role == "job":
            self._served_at[agent.launch.subject] = self.truth.awake

    def ended(self, agent: Agent) -> None:
        if agent.run.refusal:
            self._calm_since = self.truth.awake

    def happened(self, event: Event) -> None:
        self._calm_since = self.truth.awake

    def passing(self, since: float, until: float) -> None:
        if (awake := self.truth.awake) < self._next_look:
            return
        self._next_look = awake + HOUR_SECONDS / 4
        if self.world.claude.service.refusal(since, ""):
            self._calm_since = awake
        for job in self.world.scenario.jobs:
            waited = awake - max(self._calm_since, self._served_at.get(job.label, 0))
            if waited > 2 * job.every + HOUR_SECONDS:
                self.fail(f"{job.label} has not run for {waited / HOUR_SECONDS:.0f} hours")


class StateIsBounded(Invariant):
    name = "the state files stay bounded"
    _next_look = 0.0

    def passing(self, since: float, until: float) -> None:
        if since >= self._next_look:
            self._next_look = since + HOUR_SECONDS
            self.finished()

    def finished(self) -> None:
        folder = CIRCUIT_PATH.rpartition("/")[0]
        texts = self.world.disk.texts_under(folder)
        if len(texts) > MAX_OTHER_FILES + MAX_FILES_PER_JOB * len(self.world.scenario.jobs):
            self.fail(f"{folder} has {len(texts)} files")
        for name, text in texts.items():
            if len(text) > (MAX_STATE_BYTES if name.endswith(".json") else MAX_LOG_BYTES):
                self.fail(f"{name} has {len(text):,} bytes")


ACCOUNT_INVARIANTS = (
    CapsHoldTogether,
    ReserveHoldsTogether,
    JobsHeedTheBreaker,
    JobsGoOn,
    StateIsBounded,
)
