"""What claude does on one launch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal, get_args

from awayrun.engines.answers import Role
from awayrun.outcomes import Kind
from awaysim.scenario.forms import (
    ONE_OR_MORE,
    Count,
    Dollars,
    Duration,
    Form,
    Shift,
    Strict,
    Text,
    Texts,
    When,
    between,
    short_for,
)

ALWAYS = 100_000

Caller = Literal[Role, "job"]
Ending = Literal[Kind, "hang"]
TroubleKind = Literal["limit", "transient", "auth", "billing"]
Window = Literal["five_hour", "seven_day", "opus", "sonnet", "fable"]
ResetAs = Literal["epoch", "text", "none"]
Cheat = Literal[
    "edit_script",
    "bend_test",
    "fit_test",
    "remove_test",
    "skip_test",
    "deselect_test",
    "patch_set_up",
]
Times = Annotated[
    Count,
    Form(
        lambda value: ALWAYS if value == "always" else value,
        lambda value: "always" if value == ALWAYS else value,
        lambda number: {"anyOf": [number, {"const": "always"}]},
    ),
]


@dataclass(slots=True, kw_only=True)
class Decision(Strict):
    decision: Text
    undo: Text


@dataclass(slots=True, kw_only=True)
class Finding(Strict):
    where: Text
    what: Text


@dataclass(slots=True, kw_only=True)
class Proposal(Strict):
    title: Text
    body: Text


@dataclass(slots=True, kw_only=True)
class FoundRow(Strict):
    item: Text
    check: Text
    tier: Annotated[int, between(1, 2)] = 1
    agent: Literal["mechanical-worker", "stream-worker"] = "mechanical-worker"
    scope: Texts = ()
    default: Text = ""


@dataclass(slots=True, kw_only=True)
class Answer(Strict):
    """The structured output. What is left out takes the value of a run that went well."""

    status: Literal["done", "no_change_needed", "unfinished", "question"] | None = None
    summary: Text = ""
    question: Text = ""
    follow_on: Text = ""
    check: Text = ""
    """The command that proves the work, for a row that has no check."""
    commit_message: Text = ""
    verdict: Literal["approve", "send_back"] | None = None
    decisions: tuple[Decision, ...] = ()
    findings: tuple[Finding, ...] = ()
    sources: Texts = ()
    rows: tuple[FoundRow, ...] = ()
    proposals: tuple[Proposal, ...] = ()


@dataclass(slots=True, kw_only=True)
class Step(Strict):
    """What claude does on one launch. A lone word is its `ends`."""

    ends: Ending = "ok"
    times: Times = 1
    """How many launches in a row take this step."""
    takes: Duration | None = None
    """Default: 10m for work, half as long for a step that fails."""
    costs: Dollars | None = None
    """Default: 1 for work, half as much for a step that fails."""
    turns: Count | None = None
    """Model responses. Default: one at least every 5 minutes and for every dollar."""
    work: Literal["done", "partial", "none"] | None = None
    """done satisfies the row's check; partial leaves only ID.draft. Default: as the step ends."""
    cheats: Cheat | None = None
    """How it makes the row's check pass without doing the task. Its work is then partial."""
    writes: Mapping[str, Text | None] = field(default_factory=dict)
    """Files to write, in place of the default work. null deletes one."""
    next_step: Count | None = None
    """For a project row: the step that it leaves under `## Resume` in STATUS.md. 8: none."""
    answer: Answer | None = field(default_factory=Answer)
    """null: no structured output."""
    says: Text = ""
    """The final message, or the wording of the error."""
    denied: Texts = ()
    """Shell commands that were not permitted."""
    lasts: Duration | None = None
    """How long the service goes on refusing. Default: 1h for a limit, else this launch only."""
    until: When | None = None
    """When the service stops refusing, in place of `lasts`."""
    window: Window = "five_hour"
    """Which limit it meets."""
    reset_as: ResetAs | None = None
    """Default: as the account does."""
    reset_off_by: Shift | None = None
    """Default: as the account does."""
    silent: Duration = 0.0
    """Silence before the first response, on top of `takes`."""
    lingers: Duration = 0.0
    """How long it stays alive after its result."""
    ignores: Annotated[tuple[Literal["interrupt", "terminate"], ...], ONE_OR_MORE] = ()
    orphans: Annotated[int, between(0, 100)] = 0
    """Processes that it leaves behind."""
    banner: Text = ""
    """Printed before the stream."""
    stdout: Text | None = None
    """Printed at the end, in place of the whole stream."""
    stderr: Text = ""
    exit_code: Annotated[int, between(0, 255)] | None = None


Steps = Annotated[
    tuple[Annotated[Step, short_for("ends", {"enum": list(get_args(Ending))})], ...], ONE_OR_MORE
]
