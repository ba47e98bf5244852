"""The things that happen to a real night from outside, and when."""

import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from awayrun.core.text.times import format_moment
from awayrun.ports.machine import Clock
from awayrun.stores.circuit import Circuit
from awayrun.stores.layout import STATE_FILE
from awayrun.system.locks import SystemLocks
from awaysim.memory.outside import describe
from awaysim.memory.queue_file import LOCK_RETRY_SECONDS
from awaysim.real.stage import commit_files, write_files
from awaysim.scenario.model import Event, QueueRow
from awaysim.scenario.queue_text import given_cells, with_cells, with_row, without_row
from awaysim.stub.night import files, try_edit_queue

if TYPE_CHECKING:
    from awaysim.real.night import RealNight


class Outside:
    """Each action of the format is the method of that name, with an underscore before it."""

    def __init__(self, night: "RealNight") -> None:
        self.pending = 0  # Things that have their time, and have not happened yet.
        self.changes = 0
        self._night = night
        self._stage = stage = night.stage
        self._places, self._zone = stage.places, stage.calendar.zone
        self._by_line = [event for event in stage.scenario.events if event.after]
        for event in stage.scenario.events:
            if event.at is not None:
                self._schedule(stage.calendar.moment(event.at), partial(self._do, event))

    def on_line(self, line: str) -> None:
        due = [event for event in self._by_line if event.after in line]
        self._by_line = [event for event in self._by_line if event not in due]
        for event in due:
            if event.delay:
                self._schedule(self._night.agenda.now + event.delay, partial(self._do, event))
            else:
                self._do(event)

    def circuit(self) -> Circuit:
        """The night's breaker, as the operator reaches it."""
        path = f"{self._stage.home}/{STATE_FILE}"
        operator = _Operator(self._night)
        return Circuit(path, files, SystemLocks(), cast(Clock, operator), operator)

    def _schedule(self, when: float, action: Callable[[], object]) -> None:
        def fall_due() -> None:
            self.pending -= 1
            self.changes += 1
            action()

        self.pending += 1
        self._night.agenda.at(when, fall_due)

    def _do(self, event: Event) -> None:
        self.changes += 1
        self._night.note(describe(event))
        undo = getattr(self, f"_{event.do}")(event)
        if undo and event.lasts is not None:
            self._schedule(self._night.agenda.now + event.lasts, partial(self._end, event, undo))

    def _end(self, event: Event, undo: Callable[[], object]) -> None:
        self._night.note(f"{event.do} is over")
        undo()

    def _kill(self, event: Event) -> None:
        self._night.end_watchdogs(kill=True)

    def _terminate(self, event: Event) -> None:
        self._night.end_watchdogs(kill=False)

    def _start(self, event: Event) -> None:
        self._night.start_watchdog()

    def _reboot(self, event: Event) -> None:
        self._kill(event)
        self._night.sweep()
        self._suspend(event)

    def _suspend(self, event: Event) -> None:
        self._night.agenda.suspend(event.lasts or 0)

    def _step_clock(self, event: Event) -> None:
        self._night.agenda.step_clock(event.by)

    def _hold_queue_lock(self, event: Event) -> Callable[[], None]:
        lock, now = self._places.queue_lock, self._night.wall_time
        signature = f"operator {format_moment(now, self._zone)}\n".encode()
        if files.make_folder(lock):
            files.write(f"{lock}/owner", signature)
            os.utime(lock, (now, now))  # It goes stale by the night's clock.
        return lambda: files.remove(lock) if files.read(f"{lock}/owner") == signature else None

    def _stop(self, event: Event) -> None:
        Path(self._places.stop).touch()

    def _stop_now(self, event: Event) -> None:
        Path(self._places.stop_now).touch()
        self._stop(event)

    def _add_row(self, event: Event) -> None:
        self._edit_queue(partial(with_row, row=event.row or QueueRow(), zone=self._zone))

    def _edit_row(self, event: Event) -> None:
        row = event.row or QueueRow()
        self._edit_queue(lambda data: with_cells(data, row.id, given_cells(row), self._zone))

    def _remove_row(self, event: Event) -> None:
        self._edit_queue(partial(without_row, row_id=(event.row or QueueRow()).id, zone=self._zone))

    def _edit_queue(self, change: Callable[[bytes], bytes]) -> None:
        if self._has_worktree() and not try_edit_queue(self._places, change):
            again = self._night.agenda.now + LOCK_RETRY_SECONDS
            if again < self._stage.settings.stop_at:
                self._schedule(again, partial(self._edit_queue, change))

    def _edit_worktree(self, event: Event) -> None:
        if self._has_worktree():
            write_files(self._stage.settings.worktree, event.files)

    def _commit(self, event: Event) -> None:
        if self._has_worktree():
            commit_files(self._stage.worktree_git, event.files, "The operator's own change")

    def _switch_branch(self, event: Event) -> Callable[[], None]:
        def switch(branch: str) -> None:
            # The files stay as they are, as in memory; and `main` is checked out elsewhere.
            if self._has_worktree():
                git = self._stage.worktree_git
                git.attempt("branch", branch)
                git.run("symbolic-ref", "HEAD", f"refs/heads/{branch}")

        switch(event.branch)
        return partial(switch, self._stage.branch)

    def _delete_worktree(self, event: Event) -> None:
        files.remove(self._stage.settings.worktree)

    def _edit_scratch(self, event: Event) -> None:
        write_files(self._stage.settings.scratch, event.files)

    def _remove_claude(self, event: Event) -> Callable[[], object]:
        program = self._stage.claude
        aside = program.with_name("set-aside")
        if program.exists():
            program.replace(aside)
        return partial(shutil.copy, aside, program)

    def _forget_sessions(self, event: Event) -> None:
        files.remove(f"{self._stage.home}/.claude/projects")
        with self._night.books.edit() as state:
            state.claude.sessions.clear()

    def _open_breaker(self, event: Event) -> None:
        self.circuit().update(lambda breaker: breaker.open_by_hand(event.lasts or 0, "by hand"))

    def _reset_breaker(self, event: Event) -> None:
        self.circuit().update(lambda breaker: breaker.reset())

    def _has_worktree(self) -> bool:
        return os.path.isdir(self._stage.settings.worktree)


class _Operator:
    """As much of a Clock and a Notifier as the breaker's file needs."""

    def __init__(self, night: "RealNight") -> None:
        self._night = night
        self.zone = night.stage.calendar.zone

    def now(self) -> float:
        return self._night.wall_time

    def send(self, title: str, body: str, key: str = "") -> None:
        self._night.notices.append((self.now(), title, body))
