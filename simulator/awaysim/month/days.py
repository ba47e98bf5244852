"""A month that is made from a seed: what the operator does each day, and what goes wrong."""

from collections import Counter
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from functools import partial
from random import Random

from awayrun.guard.jobs import ON_OPEN_CHOICES
from awayrun.nightly.schedule import EVERY_DAY, Schedule
from awaysim.month.computer import Computer
from awaysim.month.project import Project
from awaysim.scenario.model import Account, Job, QueueRow, Scenario, Step
from awaysim.scenario.steps import Answer, TroubleKind
from awaysim.sweep.draft import FIRST_DAY, HOUR, MINUTE, ROW_MINUTES, USD_PER_MINUTE, ZONES
from awaysim.sweep.truth import Violation

PROJECTS = ("api", "web", "docs")
JOB_MINUTES = (10, 30, 60, 60, 120, 120, 180, 240, 360, 360, 480, 720, 720, 1440, 1440)
STOP_MINUTES = 31 * 60  # Every night stops at 07:00 on its next day.
SPANS = (40, 4 * MINUTE, 12 * MINUTE, 40 * MINUTE, 2 * HOUR)
TROUBLES: tuple[TroubleKind, ...] = ("limit", "transient", "transient", "auth", "billing")


class Month:
    """Each day runs from noon to noon."""

    def __init__(self, seed: int, days: int) -> None:
        self._random = random = Random(seed)
        self._first, self._days = FIRST_DAY + timedelta(random.randrange(365)), days
        window_usd = random.choice((40, 60, 100))
        jobs = (
            Job(
                label=f"job-{number}",
                every=minutes * MINUTE,
                first=float(random.randrange(minutes * MINUTE)),
                on_open=random.choice(ON_OPEN_CHOICES),
            )
            for number, minutes in enumerate(JOB_MINUTES, 1)
        )
        scenario = Scenario(
            why=f"The month of seed {seed}.",
            start=f"{self._first} 12:00",
            zone=random.choice(ZONES),
            account=Account(plan={"five_hour": window_usd, "seven_day": window_usd * 8}),
            jobs=tuple(jobs),
        )
        self.computer = Computer(scenario)
        self.zone = self.computer.desk.world.zone
        self.happenings: Counter[str] = Counter()
        self.cap = random.choice(("auto", "auto", "25", "40"))
        self.projects = [self._project(name) for name in PROJECTS]
        for day in range(days):
            self._plan(self._first + timedelta(day))

    def run(self) -> list[Violation]:
        end = self._at(self._first + timedelta(self._days), 12)
        for project in self.projects:
            self.computer.agenda.at(end, project.audit)
        return self.computer.run(end)

    def _project(self, name: str) -> Project:
        pick = self._random.choice
        start = pick((22 * 60, 23 * 60, 23 * 60, 23 * 60 + 30))
        schedule = Schedule(start, STOP_MINUTES - start, pick((EVERY_DAY,) * 3 + (EVERY_DAY[:5],)))
        settings = {"WINDOW_CAP_USD": self.cap, "LANES": pick(("auto", "auto", "1", "3"))}
        return Project(self.computer, name, schedule, settings)

    def _at(self, day: date, hours: float) -> float:
        return (datetime.combine(day, time(), self.zone) + timedelta(hours=hours)).timestamp()

    def _plan(self, day: date) -> None:
        random, computer = self._random, self.computer

        def maybe(name: str, chance: float, hours: tuple[int, int], do: Callable[[], None]) -> None:
            def happen() -> None:
                self.happenings[name] += 1
                do()

            if random.random() < chance:
                computer.agenda.at(self._at(day, random.uniform(*hours)), happen)

        for project in self.projects:
            maybe("batches of rows", 0.7, (12, 24), partial(self._add_rows, project))
            maybe("merges", 0.5, (31, 35), project.merge)
        for _ in range(4):
            maybe("uses by day", 0.7, (12, 23), self._use_account)
        for kind in TROUBLES:
            name = {"limit": "sudden limits", "transient": "outages"}.get(kind, f"{kind} failures")
            maybe(name, 0.15, (20, 30), partial(self._refuse, kind))
        for _ in range(3):
            maybe("kills", 0.3, (23, 27), self._kill)
        for name, reboots in (("suspends", False), ("reboots", True)):
            seconds = random.choice((*SPANS, 10 * HOUR))
            maybe(name, 0.2, (20, 29), partial(computer.sleep, seconds, reboots))

    def _add_rows(self, project: Project) -> None:
        random, earlier = self._random, ""
        for _ in range(random.choice((2, 5, 10, 25))):
            name, minutes = f"Q-{len(project.ledger.rows) + 1:03d}", random.choice(ROW_MINUTES)
            usd = round(minutes * random.choice(USD_PER_MINUTE), 2)
            step, kind = Step(takes=minutes * MINUTE, costs=usd, times=9), random.random()
            if kind < 0.02:
                step.answer = Answer(question="Which of the two?")
            elif kind < 0.04:
                step.work = "partial"
            elif kind < 0.1:
                step.ends, step.times = "killed", random.choice((1, 1, 9))
            elif kind < 0.25:
                step.work, step.writes = "done", {"shared.txt": f"as {name} wants it\n"}
            after = (earlier,) if earlier and random.random() < 0.1 else ()
            agent = random.choice(("", "", "mechanical-worker", "stream-worker"))
            project.add(QueueRow(id=name, agent=agent, after=after), (step,))
            earlier = name

    def _use_account(self) -> None:
        service, now = self.computer.service, self.computer.agenda.now
        if not service.refusal(now, "opus"):
            window = service.meters["five_hour"]
            service.charge(now, "opus", window.size_usd * self._random.uniform(0.02, 0.25))

    def _refuse(self, kind: TroubleKind) -> None:
        now, seconds = self.computer.agenda.now, self._random.choice(SPANS)
        self.computer.service.impose(kind, now, seconds, "five_hour", None, None)

    def _kill(self) -> None:
        if nights := self.computer.nights:
            self._random.choice(nights).end_watchdogs(kill=True)
