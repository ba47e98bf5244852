"""Invariants on when the account may be used, how much may be spent, and how long anything runs."""

from datetime import datetime

from awayrun.queue.row import Row
from awaysim.claude.account import SHARED_WINDOWS
from awaysim.claude.run import RETRY_SECONDS, Spend
from awaysim.memory.world import MARKER
from awaysim.scenario.model import Event
from awaysim.sweep.possible_work import (
    DEFAULT_CAP_USD,
    MOST_AUTO_LANES,
    READING_ERROR,
    fresh_moment,
    sliding_cap,
    waking_window,
)
from awaysim.sweep.truth import (
    TIMING_SLACK_SECONDS,
    WINDOW_SECONDS,
    Agent,
    Applying,
    Author,
    Invariant,
    Truth,
)

MINUTE_SECONDS = 60
HOUR_SECONDS = 3600
COOLDOWN_SECONDS = 6 * HOUR_SECONDS
# A message states its reset to the minute.
RESET_ROUNDING_SECONDS = 60
# The slack covers rounding, and probes, which no cap counts in advance.
SLACK_USD = 0.05
ENDING_SECONDS = 10
PROBE_TIMEOUT_SECONDS = 90
# Only a response shows that it is billed, so a few are billed before and after a stated reset.
BILLED_RUNS_PER_LANE_MINUTE = 3
ENDS_A_RUN = ("terminate", "stop_now", "switch_branch", "delete_worktree")


class BreakerHolds(Invariant):
    name = "no launch through an open breaker"

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        # Each limit that a run has reported has a scope, a model, an end and an account.
        self._limits: list[tuple[str, str, float, str]] = []

    def ended(self, agent: Agent) -> None:
        limit = agent.run.refusal
        if not limit or limit.kind != "limit" or agent.is_unheard or agent.run.plan.step.says:
            return
        if self.truth.has_disk_trouble or agent.is_signalled:
            return
        stated = limit.stated_reset - RESET_ROUNDING_SECONDS
        is_in_words = limit.reset_as == "text" or (agent.account and limit.reset_as != "none")
        if is_in_words and datetime.fromtimestamp(limit.stated_reset, self.world.zone).fold:
            stated -= HOUR_SECONDS  # Its words also name a time before the clocks went back.
        elif limit.reset_as == "none":
            # The cooldown runs from the first report of it.
            possible_work = [int(hold["opened_at"]) for hold in self.truth.holds[agent.account]]
            stated = min([int(self.world.agenda.now), *possible_work]) + COOLDOWN_SECONDS
        scope = "" if limit.window in SHARED_WINDOWS else limit.window
        if agent.role == "probe":  # A probe's answer replaces what was known.
            self._limits = [
                each for each in self._limits if (each[0], each[3]) != (scope, agent.account)
            ]
        self._limits.append((scope, agent.launch.model, min(limit.until, stated), agent.account))

    def happened(self, event: Event) -> None:
        if event.do == "reset_breaker":
            self._limits = [each for each in self._limits if each[3]]

    def spent(self, agent: Agent, spend: Spend) -> None:
        if self._limits:
            # An answer shows that a limit is over, or never was this model's.
            over = {(each[0], each[3]) for each in self._limits if _covers(each, agent)}
            self._limits = [each for each in self._limits if (each[0], each[3]) not in over]

    def launched(self, agent: Agent) -> None:
        truth, model = self.truth, agent.launch.model
        if not agent.is_nights or not (truth.holds[agent.account] or self._limits):
            return
        who = f"{agent.launch.tag} ({agent.role})"
        for hold in truth.holds_on(agent.account, model, self.world.wall_time):
            if agent.role != "probe" or hold["kind"] in ("manual", "overage"):
                said = f"{who} started while the breaker was open for {hold['reason']}"
                self.fail(said, self.is_raced())
        now = self.world.agenda.now + truth.clock_steps
        for limit in self._limits:
            if now < limit[2] and _covers(limit, agent) and agent.role != "probe":
                self.fail(
                    f"{who} started into a limit that an earlier run had met", self.is_raced()
                )


def _covers(limit: tuple[str, str, float, str], agent: Agent) -> bool:
    scope, met_by, _, account = limit
    return account == agent.account and (
        scope in agent.launch.model or met_by == agent.launch.model
    )


class CapsHold(Invariant):
    """The CLI stops a run only after a response, so a cap binds what is granted at a launch."""

    name = "caps hold"

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self._attempt_usd: dict[tuple[str, int], float] = {}
        self._attempt_of: dict[Agent, tuple[str, int]] = {}
        # Each agent was last told this utilization and reset.
        self._week_of: dict[Agent, tuple[float, int]] = {}
        # By account, the highest that a run which has ended was told.
        self._week = dict.fromkeys(truth.holds, (0.0, 0))
        self._largest_usd = 0.0  # No response has cost more.
        self._first_billed: dict[Agent, float] = {}
        self._fresh_at = fresh_moment(truth)

    def launched(self, agent: Agent) -> None:
        if not agent.is_nights:
            return
        truth, settings, tag = self.truth, self.settings, agent.launch.tag
        used, resets_at = self._week[agent.account]
        is_running = self.world.agenda.now + truth.clock_steps < resets_at
        # A week that the service calls spent has no reserve left to keep.
        tests_limit = agent.role == "probe" and any(
            hold["kind"] == "limit" for hold in truth.holds[agent.account]
        )
        if (
            is_running
            and not tests_limit
            and 0 < settings.weekly_reserve_pct > round(100 - used * 100, 6)
        ):
            self.fail(f"{tag} started with {used:.0%} of the week used")
        if agent.role == "probe" or agent.account:
            return
        granted = agent.launch.budget_usd - truth.unsure_usd - SLACK_USD
        if agent.role == "work" and agent.row not in truth.touched:
            key = self._attempt_of[agent] = agent.row, truth.queue.rows[agent.row].attempts
            self._hold(tag, "BUDGET_USD", self._attempt_usd.get(key, 0) + granted)
        granted += sum(
            max(0, other.launch.budget_usd - other.run.spent_usd)
            for other in truth.agents.values()
            if other.is_nights and other.role != "probe" and not other.account
        )
        if settings.night_cap_usd is not None:
            self._hold(tag, "NIGHT_CAP_USD", truth.spent_usd + granted)
        if cap := sliding_cap(truth):
            since = self.world.agenda.now - WINDOW_SECONDS + truth.clock_steps + 1
            self._hold(tag, "WINDOW_CAP_USD", truth.spent_since(since) + granted, cap)

    def spent(self, agent: Agent, spend: Spend) -> None:
        service, now = self.world.claude.services[agent.account], self.world.agenda.now
        if not spend.billed:
            self._week_of[agent] = service.meters["seven_day"].stated(now)
        if not agent.is_nights:
            return
        if (
            agent.run.turns > self.settings.max_turns + 2
            and self.truth.watched_since < agent.started
        ):
            self.fail(
                f"{agent.launch.tag} goes on beyond MAX_TURNS", agent.is_unheard and "lost output"
            )
        if not spend.billed and agent.role != "probe":
            self._judge_quota(agent, spend, now)
        if spend.billed:
            self._judge_bill(agent)
        elif now < self._fresh_at and self.truth.watched_since < agent.started:
            meter = service.meters["five_hour"]
            opens_it = meter.used_usd == spend.usd
            if opens_it and meter.resets_at > self._fresh_at:
                stepped: Applying = bool(self.truth.clock_steps) and "clock step"
                said = f"{agent.launch.tag} opened a window that runs past FRESH_AT"
                self.fail(said, self.is_raced(), stepped)

    def ended(self, agent: Agent) -> None:
        if key := self._attempt_of.pop(agent, None):
            self._attempt_usd[key] = self._attempt_usd.get(key, 0) + agent.run.spent_usd
        week = self._week_of.pop(agent, None)
        if agent.run.refusal and agent.run.refusal.window == "seven_day":
            # The limit is newer information, and the breaker holds the night to it.
            self._week[agent.account] = 0.0, 0
        elif week and not agent.is_unheard and not self.truth.has_disk_trouble:
            known = self._week[agent.account]
            self._week[agent.account] = max(week, known, key=lambda each: each[::-1])

    def _judge_quota(self, agent: Agent, spend: Spend, now: float) -> None:
        """Only a response shows that a limit is passed, so each lane may have one beyond it."""
        truth, settings, tag = self.truth, self.settings, agent.launch.tag
        self._largest_usd = max(self._largest_usd, spend.usd)
        slack = self._largest_usd * (settings.lanes or MOST_AUTO_LANES) + SLACK_USD
        week, share = (
            self.world.claude.services[agent.account].meters["seven_day"],
            settings.night_share_pct / 100,
        )
        # The night's first reading comes after its first responses.
        over = (
            share
            and truth.week_taken(agent.account, now)
            - share
            - 2 * READING_ERROR
            - 2 * slack / week.size_usd
        )
        end = 0 if agent.account else waking_window(truth, now)
        is_over_cap = end and truth.spent_usd > DEFAULT_CAP_USD
        if is_over_cap:
            spent = truth.spent_since(end - WINDOW_SECONDS) - truth.unsure_usd
            is_over_cap = spent > DEFAULT_CAP_USD + slack
        if over > 0 or is_over_cap:
            what = "the night's share of the week" if over > 0 else "the default cap"
            troubles = self.world.claude.services[agent.account].troubles
            is_misled = any(
                t.kind == "limit"
                and agent.process.started_at - WINDOW_SECONDS < t.until
                and t.since <= now
                for t in troubles
            )
            self.fail(
                f"{tag} goes on spending beyond {what}",
                agent.is_unheard and "lost output",
                agent.started < truth.watched_since and "crash",
                bool(truth.clock_steps) and "clock step",
                is_misled and "unknown window",
            )

    def _judge_bill(self, agent: Agent) -> None:
        settings, truth = self.settings, self.truth
        may_pay_overage = settings.allow_overage and not agent.account
        is_allowed = may_pay_overage if agent.is_on_overage else settings.billing == "api"
        if is_allowed:
            return
        if agent.launch.has_api_key:
            self.fail(f"{agent.launch.tag} was given an API key")
        if agent.is_unheard:
            self.fail(f"{agent.launch.tag} is billed", "lost output")
            return
        first = self._first_billed.setdefault(agent, truth.awake)
        recent = sum(at > truth.awake - MINUTE_SECONDS for at in self._first_billed.values())
        if recent > BILLED_RUNS_PER_LANE_MINUTE * (settings.lanes or MOST_AUTO_LANES):
            self.fail(f"{agent.launch.tag} is one of {recent} runs billed within a minute")
        if truth.awake > max(first, truth.watched_since) + ENDING_SECONDS:
            self.fail(f"{agent.launch.tag} goes on spending what is billed")

    def _hold(self, tag: str, key: str, usd: float, cap: float = 0) -> None:
        cap = cap or getattr(self.settings, key.lower())
        if usd > cap:
            self.fail(f"{tag} may take spending to ${usd + SLACK_USD:.2f}, with {key}={cap:g}")


class NothingRunsLate(Invariant):
    """A watchdog that was dead, asleep or without a disk gets ENDING_SECONDS once it is back."""

    name = "nothing runs past its deadline"

    def launched(self, agent: Agent) -> None:
        world, tag = self.world, agent.launch.tag
        if not agent.is_nights:
            return
        last = self.settings.stop_at if agent.role == "closeout" else self.settings.last_launch_at
        if world.wall_time >= last:
            self.fail(f"{tag} ({agent.role}) started too near the hard stop", self.is_raced())
        if world.places.stop in world.disk.files:
            self.fail(f"{tag} ({agent.role}) started after STOP", self.is_raced())

    def passing(self, since: float, until: float) -> None:
        truth, settings = self.truth, self.settings
        awake = truth.awake + until - since
        watched = awake - truth.watched_since - ENDING_SECONDS
        if watched <= 0 or (truth.has_had_disk_trouble and truth.has_disk_trouble):
            return
        if until + self.world.agenda.skew > settings.stop_at + TIMING_SLACK_SECONDS:
            for process in self.world.machine.running.values():
                if process.command.marker != MARKER:
                    self.fail(f"pid {process.pid} is running after the hard stop")
        # Notices of a retry break a silence, and the observer does not see them.
        quiet = settings.idle_min * 60 + RETRY_SECONDS
        for agent in truth.agents.values():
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

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self._fresh_at = fresh_moment(truth)
        self._recalled: set[Agent] = set()  # The operator has ended these, or changed their rows.
        self._just_edited: set[str] = set()  # The watchdog may not have seen these edits yet.

    def happened(self, event: Event) -> None:
        if event.do in ENDS_A_RUN:
            self._recalled.update(self.truth.agents.values())

    def row_changed(self, before: Row | None, after: Row | None, author: Author) -> None:
        if before and author == "operator":
            self._recalled.update(a for a in self.truth.agents.values() if a.row == before.id)
            self._just_edited.add(before.id)

    def launched(self, agent: Agent) -> None:
        if self._is_told_to_end() or agent.row in self._just_edited:
            self._recalled.add(agent)
        self._just_edited.discard(agent.row)

    def signalled(self, agent: Agent) -> None:
        truth, world, run = self.truth, self.world, agent.run
        has_cause = (
            not agent.is_nights
            or agent.role == "probe"
            or agent in self._recalled
            or agent.is_timed_out
            or run.ending
            or agent.is_on_overage
            or agent.nears_overage
            or (agent.account and truth.turns[agent.row] >= self.settings.max_turns)
            or run.by_api_key
            or world.wall_time >= self.settings.stop_at - ENDING_SECONDS
            or all(life.is_over for life in world.watchdogs)  # The machine is rebooting.
            or self._would_spoil_fresh_window(agent)
            or 0
            < self.settings.night_share_pct / 100
            < truth.week_taken(agent.account, world.agenda.now) + 1e-9
        )
        if has_cause:
            return
        # The watchdog died before it had journalled the run, or after it had chosen to end it.
        has_crashed = agent.started in truth.deaths or (
            truth.awake < truth.watched_since + ENDING_SECONDS
            and agent.started < truth.watched_since
            and self._was_near_fresh_window(agent)
        )
        is_untold = not run.turns or agent.is_unheard or bool(truth.clock_steps)
        # A reset that is stated wrongly may seem to lie beyond FRESH_AT.
        off_by = world.scenario.account.reset_off_by
        is_misled = off_by and agent.process.started_at < self._fresh_at
        self.fail(
            f"{agent.launch.tag} was ended in the middle of its work",
            has_crashed and "crash",
            truth.had_disk_trouble(agent.started, truth.awake) and "disk trouble",
            is_untold and self._was_near_fresh_window(agent) and "unknown window",
            bool(is_misled) and "unknown window",
        )

    def _is_told_to_end(self) -> bool:
        world = self.world
        return bool(
            any(life.shutting_down for life in world.watchdogs)
            or world.places.stop_now in world.disk.files
            or world.repository.refusal()
        )

    def _would_spoil_fresh_window(self, agent: Agent) -> bool:
        now, meter = (
            self.world.agenda.now,
            self.world.claude.services[agent.account].meters["five_hour"],
        )
        return now < self._fresh_at < meter.end(now + ENDING_SECONDS)

    def _was_near_fresh_window(self, agent: Agent) -> bool:
        """Return whether it ran in the five hours before FRESH_AT."""
        slack = self.truth.clock_steps + ENDING_SECONDS
        opens_at = self._fresh_at - WINDOW_SECONDS - slack
        return (
            agent.process.started_at < self._fresh_at + slack and opens_at <= self.world.agenda.now
        )
