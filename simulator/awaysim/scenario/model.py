"""A scenario. Build one in code, or read one with `awaysim.scenario.load`.

The docstrings of fields become the descriptions in the JSON Schema.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, get_args

from awayrun.guard.jobs import OnOpen
from awaysim.scenario.expect import Expect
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
from awaysim.scenario.steps import ResetAs, Step, Steps, TroubleKind, Window

__all__ = ["Account", "Event", "Expect", "Job", "QueueRow", "Scenario", "Step", "Trouble"]

MAX_COUNTED_ROWS = 10_000

Action = Literal[
    "kill",
    "terminate",
    "start",
    "reboot",
    "suspend",
    "step_clock",
    "fill_disk",
    "refuse_replace",
    "tear_append",
    "crash_before_rename",
    "hold_queue_lock",
    "stop",
    "stop_now",
    "add_row",
    "edit_row",
    "remove_row",
    "edit_worktree",
    "commit",
    "switch_branch",
    "delete_worktree",
    "edit_scratch",
    "remove_claude",
    "forget_sessions",
    "open_breaker",
    "reset_breaker",
]
ACTIONS: tuple[Action, ...] = get_args(Action)


@dataclass(slots=True, kw_only=True)
class QueueRow(Strict):
    """A row of queue.md. A lone text is its `item`."""

    id: Text = ""
    """Default: Q-01, Q-02 and so on, by position."""
    item: Text = ""
    agent: Text = ""
    check: Text | None = None
    """Default: `grep -q done ID.txt`, and none for a researcher or discover row. '' is none."""
    expect: Text = ""
    after: Texts = ()
    scope: Texts = ()
    default: Text = ""
    model: Text = ""
    engine: Text = ""
    status: Text = ""
    attempts: Text = ""
    claimed_by: Text = ""
    lease_until: Text = ""
    evidence: Text = ""


def _read_queue(value: Any) -> Any:
    if isinstance(value, str) and value.isascii() and value.isdigit():
        if int(value) > MAX_COUNTED_ROWS:
            raise ValueError(f"at most {MAX_COUNTED_ROWS} rows can be made from a number")
        return [{}] * int(value)
    if isinstance(value, str):
        raise ValueError("give a list of rows or their number; Markdown goes in `queue_markdown`")
    return value


Rows = Annotated[
    tuple[Annotated[QueueRow, short_for("item", {"type": "string"})], ...],
    Form(
        _read_queue,
        lambda rows: list(rows) if any(rows) else len(rows),
        lambda full: {"anyOf": [{"type": "integer", "minimum": 0}, full]},
    ),
]


@dataclass(slots=True, kw_only=True)
class Trouble(Strict):
    """A span of time in which the service refuses requests."""

    kind: TroubleKind
    at: When = 0.0
    lasts: Duration
    window: Window = "five_hour"
    """Which limit it is."""
    reset_as: ResetAs | None = None
    """Default: as the account does."""
    reset_off_by: Shift | None = None
    """Default: as the account does."""


@dataclass(slots=True, kw_only=True)
class Account(Strict):
    """The subscription that the night and the jobs share."""

    plan: Mapping[Window, Dollars] = field(default_factory=dict)
    """What each window holds. Default: five_hour 100, seven_day 1000, no limit per model."""
    used: Mapping[Window, Annotated[float, between(0, 1)]] = field(default_factory=dict)
    """The share of each window that is spent at the start."""
    resets: Mapping[Window, When] = field(default_factory=dict)
    """When each running window ends. Default: +4d, and five hours after first use."""
    overage: bool = False
    """Requests beyond the plan are served and billed."""
    default_model: Text = "opus"
    api_key: Literal["environment", "settings"] | None = None
    """Where an API key lies. One in claude's settings cannot be withheld from it."""
    reset_as: ResetAs = "epoch"
    """How a limit states its reset."""
    reset_off_by: Shift = 0.0
    """The stated reset minus the true one."""
    troubles: Annotated[tuple[Trouble, ...], ONE_OR_MORE] = ()


@dataclass(slots=True, kw_only=True)
class Job(Strict):
    """A scheduled job that calls claude once, through the guard."""

    label: Text
    every: Duration
    first: When = 0.0
    model: Text = ""
    on_open: OnOpen = "skip"
    """What a firing does while the breaker is open."""


@dataclass(slots=True, kw_only=True)
class Event(Strict):
    """Something that happens to the night from outside. Give `at`, `after` or `operation`."""

    do: Action
    at: When | None = None
    after: Text = ""
    """Happens once the watchdog logs a line that holds this text."""
    delay: Duration = 0.0
    """How long after that line."""
    operation: Count | None = None
    """Happens just before the watchdog's Nth port call that waits or changes anything."""
    lasts: Duration | None = None
    """Default: for the rest of the night. For kill: how long nothing revives the watchdog."""
    by: Shift = 0.0
    """For step_clock."""
    free_mb: Count = 0
    """For fill_disk: what is left. Writes fail only at 0."""
    row: Annotated[QueueRow, short_for("id", {"type": "string"})] | None = None
    """For add_row; for edit_row, an id and the cells to change; for remove_row, an id."""
    files: Mapping[str, Text | None] = field(default_factory=dict)
    """For edit_worktree, commit and edit_scratch. null deletes a file."""
    branch: Text = "main"
    """For switch_branch."""
    path: Text = ""
    """Limits refuse_replace, tear_append and crash_before_rename to paths that end so."""


@dataclass(slots=True, kw_only=True)
class Scenario(Strict):
    """One night of awayrun: what is queued, what happens, and what must come of it."""

    why: Text
    """What the scenario shows."""
    start: Text = "2027-01-04 23:00"
    """Local date and time of the first firing."""
    zone: Text = "UTC"
    settings: Mapping[str, Text] = field(default_factory=dict)
    """Keys of away.env. STOP_AT may be 07:00, 8h (the default) or a date and time."""
    gates: Literal["on", "none"] = "on"
    queue: Rows = ()
    """The rows, or how many default rows there are."""
    queue_markdown: Text = ""
    """The whole of queue.md, in place of `queue` and `gates`."""
    files: Mapping[str, Text] = field(default_factory=dict)
    """The repository at the start."""
    scratch: Mapping[str, Text] = field(default_factory=dict)
    """Files in the scratch folder at the start."""
    self_claiming: bool = False
    """Arm with a template whose agent claims rows itself."""
    claude: Mapping[str, Steps] = field(default_factory=dict)
    """Steps by `ROW`, `review ROW` or `job LABEL`, or for all launches of a role, on any engine."""
    account: Account = field(default_factory=Account)
    codex_account: Account = field(default_factory=Account)
    """Codex's own subscription, for a night whose ENGINES names it. `overage` means credits."""
    spare_cores: Annotated[float, between(-1000, 1000)] = 8.0
    """The machine's cores less its load."""
    jobs: tuple[Job, ...] = ()
    events: tuple[Event, ...] = ()
    until: When | None = None
    """Keep jobs and events going until then. Default: stop when the night has ended."""
    expect: Expect = field(default_factory=Expect)
