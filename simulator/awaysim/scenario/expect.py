"""What must be true when a scenario has run. Texts match if they are contained."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal, get_args

from awayrun.night.events import Standing
from awayrun.queue.row import Status
from awaysim.scenario.forms import (
    ONE_OR_MORE,
    SCALAR,
    Count,
    Duration,
    Form,
    Strict,
    Text,
    Texts,
    When,
    short_for,
)
from awaysim.scenario.steps import Caller


@dataclass(slots=True, kw_only=True)
class Bounds(Strict):
    """Inclusive. A lone number is both."""

    min: float | None = None
    max: float | None = None


Amount = Annotated[
    Bounds,
    Form(
        lambda value: {"min": value, "max": value} if isinstance(value, str) else value,
        lambda value: value["min"] if value and value.get("min") == value.get("max") else value,
        lambda full: {"anyOf": [{"type": "number"}, full]},
    ),
]


@dataclass(slots=True, kw_only=True)
class Wording(Strict):
    """A lone text or list is `has`."""

    has: Texts = ()
    lacks: Texts = ()


Words = Annotated[
    Wording,
    Form(
        lambda value: {"has": value} if isinstance(value, str | list) else value,
        lambda value: value["has"] if list(value) == ["has"] else value,
        lambda full: {"anyOf": [SCALAR, {"type": "array", "items": SCALAR}, full]},
    ),
]


@dataclass(slots=True, kw_only=True)
class RowExpected(Strict):
    """A row of the final queue. A lone word is its `status`."""

    status: Status | None = None
    attempts: Count | None = None
    result: Standing | None = None
    """The row's last standing in the journal."""
    evidence: Words | None = None


@dataclass(slots=True, kw_only=True)
class EventExpected(Strict):
    """An event of the journal. A lone word is its `event`."""

    event: Text = ""
    row: Text = ""
    fields: Mapping[str, Text] = field(default_factory=dict)
    """Other fields of the event, which must be equal."""
    says: Text = ""
    """Text in one of its fields."""
    at: When | None = None
    within: Duration | None = None
    count: Amount | None = None
    """How many such events the whole night has. A counted event has no place in the order."""


@dataclass(slots=True, kw_only=True)
class LaunchExpected(Strict):
    """A start of claude. A lone word is its `row`."""

    role: Caller | None = None
    row: Text | None = None
    model: Text | None = None
    """As given to --model; `default` if it was not."""
    engine: Literal["claude", "codex"] | None = None
    resumed: bool | None = None
    prompt: Words | None = None
    arguments: Words | None = None
    """Its command line, joined by spaces."""
    at: When | None = None
    within: Duration | None = None
    count: Amount | None = None
    """How many such launches the whole night has. A counted launch has no place in the order."""


@dataclass(slots=True, kw_only=True)
class NoticeExpected(Strict):
    """A notification. A lone text is its `says`."""

    says: Text = ""
    """Text in its title or body."""
    at: When | None = None
    within: Duration | None = None
    count: Amount | None = None


@dataclass(slots=True, kw_only=True)
class JobExpected(Strict):
    runs: Amount | None = None
    skips: Amount | None = None
    failures: Amount | None = None


_WORD = {"type": "string"}
RowsExpected = Mapping[
    str, Annotated[RowExpected, short_for("status", {"enum": list(get_args(Status))})] | None
]
Events = Annotated[tuple[Annotated[EventExpected, short_for("event", _WORD)], ...], ONE_OR_MORE]
Launches = Annotated[tuple[Annotated[LaunchExpected, short_for("row", _WORD)], ...], ONE_OR_MORE]
Notices = Annotated[tuple[Annotated[NoticeExpected, short_for("says", _WORD)], ...], ONE_OR_MORE]


@dataclass(slots=True, kw_only=True)
class Expect(Strict):
    """What must be true at the end. Only what is given is checked."""

    rows: RowsExpected = field(default_factory=dict)
    """By id, or `all`. null: there is no such row."""
    end: Text | None = None
    """Text in the reason that STOP holds."""
    ended_at: When | None = None
    within: Duration = 60.0
    """The tolerance of every time that names none of its own."""
    exit_status: int | None = None
    """Of the last watchdog."""
    events: Events = ()
    """In this order; others may come between."""
    never: Events = ()
    launches: Launches = ()
    """In this order; others may come between."""
    notifications: Notices = ()
    """In this order; others may come between."""
    spend: Amount | None = None
    """Dollars that the night used, by the account's books."""
    billed: Amount | None = None
    """The part of `spend` that went to paid overage or an API key."""
    files: Mapping[str, Words | None] = field(default_factory=dict)
    """On the branch. null: there is no such file."""
    commits: Amount | None = None
    """New commits on the branch that change anything outside the run folder."""
    kept: Mapping[str, Words | None] = field(default_factory=dict)
    """By text in a kept ref's name: the paths that it holds. null: there is no such ref."""
    report: Words | None = None
    log: Words | None = None
    run_files: Mapping[str, Words | None] = field(default_factory=dict)
    """In the run folder, such as decisions.md."""
    breaker: Literal["open", "closed"] | None = None
    jobs: Mapping[str, JobExpected] = field(default_factory=dict)
    """By label, or `all`."""
    survivors: Amount | None = None
    """Processes of the night that are still running."""
