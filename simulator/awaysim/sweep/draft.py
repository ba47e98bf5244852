"""A night while it is being made from its seed."""

from datetime import date, timedelta
from random import Random
from typing import Any, TypeVar

from awaysim.scenario.model import Account, Action, Event, Job, QueueRow, Scenario, Step
from awaysim.scenario.steps import Answer, FoundRow

MINUTE, HOUR = 60, 3600
ROW_COUNTS = (10, 40)
ZONES = ("UTC", "Europe/Berlin", "America/New_York", "Asia/Tokyo", "Asia/Kolkata")
FIRST_DAY = date(2027, 1, 4)
AGENTS = ("", "mechanical-worker", "stream-worker", "researcher", "project", "discover")
AGENT_WEIGHTS = (8, 6, 3, 1, 0.4, 0.4)
ROW_MINUTES = (2, 5, 5, 10, 10, 20, 40)
USD_PER_MINUTE = (0.05, 0.1, 0.2)
TEST_COMMAND = "test -f README.md"
PORT_CALLS_PER_ROW = 30
# An event that waits for one of these lines strikes in the middle of a row's bookkeeping.
LOG_LINES = ("claimed by", "starting:", "rc=", "check passed", "to review", "paused", "closing out")

Item = TypeVar("Item")


class Draft:
    """A night that is being made. Nothing goes wrong in it until faults change it."""

    def __init__(self, seed: int) -> None:
        self.random = random = Random(seed)
        day = FIRST_DAY + timedelta(random.randrange(365))
        self.start = f"{day} {random.randint(20, 23)}:{random.randrange(60):02d}"
        self.zone = self.pick(*ZONES)
        self.gates = self.pick("on", "none")
        self.hours = self.pick(4, 8, 8, 10)
        self.lanes = self.pick(0, 0, 1, 1, 2, 4)  # 0 is `auto`.
        self.self_claiming = False
        self.settings = {"WINDOW_CAP_USD": self.pick("0", "auto", "40", "100")}
        self.files = {"README.md": "A project\n"}
        self.scratch: dict[str, str] = {}
        self.account = Account(plan={"five_hour": self.pick(60, 100, 400)})
        self.codex_account = Account()
        self.steps: dict[str, list[Step]] = {}
        self.jobs: list[Job] = []
        self.events: list[Event] = []
        self.rows: list[QueueRow] = []
        self._work_seconds = 0
        for number in range(1, random.randint(*ROW_COUNTS) + 1):
            self._add_row(f"Q-{number:02d}")

    def pick(self, *choices: Item) -> Item:
        return choices[int(self.random.random() * len(choices))]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def times(self, most: int = 3) -> range:
        return range(self.random.randint(1, most))

    def some_rows(self, most: int = 3) -> list[QueueRow]:
        """Return some of the rows that take an ordinary launch."""
        plain = [row for row in self.rows if row.agent in AGENTS[:3]] or self.rows
        return self.random.sample(plain, min(len(plain), len(self.times(most))))

    def moment(self) -> float:
        """Return a time, in seconds after the start, at which the night is likely to be running."""
        busy = self._work_seconds // (1 if self.self_claiming else self.lanes or 1)
        return float(self.random.randrange(min(busy, self.hours * HOUR) + MINUTE))

    def span(self) -> float:
        return float(self.pick(5, 40, 4 * MINUTE, 12 * MINUTE, 40 * MINUTE, 2 * HOUR))

    def brief_span(self) -> float:
        """Return a short duration, for faults that make the watchdog restart and are slow to
        simulate.
        """
        return float(self.pick(1, 5, 20, 40, 2 * MINUTE, 4 * MINUTE, 16 * MINUTE))

    def first(self, key: str, step: Step) -> None:
        """Make the next launch under this key take this step."""
        self.steps.setdefault(key, []).insert(0, step)

    def on_some_rows(self, **fields: Any) -> None:
        for row in self.some_rows():
            self.first(row.id, Step(**fields))

    def happen(self, do: Action, **fields: Any) -> None:
        """Add an event at a time, before a port call, or on a line of the log."""
        trigger = self.random.random()
        if trigger < 0.45:
            fields["at"] = self.moment()
        elif trigger < 0.85:
            fields["operation"] = self.random.randint(1, len(self.rows) * PORT_CALLS_PER_ROW)
        else:
            fields["after"] = self.pick(*LOG_LINES, f"{self.pick(*self.rows).id} check")
        self.events.append(Event(do=do, **fields))

    def scenario(self, why: str) -> Scenario:
        # These settings would be refused together.
        if self.self_claiming:
            self.settings.pop("ENGINES", None)
        if "MAX_ATTEMPTS" in self.settings or self.self_claiming:
            self.settings.pop("MODELS", None)
        return Scenario(
            why=why,
            start=self.start,
            zone=self.zone,
            settings={
                "STOP_AT": f"{self.hours}h",
                "LANES": str(self.lanes or "auto"),
                **self.settings,
            },
            gates="none" if self.gates == "none" else "on",
            queue=tuple(self.rows),
            files=self.files,
            scratch=self.scratch,
            self_claiming=self.self_claiming,
            claude={key: tuple(steps) for key, steps in self.steps.items()},
            account=self.account,
            codex_account=self.codex_account,
            jobs=tuple(self.jobs),
            events=tuple(self.events),
        )

    def _add_row(self, row_id: str) -> None:
        (agent,) = self.random.choices(AGENTS, AGENT_WEIGHTS)
        row, minutes = QueueRow(id=row_id, agent=agent), self.pick(*ROW_MINUTES)
        step = Step(takes=minutes * MINUTE, costs=round(minutes * self.pick(*USD_PER_MINUTE), 2))
        if agent == "project":
            row.item = f"Take 7{row_id[2:]} wave 1 on"
            step.next_step = self.pick(None, 2, 4)
        elif agent == "discover":
            self.settings["SUITE"] = TEST_COMMAND
            found = FoundRow(item=f"What {row_id} found", check=self.pick(TEST_COMMAND, "true"))
            step.answer = Answer(rows=(found,))
        elif self.chance(0.06):
            row.model, row.check = self.pick(("sonnet", None), ("", ""))
        if self.rows and self.chance(0.08):
            row.after = (self.pick(*self.rows).id,)
        self.rows.append(row)
        self.steps[row_id] = [step]
        self._work_seconds += minutes * MINUTE
