"""What came of a night. Any runner fills this in, and `judge` holds it to the expectations."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from awayrun.core.journal.events import Event
from awayrun.core.queue.row import Row
from awaysim.claude.script import Launch
from awaysim.scenario.model import Event as OutsideEvent


class LaunchRecord(NamedTuple):
    at: float  # Wall time, as every time here.
    launch: Launch
    row: str  # For an orchestrator, the one that it claimed.
    prompt: str
    arguments: str


class JobRecord(NamedTuple):
    runs: int = 0
    skips: int = 0
    failures: int = 0  # Among the runs.


class NightRecord(NamedTuple):
    finished_at: float
    exit_status: int | None  # Of the last watchdog; None if it was killed.
    stop: str | None  # What STOP holds.
    rows: Sequence[Row]
    events: Sequence[Event]
    log: str
    timeline: Sequence[str]  # The log's lines, with the outside events among them.
    launches: Sequence[LaunchRecord]
    notifications: Sequence[tuple[float, str, str]]  # Time, title and body.
    spend_usd: float
    billed_usd: float
    files: Mapping[str, str]  # At the tip of the branch.
    commits: int
    kept: Mapping[str, Sequence[str]]  # By ref: the paths that its commit changes.
    report: str | None
    run_files: Mapping[str, str]
    breaker_is_open: bool
    jobs: Mapping[str, JobRecord]
    survivors: int
    untriggered: Sequence[OutsideEvent]
    problems: Sequence[str]  # Failures whatever was expected, such as a traceback.
