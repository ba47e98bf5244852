"""The things that happen from outside to a real night."""

import os
import shutil
from collections.abc import Callable
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from awayrun.core.breaker import Breaker
from awayrun.core.text.times import format_moment
from awayrun.stores.circuit import Circuit
from awayrun.stores.layout import STATE_FILE
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemLocks
from awaysim.fakes.outside import Outside
from awaysim.real.stage import commit_files, write_files
from awaysim.scenario.model import Event
from awaysim.scenario.queue_text import (
    LOCK_RETRY_SECONDS,
)
from awaysim.stub.night import files, try_edit_queue

if TYPE_CHECKING:
    from awaysim.real.night import RealNight


class RealOutside(Outside):
    def __init__(self, night: "RealNight") -> None:
        self._night = night
        self._stage = stage = night.stage
        self._places = stage.places
        super().__init__(stage.scenario.events, stage.calendar, night.agenda)

    def circuit(self) -> Circuit:
        """The night's breaker, as the operator reaches it."""
        path = f"{self._stage.home}/{STATE_FILE}"
        operator = _Operator(self._night)
        return Circuit(path, files, SystemLocks(), operator, operator)

    def _note(self, text: str) -> None:
        self._night.note(text)

    def _update_breaker(self, change: Callable[[Breaker], None]) -> None:
        self.circuit().update(change)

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

    def _edit_queue(self, event: Event, change: Callable[[bytes], bytes]) -> None:
        if self._has_worktree() and not try_edit_queue(self._places, change):
            again = self._night.agenda.now + LOCK_RETRY_SECONDS
            if again < self._stage.settings.stop_at:
                self._schedule(again, event, partial(self._edit_queue, event, change))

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

    def _has_worktree(self) -> bool:
        return os.path.isdir(self._stage.settings.worktree)


class _Operator(SystemClock):
    """The Clock and the Notifier of someone who changes the breaker."""

    def __init__(self, night: "RealNight") -> None:
        self._night = night

    @property
    def zone(self) -> tzinfo:
        return self._night.stage.calendar.zone

    def now(self) -> float:
        return self._night.wall_time

    def send(self, title: str, body: str, key: str = "") -> None:
        self._night.notices.append((self.now(), title, body))
