"""When the account may be used, and how much."""

from datetime import datetime
from math import inf

from awayrun.core.text.times import parse_moment
from awaysim.claude.account import SHARED_WINDOWS
from awaysim.claude.actions import Spend
from awaysim.scenario.model import Event
from awaysim.sweep.books import WINDOW_SECONDS, Books
from awaysim.sweep.news import Agent, Invariant

MINUTE_SECONDS = 60
HOUR_SECONDS = 3600
COOLDOWN_SECONDS = 6 * HOUR_SECONDS
# A message states its reset to the minute.
RESET_ROUNDING_SECONDS = 60
# Rounding, and probes, which no cap counts in advance.
SLACK_USD = 0.05
ENDING_SECONDS = 10
# Only a response can show that it is billed, so some are: before a stated reset, and after it.
BILLED_RUNS_PER_LANE_MINUTE = 3


class BreakerHolds(Invariant):
    name = "no launch through an open breaker"

    def __init__(self, books: Books) -> None:
        super().__init__(books)
        # Limits that a run has reported: the scope, the model that it asked for, and the end.
        self._limits: list[tuple[str, str, float]] = []

    def ended(self, agent: Agent) -> None:
        limit = agent.run.refusal
        if not limit or limit.kind != "limit" or agent.is_unheard or agent.run.plan.step.says:
            return
        if self.books.has_disk_trouble or agent.is_signalled:
            return
        stated = limit.stated_reset - RESET_ROUNDING_SECONDS
        if (
            limit.reset_as == "text"
            and datetime.fromtimestamp(limit.stated_reset, self.world.zone).fold
        ):
            stated -= HOUR_SECONDS  # Its words also name a time before the clocks went back.
        elif limit.reset_as == "none":
            # The cooldown runs from the first report of it.
            openings = [int(hold["opened_at"]) for hold in self.books.holds]
            stated = min([int(self.world.agenda.now), *openings]) + COOLDOWN_SECONDS
        scope = "" if limit.window in SHARED_WINDOWS else limit.window
        if agent.role == "probe":  # Its word is the later one.
            self._limits = [each for each in self._limits if each[0] != scope]
        self._limits.append((scope, agent.launch.model, min(limit.until, stated)))

    def happened(self, event: Event) -> None:
        if event.do == "reset_breaker":
            self._limits.clear()

    def spent(self, agent: Agent, spend: Spend) -> None:
        if self._limits:
            # An answer shows that a limit is over, or never was this model's.
            self._limits = [each for each in self._limits if not _covers(each, agent.launch.model)]

    def launched(self, agent: Agent) -> None:
        books, model = self.books, agent.launch.model
        if not agent.is_nights or books.is_raced or not (books.holds or self._limits):
            return
        who = f"{agent.launch.tag} ({agent.role})"
        for hold in books.holds_on(model, self.world.wall_time):
            if agent.role != "probe" or hold["kind"] in ("manual", "overage"):
                self.fail(f"{who} started while the breaker was open for {hold['reason']}")
        now = self.world.agenda.now + books.clock_steps
        for limit in self._limits:
            if now < limit[2] and _covers(limit, model) and agent.role != "probe":
                self.fail(f"{who} started into a limit that an earlier run had met")


def _covers(limit: tuple[str, str, float], model: str) -> bool:
    return limit[0] in model or limit[1] == model


def fresh_moment(books: Books) -> float:
    world = books.world
    typed = world.settings.fresh_at
    return parse_moment(typed, world.calendar.start, world.zone) if typed else -inf


class CapsHold(Invariant):
    """The CLI stops a run only after a response, so a cap binds what is granted at a launch."""

    name = "caps hold"

    def __init__(self, books: Books) -> None:
        super().__init__(books)
        self._attempt_usd: dict[tuple[str, int], float] = {}
        self._attempt_of: dict[Agent, tuple[str, int]] = {}
        self._week_of: dict[Agent, tuple[float, int]] = {}  # Utilization and reset, as last told.
        self._week = 0.0, 0  # The highest that a run which has ended was told.
        self._first_billed: dict[Agent, float] = {}
        self._fresh_at = fresh_moment(books)

    def launched(self, agent: Agent) -> None:
        if not agent.is_nights:
            return
        books, settings, tag = self.books, self.settings, agent.launch.tag
        used, resets_at = self._week
        is_running = self.world.agenda.now + books.clock_steps < resets_at
        # A week that the service calls spent has no reserve left to keep.
        tests_limit = agent.role == "probe" and any(hold["kind"] == "limit" for hold in books.holds)
        if (
            is_running
            and not tests_limit
            and 0 < settings.weekly_reserve_pct > round(100 - used * 100, 6)
        ):
            self.fail(f"{tag} started with {used:.0%} of the week used")
        if agent.role == "probe":
            return
        granted = agent.launch.budget_usd - books.unsure_usd - SLACK_USD
        if agent.role == "work" and agent.row not in books.touched:
            key = self._attempt_of[agent] = agent.row, books.queue.rows[agent.row].attempts
            self._hold(tag, "BUDGET_USD", self._attempt_usd.get(key, 0) + granted)
        granted += sum(
            max(0, other.launch.budget_usd - other.run.spent_usd)
            for other in books.agents.values()
            if other.is_nights and other.role != "probe"
        )
        if settings.night_cap_usd is not None:
            self._hold(tag, "NIGHT_CAP_USD", books.spent_usd + granted)
        if settings.window_cap_usd > 0:
            since = self.world.agenda.now - WINDOW_SECONDS + books.clock_steps + 1
            self._hold(tag, "WINDOW_CAP_USD", books.spent_since(since) + granted)

    def spent(self, agent: Agent, spend: Spend) -> None:
        service, now = self.world.claude.service, self.world.agenda.now
        if not spend.billed:
            self._week_of[agent] = service.meters["seven_day"].stated(now)
        if not agent.is_nights:
            return
        if spend.billed:
            self._judge_bill(agent)
        elif now < self._fresh_at and self.books.watched_since < agent.started:
            meter = service.meters["five_hour"]
            opens_it = meter.used_usd == spend.usd and not self.books.clock_steps
            if opens_it and meter.resets_at > self._fresh_at and not self.books.is_raced:
                self.fail(f"{agent.launch.tag} opened a window that runs past FRESH_AT")

    def ended(self, agent: Agent) -> None:
        if key := self._attempt_of.pop(agent, None):
            self._attempt_usd[key] = self._attempt_usd.get(key, 0) + agent.run.spent_usd
        week = self._week_of.pop(agent, None)
        if agent.run.refusal and agent.run.refusal.window == "seven_day":
            # The limit is the later word, and the breaker holds the night to it.
            self._week = 0.0, 0
        elif week and not agent.is_unheard and not self.books.has_disk_trouble:
            self._week = max(week, self._week, key=lambda each: each[::-1])

    def _judge_bill(self, agent: Agent) -> None:
        settings, books = self.settings, self.books
        is_allowed = settings.allow_overage if agent.is_on_overage else settings.billing == "api"
        if is_allowed or agent.is_unheard:
            return
        if agent.launch.has_api_key:
            self.fail(f"{agent.launch.tag} was given an API key")
        first = self._first_billed.setdefault(agent, books.awake)
        recent = sum(at > books.awake - MINUTE_SECONDS for at in self._first_billed.values())
        if recent > BILLED_RUNS_PER_LANE_MINUTE * settings.lanes:
            self.fail(f"{agent.launch.tag} is one of {recent} runs billed within a minute")
        if books.awake > max(first, books.watched_since) + ENDING_SECONDS:
            self.fail(f"{agent.launch.tag} goes on spending what is billed")

    def _hold(self, tag: str, key: str, usd: float) -> None:
        cap = getattr(self.settings, key.lower())
        if usd > cap:
            self.fail(f"{tag} may take spending to ${usd + SLACK_USD:.2f}, with {key}={cap:g}")
