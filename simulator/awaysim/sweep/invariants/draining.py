"""A night ends with work left only for a reason that the books bear out."""

from awayrun.core.breaker import LONG_WAIT_PROBE_SECONDS
from awayrun.core.queue.row import Row
from awaysim.scenario.model import Event
from awaysim.sweep.books import WINDOW_SECONDS, Books
from awaysim.sweep.invariants.account import ENDING_SECONDS, SLACK_USD
from awaysim.sweep.news import GOES_TO_CHECK, Agent, Invariant, Shell
from awaysim.sweep.openings import LEAST_LAUNCH_USD, Openings

ENDS_A_NIGHT = {"stop", "stop_now", "switch_branch", "delete_worktree"}
ENDS_A_STREAK = (*GOES_TO_CHECK, "limit")
FRESH_MARGIN_SECONDS = 60
RESTART_SECONDS = 20


class QueueDrains(Invariant):
    name = "the queue drains"

    def __init__(self, books: Books) -> None:
        super().__init__(books)
        self._openings = Openings(books)
        self._failures = self._most_failures = self._usage_errors = 0
        self._has_worked: set[Agent] = set()
        self._fruitless: set[str] = set()
        self._costs: list[tuple[float, float]] = []  # When a watchdog saw runs end, and their cost.
        self._unseen_usd = 0.0
        self._is_set_up_wrong = False
        self._has_a_lane = not self.settings.bootstrap
        self._is_judged = False
        self._knows_window = False  # A response tells when it ends; a limit may say otherwise.

    def edited(self, agent: Agent, path: str, text: str | None) -> None:
        self._has_worked.add(agent)

    def passed(self, shell: Shell) -> None:
        self._has_a_lane = True

    def passing(self, since: float, until: float) -> None:
        if self._unseen_usd and self.world.watchdogs and not self.books.has_disk_trouble:
            self._costs.append((self.world.wall_time + RESTART_SECONDS, self._unseen_usd))
            self._unseen_usd = 0

    def ended(self, agent: Agent) -> None:
        if agent.run.spent_usd or agent.run.ending == "limit":
            says_nothing = agent.is_unheard or agent.run.by_api_key
            self._knows_window = agent.run.ending != "limit" and not says_nothing
        if not agent.is_nights:
            return
        ending = agent.run.ending
        self._unseen_usd += agent.run.spent_usd + agent.unsure_usd
        self._is_set_up_wrong |= agent.run.by_api_key and self.settings.billing != "api"
        if agent.role == "probe":
            self._is_set_up_wrong |= bool(self._usage_errors) and ending in ("usage_error", "error")
        elif agent.role in ("work", "orchestrate"):
            self._usage_errors += ending == "usage_error"
            if agent.has_failed or agent.is_unheard:
                self._failures += 1
                self._most_failures = max(self._most_failures, self._failures)
            elif ending in ENDS_A_STREAK:
                self._failures = 0
            # An orchestrator's progress is judged by the states of rows alone.
            is_open = agent.role == "orchestrate" and not self._is_settled(agent.row)
            if ending in GOES_TO_CHECK and (is_open or agent not in self._has_worked):
                self._fruitless.add(agent.row or agent.launch.tag)

    def happened(self, event: Event) -> None:
        # What held the night when it chose to end is gone by the time of its report.
        log = self.world.disk.files.get(self.world.places.log, b"")
        may_have_chosen = self.books.is_raced or b"| closing out: " in log
        self._is_judged |= event.do == "reset_breaker" and may_have_chosen

    def reported(self, report: str) -> None:
        # A close-out that is taken up again after a crash keeps the first one's reason.
        is_first, self._is_judged = not self._is_judged, True
        if not is_first or self._must_end():
            return
        for row in self._openings.open_rows():
            if row.id not in self.books.touched and not self._is_barred(row):
                self.fail(f"the night has ended, though {row.id} could have been worked on")
                return

    def _is_settled(self, row_id: str) -> bool:
        row = self.books.queue.rows.get(row_id)
        return bool(row and row.status in ("done", "blocked"))

    def _must_end(self) -> bool:
        books, settings, world = self.books, self.settings, self.world
        return bool(
            world.wall_time + books.clock_steps + ENDING_SECONDS >= settings.last_launch_at
            or books.actions & ENDS_A_NIGHT
            or world.places.stop in world.disk.files
            or not books.queue.is_sound
            or self._most_failures + settings.lanes - 1 >= settings.fail_max
            or len(self._fruitless) >= settings.no_progress_max
            or self._usage_errors > 1
            or self._is_set_up_wrong
            or not self._has_a_lane
        )

    def _is_barred(self, row: Row) -> bool:
        """Until the close-out reserve, as far as the watchdog can know."""
        books, openings, now = self.books, self._openings, self.world.agenda.now
        last = self.settings.last_launch_at - books.clock_steps
        bar = openings.operator(now + FRESH_MARGIN_SECONDS, books.unsure_usd + SLACK_USD)
        if (bar and bar.until >= last) or self._is_window_capped(last):
            return True
        if openings.fresh_at >= last and self._may_spoil_fresh_window():
            return True
        if row.status == "claimed" and row.lease_until >= last:
            return True
        if any(map(self._has_landed_unreviewed, row.after)):
            return True
        return all(self._is_held(model, last) for model in openings.models_of(row))

    def _may_spoil_fresh_window(self) -> bool:
        """For all the watchdog knows, the next request opens a window that runs past FRESH_AT."""
        world, steps = self.world, self.books.clock_steps
        off_by = world.scenario.account.reset_off_by
        is_spent = world.claude.service.meters["five_hour"].is_spent(world.agenda.now)
        is_unsure = steps or off_by or is_spent or not self._knows_window
        ends = world.wall_time + steps + FRESH_MARGIN_SECONDS + WINDOW_SECONDS
        return off_by > 0 or bool(is_unsure and ends >= self._openings.fresh_at)

    def _has_landed_unreviewed(self, row_id: str) -> bool:
        """As the close-out does with a row that is waiting for its review."""
        last = self.books.last_agent.get(row_id)
        is_reviewed = not last or (last.role == "review" and last.run.ending == "ok")
        return self.books.queue.rows[row_id].agent == "stream-worker" and not is_reviewed

    def _is_window_capped(self, until: float) -> bool:
        """At the latest, a run's cost counts for five hours from when it is known."""
        spent = sum(usd for at, usd in self._costs if at + WINDOW_SECONDS >= until)
        cap = self.settings.window_cap_usd
        return cap > 0 and cap - spent - self._unseen_usd < LEAST_LAUNCH_USD + SLACK_USD

    def _is_held(self, model: str, until: float) -> bool:
        is_near = self.world.wall_time + LONG_WAIT_PROBE_SECONDS >= until
        return any(
            hold["until"] >= until and (hold["stated"] or is_near or not hold["probe_at"])
            for hold in self.books.holds_on(model, self.world.wall_time)
        )
