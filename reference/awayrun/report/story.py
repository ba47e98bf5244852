"""What happened in a night: the one model behind the report, the status and the live view.

Its text is as people and models wrote it. Each view makes that safe for its own medium.
"""

from collections.abc import Callable, Sequence
from datetime import tzinfo
from typing import NamedTuple

from awayrun.core.config.places import Places
from awayrun.core.config.settings import Settings
from awayrun.core.journal.ledger import Ledger, settings_of
from awayrun.core.journal.records import Launch, Wait
from awayrun.core.policy.rulings import OWN_FAULT
from awayrun.core.queue.row import Row
from awayrun.core.text.times import duration
from awayrun.report.commands import CARRY_OVER, Command, Commands, is_findable
from awayrun.report.entries import FINISHED, MEANINGS, Entry, Standing, entries_of
from awayrun.report.wording import counted, dollars, moment
from awayrun.stores.nights import ArmedNight

ACCOUNT_FIXES = {
    "auth": "claude cannot log in; run `claude auth login`.",
    "billing": "claude is refused for billing; see to the account's credit or spending cap.",
}


class Note(NamedTuple):
    subject: str  # A row's id, or empty for the night as a whole.
    text: str
    commands: Sequence[Command] = ()
    goal: str = ""  # The row's, where the text makes no sense without it.


class Story:
    def __init__(
        self,
        ledger: Ledger,
        rows: Sequence[Row],
        now: float,
        zone: tzinfo,
        queue_problem: str = "",
        *,
        is_alive: bool = True,
        settings: Settings | None = None,
        has_unmerged: Callable[[], bool | None] = lambda: None,
    ) -> None:
        """`settings` are needed only for a night whose journal has not begun.

        `has_unmerged` asks git, for those who can. None is for not knowing.
        """
        self._has_unmerged = has_unmerged
        self.ledger, self.now, self.zone = ledger, now, zone
        self.queue_problem, self.is_alive = queue_problem, is_alive
        self.settings = settings or settings_of(ledger)
        self.places = Places(self.settings)
        self.name = ledger.branch.removeprefix("away/")
        self.is_over = bool(ledger.closing)
        self.night = ArmedNight(f"{self.settings.scratch}/away.env", self.settings)
        self.commands = Commands(self.night, self.is_over)
        self.entries = entries_of(ledger, rows, self.settings.max_attempts)
        groups: dict[Standing, list[Entry]] = {standing: [] for standing in MEANINGS}
        for entry in self.entries:
            groups[entry.standing].append(entry)
        self.groups = {standing: group for standing, group in groups.items() if group}

    @property
    def by_id(self) -> dict[str, Entry]:
        return {entry.row.id: entry for entry in self.entries}

    @property
    def repo(self) -> str:
        return self.night.checkout if is_findable(self.night) else self.settings.worktree

    @property
    def until(self) -> float:
        """How far the night has got."""
        return self.ledger.ended_at or (self.now if self.is_alive else self.ledger.updated_at)

    @property
    def reason(self) -> str:
        """Why it ended, or that it has not."""
        if self.is_over:
            return self.ledger.closing
        return "still running" if self.is_alive else "not finished, and its watchdog is not running"

    @property
    def span(self) -> str:
        began = self.ledger.started_at
        ends = f"{self.at(began)} to {self.at(self.until)}"
        return f"{ends} ({duration(self.until - began)}{'' if self.is_over else ' so far'})"

    @property
    def tally(self) -> str:
        counts = (f"{len(group)} {standing}" for standing, group in self.groups.items())
        return ", ".join(counts) or "no rows"

    @property
    def is_estimated(self) -> bool:
        return has_estimates(self.ledger)

    @property
    def cost(self) -> str:
        return dollars(self.ledger.spent_usd, self.is_estimated)

    @property
    def windows(self) -> dict[str, Sequence[float]]:
        """The latest utilization of each window, and its reset."""
        latest: dict[str, Sequence[float]] = {}
        for launch in sorted(self.ledger.launches.values(), key=lambda run: run.ended_at or 0):
            latest.update(launch.windows)
        return latest

    @property
    def last_launch(self) -> Launch | None:
        """The latest that has ended."""
        launches = reversed(self.ledger.launches.values())
        return next((launch for launch in launches if launch.ended_at is not None), None)

    @property
    def waits(self) -> list[Wait]:
        return waits_of(self.ledger, self.until)

    @property
    def suite_has_broken(self) -> bool:
        before, after = self.ledger.baseline, self.ledger.final_suite
        return bool(before and before.passed and after and not after.passed)

    def at(self, when: float) -> str:
        return moment(when, self.now, self.zone)

    def count(self, *standings: Standing) -> int:
        return sum(len(self.groups.get(standing, ())) for standing in standings)

    def needs(self) -> list[Note]:
        """What only the operator can settle, the most pressing first."""
        commands = self.commands
        blocked = [
            Note(entry.row.id, entry.why, [commands.go_on(entry)], entry.goal)
            for entry in self.groups.get("blocked", ())
        ]
        flagged: list[Note] = []
        doubtful: list[Note] = []
        for entry in self.entries:
            if warnings := entry.warnings:
                note = Note(entry.row.id, " ".join(warnings), commands.for_row(entry), entry.goal)
                (flagged if entry.settlement and entry.settlement.flags else doubtful).append(note)
        return [*self._troubles(), *flagged, *blocked, *doubtful]

    def next_steps(self) -> list[Note]:
        if not self.is_over:
            return []
        steps, branch, has_unmerged = [], self.ledger.branch, self._has_unmerged()
        landed = sum(bool(each.commits) for each in self.entries if each.standing in FINISHED)
        left = self.count("unfinished", "answered", "untouched")
        if landed and has_unmerged is not False:
            text = f"{counted(landed, 'row')} landed on {branch}."
            steps.append(Note("", text, [self.commands.merge]))
        elif has_unmerged:
            steps.append(Note("", f"{branch} has unmerged changes.", [self.commands.merge]))
        elif landed and not left and not self.count("blocked"):
            steps.append(Note("", f"{branch} is merged.", [self.commands.clean]))
        if left:
            carry = Command("Queue again", CARRY_OVER)
            steps.append(Note("", f"{counted(left, 'row')} left for another night.", [carry]))
        return steps

    def _troubles(self) -> list[Note]:
        ledger, notes = self.ledger, []
        if ledger.ended_at is None and not self.is_alive:
            text = f"The watchdog was last heard at {self.at(ledger.updated_at)}."
            notes.append(Note("", text, [self.commands.watchdog]))
        is_failing = self.is_over and ledger.failures >= self.settings.fail_max
        if ledger.fatal or ledger.exit_status or is_failing:
            notes.append(Note("", self._breakdown()))
        if (last := self.last_launch) and last.kind in ACCOUNT_FIXES:
            fix = ACCOUNT_FIXES[last.kind]
            notes.append(Note("", f"{fix} At {self.at(last.started_at)} it said: {last.reason}"))
        if self.queue_problem:
            text = f"The queue cannot be read, so rows may be missing here: {self.queue_problem}"
            notes.append(Note("", text, [self.commands.read_queue]))
        if ledger.baseline and (missing := ledger.baseline.missing):
            notes.append(Note("", f"The suite could not run, so it protected no row: {missing}"))
        if self.suite_has_broken:
            text = "The suite passed at the start and fails on the night's result."
            notes.append(Note("", text))
        return notes

    def _breakdown(self) -> str:
        crashed = [launch for launch in self.ledger.launches.values() if has_crashed(launch)]
        last = f" (last: {crashed[-1].reason})" if crashed and not self.ledger.fatal else ""
        return f"The night could not go on{last}. Its log is {self.places.log}"


def waits_of(ledger: Ledger, until: float) -> list[Wait]:
    """With the present one, as far as it has got."""
    return [*ledger.waits, ledger.wait.cut_at(until)] if ledger.wait else ledger.waits


def has_estimates(ledger: Ledger) -> bool:
    return any(launch.estimated for launch in ledger.launches.values())


def has_crashed(launch: Launch) -> bool:
    """It died or hung, as opposed to being stopped."""
    is_dead = launch.ended_at is not None and launch.kind in ("killed", "error")
    return is_dead and launch.cause in (*OWN_FAULT, "lost")
