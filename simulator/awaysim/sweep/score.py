"""A night's score: the time that lanes stood idle, and the spend on work that was done twice."""

from collections import Counter
from math import inf

from awayrun.account.breaker import LONG_WAIT_PROBE_SECONDS, PROBE_DELAYS_SECONDS
from awayrun.config.settings import Settings
from awayrun.night.plan import (
    FIRST_BACKOFF_SECONDS,
    LONGEST_BACKOFF_SECONDS,
    STAGGER_SECONDS,
)
from awayrun.queue.row import Row
from awaysim.claude.run import Spend
from awaysim.sweep.invariants.ending import ENDS_A_STREAK
from awaysim.sweep.possible_work import LEAST_LAUNCH_USD, Blocker, PossibleWork
from awaysim.sweep.truth import GOES_TO_CHECK, TIMING_SLACK_SECONDS, Agent, Author, Listener, Truth

AVOIDABLE = "avoidable"
# A wait that costs less of the night than this is not worth shortening.
NEGLIGIBLE_PCT = 0.1
LEAST_SECONDS = 60
IDLE_TIMEOUT = "idle timeout"
PRESCRIBED_SECONDS: dict[str, float] = {
    **{f"probe after {kind}": longest for kind, (_, longest) in PROBE_DELAYS_SECONDS.items()},
    "probe after late reset": LONG_WAIT_PROBE_SECONDS,
    IDLE_TIMEOUT: Settings._field_defaults["idle_min"] * 60,
}


class Idleness(Listener):
    """Adds up the time that lanes stood idle though work was possible, in seconds of one lane."""

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self.lane_seconds = 0.0  # This counts while the machine is awake and its watchdog runs.
        self.idle: Counter[str] = Counter()  # Each cause has whole milliseconds.
        self.waits: Counter[str] = Counter()  # This counts how often each cause set in.
        self.longest_silence = 0.0  # Only a silence that ended in a response counts.
        self._lanes = 1 if self.world.scenario.self_claiming else self.settings.lanes
        self._possible_work = PossibleWork(truth)
        self._rows: list[Row] | None = None
        self._causes: list[str] = []
        self._failures = 0
        self._backoff_until = self._stagger_until = self._next_look = 0.0

    def row_changed(self, before: Row | None, after: Row | None, author: Author) -> None:
        self._rows = None

    def launched(self, agent: Agent) -> None:
        if agent.is_nights:
            self._rows = None
            self._stagger_until = self.world.agenda.now + STAGGER_SECONDS

    def spent(self, agent: Agent, spend: Spend) -> None:
        self.longest_silence = max(self.longest_silence, self.truth.awake - agent.heard)

    def ended(self, agent: Agent) -> None:
        if agent.role in ("work", "orchestrate") and agent.has_failed:
            self._failures += 1
            seconds = min(
                FIRST_BACKOFF_SECONDS * 2 ** (self._failures - 1), LONGEST_BACKOFF_SECONDS
            )
            self._backoff_until = self.world.agenda.now + seconds
        elif agent.role in ("work", "orchestrate") and agent.run.ending in ENDS_A_STREAK:
            self._failures = 0

    def passing(self, since: float, until: float) -> None:
        if not self.world.watchdogs:
            return
        self.lane_seconds += (until - since) * self._lanes
        while until - since > TIMING_SLACK_SECONDS:
            self._next_look = until
            causes = self._idle_lanes(since)
            end = max(self._next_look, since + TIMING_SLACK_SECONDS)
            for cause in causes:
                self.idle[cause] += round((end - since) * 1000)
            if causes != self._causes:
                self.waits.update(set(causes).difference(self._causes))
            self._causes, since = causes, end

    def _idle_lanes(self, now: float) -> list[str]:
        """Return the cause for each lane that could be working on a row, and is not."""
        working, stuck = [], []
        for agent in self.truth.agents.values():
            if agent.is_nights and agent.role != "probe":
                if agent.run.ending == "hang":
                    stuck.append((agent.row, "idle timeout"))
                elif agent.run.ending:
                    stuck.append((agent.row, "linger timeout"))
                else:
                    working.append(agent.row)
        free = self._lanes - len(working) - len(self.truth.shells)
        if free <= 0 or not self._is_wanted(now):
            return []
        rows, landing = self._waiting_rows(now, working)
        held = dict(stuck)
        causes = [held.pop(row.id) for row in rows if row.id in held]
        # Each of these holds a lane that the other rows cannot have.
        blockers = [*held.values(), *["serial landing"] * landing]
        spare, taken = free - len(causes) - len(blockers), dict(stuck)
        others = [self._prescribed_wait(row, now) for row in rows if row.id not in taken]
        others.sort(key=lambda cause: cause != AVOIDABLE)
        return [*causes, *others[: max(spare, 0)], *blockers[: len(others[max(spare, 0) :])]][:free]

    def _is_wanted(self, now: float) -> bool:
        """Return whether the operator wants work now. STOP, caps and reserves are not idleness."""
        world = self.world
        last = self.settings.last_launch_at - world.agenda.skew
        if now >= last or world.places.stop in world.disk.files or world.repository.refusal():
            return False
        self._look_at(last, now)
        self._look_at(world.claude.service.next_change(now), now)
        return not self._is_blocked(self._possible_work.operator(now), now)

    def _waiting_rows(self, now: float, working: list[str]) -> tuple[list[Row], int]:
        """Return the rows that the account would serve, and how many wait to be checked."""
        truth, possible_work = self.truth, self._possible_work
        if self._rows is None:
            self._rows = list(possible_work.open_rows())
        checking = {shell.folder for shell in truth.shells.values()}
        serves: dict[tuple[str, ...], bool] = {}
        rows, landing = [], 0
        for row in self._rows:
            if row.id in working:
                continue
            last = truth.last_agent.get(row.id) if row.status == "claimed" else None
            is_over = last and last.process not in truth.agents
            if checking and last and is_over and last.run.ending in GOES_TO_CHECK:
                landing += last.process.command.cwd not in checking
                continue
            if (models := possible_work.models_of(row)) not in serves:
                serves[models] = any(not possible_work.account(model, now) for model in models)
            if serves[models] and not self._is_blocked(possible_work.foreign_claim(row, now), now):
                rows.append(row)
        return rows, landing

    def _prescribed_wait(self, row: Row, now: float) -> str:
        """Return the wait that the design prescribes for this row, if there is one."""
        truth, world = self.truth, self.world
        wall, last = now + world.agenda.skew, truth.last_agent.get(row.id)
        if truth.holds and (cause := self._breaker_wait(row, now)):
            return cause
        if truth.has_disk_trouble or not truth.queue.is_sound or not world.machine.programs:
            return "machine trouble"
        if world.places.queue_lock in world.disk.folders:
            return "queue lock"
        is_over_budget = last and last.run.spent_usd + last.unsure_usd >= last.launch.budget_usd
        is_paused = last and last.role != "orchestrate" and "budget" not in row.evidence
        if is_over_budget and not is_paused and row.lease_until > wall:
            self._look_at(row.lease_until - world.agenda.skew, now)
            return "budget lease"
        for cause, until in (("backoff", self._backoff_until), ("stagger", self._stagger_until)):
            if now < until:
                self._look_at(until, now)
                return cause
        if self._failures >= self.settings.fail_max:
            return "giving up"
        promised = sum(
            agent.launch.budget_usd - agent.run.spent_usd
            for agent in truth.agents.values()
            if agent.is_nights and agent.launch.budget_usd < inf
        )
        if promised >= LEAST_LAUNCH_USD and self._is_blocked(
            self._possible_work.caps(now, promised), now
        ):
            return "budget in flight"
        return AVOIDABLE

    def _breaker_wait(self, row: Row, now: float) -> str:
        """Return the breaker's prescribed wait, unless it is closed or its probe is overdue."""
        truth, skew, cause = self.truth, self.world.agenda.skew, ""
        for model in self._possible_work.models_of(row):
            holds = truth.holds_on(model, now + skew)
            if not holds:
                return ""
            hold = max(holds, key=lambda each: each["probe_at"] or inf)
            ends = min(hold["probe_at"] or inf, hold["until"]) - skew
            if ends <= now:
                return ""
            self._look_at(ends, now)
            kind = "late reset" if hold["stated"] else hold["kind"]
            cause = f"probe after {kind}" if hold["probe_at"] else f"{hold['kind']} hold"
        return cause

    def _is_blocked(self, blocker: Blocker | None, now: float) -> bool:
        if blocker:
            self._look_at(blocker.until, now)
        return bool(blocker)

    def _look_at(self, moment: float, now: float) -> None:
        if now < moment < self._next_look:
            self._next_look = moment


class Repetition(Listener):
    """Adds up the spend of sessions that were cut off, and whose work another session did again."""

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self.repeated: Counter[str] = Counter()  # Each role has whole microdollars.
        # Each role and row has its last agent, and the spend of that agent's session.
        self._last: dict[tuple[str, str], tuple[Agent, float]] = {}

    def spent(self, agent: Agent, spend: Spend) -> None:
        if not agent.is_nights or agent.role == "probe":
            return
        last, usd = self._last.get((agent.role, agent.row), (agent, 0.0))
        if last is not agent:
            has_finished = last.run.ending in (*GOES_TO_CHECK, "budget")
            is_same_session = last.launch.session_id == agent.launch.session_id
            # If its result was lost, even its own session is asked for the work again.
            if last.is_unheard if has_finished else not is_same_session:
                self.repeated[agent.role] += round(usd * 1e6)
            if has_finished or not is_same_session:
                usd = 0
        self._last[agent.role, agent.row] = agent, usd + spend.usd


def shorter_value(cause: str, pct: float, longest_silence: float) -> int | None:
    """Return how short a wait would have to be for its cost to be negligible, in seconds.

    The result is rounded to minutes. A refused probe costs nothing, but a timeout must outlast
    every healthy silence.
    """
    prescribed = PRESCRIBED_SECONDS.get(cause, 0)
    if pct <= NEGLIGIBLE_PCT:
        return None
    least = LEAST_SECONDS + (longest_silence if cause == IDLE_TIMEOUT else 0)
    seconds = int(max(prescribed * NEGLIGIBLE_PCT / pct, least) // 60 * 60)
    return seconds if seconds < prescribed else None
