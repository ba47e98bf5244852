"""A night's score: the time that lanes stood idle, and the spend on work that was done twice.

The total of idle time comes from the truth alone. Its causes only say where to look. A wait that
outlasts the observer's own figure for it counts as unexplained.
"""

from collections import Counter
from math import inf

from awayrun.queue.row import Row
from awaysim.claude.account import SHARED_WINDOWS, Refusal
from awaysim.claude.run import Spend
from awaysim.scenario.model import Event
from awaysim.sweep.invariants.ending import ENDS_A_NIGHT, ENDS_A_STREAK
from awaysim.sweep.possible_work import LEAST_LAUNCH_USD, Blocker, PossibleWork
from awaysim.sweep.truth import (
    GOES_TO_CHECK,
    TIMING_SLACK_SECONDS,
    WINDOW_SECONDS,
    Agent,
    Applying,
    Author,
    Invariant,
    Listener,
    Shell,
    Truth,
)

UNEXPLAINED, DEAD, ENDED_EARLY = "unexplained", "dead watchdog", "ended early"
AVOIDABLE = (UNEXPLAINED, DEAD, ENDED_EARLY)
# A wait that costs less of the night than this is not worth shortening.
NEGLIGIBLE_PCT = 0.1
LEAST_SECONDS = 60
IDLE_TIMEOUT, STATED_RESET = "idle timeout", "stated reset"
# These are the waits that the manual promises, written down again on purpose.
PRESCRIBED_SECONDS: dict[str, float] = {
    "probe after outage": 60,
    "probe after auth": 120,
    "probe after billing": 240,
    "probe after limit": 600,
    "probe after late reset": 1800,
    IDLE_TIMEOUT: 900,
}
PROBE_SECONDS = 10
STAGGER_SECONDS = 1
FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS = 2, 300
# A night is back at work this soon after a reset that was stated truly.
RESUME_SECONDS = 300
USUAL_ROW_SECONDS = 600

Choices = tuple[tuple[str, str], ...]


class Idleness(Invariant):
    """Adds up the time that lanes stood idle though work was possible, in seconds of one lane."""

    name = "work resumes at a stated reset"

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        # This counts while the machine is awake, and its watchdog runs or has work to do.
        self.lane_seconds = 0.0
        self.idle: Counter[str] = Counter()  # Each cause has whole milliseconds.
        self.waits: Counter[str] = Counter()  # This counts how often each cause set in.
        self.longest_silence = 0.0  # Only a silence that ended in a response counts.
        self._lanes = 1 if self.world.scenario.self_claiming else self.settings.lanes or 1
        self._possible_work = PossibleWork(truth)
        self._rows: list[Row] | None = None
        self._choices: dict[str, Choices] = {}  # The keys are the ids of those rows.
        self._causes: list[str] = []
        self._failures = 0
        self._backoff_until = self._stagger_until = self._next_look = self._held_until = 0.0
        self._unscheduled_until = 0.0
        # By account and family, the latest refusal that a run has met.
        self._refusals: dict[tuple[str, str], Refusal] = {}
        self._open_accounts: list[str] = []  # The operator allows work on these now.
        self._overdue = 0.0  # No lane has worked for this long since a stated reset.
        self._is_stopped = False  # The operator has ended the night.
        self._has_a_lane = not self.settings.bootstrap
        self._work_left = inf  # After the night's end, the rows would have taken this long.

    def row_changed(self, before: Row | None, after: Row | None, author: Author) -> None:
        self._rows = None

    def passed(self, shell: Shell) -> None:
        self._has_a_lane = True

    def happened(self, event: Event) -> None:
        now = self.world.agenda.now
        self._is_stopped |= event.do in ENDS_A_NIGHT
        self._overdue = 0
        if event.do == "open_breaker":
            self._held_until = max(self._held_until, now + (event.lasts or 0))
        elif event.do == "reset_breaker":
            self._held_until = 0
        elif event.do == "kill":  # With `lasts`, the machine's scheduler is down as well.
            self._unscheduled_until = max(self._unscheduled_until, now + (event.lasts or 0))
        elif event.do == "remove_claude":
            self._refusals["", ""] = Refusal("transient", now, now + (event.lasts or inf))

    def launched(self, agent: Agent) -> None:
        if agent.is_nights:
            self._rows, self._overdue, self._work_left = None, 0, inf
            self._stagger_until = self.world.agenda.now + STAGGER_SECONDS
            self._is_stopped &= self.truth.is_raced or agent.role == "closeout"

    def spent(self, agent: Agent, spend: Spend) -> None:
        self.longest_silence = max(self.longest_silence, self.truth.awake - agent.heard)
        if self._refusals and agent.is_nights and agent.run.turns == 1:
            self._refusals.pop((agent.account, agent.run.family), None)
            self._refusals.pop((agent.account, ""), None)

    def ended(self, agent: Agent) -> None:
        run, now = agent.run, self.world.agenda.now
        if refusal := run.refusal:
            is_read_late = not self.world.watchdogs or self.truth.has_disk_trouble
            is_misread = (
                agent.is_unheard
                or agent.is_signalled
                or run.by_api_key
                or bool(run.plan.step.says)
                or (is_read_late and refusal.reset_as == "text")
                or self.settings.allow_overage  # It may name a spent window that is served anyway.
            )
            scope = "" if refusal.window in SHARED_WINDOWS else refusal.window
            self._refusals[agent.account, scope] = (
                refusal._replace(reset_as="none") if is_misread else refusal
            )
        elif run.ending == "error" and not agent.is_nights:
            self._refusals["", ""] = Refusal("transient", now, now)
        if agent.role in ("work", "orchestrate") and agent.has_failed:
            self._failures += 1
            seconds = FIRST_BACKOFF_SECONDS * 2 ** min(self._failures - 1, 16)
            self._backoff_until = now + min(seconds, LONGEST_BACKOFF_SECONDS)
        elif agent.role in ("work", "orchestrate") and run.ending in ENDS_A_STREAK:
            self._failures = 0

    def passing(self, since: float, until: float) -> None:
        is_watched = bool(self.world.watchdogs)
        while until - since > TIMING_SLACK_SECONDS:
            self._next_look = until
            causes = self._idle_lanes(since)
            end = max(self._next_look, since + TIMING_SLACK_SECONDS)
            if is_watched or causes or self.truth.agents:
                self.lane_seconds += (end - since) * self._lanes
            for cause in causes:
                self._count(cause, end - since)
            if causes != self._causes:
                self.waits.update(set(causes).difference(self._causes))
            self._causes, since = causes, end

    def finished(self) -> None:
        """The simulation stops when the night does, so count what was possible after that."""
        agenda = self.world.agenda
        self.passing(agenda.now, self.settings.last_launch_at - agenda.skew)

    def _count(self, cause: str, seconds: float) -> None:
        if cause == ENDED_EARLY:
            if self._work_left == inf:
                self._work_left = sum(map(self._seconds_for, self._rows or ()))
            seconds = min(seconds, self._work_left)
            self._work_left -= seconds
        elif cause == STATED_RESET and not self.truth.agents:
            self._overdue += seconds / self._lanes
            if self._overdue > RESUME_SECONDS:
                self._overdue = -inf
                self.fail("the night still waits for a limit that has reset", self._is_misled())
        self.idle[cause] += round(seconds * 1000)

    def _is_misled(self) -> Applying:
        return bool(self.truth.clock_steps) and "clock step"

    def _seconds_for(self, row: Row) -> float:
        steps = self.world.scenario.claude.get(row.id)
        return (steps and steps[-1].takes) or USUAL_ROW_SECONDS

    def _idle_lanes(self, now: float) -> list[str]:
        """Return the cause for each lane that could be working on a row, and is not."""
        working, stuck = [], []
        for agent in self.truth.agents.values():
            if agent.is_nights and agent.role != "probe":
                if agent.run.ending == "hang":
                    stuck.append((agent.row, IDLE_TIMEOUT))
                elif agent.run.ending:
                    stuck.append((agent.row, "linger timeout"))
                else:
                    working.append(agent.row)
        free = self._lanes - len(working) - len(self.truth.shells)
        if free <= 0 or not self._is_wanted(now):
            return []
        if free > 1 and self._open_accounts == [""]:  # Each launch needs a dollar of its own.
            spare_usd = self._possible_work.usd_left(now) - self._usd_to_come()
            free = max(1, int(min(free, spare_usd / LEAST_LAUNCH_USD)))
        rows, landing = self._waiting_rows(now, working)
        if not self.world.watchdogs:
            self._look_at(self._unscheduled_until, now)
            if now < self._unscheduled_until:
                return []
            has_ended = self.world.places.stop in self.world.disk.files
            if has_ended and not (self._work_left and self._has_a_lane):
                return []
            return [ENDED_EARLY if has_ended else DEAD] * min(free, len(rows) + landing)
        held = dict(stuck)
        causes = [held.pop(row.id) for row in rows if row.id in held]
        # Each of these holds a lane that the other rows cannot have.
        blockers = [*held.values(), *["merge queue"] * landing]
        spare, taken = free - len(causes) - len(blockers), dict(stuck)
        others = [self._cause(row, now) for row in rows if row.id not in taken]
        others.sort(key=lambda cause: cause != UNEXPLAINED)
        return [*causes, *others[: max(spare, 0)], *blockers[: len(others[max(spare, 0) :])]][:free]

    def _is_wanted(self, now: float) -> bool:
        """Return whether the operator wants work now, and the machine can do any."""
        world, truth = self.world, self.truth
        last = self.settings.last_launch_at - world.agenda.skew
        is_stopped = self._is_stopped and world.places.stop in world.disk.files
        if now >= last or is_stopped or world.repository.refusal():
            return False
        if truth.has_disk_trouble or not truth.queue.is_sound or not world.machine.programs:
            return False
        self._look_at(last, now)
        self._look_at(self._held_until, now)
        due, self._open_accounts = self._usd_to_come(), []
        for account in self._possible_work.accounts:
            self._look_at(world.claude.services[account].next_change(now), now)
            is_held = not account and now < self._held_until
            if not (
                is_held or self._is_blocked(self._possible_work.operator(account, now, due), now)
            ):
                self._open_accounts.append(account)
        return bool(self._open_accounts)

    def _usd_to_come(self) -> float:
        """Money that the running agents will truly spend cannot pay for another lane as well."""
        return sum([agent.usd_to_come for agent in self.truth.agents.values() if agent.is_nights])

    def _served(self, choices: Choices, now: float) -> Choices:
        usable = (each for each in choices if each[0] in self._open_accounts)
        return tuple(each for each in usable if not self._possible_work.service(*each, now))

    def _waiting_rows(self, now: float, working: list[str]) -> tuple[list[Row], int]:
        """Return the rows that the account would serve, and how many wait to be checked."""
        truth, possible_work = self.truth, self._possible_work
        if self._rows is None:
            self._rows = list(possible_work.open_rows())
            self._choices = {row.id: possible_work.choices_for(row) for row in self._rows}
        checking = {shell.folder for shell in truth.shells.values()}
        serves: dict[Choices, bool] = {}
        rows, landing = [], 0
        for row in self._rows:
            if row.id in working:
                continue
            last = truth.last_agent.get(row.id) if row.status == "claimed" else None
            is_over = last and last.process not in truth.agents
            if checking and last and is_over and last.run.ending in GOES_TO_CHECK:
                landing += last.process.command.cwd not in checking
                continue
            if (choices := self._choices[row.id]) not in serves:
                serves[choices] = bool(self._served(choices, now))
            if serves[choices] and not self._is_blocked(possible_work.foreign_claim(row, now), now):
                rows.append(row)
        return rows, landing

    def _cause(self, row: Row, now: float) -> str:
        """Return the likeliest reason why this row waits."""
        truth, world = self.truth, self.world
        wall, last = now + world.agenda.skew, truth.last_agent.get(row.id)
        if world.places.queue_lock in world.disk.folders:
            return "queue lock"
        is_over_budget = last and (
            last.run.ending == "budget"
            or last.run.spent_usd + last.unsure_usd >= last.launch.budget_usd
        )
        is_paused = last and last.role != "orchestrate" and "budget" not in row.evidence
        if is_over_budget and not is_paused and row.lease_until > wall:
            self._look_at(row.lease_until - world.agenda.skew, now)
            return "budget lease"
        for cause, until in (("backoff", self._backoff_until), ("stagger", self._stagger_until)):
            if now < until:
                self._look_at(until, now)
                return cause
        if self._failures >= self.settings.fail_max:
            return ENDED_EARLY
        promised = sum(
            agent.launch.budget_usd - agent.run.spent_usd
            for agent in truth.agents.values()
            if agent.is_nights and agent.launch.budget_usd < inf
        )
        if promised >= LEAST_LAUNCH_USD and self._is_blocked(
            self._possible_work.caps(now, promised), now
        ):
            return "budget in flight"
        if now < self._possible_work.fresh_at <= now + WINDOW_SECONDS + LEAST_SECONDS:
            return "unknown window"  # No request may show whether one is running already.
        if self._was_capped(now):
            return "cap frees late"
        return (self._refusals and self._after_refusal(row, now)) or UNEXPLAINED

    def _was_capped(self, now: float) -> bool:
        """Return whether a cap holds if costs are dated when their runs ended, or are estimates."""
        earlier = now - self.settings.lease_min * 60
        left = min(self._possible_work.usd_left(each) for each in (earlier, now))
        return left - self.truth.unsure_usd < LEAST_LAUNCH_USD

    def _after_refusal(self, row: Row, now: float) -> str:
        """Return the wait that follows a refusal which is over, for as long as that is promised."""
        account, model = self._served(self._choices[row.id], now)[0]
        scopes = (account, ""), (account, self._possible_work.family_of(account, model))
        met = [each for scope, each in self._refusals.items() if scope in scopes]
        if not (refusal := max(met, key=lambda each: each.until, default=None)):
            return ""
        kind: str = "outage" if refusal.kind == "transient" else refusal.kind
        if kind == "limit" and refusal.reset_as != "none":
            if not refusal.reset_off_by:  # An API key is served even before the plan's reset.
                self._look_at(refusal.until, now)
                return STATED_RESET if now >= refusal.until else ""
            kind = "late reset" if refusal.reset_off_by > 0 else kind
        ends = refusal.until + PRESCRIBED_SECONDS[f"probe after {kind}"] + PROBE_SECONDS
        self._look_at(ends, now)
        return f"probe after {kind}" if now < ends else ""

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
            if agent.run.takes_over:
                usd = min(usd, spend.usd)  # It repeats one response, to read the work so far.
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
