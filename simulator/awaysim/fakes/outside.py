"""Plays a scenario's outside events, the same way in memory and on a real machine."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Protocol

from awayrun.account.breaker import Breaker
from awayrun.config.settings import Places, Settings
from awayrun.text.times import format_moment
from awaysim.fakes.firings import Firings
from awaysim.fakes.machine import Agenda
from awaysim.scenario.forms import write_duration
from awaysim.scenario.model import Event, QueueRow
from awaysim.scenario.queue_text import (
    LOCK_RETRY_SECONDS,
    given_cells,
    with_cells,
    with_row,
    without_row,
)
from awaysim.scenario.setup import Calendar

Undo = Callable[[], object]
Texts = Mapping[str, str | None]  # The text of each path, where None deletes the file.


class Target(Protocol):
    """The night that the events happen to, as the few things that can be done to it."""

    agenda: Agenda
    calendar: Calendar
    settings: Settings
    places: Places
    firings: Firings

    def note(self, text: str) -> None:
        """Add a line to the timeline."""

    def read_file(self, path: str) -> bytes | None:
        """Return the file's content, or None if there is no such file."""

    def write_file(self, path: str, data: bytes | None) -> None:
        """Write a file. With None, remove the file or folder."""

    def lock_queue(self, owner: bytes) -> None:
        """Take the queue's lock under this name, if it is free."""

    def edit_queue(self, change: Callable[[bytes], bytes]) -> bool:
        """Change the queue under its lock. Return False if the caller must try again."""

    def update_breaker(self, change: Callable[[Breaker], None]) -> None: ...

    def start_watchdog(self) -> None: ...

    def end_watchdogs(self, kill: bool) -> None: ...

    def kill_processes(self) -> object:
        """Kill the agents and checks, as a power cut does."""

    def has_worktree(self) -> bool: ...

    def edit_worktree(self, texts: Texts) -> None: ...

    def commit_in_worktree(self, texts: Texts, message: str) -> None: ...

    def switch_branch(self, branch: str) -> None: ...

    def delete_worktree(self) -> None: ...

    def remove_claude(self) -> Undo: ...

    def forget_sessions(self) -> None: ...

    def break_disk(self, event: Event) -> Undo | None: ...


class OutsideEvents:
    """Schedules the events and carries them out.

    Each action of the scenario format is the method of that name with an underscore before it. An
    action that can end returns the function that undoes it.
    """

    def __init__(
        self,
        events: Sequence[Event],
        target: Target,
        on_event: Callable[[Event], None] = lambda _: None,
    ) -> None:
        self.timed: list[Event] = []  # These have a time, and are yet to begin or to end.
        self.untriggered = [event for event in events if event.at is None]
        self.changes = 0
        self._target, self._on_event = target, on_event
        self._agenda, self._zone, self._places = target.agenda, target.calendar.zone, target.places
        for event in events:
            if event.at is not None:
                self._schedule(target.calendar.moment(event.at), event, partial(self._do, event))

    def on_line(self, line: str) -> None:
        """Trigger the events that wait for this line of the log."""
        self._trigger(lambda event: bool(event.after) and event.after in line)

    def on_operation(self, count: int) -> None:
        """Trigger the events that wait for this many port calls."""
        self._trigger(lambda event: event.operation is not None and event.operation <= count)

    def _trigger(self, is_due: Callable[[Event], bool]) -> None:
        due = list(filter(is_due, self.untriggered))
        self.untriggered = [event for event in self.untriggered if event not in due]
        for event in due:
            if event.delay:
                self._schedule(self._agenda.now + event.delay, event, partial(self._do, event))
            else:
                self._do(event)

    def _schedule(self, when: float, event: Event, action: Callable[[], object]) -> None:
        def fall_due() -> None:
            self.timed.remove(event)
            self.changes += 1
            action()

        self.timed.append(event)
        self._agenda.at(when, fall_due)

    def _do(self, event: Event) -> None:
        def end() -> None:
            self._target.note(f"{event.do} is over")
            undo()

        self.changes += 1
        self._target.note(_describe(event))
        undo = getattr(self, f"_{event.do}")(event)
        if undo and event.lasts is not None:
            self._schedule(self._agenda.now + event.lasts, event, end)
        self._on_event(event)

    def _kill(self, event: Event) -> None:
        self._target.firings.pause(self._agenda.now, event.lasts or 0)
        self._target.end_watchdogs(kill=True)

    def _terminate(self, event: Event) -> None:
        self._target.end_watchdogs(kill=False)

    def _start(self, event: Event) -> None:
        self._target.start_watchdog()

    def _reboot(self, event: Event) -> None:
        self._target.firings.rebooted()
        self._target.end_watchdogs(kill=True)
        self._target.kill_processes()
        self._suspend(event)

    def _suspend(self, event: Event) -> None:
        self._agenda.suspend(event.lasts or 0)

    def _step_clock(self, event: Event) -> None:
        self._agenda.step_clock(event.by)

    def _fill_disk(self, event: Event) -> Undo | None:
        return self._target.break_disk(event)

    _refuse_replace = _tear_append = _crash_before_rename = _fill_disk

    def _stop(self, event: Event) -> None:
        if self._target.read_file(self._places.stop) is None:
            self._target.write_file(self._places.stop, b"")

    def _stop_now(self, event: Event) -> None:
        self._target.write_file(self._places.stop_now, b"")
        self._stop(event)

    def _edit_scratch(self, event: Event) -> None:
        write_texts(self._target, self._places.scratch, event.files)

    def _hold_queue_lock(self, event: Event) -> Undo:
        target, lock = self._target, self._places.queue_lock
        now = self._agenda.now + self._agenda.skew
        owner = f"operator {format_moment(now, self._zone)}\n".encode()

        def release() -> None:
            if target.read_file(f"{lock}/owner") == owner:
                target.write_file(lock, None)

        target.lock_queue(owner)
        return release

    def _add_row(self, event: Event) -> None:
        self._edit_queue(event, partial(with_row, row=_row(event), zone=self._zone))

    def _edit_row(self, event: Event) -> None:
        row = _row(event)
        self._edit_queue(event, lambda data: with_cells(data, row.id, given_cells(row), self._zone))

    def _remove_row(self, event: Event) -> None:
        self._edit_queue(event, partial(without_row, row_id=_row(event).id, zone=self._zone))

    def _edit_queue(self, event: Event, change: Callable[[bytes], bytes]) -> None:
        again = self._agenda.now + LOCK_RETRY_SECONDS
        if not self._target.edit_queue(change) and again < self._target.settings.stop_at:
            self._schedule(again, event, partial(self._edit_queue, event, change))

    def _open_breaker(self, event: Event) -> None:
        self._target.update_breaker(lambda each: each.open_by_hand(event.lasts or 0, "by hand"))

    def _reset_breaker(self, event: Event) -> None:
        self._target.update_breaker(Breaker.reset)

    def _edit_worktree(self, event: Event) -> None:
        if self._target.has_worktree():
            self._target.edit_worktree(event.files)

    def _commit(self, event: Event) -> None:
        if self._target.has_worktree():
            self._target.commit_in_worktree(event.files, "The operator's own change")

    def _switch_branch(self, event: Event) -> Undo:
        def switch(branch: str) -> None:
            if self._target.has_worktree():
                self._target.switch_branch(branch)

        switch(event.branch)
        return partial(switch, f"away/{self._target.calendar.date}")

    def _delete_worktree(self, event: Event) -> None:
        self._target.delete_worktree()

    def _remove_claude(self, event: Event) -> Undo:
        return self._target.remove_claude()

    def _forget_sessions(self, event: Event) -> None:
        self._target.forget_sessions()


def write_texts(target: Target, folder: str, texts: Texts) -> None:
    for name, text in texts.items():
        target.write_file(f"{folder}/{name}", None if text is None else text.encode())


def _row(event: Event) -> QueueRow:
    return event.row or QueueRow()


def _describe(event: Event) -> str:
    words = [event.do, _row(event).id, event.path, *event.files]
    words.append(f"by {write_duration(event.by)}" if event.by else "")
    words.append(f"for {write_duration(event.lasts)}" if event.lasts else "")
    return " ".join(filter(None, words))
