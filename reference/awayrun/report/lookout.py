"""Looks at a night from outside, once or again and again, and changes nothing."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from awayrun.core.claude.outcome import RunFacts
from awayrun.core.config.places import Places
from awayrun.core.queue.table import Queue
from awayrun.errors import OperatorError
from awayrun.ports.machine import Clock, Files, Locks
from awayrun.report.story import Story
from awayrun.stores.journal import JournalFollower
from awayrun.stores.log import last_lines
from awayrun.stores.nights import ArmedNight, put_off_until
from awayrun.stores.queue_file import QueueFile

State = Literal["armed", "disarmed", "working", "waiting", "closing", "dead", "over"]
Stop = Literal["STOP", "STOP_NOW"]

OUTPUT_TAIL_BYTES = 256 * 1024


class Glance(NamedTuple):
    story: Story
    state: State
    stop: Stop | None
    activities: Mapping[int, str]  # By iteration: what each running agent did last.
    windows: Mapping[str, Sequence[float]]  # Those that have not reset since they were seen.
    next_firing: float | None
    last_words: str  # The log's last line, where no watchdog is there to speak.
    report: str  # Its path, once the night is over.
    starts_at: float | None  # If its start was put off.
    may_go_on: bool  # It is over, but its STOP is gone and it has time left.


class Lookout:
    def __init__(
        self,
        night: ArmedNight,
        files: Files,
        clock: Clock,
        locks: Locks,
        next_firing: Callable[[], float | None] | None = None,
        has_unmerged: Callable[[], bool | None] = lambda: None,
    ) -> None:
        self._next_firing, self._has_unmerged = next_firing, has_unmerged
        self.files, self.places = files, Places(night.settings)
        self._night, self._clock, self._locks = night, clock, locks
        self._journal = JournalFollower(files, self.places.journal)
        self._queue_file = QueueFile(files, clock, self.places.queue, self.places.queue_lock)
        self._queue: Queue | None = None  # The last one that could be read.
        self._story: Story | None = None
        self._outputs: dict[int, tuple[float | None, RunFacts]] = {}

    def story(self, is_own: bool = False) -> Story:
        """`is_own`: this process is the watchdog, or is about to be."""
        # The lock first: a watchdog that ends in between is then seen as over, never as dead.
        is_alive = is_own or self._locks.is_held(self.places.instance_lock)
        has_news, ledger = self._journal.catch_up(), self._journal.ledger
        queue, problem = self._queue, ""
        try:
            self._queue = self._queue_file.read()
        except OperatorError as error:
            problem = str(error)
        # A dry run's clock is ahead of ours.
        now, story = max(self._clock.now(), ledger.updated_at), self._story
        is_same = story and (story.is_alive, story.queue_problem) == (is_alive, problem)
        if story is None or not is_same or has_news or queue is not self._queue:
            # A live watchdog keeps the settings that it started with.
            is_ruled_by_journal = ledger.settings and (is_alive or ledger.closing)
            self._story = story = Story(
                ledger,
                self._queue.rows if self._queue else (),
                now,
                self._clock.zone,
                problem,
                is_alive=is_alive,
                settings=None if is_ruled_by_journal else self._night.settings,
                has_unmerged=self._has_unmerged,
            )
        story.now = now
        return story

    def look(self, is_own: bool = False) -> Glance:
        story, places = self.story(is_own), self.places
        stop: Stop | None = None
        if self._exists(places.stop):
            stop = "STOP_NOW" if self._exists(places.stop_now) else "STOP"
        state = _state_of(story, stop)
        running = story.ledger.running if story.is_alive else {}
        self._outputs = {iteration: self._output_of(iteration) for iteration in running}
        windows = dict(story.windows)
        for _, facts in self._outputs.values():
            windows.update(facts.windows)
        reports = (places.report, places.stray_report) if state == "over" else ()
        return Glance(
            story,
            state,
            None if state == "over" else stop,
            {iteration: facts.activity for iteration, (_, facts) in self._outputs.items()},
            {name: seen for name, seen in windows.items() if not 0 < seen[1] <= story.now},
            self._next_firing() if self._next_firing else None,
            "".join(last_lines(self.files, places.log, 1)) if state in ("armed", "dead") else "",
            max(filter(self._exists, reports), key=self._age_order, default=""),
            put_off_until(self.files, self._clock, story.settings) if state == "armed" else None,
            state == "over" and not stop and story.now < story.settings.last_launch_at,
        )

    def _output_of(self, iteration: int) -> tuple[float | None, RunFacts]:
        """Its end is enough, however much a run has printed."""
        path = self.places.iteration(iteration, "json")
        seen_at, before = self._outputs.get(iteration, (None, RunFacts()))
        if (changed_at := self.files.modified_at(path)) == seen_at:
            return seen_at, before
        from awayrun.core.output.reader import OutputReader

        tail, reader = self.files.read(path, -OUTPUT_TAIL_BYTES) or b"", OutputReader()
        reader.feed(tail.partition(b"\n")[2] if len(tail) == OUTPUT_TAIL_BYTES else tail)
        facts = reader.facts
        facts.activity = facts.activity or before.activity
        facts.windows = before.windows | facts.windows
        return changed_at, facts

    def _exists(self, path: str) -> bool:
        return self.files.modified_at(path) is not None

    def _age_order(self, path: str) -> float:
        return self.files.modified_at(path) or 0


def _state_of(story: Story, stop: Stop | None) -> State:
    ledger = story.ledger
    if ledger.ended_at is not None:
        return "over"
    if story.is_alive:
        return "closing" if ledger.closing else "waiting" if ledger.wait else "working"
    if ledger.started_at:
        return "dead"
    return "disarmed" if stop else "armed"
