"""What came of a night. Any runner fills this in, and `judge` holds it to the expectations."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from awayrun.night.events import JournalLine
from awayrun.queue.row import Row
from awaysim.claude.script import Launch
from awaysim.scenario.model import Event as OutsideEvent


class LaunchRecord(NamedTuple):
    at: float  # This is wall time, as is every time here.
    launch: Launch
    row: str  # For an orchestrator, this is the row that it claimed.
    prompt: str
    arguments: str


class JobRecord(NamedTuple):
    runs: int = 0
    skips: int = 0
    failures: int = 0  # These are counted among the runs too.


class NightRecord(NamedTuple):
    finished_at: float
    exit_status: int | None  # This is the last watchdog's, or None if it was killed.
    stop: str | None  # This is the text of the STOP file.
    rows: Sequence[Row]
    events: Sequence[JournalLine]
    log: str
    timeline: Sequence[str]  # These are the log's lines, with the outside events among them.
    launches: Sequence[LaunchRecord]
    notifications: Sequence[tuple[float, str, str]]  # Each has a time, a title and a body.
    spend_usd: float
    billed_usd: float
    files: Mapping[str, str]  # These are the files at the tip of the branch.
    commits: int
    kept: Mapping[str, Sequence[str]]  # Each kept ref maps to the paths that it changes.
    report: str | None
    run_files: Mapping[str, str]
    breaker_is_open: bool
    jobs: Mapping[str, JobRecord]
    survivors: int
    untriggered: Sequence[OutsideEvent]
    problems: Sequence[str]  # These fail the scenario whatever it expects. A traceback is one.
