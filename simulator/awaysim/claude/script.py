"""Which step each launch takes, and the sessions that let work go on where it stopped."""

from collections.abc import Callable
from datetime import tzinfo

from awayrun.core.queue.row import Row
from awaysim.claude.account import Service
from awaysim.claude.launch import Launch
from awaysim.claude.plan import Plan, make_plan
from awaysim.scenario.model import Scenario
from awaysim.scenario.steps import Step

USUAL_STEP = Step()


class Session:
    def __init__(self, model: str) -> None:
        self.model = model
        self.cost_usd = 0.0  # As the CLI has saved it: a killed process adds nothing.
        self.plan: Plan | None = None  # A step that was cut short, which a resume goes on with.
        self.turns_done = 0


class FakeClaude:
    """All that outlives one process. It can be pickled."""

    def __init__(
        self, scenario: Scenario, zone: tzinfo, moment: Callable[[float | str], float]
    ) -> None:
        self.service = Service(scenario.account, moment)
        self.zone = zone
        self.sessions: dict[str, Session] = {}
        self.moments = {
            step.until: moment(step.until)
            for steps in scenario.claude.values()
            for step in steps
            if step.until is not None
        }
        self._steps = scenario.claude
        self._paths = tuple(scenario.files)
        self._taken: dict[str, int] = {}

    def next_plan(self, launch: Launch, row: Row | None) -> Plan:
        """The step that this launch would take. `take` uses it up."""
        key = self._key(launch, row)
        left = self._taken.get(key, 0)
        for step in self._steps.get(key, ()):
            if left < step.times:
                return make_plan(step, launch, row, self._paths)
            left -= step.times
        return make_plan(USUAL_STEP, launch, row, self._paths)

    def take(self, launch: Launch, row: Row | None) -> None:
        key = self._key(launch, row)
        self._taken[key] = self._taken.get(key, 0) + 1

    def _key(self, launch: Launch, row: Row | None) -> str:
        subject = row.id if row else launch.subject
        own = subject if launch.role in ("work", "orchestrate") else f"{launch.role} {subject}"
        return own if own in self._steps else launch.role
