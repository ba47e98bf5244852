"""The events of a night's journal, and the line that each one gives in `watchdog.log`.

The watchdog writes an event before it acts on it, so the journal is the whole state of the night.
Each class here is one kind of event. In the file it is a flat JSON object with `v` (the format),
`t` (epoch seconds) and `event` (the class's name in snake case). A field that has a default is left
out when it is empty.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import Any, Literal, NamedTuple, get_args

from awayrun.config.settings import tag_of
from awayrun.engines.answers import Role
from awayrun.outcomes import Cause, Kind, Missing
from awayrun.queue.row import Status
from awayrun.text.times import format_moment

JOURNAL_VERSION = 1
JournalLine = dict[str, Any]  # An event as the file holds it.

Standing = Literal[
    "verified",  # Code has proved its change; see `proofs.py`.
    "reviewed",  # Its check passed, and a reviewer approved what code could not prove.
    "unverified",  # It has no check, or neither a proof nor a reviewer's verdict.
    "accepted",  # It landed on the operator's word.
    "broken",  # It had landed, and its check fails on the final tip.
    "no-op",  # Its check passed, and the agent said that nothing needed changing.
    "checkpoint",  # It is a step of a project's wave, kept for the follow-on row.
    "blocked",
    "retry",
    "unfinished",  # The night ended first.
    "withdrawn",  # The operator took the row away.
]
Purpose = Literal[
    "before",  # The row's check on the old code, with the row's own tests. It should fail.
    "yardstick",  # The check on the new code, with all that decides it as it was.
    "suite yardstick",
    "check",
    "suite",
    "suite before",  # The suite without the row's change, after it has failed with it.
    "hook",  # One of the repository's commit hooks, on the candidate.
    "baseline suite",
    "final suite",
    "final check",
    "search",  # The check on an earlier commit, to find the row that broke it.
    "merge check",  # A check or the suite, on the commits that `away merge` or `away pr` made.
    "check at arming",  # Release 0.1.0 ran this at the close-out, in place of "before".
    "set-up",  # It ran again, because a manifest had changed.
    "trial",  # It ran before a launch, to see whether the environment lets it run at all.
]
# While an agent works, its check may run on the old code in a second lane, with this number added.
SECOND_LANE = 1000
# Runs for these purposes judge one launch's work.
JUDGING: tuple[Purpose, ...] = (
    *("before", "yardstick", "suite yardstick"),
    *("set-up", "check", "suite", "suite before", "hook"),
)
# What the operator may ask for a row's kept work, and the evidence with which the queue says so.
Request = Literal["recheck", "accept", ""]
RECHECK, ACCEPT = "to be checked again", "accepted by the operator"
# Why the watchdog gives work back to its agent, other than for a conflict or a review.
SendBackReason = Literal["forbidden", "hook", "ignored", ""]


class RowResult(NamedTuple):
    """How one claim of a row ended."""

    status: Status  # What the queue is to say.
    standing: Standing
    evidence: str = ""
    refund: bool = False  # The attempt does not count.
    commit: str = ""
    commits: Sequence[str] = ()  # An orchestrator may make several; `commit` is the last.
    kept: str = ""  # The ref of work that did not land.
    feedback: str = ""  # It goes into the next attempt's prompt.
    question: str = ""
    failure: Kind | Literal[""] = ""  # The launch's ending, if that counts toward FAIL_MAX.
    changed_nothing: bool = False  # It counts toward NO_PROGRESS_MAX.
    yields: bool = False  # The other rows go first.
    missing: Missing | None = None  # It is set if the environment stopped the row.
    proof: str = ""  # Such as "failed before, 12 passed after".
    doubts: Sequence[str] = ()  # What code could not prove.
    files: Sequence[str] = ()  # The first of the paths that it changed,
    file_count: int = 0  # and the number of them all.
    hooks_ran: bool = False  # The repository's commit hooks were run on it, if there are any,
    hooks_skipped: Sequence[str] = ()  # except for these, which could not run in its lane.
    flags: Sequence[str] = ()  # What the operator should look at, such as deleted tests.
    decisions: Sequence[Sequence[str]] = ()  # Each is what was decided, and how to undo it.
    proposals: Sequence[Sequence[str]] = ()  # Each is a title and a body.
    new_rows: Sequence[Mapping[str, str]] = ()  # The cells of each.

    @property
    def landed(self) -> Sequence[str]:
        return self.commits or ((self.commit,) if self.commit else ())


# The watchdog's own life


class WatchdogUp(NamedTuple):
    pid: int
    branch: str
    base: str  # The night's first commit.
    zone: str
    permissions: str
    settings: dict[str, Any]


class Revived(NamedTuple):
    """The watchdog before this one did not exit cleanly."""


class Inherited(NamedTuple):
    """The night goes on from a watchdog that kept no journal."""

    iteration: int
    spending: Sequence[tuple[float, float]]  # Each is a time and a cost.


class NightResumed(NamedTuple):
    """The operator removed STOP after the night had ended."""


class Adopted(NamedTuple):
    iteration: int


class Swept(NamedTuple):
    """Processes that a launch or check left behind were killed."""

    count: int  # type: ignore[assignment]  # The stored name hides the tuple's method.


class LockBroken(NamedTuple):
    owner: str


class Waiting(NamedTuple):
    cause: str
    why: str
    until: float


class Closing(NamedTuple):
    reason: str
    exit_status: int
    ran_dry: bool | None = None  # No row was left to work.


class NightEnded(NamedTuple):
    reason: str
    iterations: int


class WatchdogExit(NamedTuple):
    """The watchdog exits cleanly, whether or not the night is over."""


# Lanes


class LaneReady(NamedTuple):
    lane: int
    again: bool = False


class LanesSet(NamedTuple):
    """With LANES=auto, this many rows may be worked side by side from now on."""

    lanes: int
    why: str


class LaneFailed(NamedTuple):
    lane: int
    problem: str
    retired: bool  # It holds files that git could not save, so it is never used again.
    others: list[int] | None = None  # The lanes that can still work, if it could not be made.


# Launches. A launch is one run of an agent, and `iteration` is its number.


class Launched(NamedTuple):
    iteration: int
    role: Role
    row: str = ""
    lane: int = 0
    session: str = ""
    resumed: bool = False
    account: str = ""  # It is empty for the user's Claude account.
    model: str = ""
    budget_usd: float = 0
    max_turns: int = 0  # It is given only if the watchdog must hold the run to it.
    takes_over: bool = False  # The row's last agent was on another engine or model.
    capped: bool = False  # The budget was cut to fit a cap other than the row's own.
    conflicts: Sequence[str] = ()  # The paths that the agent was handed with markers.
    tip: str = ""  # The branch at the start, for an orchestrator or where there are conflicts.
    # An orchestrator's queue at its start: each open row's status, check and expected text.
    open_rows: Mapping[str, Sequence[Any]] = {}
    done_rows: Sequence[str] = ()
    attempts_before: Mapping[str, int] = {}


class Spawned(NamedTuple):
    iteration: int
    identity: str  # A later watchdog adopts the process by this.
    elapsed: float | None = None  # The machine's elapsed time.


class Interrupted(NamedTuple):
    iteration: int
    cause: Cause


class Metered(NamedTuple):
    """A running launch has told the utilization and reset of its account's windows."""

    iteration: int
    windows: Mapping[str, Sequence[float]]


class Ended(NamedTuple):
    iteration: int
    kind: Kind
    seconds: float
    exit_code: int | None = None
    reason: str = ""
    scope: str | None = None
    resets_at: int | None = None
    cause: Cause | None = None
    cost_usd: float = 0
    cost_by: Sequence[tuple[float, float]] = ()  # Each is a time, and the least cost by then.
    estimated: bool = False
    token_cost_usd: float = 0
    session_cost_usd: float = 0
    turns: int = 0
    has_session: bool = False
    named_session: str = ""  # The id that the engine gave it, if the watchdog gave none.
    session_is_gone: bool = False
    session_is_spoilt: bool = False
    blames_setup: bool = False  # It has shown that no row can work on its engine.
    api_key_source: str = ""
    answer: dict[str, Any] | None = None
    text: str = ""  # The final message, where there was no answer.
    activity: str = ""  # What it did last, if it was cut short.
    tokens: int = 0  # Only an engine that states no price gives these.
    denials: Sequence[str] = ()
    refused: Sequence[str] = ()  # The connections that its commands could not make.
    windows: Mapping[str, Sequence[float]] = {}
    work: str = ""  # The commit that holds all that the row has changed so far.
    problem: str = ""  # Why the lane's files could not be saved.


# Rows


class Claimed(NamedTuple):
    row: str
    iteration: int
    attempt: int
    lane: int
    gates_none: bool
    cells: dict[str, Any]
    work: str = ""
    step: int = 0  # Where a project's wave stood.
    request: Request = ""


class Resubmitted(NamedTuple):
    """A row's kept work is judged as it is, because the operator has asked for that."""

    row: str
    request: Request


class CheckNamed(NamedTuple):
    """A row that had no check takes the one that its agent has named."""

    row: str
    command: str


class Paused(NamedTuple):
    """The row keeps its claim, lane and session, and the attempt goes on later."""

    row: str
    why: str
    kept: str


class Checked(NamedTuple):
    """One run of a row's check, the suite or a set-up."""

    row: str
    purpose: Purpose
    command: str
    commit: str
    passed: bool
    problem: str
    output: str  # Its end. The whole is in `log`, a file in the scratch folder.
    log: str
    lane: int
    started_at: float
    ended_at: float = 0  # The fold fills this in from the event's time.
    refused: Sequence[str] = ()  # The connections that its output says were refused.
    missing: Missing | None = None  # It is set if the failure is the environment's.
    base: str = ""  # The tip that `commit` was made from, if `commit` is no candidate.
    counts: Sequence[int] | None = None  # The tests that passed, failed and were skipped.
    headline: str = ""  # The failing test or the error, in a line.
    failing: Sequence[str] = ()  # The names of the first failing tests.
    content: str = ""  # It is the same for runs on the same files, whatever their commits.
    again: bool = False  # It repeats a run that failed on the old code.


class ReviewWanted(NamedTuple):
    row: str
    commit: str
    base: str
    doubts: Sequence[str] = ()


class Reviewed(NamedTuple):
    row: str
    verdict: Literal["approved", "no verdict"]
    notes: str


class SentBack(NamedTuple):
    row: str
    why: str
    feedback: str
    notes: str | None = None  # A reviewer's. It is None unless a reviewer sent the work back.
    refusal: SendBackReason = ""


class Landing(NamedTuple):
    """The commit is about to go onto the branch, and the row will then end with `result`."""

    row: str
    result: RowResult


class Settled(NamedTuple):
    row: str
    result: RowResult


class Confirmed(NamedTuple):
    """A landed row's check holds on this tip. If it was demoted, it gets its standing back."""

    row: str
    commit: str


class Demoted(NamedTuple):
    """A landed row's check no longer holds, so it loses its standing."""

    row: str
    standing: Standing
    why: str
    commit: str  # The tip on which it was judged.
    by: Sequence[str] = ()  # The rows that are to blame, or the words for another commit.


# Self-claiming orchestrators


class Reported(NamedTuple):
    """The orchestrator says that a row is done, and its check is to come."""

    row: str
    iteration: int
    attempt: int
    cells: dict[str, Any]


class Observed(NamedTuple):
    """The watchdog has judged a row that the orchestrator worked."""

    row: str
    iteration: int
    attempt: int
    cells: dict[str, Any]
    result: RowResult


class Orchestrated(NamedTuple):
    """All the rows of an orchestrator's launch have been judged."""

    iteration: int
    released: int
    progress: bool
    subject: str
    changed_nothing: bool
    failure: Kind | Literal[""]


Event = (
    WatchdogUp | Revived | Inherited | NightResumed | Adopted | Swept | LockBroken | Waiting
    | Closing | NightEnded | WatchdogExit | LaneReady | LaneFailed | Launched | Spawned
    | Interrupted | Ended | Claimed | Resubmitted | CheckNamed | Paused | Checked | ReviewWanted
    | Reviewed | SentBack | Landing | Settled | Confirmed | Demoted | Reported | Observed
    | Orchestrated | LanesSet | Metered
)  # fmt: skip
NAMES: dict[type[Event], str] = {
    kind: re.sub(r"\B([A-Z])", r"_\1", kind.__name__).lower() for kind in get_args(Event)
}
BY_NAME = {name: kind for kind, name in NAMES.items()}


def to_line(at: float, event: Event) -> JournalLine:
    line = {"v": JOURNAL_VERSION, "t": at, "event": NAMES[type(event)], **_stored(event)}
    if isinstance(event, Landing | Settled | Observed):
        # The result's fields stand beside the event's own, and its standing is called `result`.
        line |= _stored(event.result)
        line["result"] = line.pop("standing")
    return line


def from_line(line: JournalLine) -> Event:
    """Return the event that a line holds. Raise ValueError or TypeError if it holds none."""
    kind = BY_NAME.get(line["event"])
    if kind is None:
        raise ValueError(f"there is no event called {line['event']!r}")
    if "missing" in line:
        line = line | {"missing": Missing(*line["missing"])}
    if "result" in kind._fields:
        line = line | {"result": _build(RowResult, line | {"standing": line["result"]})}
    if kind is Closing and "ran_dry" not in line:  # Release 0.1.0 stored only the words.
        line = line | {"ran_dry": line["reason"].startswith("queue empty")}
    event: Event = _build(kind, line)
    return event


def _stored(value: Event | RowResult) -> JournalLine:
    defaults = value._field_defaults
    return {
        name: field
        for name, field in zip(value._fields, value, strict=True)
        if field or name not in defaults or (defaults[name] is None and field is not None)
    }


def _build(kind: Any, line: JournalLine) -> Any:
    return kind(**{name: line[name] for name in kind._fields if name in line})


# The log


def describe(event: Event, zone: tzinfo) -> str | None:
    """Return the event's line for `watchdog.log`, or None if it is too small a matter."""
    if template := _TEMPLATES.get(type(event)):
        return template.format_map(event._asdict())
    match event:
        case WatchdogUp():
            stop = format_moment(event.settings["stop_at"], zone)
            return f"watchdog up (pid {event.pid}); branch {event.branch}; hard stop {stop}"
        case Waiting():
            return f"sleeping until {format_moment(event.until, zone)} ({event.why})"
        case LaneReady():
            return f"lane {event.lane} {'was made again' if event.again else 'ready'}"
        case Claimed():
            return f"{event.row} claimed by {tag_of(event.iteration)}, attempt {event.attempt}"
        case Launched():
            return _launched(event)
        case Ended():
            return _ended(event)
        case Checked():
            return _checked(event)
        case Settled() | Observed():
            refund = " (attempt refunded)" if event.result.refund else ""
            return f"{event.row} {event.result.standing}{refund}: {event.result.evidence}"
    return None


_TEMPLATES: dict[type[Event], str] = {
    Revived: "the last watchdog did not exit cleanly; recovering",
    Inherited: "taking over after {iteration} earlier iteration(s)",
    NightResumed: "STOP was removed; the night goes on",
    Adopted: "iteration {iteration} is still running; adopted",
    Swept: "ended {count} leftover process(es)",
    LockBroken: "broke the queue lock left by {owner}",
    LanesSet: "using {lanes} lane(s): {why}",
    LaneFailed: "lane {lane} is unusable: {problem}",
    Interrupted: "interrupting iteration {iteration} ({cause})",
    Paused: "{row} paused, attempt refunded: {why}",
    Resubmitted: "{row} is judged without a launch ({request})",
    CheckNamed: "{row} is held to the check that its agent named: {command}",
    ReviewWanted: "{row} goes to review",
    Reviewed: "{row} review: {verdict}",
    SentBack: "{row} goes back to its agent: {why}",
    Demoted: "{row} is now {standing}: {why}",
    Reported: "{row} is reported done; checking",
    Orchestrated: "iteration {iteration} settled; released {released} claim(s)",
    Closing: "closing out: {reason}",
    NightEnded: "watchdog done after {iterations} iterations: {reason}",
    WatchdogExit: "watchdog exiting",
}


def _launched(event: Launched) -> str:
    words = (
        f"iteration {event.iteration} starting: {event.role}",
        event.row,
        f"engine={event.account}" if event.account else "",
        f"model={event.model or 'default'}",
        f"lane={event.lane}" if event.lane else "",
        f"budget=${event.budget_usd:.2f}" if event.budget_usd else "",
        "(resuming its session)" if event.resumed else "",
        "(taking over the work so far)" if event.takes_over else "",
    )
    return " ".join(filter(None, words))


def _ended(event: Ended) -> str:
    cost = f"cost={'~' if event.estimated else ''}${event.cost_usd:.3f}"
    line = (
        f"iteration {event.iteration} rc={'?' if event.exit_code is None else event.exit_code}"
        f" {event.seconds:.0f}s kind={event.kind}"
        f" {f'tokens={event.tokens}' if event.tokens else cost} turns={event.turns}"
    )
    return line if event.kind == "ok" else f"{line}: {event.reason}"


def _checked(event: Checked) -> str:
    if event.purpose == "check at arming":
        was = "was already passing" if event.passed else "did not pass"
        return f"{event.row}'s check {was} before the night"
    if event.purpose == "before":
        failure = "fails again" if event.again else "fails, as it should,"
        outcome = "passes already" if event.passed else failure
        return f"{event.row} check {outcome} on the old code"
    verdict = "passed" if event.passed else f"failed ({event.problem})"
    name = f"{event.command} hook" if event.purpose == "hook" else event.purpose
    return f"{event.row} {name} {verdict}".lstrip()
