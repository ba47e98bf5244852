"""Several simulated nights on one machine and one account."""

from awaysim.month.computer import Computer
from awaysim.scenario.model import Account, QueueRow, Scenario, Step

HOUR = 3600


class Together(Computer):
    def __init__(self, window_usd=1000, jobs=(), **account):
        plan = {"five_hour": window_usd, "seven_day": 10_000}
        super().__init__(Scenario(why="a test", account=Account(plan=plan, **account), jobs=jobs))
        self.start = self.agenda.now

    def night(self, name, rows=40, usd=2, events=(), steps=(), **settings):
        """Each row takes ten minutes, and the night four hours."""
        scenario = Scenario(
            why="a test",
            settings={"STOP_AT": "4h", **{key: str(value) for key, value in settings.items()}},
            queue=(QueueRow(),) * rows,
            claude={"work": (*steps, Step(costs=usd, times=1000))},
            events=events,
        )
        return self.arm(name, scenario)

    def after(self, seconds, action):
        self.agenda.at(self.start + seconds, action)

    def play(self, until=0):
        violations = self.run(self.start + until)
        assert not violations, [each.describe(self.desk.world.zone) for each in violations]


def done(night):
    return sum(row.status == "done" for row in night.queue.parse().rows)
