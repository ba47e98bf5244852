"""The night that started this process, as its journal and its queue tell it."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import tzinfo

from awayrun.core.config.places import Places
from awayrun.core.config.settings import Settings
from awayrun.core.journal.ledger import settings_of
from awayrun.core.queue.row import Row
from awayrun.core.queue.table import Queue
from awayrun.errors import OperatorError
from awayrun.stores.journal import read_ledger
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from awayrun.system.processes.table import MARKERS_VARIABLE, markers_in
from awaysim.claude.launch import Launch
from awaysim.scenario.queue_text import next_claimable, sound_queue
from awaysim.scenario.shell import parse
from awaysim.stub.books import Start

files = SystemFiles()


class CallingNight:
    def __init__(self) -> None:
        markers = markers_in(os.environ.get(MARKERS_VARIABLE, ""))
        scratch = markers[-1].rsplit("#", 2)[0] if markers else ""
        self._ledger = read_ledger(files, Places(Settings("", "", scratch, 0)).journal)
        if not self._ledger.settings:
            raise OperatorError("a scenario is played only under `away watchdog`")
        self.settings = settings_of(self._ledger)
        self.places = Places(self.settings)
        self.zone: tzinfo = SystemClock().zone

    def start(self, launch: Launch, arguments: Sequence[str], now: float) -> Start:
        row = self._row(launch, now)
        try:
            parse(row.check if row and row.check else "true")
        except ValueError:
            # A user's own check: there is no telling which edits would satisfy it.
            row = row and row._replace(check="")
        return Start(now, launch, row, " ".join(arguments), os.getpid(), os.getcwd())

    def _row(self, launch: Launch, now: float) -> Row | None:
        if launch.role == "orchestrate":
            return next_claimable(
                read_queue(self.places, self.zone), now, self.settings.max_attempts, launch.model
            )
        record = self._ledger.rows.get(launch.subject)
        return record.row if record else None


def read_queue(places: Places, zone: tzinfo) -> Queue | None:
    return sound_queue(files.read(places.queue) or b"", zone)


def try_edit_queue(places: Places, change: Callable[[bytes], bytes]) -> bool:
    """False if the queue is locked. A queue that is unsound stays as it is."""
    if not files.make_folder(places.queue_lock):
        return False
    try:
        with suppress(OperatorError):
            files.write(places.queue, change(files.read(places.queue) or b""))
    finally:
        files.remove(places.queue_lock)
    return True
