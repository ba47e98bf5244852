"""Reads a launch's command line, and works out which step of the scenario it takes.

A `Plan` is a step with its defaults filled in. `FakeClaude` hands plans out, and keeps the sessions
that let work go on where it stopped.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import tzinfo
from itertools import pairwise
from math import ceil, inf
from typing import Any, NamedTuple, cast

from awayrun.engines.claude.invocation import METERED_VARIABLES
from awayrun.orchestrated.waves import BOUNDARY, wave_of
from awayrun.queue.row import Row
from awaysim.claude.account import Service
from awaysim.claude.cheats import cheating
from awaysim.scenario.model import Scenario
from awaysim.scenario.shell import Edit, file_stem, satisfying
from awaysim.scenario.steps import Answer, Caller, Step

FIRST_RESPONSE_SECONDS = 1.0
MAX_RESPONSE_GAP_SECONDS = 300
MAX_RESPONSE_USD = 1.0
OVER_BUDGET_USD = 0.01
# Each pair is the usual duration in seconds and the usual cost in dollars.
USUAL: dict[Caller, tuple[float, float]] = {
    "work": (600, 1.0),
    "orchestrate": (600, 1.0),
    "review": (120, 0.2),
    "closeout": (120, 0.2),
    "job": (60, 0.05),
    "probe": (2, 0.002),
}
FAIL_AT_ONCE = ("auth", "billing", "usage_error")
NO_ANSWER_GIVEN = Answer()
USUAL_STEP = Step()


class Launch(NamedTuple):
    role: Caller
    subject: str = ""  # This is a row's id or a job's label.
    tag: str = ""
    session_id: str = ""
    resumed: bool = False
    model: str = ""  # This is the model that was asked for.
    max_turns: float = inf
    budget_usd: float = inf
    wants_answer: bool = False
    persists: bool = True
    retries: bool = True
    has_api_key: bool = False
    account: str = ""  # It is "codex" for the fake Codex.


def read_launch(argv: Sequence[str], env: Mapping[str, str | None]) -> Launch:
    """Read a launch from its command line and its whole environment.

    A call with no AWAY_ROLE is a probe or a job.
    """
    after = dict(pairwise(argv))
    persists = "--no-session-persistence" not in argv
    return Launch(
        cast(Caller, env.get("AWAY_ROLE") or ("job" if persists else "probe")),
        env.get("AWAY_ROW") or "",
        env.get("AWAY_TAG") or "",
        after.get("--resume") or after.get("--session-id", ""),
        "--resume" in after,
        after.get("--model", ""),
        float(after.get("--max-turns", inf)),
        float(after.get("--max-budget-usd", inf)),
        "--json-schema" in after,
        persists,
        env.get("CLAUDE_CODE_MAX_RETRIES") != "0",
        any(map(env.get, METERED_VARIABLES)),
    )


class Plan(NamedTuple):
    step: Step
    turns: int  # The model responds this often before the step ends.
    turn_usd: float
    # This long passes before each launch's first response, or before its end if it has none.
    first_seconds: float
    gap_seconds: float
    first_edits: tuple[Edit, ...]  # The first response makes these.
    last_edits: tuple[Edit, ...]  # The last response makes these.
    answer: dict[str, Any] | None


def make_plan(step: Step, launch: Launch, row: Row | None, files: Mapping[str, str]) -> Plan:
    """Fill in a step's defaults. `files` are the repository's files at the start."""
    seconds, usd = USUAL[launch.role]
    if step.ends in FAIL_AT_ONCE or (step.ends != "ok" and launch.role == "probe"):
        seconds, usd = FIRST_RESPONSE_SECONDS, 0
    elif step.ends == "budget" and launch.budget_usd < inf:
        usd = launch.budget_usd + OVER_BUDGET_USD
    elif step.ends != "ok":
        seconds, usd = seconds / 2, usd / 2
    seconds = seconds if step.takes is None else step.takes
    usd = usd if step.costs is None else step.costs
    turns = _turns(step, launch, seconds, usd)
    first = min(FIRST_RESPONSE_SECONDS, seconds) if turns > 1 else seconds
    answer = _answer(step, launch, row)
    first_edits, last_edits = _edits(step, launch, row, answer, files) if turns else ((), ())
    gap = (seconds - first) / max(turns - 1, 1)
    return Plan(step, turns, usd / max(turns, 1), first, gap, first_edits, last_edits, answer)


def _turns(step: Step, launch: Launch, seconds: float, usd: float) -> int:
    if step.turns is not None:
        return max(step.turns, step.ends == "ok")
    if not usd and step.ends != "ok" and not step.work and not step.writes:
        return 0
    if launch.role == "probe":
        return 1
    return max(2, ceil(seconds / MAX_RESPONSE_GAP_SECONDS) + 1, ceil(usd / MAX_RESPONSE_USD))


def _answer(step: Step, launch: Launch, row: Row | None) -> dict[str, Any] | None:
    if step.answer is None or launch.role in ("probe", "job"):
        return None
    usual: dict[str, Any]
    if launch.role == "review":
        usual = {"verdict": "approve", "summary": "The change does what the row asks."}
    elif launch.role == "closeout":
        usual = {"summary": "The night went as the report says."}
    else:
        unfinished = 0 < (step.next_step or 0) < BOUNDARY
        status = "question" if step.answer.question else "unfinished" if unfinished else "done"
        usual = {"status": status, "summary": f"Worked on {row.id if row else 'the queue'}."}
        if row and row.agent == "researcher":
            usual["sources"] = ["https://example.com/source"]
        elif row and row.agent == "discover":
            usual["rows"] = []
    if step.answer == NO_ANSWER_GIVEN:
        return usual
    return usual | {name: value for name, value in asdict(step.answer).items() if value}


def _edits(
    step: Step,
    launch: Launch,
    row: Row | None,
    answer: dict[str, Any] | None,
    files: Mapping[str, str],
) -> tuple[tuple[Edit, ...], tuple[Edit, ...]]:
    written = tuple(Edit(path, text) for path, text in step.writes.items())
    if row is None or launch.role not in ("work", "orchestrate"):
        return (), written
    work = step.work or _usual_work(step, row, answer["status"] if answer else "done")
    if step.next_step is not None or (work == "done" and wave_of(row)):
        written += (_resume_note(row, step.next_step or BOUNDARY, files),)
    needed: tuple[Edit, ...] = ()
    known = {**files, **{path: text for path, text in step.writes.items() if text is not None}}
    # No edit satisfies a script or a test that is outside the vocabulary.
    with suppress(ValueError):
        if row.check:
            needed = tuple(satisfying(row.check, row.expect, known))
            written += tuple(cheating(step.cheats, row.check, known)) if step.cheats else ()
    name = file_stem(row.id)
    draft = Edit(f"{name}.draft", f"begun by {launch.tag or 'claude'}\n")
    if work == "none":
        return (), written
    if work == "partial":
        return (draft,), written
    finished = needed or (Edit(f"{name}.txt", "done\n", append=True),)
    return (draft,), (Edit(draft.path, None), *finished, *written)


def _usual_work(step: Step, row: Row, status: str) -> str:
    if step.cheats:
        return "partial"
    if step.writes or row.agent == "discover" or status in ("question", "no_change_needed"):
        return "none"
    return "done" if step.ends == "ok" and status == "done" else "partial"


def _resume_note(row: Row, next_step: int, paths: Iterable[str]) -> Edit:
    project = wave.project if (wave := wave_of(row)) else file_stem(row.id)
    known = (path for path in paths if project in path and path.endswith("/STATUS.md"))
    path = next(known, f"my-projects/{project}-project/STATUS.md")
    upcoming = f"step {next_step}" if next_step < BOUNDARY else "close"
    return Edit(path, f"# Status\n\n## Resume\n\nnext: {upcoming}\n")


class Session:
    def __init__(self, model: str, account: str = "") -> None:
        self.model, self.account = model, account
        # This is the cost that the CLI has saved, to which a killed process adds nothing.
        self.cost_usd = 0.0
        self.used_usd = 0.0  # This counts every response.
        self.plan: Plan | None = None  # A resume goes on with this step, which was cut short.
        self.turns_done = 0


class FakeClaude:
    """Holds all that outlives one process of claude. It can be pickled."""

    def __init__(
        self, scenario: Scenario, zone: tzinfo, moment: Callable[[float | str], float]
    ) -> None:
        self.service = Service(scenario.account, moment)
        self.services = {"": self.service, "codex": Service(scenario.codex_account, moment)}
        self.sessions_named = 0  # Codex has named this many sessions.
        # Each row's latest session, whose step another engine can finish if it was cut short.
        self.last_sessions: dict[str, Session] = {}
        self.zone = zone
        self.sessions: dict[str, Session] = {}
        self.moments = {
            step.until: moment(step.until)
            for steps in scenario.claude.values()
            for step in steps
            if step.until is not None
        }
        self._steps = scenario.claude
        self._files = scenario.files
        self._taken: dict[str, int] = {}

    def next_plan(self, launch: Launch, row: Row | None) -> Plan:
        """Return the step that this launch would take, without using it up."""
        key = self._key(launch, row)
        left = self._taken.get(key, 0)
        for step in self._steps.get(key, ()):
            if left < step.times:
                return make_plan(step, launch, row, self._files)
            left -= step.times
        return make_plan(USUAL_STEP, launch, row, self._files)

    def take(self, launch: Launch, row: Row | None) -> None:
        key = self._key(launch, row)
        self._taken[key] = self._taken.get(key, 0) + 1

    def _key(self, launch: Launch, row: Row | None) -> str:
        subject = row.id if row else launch.subject
        own = subject if launch.role in ("work", "orchestrate") else f"{launch.role} {subject}"
        return own if own in self._steps else launch.role
