"""Invariants on how a night ends: with work left only for a true reason, and with a true report."""

import re

from awayrun.ports import Candidate
from awayrun.queue.row import Row
from awaysim.scenario.model import Event
from awaysim.sweep.invariants.limits import ENDING_SECONDS, SLACK_USD
from awaysim.sweep.possible_work import (
    DEFAULT_CAP_USD,
    LEAST_LAUNCH_USD,
    PossibleWork,
    sliding_cap,
    waking_window,
)
from awaysim.sweep.truth import (
    GOES_TO_CHECK,
    RESTART_SECONDS,
    WINDOW_SECONDS,
    Agent,
    Applying,
    Author,
    Invariant,
    Shell,
    Truth,
)

ENDS_A_NIGHT = {"stop", "stop_now", "switch_branch", "delete_worktree"}
ENDS_A_STREAK = (*GOES_TO_CHECK, "limit")
FRESH_MARGIN_SECONDS = 60
LONG_WAIT_PROBE_SECONDS = 1800
_LISTED = re.compile(r"^(?:#{2,3} ([^(\n]+?)(?: \(\d+\))?$|- \*\*(.+?)\*\*)", re.MULTILINE)
_COST = re.compile(r"Cost: [^$]*\$([\d,]+\.\d+)")
LANDED = ("Verified", "Reviewed", "Unverified", "Broken")
FINISHED = (*LANDED, "No-op", "Checkpoint")
LEFT = ("Blocked", "Unfinished", "Untouched", "Answered", "Dropped", "Withdrawn", "Done otherwise")


def standings_in(report: str) -> dict[str, str]:
    """Return the heading under which the report lists each row."""
    standings, heading = {}, ""
    for title, name in _LISTED.findall(report):
        heading = title or heading
        if name and heading in (*FINISHED, *LEFT, "In progress"):
            standings[name.replace("\\", "")] = heading
    return standings


class QueueDrains(Invariant):
    """A launch shows that the night has not ended, so it wipes out all earlier reasons to end."""

    name = "the queue drains"

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self._possible_work = PossibleWork(truth)
        self._failures = self._most_failures = self._usage_errors = 0
        # These runs ended since a watchdog last looked, so it may take them in any order.
        self._unseen_failures = self._streak_before = 0
        self._is_told_to_end = self._is_breaker_reset = False
        self._has_worked: set[Agent] = set()
        self._fruitless: set[str] = set()
        self._most_fruitless = 0
        # Each is when a watchdog saw a run end, and the run's cost.
        self._costs: list[tuple[float, float]] = []
        self._unseen_usd = 0.0
        self._set_up_wrong: set[str] = set()  # These accounts cannot be used.
        self._has_a_lane = not self.settings.bootstrap
        self._is_judged = False
        self._done_late: set[str] = set()  # These rows were done once the close-out had begun.
        self._knows_window = False  # A response tells when it ends; a limit may say otherwise.

    def launched(self, agent: Agent) -> None:
        if agent.is_nights and agent.role in ("work", "orchestrate") and not self.truth.is_raced:
            self._most_failures = max(self._failures, self._streak_before + self._unseen_failures)
            self._most_fruitless = len(self._fruitless)
            self._set_up_wrong.discard(agent.account)
            self._is_told_to_end = self._is_breaker_reset = self._is_judged = False
        elif agent.role == "probe" and not agent.is_nights and self._may_have_chosen_to_end():
            # A job's probe may close a hold whose stated reset was wrong.
            self._is_breaker_reset |= self._is_held("", "", self.settings.last_launch_at)

    def landed(self, row_id: str, candidate: Candidate) -> None:
        rows = self.truth.queue.rows
        if row_id:
            self._fruitless = {
                n for n in self._fruitless if n not in rows or rows[n].status == "claimed"
            }

    def row_changed(self, before: Row | None, after: Row | None, author: Author) -> None:
        if after and after.status == "done":
            log = self.world.disk.files.get(self.world.places.log, b"")
            if log.rfind(b"| closing out: ") > log.rfind(b" starting: work "):
                self._done_late.add(after.id)

    def edited(self, agent: Agent, path: str, text: str | None) -> None:
        self._has_worked.add(agent)

    def passed(self, shell: Shell) -> None:
        self._has_a_lane = True

    def passing(self, since: float, until: float) -> None:
        truth = self.truth
        if truth.awake > truth.watched_since + RESTART_SECONDS * truth.has_had_disk_trouble:
            self._streak_before, self._unseen_failures = self._failures, 0
        if self._unseen_usd and self.world.watchdogs and not truth.has_disk_trouble:
            self._costs.append((self.world.wall_time + RESTART_SECONDS, self._unseen_usd))
            self._unseen_usd = 0

    def ended(self, agent: Agent) -> None:
        if agent.run.spent_usd or agent.run.ending == "limit":
            says_nothing = agent.is_unheard or agent.run.by_api_key
            self._knows_window = agent.run.ending != "limit" and not says_nothing
        if not agent.is_nights:
            return
        ending = agent.run.ending
        self._unseen_usd += (agent.run.spent_usd + agent.unsure_usd) * (not agent.account)
        is_refused = ending == "usage_error" or (agent.role == "probe" and ending == "error")
        is_billed = agent.run.by_api_key and self.settings.billing != "api"
        if (
            is_billed
            or (is_refused and self._usage_errors)
            or "claude update" in agent.run.plan.step.says
        ):
            self._set_up_wrong.add(agent.account)
        if agent.role in ("work", "orchestrate"):
            self._usage_errors += ending == "usage_error"
            if agent.has_failed or agent.is_unheard:
                self._failures += 1
                self._unseen_failures += 1
                streak = self._streak_before + self._unseen_failures
                self._most_failures = max(self._most_failures, streak)
            elif ending in ENDS_A_STREAK:
                self._failures = self._unseen_failures
            # An orchestrator's progress is judged by the states of rows alone.
            is_open = agent.role == "orchestrate" and not self._is_settled(agent.row)
            if ending in GOES_TO_CHECK and (is_open or agent not in self._has_worked):
                self._fruitless.add(agent.row or agent.launch.tag)
                self._most_fruitless = max(self._most_fruitless, len(self._fruitless))

    def happened(self, event: Event) -> None:
        self._is_breaker_reset |= event.do == "reset_breaker" and self._may_have_chosen_to_end()
        self._is_told_to_end |= event.do in ENDS_A_NIGHT

    def reported(self, report: str) -> None:
        # A close-out that is taken up again after a crash keeps the first one's reason.
        is_first, self._is_judged = not self._is_judged, True
        if not is_first or self._must_end():
            return
        last = self.settings.last_launch_at - self.truth.clock_steps
        for row in self._possible_work.open_rows():
            if not self._is_blocked(row):
                may_spoil = self._possible_work.fresh_at >= last and self._may_spoil_fresh_window()
                self.fail(
                    f"the night has ended, though {row.id} could have been worked on",
                    self.is_edited(row.id, *row.after),
                    self._is_breaker_reset and "race",
                    may_spoil and "unknown window",
                    any(map(self._has_landed_unreviewed, row.after)) and "late review",
                )

    def _may_have_chosen_to_end(self) -> bool:
        """What held the night when it chose to end may be gone by the time of its report."""
        log = self.world.disk.files.get(self.world.places.log, b"")
        return self.truth.is_raced or b"| closing out: " in log

    def _is_settled(self, row_id: str) -> bool:
        row = self.truth.queue.rows.get(row_id)
        return bool(row and row.status in ("done", "blocked"))

    def _must_end(self) -> bool:
        truth, settings, world = self.truth, self.settings, self.world
        return bool(
            world.wall_time + truth.clock_steps + ENDING_SECONDS >= settings.last_launch_at
            or self._is_told_to_end
            or world.places.stop in world.disk.files
            or not truth.queue.is_sound
            or self._most_failures >= settings.fail_max
            or self._most_fruitless >= settings.no_progress_max
            or not self._has_a_lane
        )

    def _is_blocked(self, row: Row) -> bool:
        """Return whether the row is blocked until the close-out, for all the watchdog knows."""
        truth, possible_work, now = self.truth, self._possible_work, self.world.agenda.now
        last = self.settings.last_launch_at - truth.clock_steps
        if row.status == "claimed" and row.lease_until >= last:
            return True

        def is_blocked(account: str, model: str) -> bool:
            soon, unsure = now + FRESH_MARGIN_SECONDS, truth.unsure_usd + SLACK_USD
            blocker = possible_work.operator(account, soon, unsure)
            is_capped = not account and self._is_window_capped(last)
            is_barred = bool(blocker and blocker.until >= last) or account in self._set_up_wrong
            return is_barred or is_capped or self._is_held(account, model, last)

        return all(is_blocked(*choice) for choice in possible_work.choices_for(row))

    def _may_spoil_fresh_window(self) -> bool:
        """Return whether, for all the watchdog knows, a request opens a window past FRESH_AT."""
        world, steps = self.world, self.truth.clock_steps
        off_by = world.scenario.account.reset_off_by
        services = world.claude.services.values()
        is_spent = any(each.meters["five_hour"].is_spent(world.agenda.now) for each in services)
        is_spent |= len(self.settings.engines) > 1  # It may know only one engine's window.
        is_unsure = steps or off_by or is_spent or not self._knows_window
        ends = world.wall_time + steps + FRESH_MARGIN_SECONDS + WINDOW_SECONDS
        return off_by > 0 or bool(is_unsure and ends >= self._possible_work.fresh_at)

    def _has_landed_unreviewed(self, row_id: str) -> bool:
        """Return whether a row landed without its review, as it may in the close-out."""
        last = self.truth.last_agent.get(row_id)
        was_reviewed = last and last.role == "review" and last.run.ending == "ok"
        return row_id in self._done_late and not was_reviewed

    def _is_window_capped(self, until: float) -> bool:
        """Return whether the window cap holds, with each cost dated when the watchdog learnt it."""
        cap, since = sliding_cap(self.truth), until - WINDOW_SECONDS
        if end := waking_window(self.truth, self.world.agenda.now):
            cap, since = DEFAULT_CAP_USD, end - WINDOW_SECONDS
        spent = sum(usd for at, usd in self._costs if at >= since)
        return cap > 0 and cap - spent - self._unseen_usd < LEAST_LAUNCH_USD + SLACK_USD

    def _is_held(self, account: str, model: str, until: float) -> bool:
        is_near = self.world.wall_time + LONG_WAIT_PROBE_SECONDS >= until
        return any(
            hold["until"] >= until and (hold["stated"] or is_near or not hold["probe_at"])
            for hold in self.truth.holds_on(account, model, self.world.wall_time)
        )


class NoCrash(Invariant):
    name = "the watchdog neither raises nor spins"

    def finished(self) -> None:
        for problem in self.world.problems:
            self.fail(problem)


class TrueReport(Invariant):
    name = "every night ends with a true report"

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self.verified = 0  # The last report rightly calls this many rows verified.
        self._landed: set[str] = set()
        self._named: dict[str, str] = {}  # The checks that agents have named, by row.
        self._passed: set[str] = set()
        self._launches_reported = -1
        self._stop_was_removed = False  # The operator removed it since the last report.

    def landed(self, row_id: str, candidate: Candidate) -> None:
        self._landed.add(row_id)

    def passed(self, shell: Shell) -> None:
        self._passed.add(shell.line)

    def happened(self, event: Event) -> None:
        self._stop_was_removed |= event.do == "edit_scratch" and "STOP" in event.files

    def ended(self, agent: Agent) -> None:
        named = (agent.run.plan.answer or {}).get("check")
        if named and agent.run.ending == "ok" and not agent.is_unheard:
            self._named[agent.row] = str(named)

    def row_changed(self, before: Row | None, after: Row | None, author: Author) -> None:
        if after and after.status == "pending":  # A named check lasts for one claim.
            self._named.pop(after.id, None)

    def reported(self, report: str) -> None:
        truth, world = self.truth, self.world
        self._stop_was_removed = False
        self._launches_reported = truth.responses
        standings = standings_in(report)
        self.verified = sum(standing == "Verified" for standing in standings.values())
        if truth.queue.is_sound and world.places.queue in world.disk.files:
            for name in truth.queue.rows.keys() - truth.touched:
                self._judge_row(name, standings.get(name, ""))
        found = _COST.search(report)
        said = float(found[1].replace(",", "")) if found else 0
        if abs(said - truth.spent_usd) > truth.unsure_usd + SLACK_USD:
            self.fail(f"it gives the cost as ${said:.2f}, which was ${truth.spent_usd:.2f}")

    def finished(self) -> None:
        world = self.world
        never_began = world.exit_status == 1 and world.places.journal not in world.disk.files
        if never_began or world.problems:
            return
        no_disk: Applying = self.truth.has_disk_trouble and "disk trouble"
        if self._launches_reported != self.truth.responses:
            is_refused = world.exit_status == 1 and not self.truth.responses
            if not is_refused:
                self.fail("no report was written after the last run", no_disk)
        elif not (
            world.places.stop in world.disk.files
            or self._stop_was_removed
            or world.exit_status == 1
        ):
            self.fail("the night has ended without STOP", no_disk)

    def _judge_row(self, name: str, standing: str) -> None:
        row, has_landed = self.truth.queue.rows[name], name in self._landed
        row = row._replace(check=row.check or self._named.get(name, ""))
        if not standing:
            self.fail(f"it leaves out {name}")
        elif has_landed and standing not in (LANDED if row.check else ("Reviewed", "Unverified")):
            self.fail(f"it lists {name}, which has landed, as {standing}")
        elif standing in ("Verified", "Reviewed") and not (
            (row.check in self._passed or not row.check)
            and (has_landed or self.world.scenario.self_claiming)
        ):
            self.fail(f"it lists {name} as {standing}, which has not passed and landed")
        elif standing == "In progress" or (standing == "Untouched" and row.status == "done"):
            self.fail(f"it lists {name}, which is {row.status}, as {standing}")
        elif standing == "Untouched" and self._has_worked_on(name):
            self.fail(f"it lists {name} as untouched, though an agent worked on it")

    def _has_worked_on(self, name: str) -> bool:
        agent = self.truth.last_agent.get(name)
        return bool(agent and agent.role != "orchestrate")
