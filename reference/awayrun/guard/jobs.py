"""Guarded jobs: what was declared of each, and a bounded log of its runs and skips."""

import builtins
import json
from binascii import crc32
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from awayrun.account.breaker import stored_time
from awayrun.layout import JOBS_FOLDER

if TYPE_CHECKING:  # Loading the ports would delay every call of the guard.
    from awayrun.ports import Clock, Files, Locks

OnOpen = Literal["skip", "wait", "catch-up"]
ON_OPEN_CHOICES: tuple[OnOpen, ...] = ("skip", "wait", "catch-up")
# "start" and "end" frame a run. "wait" is a firing that runs when the breaker closes.
# "call" is a call of claude within a run. These have a log of their own.
EventKind = Literal["start", "end", "skip", "wait", "call"]
STILL_RUNNING = "still-running"  # A firing was skipped because the last one had not ended.
TIMEOUT = "timeout"
# A call's payer is one of these, or the name of a key.
SUBSCRIPTION, OWN_LOGIN, CREDITS = "the subscription", "claude's own login", "usage credits"

CALLS = ""  # The label under which single calls of claude are logged. It is not a job.
MAX_LOG_BYTES = 256 * 1024  # A log that outgrows this keeps its newer half.
MAX_UNDECLARED_JOBS = 200  # Labels made up anew on each firing must not fill the disk.
MAX_NAME_CHARACTERS = 40


class Job(NamedTuple):
    label: str
    declared_at: float | None = None  # None: it is known only from having fired.
    interval_seconds: float | None = None  # The longest gap between two firings.
    schedule: str = ""  # For people, such as "every 1h".
    command: tuple[str, ...] = ()
    cwd: str = ""
    on_open: OnOpen = "skip"
    timeout_seconds: int | None = None  # It is for each call of claude. None is the default.


class Event(NamedTuple):
    at: float
    kind: EventKind
    exit_code: int | None = None
    reason: str = ""  # Why it was skipped, or how a call ended.
    pinned: bool = False  # CLAUDE_GUARD_NOW was set.
    payer: str = ""
    cost_usd: float | None = None  # As claude reported it.
    may_bill: bool = False  # CLAUDE_GUARD_BILLING was "api".


class Jobs:
    def __init__(self, home: str, files: "Files", locks: "Locks", clock: "Clock") -> None:
        self._folder = f"{home}/{JOBS_FOLDER}"
        self._files = files
        self._locks = locks
        self._clock = clock

    def declare(
        self,
        label: str,
        *,
        interval_seconds: float | None = None,
        schedule: str = "",
        command: tuple[str, ...] = (),
        cwd: str = "",
        on_open: OnOpen = "skip",
        timeout_seconds: int | None = None,
    ) -> None:
        """Declare a job. This replaces an earlier declaration, and keeps the log."""
        job = Job(
            label,
            self._clock.now(),
            interval_seconds,
            schedule,
            command,
            cwd,
            on_open,
            timeout_seconds,
        )
        with self._locks.exclusive(f"{self._folder}.lock"):
            self._describe(job)

    def forget(self, label: str) -> bool:
        """Remove the declaration and the log. A firing that is waiting gives up."""
        known = self.find(label) is not None
        with self._locks.exclusive(f"{self._folder}.lock"):
            self._remove(label)
        return known

    def find(self, label: str) -> Job | None:
        return self._read_job(self.path(label, "json"))

    def list(self) -> list[Job]:
        """Return the jobs that were declared or have fired, sorted by label."""
        names = (name for name in self._files.names(self._folder) if name.endswith(".json"))
        jobs = (self._read_job(f"{self._folder}/{name}") for name in names)
        return sorted((job for job in jobs if job), key=lambda job: job.label)

    def record(self, label: str, event: Event) -> None:
        log = self.path(label, "calls" if event.kind == "call" else "jsonl")
        fields = {name: value for name, value in event._asdict().items() if not _is_blank(value)}
        line = json.dumps(fields, separators=(",", ":")).encode() + b"\n"
        with self._locks.exclusive(f"{self._folder}.lock"):
            if label != CALLS and self.find(label) is None:
                self._make_room()
                self._describe(Job(label))
            if self._files.read(log, MAX_LOG_BYTES, 1):
                newer_half = self._files.read(log, -MAX_LOG_BYTES // 2) or b""
                self._files.write(log, newer_half.partition(b"\n")[2])
            torn = self._files.read(log, -1) not in (None, b"", b"\n")
            self._files.append(log, b"\n" * torn + line)

    def events(self, label: str, since: float = 0, at_least: int = 0) -> builtins.list[Event]:
        """Return the events from `since` on, oldest first. Older ones make up `at_least`."""
        return self._read_log(self.path(label, "jsonl"), since, at_least)

    def calls(self, label: str, since: float = 0) -> builtins.list[Event]:
        """Return the job's calls of claude from `since` on, oldest first."""
        return self._read_log(self.path(label, "calls"), since, 0)

    def _read_log(self, path: str, since: float, at_least: int) -> builtins.list[Event]:
        events: list[Event] = []
        log = self._files.read(path) or b""
        for line in reversed(log.decode(errors="replace").splitlines()):
            if event := _read_event(line):
                if event.at < since and len(events) >= at_least:
                    break
                events.append(event)
        return events[::-1]

    def path(self, label: str, ending: str) -> str:
        """Return a job's file. The ending "jsonl" is its log, and "out" a catch-up's output."""
        if label == CALLS:
            return f"{self._folder}/calls.{ending}"
        name = "".join(c if c.isascii() and c.isalnum() else "_" for c in label)
        checksum = crc32(label.encode(errors="backslashreplace"))
        return f"{self._folder}/{name[:MAX_NAME_CHARACTERS]}-{checksum:08x}.{ending}"

    def _describe(self, job: Job) -> None:
        self._files.write(self.path(job.label, "json"), json.dumps(job._asdict()).encode() + b"\n")

    def _remove(self, label: str) -> None:
        for ending in ("json", "jsonl", "calls", "out"):
            self._files.remove(self.path(label, ending))
        if not self._locks.is_held(waiter := self.path(label, "waiter")):
            self._files.remove(waiter)

    def _make_room(self) -> None:
        labels = [job.label for job in self.list() if job.declared_at is None]
        labels.sort(key=lambda label: self._files.modified_at(self.path(label, "jsonl")) or 0)
        for label in labels[: 1 - MAX_UNDECLARED_JOBS]:
            self._remove(label)

    def _read_job(self, path: str) -> Job | None:
        try:
            job = Job(**json.loads(self._files.read(path) or b""))
            return job._replace(
                label=str(job.label),
                declared_at=stored_time(job.declared_at) or None,
                interval_seconds=stored_time(job.interval_seconds) or None,
                command=tuple(job.command),
                on_open=job.on_open if job.on_open in ON_OPEN_CHOICES else "skip",
            )
        except (TypeError, ValueError):
            return None


def _is_blank(value: Any) -> bool:
    return value is None or value is False or value == ""


def _read_event(line: str) -> Event | None:
    try:
        event = Event(**json.loads(line))
    except (TypeError, ValueError):
        return None
    is_sound = stored_time(event.at) and isinstance(event.cost_usd, int | float | None)
    return event if is_sound else None
