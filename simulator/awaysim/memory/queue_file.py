"""queue.md as the operator and the fake claude use it."""

from collections.abc import Callable
from contextlib import suppress

from awayrun.config.settings import Places
from awayrun.errors import OperatorError
from awayrun.queue.file import STALE_AFTER_S
from awayrun.queue.row import Row, read_row
from awayrun.queue.table import Queue
from awaysim.fakes.machine import Machine, Process
from awaysim.scenario.queue_text import LOCK_RETRY_SECONDS, sound_queue


class SharedQueue:
    def __init__(self, machine: Machine, places: Places, cells: list[dict[str, str]]) -> None:
        """Remember the rows as armed, so that most launches need not read the file."""
        self._machine = machine
        self._places = places
        self._armed = {row["id"]: row for row in cells}

    def parse(self) -> Queue | None:
        return sound_queue(self._machine.disk.read(self._places.queue), self._machine.zone)

    def row(self, row_id: str) -> Row | None:
        """Return what the row asks for. Its state may be out of date."""
        if row_id in self._armed:
            return read_row(self._armed[row_id], 0, self._machine.zone)
        queue = self.parse()
        return queue.get(row_id) if queue else None

    def forget(self) -> None:
        """Forget the armed rows, because someone may have changed what they ask for."""
        self._armed.clear()

    def edit(
        self,
        change: Callable[[bytes], bytes],
        by: Process | None = None,
        then: Callable[[], None] = lambda: None,
    ) -> None:
        """Change the queue in one instant, once the lock is free. A broken queue is left alone."""
        agenda, disk, places = self._machine.agenda, self._machine.disk, self._places
        if by and by.exit_code is not None:
            return
        if places.queue_lock in disk.folders:
            if agenda.now + agenda.skew - disk.stamps[places.queue_lock][1] <= STALE_AFTER_S:
                agenda.after(LOCK_RETRY_SECONDS, lambda: self.edit(change, by, then))
                return
            disk.remove(places.queue_lock)
        with suppress(OperatorError):
            disk.write(places.queue, change(disk.read(places.queue)), by)
            self.forget()
        then()
