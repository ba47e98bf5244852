"""The things that happen from outside to a night in memory."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from awayrun.core.breaker import Breaker
from awayrun.core.text.times import format_moment
from awaysim.fakes.disk import USUAL_FREE_BYTES
from awaysim.fakes.outside import Outside
from awaysim.scenario.model import Event

if TYPE_CHECKING:
    from awaysim.memory.world import World

# Far more than any night needs: a watchdog that gets here is spinning.
MAX_OPERATIONS = 1_000_000


class MemoryOutside(Outside):
    def __init__(self, world: "World") -> None:
        super().__init__(world.scenario.events, world.calendar, world.agenda)
        self._world = world
        if any(event.after for event in self.untriggered):
            world.disk.on_append[world.places.log] = self._on_log
        world.machine.on_alarm = self._on_operation
        self._set_alarm(0)

    def _on_log(self, data: bytes) -> None:
        self.on_line(data.decode(errors="replace"))

    def _set_alarm(self, count: int) -> None:
        later = (event.operation for event in self.untriggered if event.operation is not None)
        self._world.machine.alarm = min(
            [*(each for each in later if each >= count), MAX_OPERATIONS]
        )

    def _on_operation(self) -> None:
        count = self._world.machine.operations
        if count >= MAX_OPERATIONS:
            self._world.give_up(f"the watchdog made {count:,} port calls; it seems to be spinning")
        self._set_alarm(count + 1)
        self._trigger(lambda event: event.operation is not None and event.operation <= count)

    def _do(self, event: Event) -> None:
        super()._do(event)
        self._world.observer.happened(event)

    def _note(self, text: str) -> None:
        self._world.note(text)

    def _edit_queue(self, event: Event, change: Callable[[bytes], bytes]) -> None:
        self._world.queue.edit(change)

    def _update_breaker(self, change: Callable[[Breaker], None]) -> None:
        self._world.update_breaker(change)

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
