"""The things that happen to a night from outside, and when."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from awayrun.core.text.times import format_moment
from awaysim.fakes.disk import USUAL_FREE_BYTES
from awaysim.scenario.forms import write_duration
from awaysim.scenario.model import Event, QueueRow
from awaysim.scenario.queue_text import given_cells, with_cells, with_row, without_row

if TYPE_CHECKING:
    from awaysim.memory.world import World

# Far more than any night needs: a watchdog that gets here is spinning.
MAX_OPERATIONS = 1_000_000


class Outside:
    """Each action of the format is the method of that name, with an underscore before it."""

    def __init__(self, world: "World") -> None:
        self.timed: list[Event] = []  # Those that have their time, and have not come or ended.
        self.changes = 0
        self._world = world
        events = world.scenario.events
        self._by_operation = [event for event in events if event.operation is not None]
        self._by_line = [event for event in events if event.after]
        for event in events:
            if event.at is not None:
                self._schedule(world.calendar.moment(event.at), event, partial(self._do, event))
        if self._by_line:
            world.disk.on_append[world.places.log] = self._on_line
        world.machine.on_alarm = self._on_operation
        self._set_alarm()

    def _schedule(self, when: float, event: Event, action: Callable[[], None]) -> None:
        def fall_due() -> None:
            self.timed.remove(event)
            self.changes += 1
            action()

        self.timed.append(event)
        self._world.agenda.at(when, fall_due)

    def _set_alarm(self) -> None:
        numbers = [event.operation or 0 for event in self._by_operation]
        self._world.machine.alarm = min([*numbers, MAX_OPERATIONS])

    def _on_operation(self) -> None:
        count = self._world.machine.operations
        if count >= MAX_OPERATIONS:
            self._world.give_up(f"the watchdog made {count:,} port calls; it seems to be spinning")
        due = [event for event in self._by_operation if (event.operation or 0) <= count]
        self._by_operation = [event for event in self._by_operation if event not in due]
        self._set_alarm()
        for event in due:
            self._do(event)

    def _on_line(self, data: bytes) -> None:
        due = [event for event in self._by_line if event.after.encode() in data]
        self._by_line = [event for event in self._by_line if event not in due]
        for event in due:
            if event.delay:
                self._schedule(
                    self._world.agenda.now + event.delay, event, partial(self._do, event)
                )
            else:
                self._do(event)

    def _do(self, event: Event) -> None:
        self.changes += 1
        self._world.note(describe(event))
        undo = getattr(self, f"_{event.do}")(event)
        if undo and event.lasts is not None:

            def end() -> None:
                self._world.note(f"{event.do} is over")
                undo()

            self._schedule(self._world.agenda.now + event.lasts, event, end)
        self._world.observer.happened(event)

    def _kill(self, event: Event) -> None:
        for life in self._world.watchdogs:
            life.end()

    def _terminate(self, event: Event) -> None:
        for life in self._world.watchdogs:
            life.shutting_down = True

    def _start(self, event: Event) -> None:
        self._world.start_by_hand()

    def _reboot(self, event: Event) -> None:
        self._kill(event)
        for process in list(self._world.machine.running.values()):
            process.signal("kill")
        self._suspend(event)

    def _suspend(self, event: Event) -> None:
        self._world.agenda.suspend(event.lasts or 0)

    def _step_clock(self, event: Event) -> None:
        self._world.agenda.step_clock(event.by)

    def _fill_disk(self, event: Event) -> Callable[[], None]:
        self._world.disk.free_bytes = event.free_mb * 2**20
        return partial(setattr, self._world.disk, "free_bytes", USUAL_FREE_BYTES)

    def _refuse_replace(self, event: Event) -> Callable[[], None]:
        self._tear_append(event)
        return partial(self._world.disk.faults.remove, (event.do, event.path))

    def _tear_append(self, event: Event) -> None:
        self._world.disk.faults.append((event.do, event.path))

    _crash_before_rename = _tear_append

    def _hold_queue_lock(self, event: Event) -> Callable[[], None]:
        world = self._world
        disk, lock = world.disk, world.places.queue_lock
        signature = f"operator {format_moment(world.wall_time, world.zone)}\n".encode()
        if disk.make_folder(lock):
            disk.write(f"{lock}/owner", signature)
        return lambda: disk.remove(lock) if disk.read(f"{lock}/owner") == signature else None

    def _stop(self, event: Event) -> None:
        if self._world.places.stop not in self._world.disk.files:
            self._world.disk.write(self._world.places.stop, b"")

    def _stop_now(self, event: Event) -> None:
        self._world.disk.write(self._world.places.stop_now, b"")
        self._stop(event)

    def _add_row(self, event: Event) -> None:
        self._world.queue.edit(partial(with_row, row=_row(event), zone=self._world.zone))

    def _edit_row(self, event: Event) -> None:
        row, zone = _row(event), self._world.zone
        self._world.queue.edit(lambda data: with_cells(data, row.id, given_cells(row), zone))

    def _remove_row(self, event: Event) -> None:
        self._world.queue.edit(partial(without_row, row_id=_row(event).id, zone=self._world.zone))

    def _edit_worktree(self, event: Event) -> None:
        if self._world.settings.worktree in self._world.disk.folders:
            self._world.repository.edit_worktree(event.files)
            self._world.queue.forget()

    def _commit(self, event: Event) -> None:
        if not self._world.repository.refusal():
            self._edit_worktree(event)
            self._world.repository.commit_in_worktree(event.files, "The operator's own change")

    def _switch_branch(self, event: Event) -> Callable[[], None]:
        world = self._world

        def switch(branch: str) -> None:
            if world.settings.worktree in world.disk.folders:
                world.repository.switch_branch(branch)

        switch(event.branch)
        return partial(switch, world.repository.branch)

    def _delete_worktree(self, event: Event) -> None:
        self._world.repository.delete_worktree()

    def _edit_scratch(self, event: Event) -> None:
        self._world.edit_scratch(event.files)

    def _remove_claude(self, event: Event) -> Callable[[], None]:
        self._world.machine.programs.clear()
        return self._world.install_claude

    def _forget_sessions(self, event: Event) -> None:
        self._world.claude.sessions.clear()

    def _open_breaker(self, event: Event) -> None:
        seconds = event.lasts or 0
        self._world.update_breaker(lambda breaker: breaker.open_by_hand(seconds, "by hand"))

    def _reset_breaker(self, event: Event) -> None:
        self._world.update_breaker(lambda breaker: breaker.reset())


def _row(event: Event) -> QueueRow:
    return event.row or QueueRow()


def describe(event: Event) -> str:
    words = [event.do, _row(event).id, event.path, *event.files]
    words.append(f"by {write_duration(event.by)}" if event.by else "")
    words.append(f"for {write_duration(event.lasts)}" if event.lasts else "")
    return " ".join(filter(None, words))
